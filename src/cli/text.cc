#include "cli/text.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <set>

namespace neurun::cli {

void note(std::string_view message) {
  static std::set<std::string> told;
  if (!told.emplace(message).second) return;
  fmt::print(stderr, "{}neurun: note: {}\n", isatty(STDERR_FILENO) != 0 ? kClearLine : "", message);
}

std::string printable(std::string_view text) {
  const std::string quoted = fmt::format("{:?}", text);
  return replaced(std::string_view(quoted).substr(1, quoted.size() - 2), "\\\"", "\"");
}

std::string replaced(std::string_view text, std::string_view old_part, std::string_view new_part) {
  std::string result;
  for (std::size_t at = text.find(old_part); at != std::string_view::npos;
       at = text.find(old_part)) {
    result.append(text.substr(0, at)).append(new_part);
    text.remove_prefix(at + old_part.size());
  }
  return result.append(text);
}

std::string format_type(DType dtype, std::span<const std::int64_t> shape) {
  return std::string(to_string(dtype)) + format_dims(shape);
}

std::string format_bytes(std::size_t bytes) {
  const double kibibytes = static_cast<double>(bytes) / 1024;
  if (kibibytes < 1) return counted(bytes, "byte");
  return kibibytes < 1024 ? fmt::format("{:.1f} KiB", kibibytes)
                          : fmt::format("{:.2f} MiB", kibibytes / 1024);
}

std::string counted(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

void print_table(std::string_view alignments, const std::vector<Row>& rows) {
  // One long name should not push every row's later columns off the screen.
  constexpr std::size_t kWidest = 48;
  std::vector<std::size_t> widths(alignments.size());
  for (const Row& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) {
      widths[i] = std::clamp(row[i].size(), widths[i], kWidest);
    }
  }
  for (const Row& row : rows) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i) {
      line += alignments[i] == '<' ? fmt::format("{:<{}}  ", row[i], widths[i])
                                   : fmt::format("{:>{}}  ", row[i], widths[i]);
    }
    fmt::print("{}\n", line.substr(0, line.find_last_not_of(' ') + 1));
  }
}

}  // namespace neurun::cli
