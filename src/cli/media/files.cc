#include "cli/media/files.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cerrno>
#include <filesystem>
#include <fstream>
#include <numeric>
#include <system_error>

namespace neurun::cli {
namespace {

std::uint64_t shift_in(std::uint64_t number, char byte) {
  return number << 8U | static_cast<unsigned char>(byte);
}

[[noreturn]] void fail_to_write(const std::string& path, int cause) {
  throw Error(ErrorCode::kIo, fmt::format("cannot write {}: {}", printable(path),
                                          std::generic_category().message(cause)));
}

}  // namespace

std::string read_file(const std::string& path, std::size_t limit, std::size_t memory_limit) {
  const auto check_size = [&](std::size_t size) {
    if (size > limit) refuse("the file is larger than {} MiB", limit >> 20U);
    check_memory("the file", size, memory_limit);
  };
  std::string contents;
  std::error_code is_no_plain_file;
  if (const auto size = std::filesystem::file_size(path, is_no_plain_file); !is_no_plain_file) {
    check_size(size);
    contents.reserve(size);
  }
  std::ifstream file(path, std::ios::binary);
  std::array<char, 1U << 16U> block;
  while (file.read(block.data(), block.size()).gcount() > 0) {
    contents.append(block.data(), static_cast<std::size_t>(file.gcount()));
    check_size(contents.size());
  }
  if (!file.eof()) refuse("cannot read the file: {}", std::generic_category().message(errno));
  if (contents.empty()) refuse("the file is empty");
  return contents;
}

void write_file(const std::string& path, std::string_view contents) {
  std::ofstream file(path, std::ios::binary);
  if (!(file << contents << std::flush)) fail_to_write(path, errno);
}

std::string extension_of(const std::string& path) {
  std::string extension = std::filesystem::path(path).extension();
  for (char& c : extension) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return extension;
}

void check_extension(std::string_view flag, const std::string& path,
                     const std::vector<std::string_view>& extensions) {
  const std::string extension = extension_of(path);
  if (!extension.empty() && std::ranges::count(extensions, extension) == 0) {
    refuse("{} cannot write {} as {}; it writes {}", flag, printable(path), printable(extension),
           joined(extensions, " or ", std::identity()));
  }
}

void check_writable(const std::string& path) {
  std::error_code ignored;
  if (std::filesystem::is_directory(path, ignored)) {
    throw Error(ErrorCode::kIo,
                fmt::format("cannot write {}: it is a folder. Name a file in it; when `run` has "
                            "many inputs, {{}} stands for each one's name",
                            printable(path)));
  }
  const std::filesystem::path folder = std::filesystem::path(path).parent_path() / ".";
  const bool exists = std::filesystem::exists(path, ignored);
  if (access(exists ? path.c_str() : folder.c_str(), W_OK) != 0) fail_to_write(path, errno);
}

void check_memory(std::string_view what, std::size_t bytes, std::size_t memory_limit) {
  if (bytes <= memory_limit) return;
  throw Error(ErrorCode::kOutOfMemory,
              fmt::format("out of memory: {} takes {}, and the memory limit is {}", what,
                          format_bytes(bytes), format_bytes(memory_limit)));
}

std::uint64_t little_endian(std::string_view bytes) {
  return std::accumulate(bytes.rbegin(), bytes.rend(), std::uint64_t{0}, shift_in);
}

std::uint64_t big_endian(std::string_view bytes) {
  return std::accumulate(bytes.begin(), bytes.end(), std::uint64_t{0}, shift_in);
}

std::string to_little_endian(std::uint64_t number, std::size_t size) {
  std::string bytes;
  for (; bytes.size() < size; number >>= 8U) bytes += static_cast<char>(number);
  return bytes;
}

}  // namespace neurun::cli
