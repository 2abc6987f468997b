#include "cli/media/files.h"

#include <array>
#include <cerrno>
#include <fstream>
#include <numeric>
#include <system_error>

namespace neurun::cli {
namespace {

std::uint64_t shift_in(std::uint64_t number, char byte) {
  return number << 8U | static_cast<unsigned char>(byte);
}

}  // namespace

std::string read_file(const std::string& path, std::size_t limit) {
  std::ifstream file(path, std::ios::binary);
  std::string contents;
  std::array<char, 1U << 16U> block;
  while (file.read(block.data(), block.size()).gcount() > 0) {
    contents.append(block.data(), static_cast<std::size_t>(file.gcount()));
    if (contents.size() > limit) refuse("the file is larger than {} MiB", limit >> 20U);
  }
  if (!file.eof()) refuse("cannot read the file: {}", std::generic_category().message(errno));
  if (contents.empty()) refuse("the file is empty");
  return contents;
}

void write_file(const std::string& path, std::string_view contents) {
  std::ofstream file(path, std::ios::binary);
  if (!(file << contents << std::flush)) {
    throw Error(ErrorCode::kIo, fmt::format("cannot write {}: {}", printable(path),
                                            std::generic_category().message(errno)));
  }
}

std::uint64_t little_endian(std::string_view bytes) {
  return std::accumulate(bytes.rbegin(), bytes.rend(), std::uint64_t{0}, shift_in);
}

std::uint64_t big_endian(std::string_view bytes) {
  return std::accumulate(bytes.begin(), bytes.end(), std::uint64_t{0}, shift_in);
}

}  // namespace neurun::cli
