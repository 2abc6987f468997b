// Text for the terminal.
#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>
#include <vector>

#include "neurun/error.h"
#include "neurun/tensor.h"

namespace neurun::cli {

/// Refuses what the user gave.
template <class... Args>
[[noreturn]] void refuse(fmt::format_string<const Args&...> format, const Args&... args) {
  throw Error(ErrorCode::kInvalidArgument, fmt::vformat(format, fmt::make_format_args(args...)));
}

inline constexpr std::string_view kClearLine = "\r\x1b[K";

/// Tells the user, on stderr and only once, of something that does not stop the command.
void note(std::string_view message);

/// With control characters and invalid UTF-8 escaped, so that no file can drive the terminal.
std::string printable(std::string_view text);

std::string replaced(std::string_view text, std::string_view old_part, std::string_view new_part);

/// Such as "uint8[1,224,224,3]".
std::string format_type(DType dtype, std::span<const std::int64_t> shape);
/// Such as "3.4 MiB".
std::string format_bytes(std::size_t bytes);
/// Such as "2 threads".
std::string counted(std::size_t count, std::string_view noun);

std::string joined(const auto& items, std::string_view separator, auto&& to_text) {
  std::string text;
  std::string_view before;
  for (const auto& item : items) {
    text.append(before).append(to_text(item));
    before = separator;
  }
  return text;
}

using Row = std::vector<std::string>;

/// Lines up columns. `alignments` has '<' or '>' for each.
void print_table(std::string_view alignments, const std::vector<Row>& rows);

}  // namespace neurun::cli
