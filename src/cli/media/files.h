// Reading and writing the user's files.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "cli/text.h"

namespace neurun::cli {

/// All of a file or pipe. Refuses one that is empty or has more than `limit` bytes.
std::string read_file(const std::string& path, std::size_t limit,
                      std::size_t memory_limit = SIZE_MAX);
void write_file(const std::string& path, std::string_view contents);

/// In lower case, such as ".png". Empty if there is none.
std::string extension_of(const std::string& path);
/// Throws unless `flag` writes that format. A name without an extension, such as /dev/stdout,
/// promises none and suits any.
void check_extension(std::string_view flag, const std::string& path,
                     const std::vector<std::string_view>& extensions);
void check_writable(const std::string& path);

/// Throws kOutOfMemory if `what` takes more than the limit.
void check_memory(std::string_view what, std::size_t bytes, std::size_t memory_limit);

/// The unsigned number that up to eight bytes stand for.
std::uint64_t little_endian(std::string_view bytes);
std::uint64_t big_endian(std::string_view bytes);

/// The lowest `size` bytes of the number.
std::string to_little_endian(std::uint64_t number, std::size_t size);

/// Puts `path` in front of the message of whatever `body` refuses.
auto naming_file(const std::string& path, auto&& body) {
  try {
    return body();
  } catch (const Error& error) {
    throw Error(error.code(), printable(path) + ": " + error.what());
  }
}

}  // namespace neurun::cli
