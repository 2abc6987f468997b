#include "api/options/parse.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "base/error.h"

namespace neurun::core {
namespace {

std::string_view trim(std::string_view text) {
  const std::size_t first = text.find_first_not_of(' ');
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(' ') + 1 - first);
}

template <class T>
bool read_decimal(std::string_view text, T& value) {
  return is_decimal(text) && std::from_chars(text.begin(), text.end(), value).ec == std::errc{};
}

}  // namespace

std::size_t choose(std::string_view what, std::string_view word,
                   std::span<const std::string_view> valid) {
  const auto found = std::ranges::find(valid, word);
  if (found == valid.end()) {
    std::string list;
    for (const std::string_view name : valid) list.append(list.empty() ? "" : ", ").append(name);
    fail(ErrorCode::kInvalidArgument, "unknown {} {}; the valid ones are: {}", what, quote(word),
         list);
  }
  return static_cast<std::size_t>(found - valid.begin());
}

bool is_decimal(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos;
}

int parse_count(std::string_view text) {
  int count = 0;
  if (!read_decimal(text, count)) {
    fail(ErrorCode::kInvalidArgument, "{} is not a count, such as 4", quote(text));
  }
  return count;
}

std::size_t parse_bytes(std::string_view text) {
  const std::size_t unit = text.empty() ? 0 : std::string_view("KMG").find(text.back()) + 1;
  std::size_t bytes = 0;
  if (!read_decimal(unit == 0 ? text : text.substr(0, text.size() - 1), bytes) ||
      __builtin_mul_overflow(bytes, std::size_t{1} << (10 * unit), &bytes)) {
    fail(ErrorCode::kInvalidArgument, "{} is not a size, such as 4096, 64K, 512M or 2G",
         quote(text));
  }
  return bytes;
}

bool parse_switch(std::string_view text) {
  constexpr std::array<std::string_view, 6> kWords{"0", "1", "off", "on", "false", "true"};
  return choose("value", text, kWords) % 2 == 1;
}

std::vector<std::string> parse_list(std::string_view text) {
  std::vector<std::string> items;
  for (std::size_t start = 0; start <= text.size();) {
    const std::size_t end = std::min(text.find(',', start), text.size());
    items.emplace_back(trim(text.substr(start, end - start)));
    start = end + 1;
  }
  return items;
}

std::map<std::string, std::string> parse_map(std::string_view text) {
  std::map<std::string, std::string> map;
  for (const std::string_view item : parse_list(text)) {
    const std::size_t equals = item.find('=');
    if (equals == std::string_view::npos) {
      fail(ErrorCode::kInvalidArgument, "{} is not of the form KEY=VALUE", quote(item));
    }
    map[std::string(trim(item.substr(0, equals)))] = trim(item.substr(equals + 1));
  }
  return map;
}

}  // namespace neurun::core
