#include "text.h"

#include <fmt/format.h>

#include <array>
#include <cerrno>
#include <fstream>
#include <system_error>

namespace neurun::cli {

std::string printable(std::string_view text) {
  const std::string quoted = fmt::format("{:?}", text);
  return quoted.substr(1, quoted.size() - 2);
}

std::string format_type(DType dtype, std::span<const std::int64_t> shape) {
  return std::string(to_string(dtype)) + format_dims(shape);
}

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

}  // namespace neurun::cli
