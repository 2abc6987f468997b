#include "cli/media/exif.h"

#include <algorithm>
#include <array>

#include "cli/media/files.h"

namespace neurun::cli {
namespace {

/// Empty if the JPEG has none.
std::string_view exif_block(std::string_view file) {
  constexpr std::string_view kHeading("Exif\0\0", 6);
  if (!file.starts_with("\xFF\xD8")) return {};
  for (std::size_t at = 2; at + 4 <= file.size() && file[at] == '\xFF' && file[at + 1] != '\xDA';) {
    const std::size_t size = big_endian(file.substr(at + 2, 2));
    const std::string_view body = file.substr(at + 4, std::max<std::size_t>(size, 2) - 2);
    if (file[at + 1] == '\xE1' && body.starts_with(kHeading)) return body.substr(kHeading.size());
    at += 2 + size;
  }
  return {};
}

}  // namespace

Orientation exif_orientation(std::string_view file) {
  constexpr std::size_t kOrientationTag = 0x112;
  constexpr std::size_t kEntrySize = 12;
  constexpr std::array<Orientation, 9> kByCode{{{},
                                                {},
                                                {true, false, false},
                                                {true, true, false},
                                                {false, true, false},
                                                {false, false, true},
                                                {false, true, true},
                                                {true, true, true},
                                                {true, false, true}}};
  const std::string_view block = exif_block(file);
  const auto number = [&](std::size_t at, std::size_t size) -> std::size_t {
    if (at + size > block.size()) return 0;
    return (block.starts_with("II") ? little_endian : big_endian)(block.substr(at, size));
  };
  const std::size_t directory = number(4, 4);
  for (std::size_t i = 0; i < number(directory, 2); ++i) {
    const std::size_t entry = directory + 2 + i * kEntrySize;
    const std::size_t code = number(entry + 8, 2);
    if (number(entry, 2) == kOrientationTag && code < kByCode.size()) return kByCode[code];
  }
  return {};
}

}  // namespace neurun::cli
