// Messages, and reading the user's files.
#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>

#include "neurun/error.h"
#include "neurun/tensor.h"

namespace neurun::cli {

/// Refuses what the user gave.
template <class... Args>
[[noreturn]] void refuse(fmt::format_string<const Args&...> format, const Args&... args) {
  throw Error(ErrorCode::kInvalidArgument, fmt::vformat(format, fmt::make_format_args(args...)));
}

/// With control characters and invalid UTF-8 escaped, so that no file can drive the terminal.
std::string printable(std::string_view text);

/// Such as "uint8[1,224,224,3]".
std::string format_type(DType dtype, std::span<const std::int64_t> shape);

/// All of a file or pipe. Refuses one that is empty or has more than `limit` bytes.
std::string read_file(const std::string& path, std::size_t limit);

/// Puts `path` in front of the message of whatever `body` refuses.
auto naming_file(const std::string& path, auto&& body) {
  try {
    return body();
  } catch (const Error& error) {
    throw Error(error.code(), printable(path) + ": " + error.what());
  }
}

}  // namespace neurun::cli
