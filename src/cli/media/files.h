// Reading and writing the user's files.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "cli/text.h"

namespace neurun::cli {

/// All of a file or pipe. Refuses one that is empty or has more than `limit` bytes.
std::string read_file(const std::string& path, std::size_t limit);
void write_file(const std::string& path, std::string_view contents);

/// The unsigned number that up to eight bytes stand for.
std::uint64_t little_endian(std::string_view bytes);
std::uint64_t big_endian(std::string_view bytes);

/// Puts `path` in front of the message of whatever `body` refuses.
auto naming_file(const std::string& path, auto&& body) {
  try {
    return body();
  } catch (const Error& error) {
    throw Error(error.code(), printable(path) + ": " + error.what());
  }
}

}  // namespace neurun::cli
