#include "cli/media/labels.h"

#include <algorithm>
#include <charconv>
#include <optional>
#include <vector>

#include "cli/text.h"

namespace neurun::cli {
namespace {

using Names = std::map<std::size_t, std::string>;

std::string_view strip(std::string_view text, const char* unwanted) {
  text.remove_prefix(std::min(text.find_first_not_of(unwanted), text.size()));
  return text.substr(0, text.find_last_not_of(unwanted) + 1);
}

std::vector<std::string_view> lines_of(std::string_view text) {
  const char separator = text.find('\n') == std::string_view::npos ? '\r' : '\n';
  std::vector<std::string_view> lines;
  while (!text.empty()) {
    const std::size_t end = std::min(text.find(separator), text.size());
    lines.push_back(strip(text.substr(0, end), " \t\r"));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  while (!lines.empty() && lines.back().empty()) lines.pop_back();
  return lines;
}

/// Spreadsheets put quotes round a field, and double those inside it.
std::string unquoted(std::string_view field) {
  if (field.size() < 2 || field.front() != '"' || field.back() != '"') return std::string(field);
  return replaced(field.substr(1, field.size() - 2), "\"\"", "\"");
}

/// Nothing, unless every line is like "7 cat" or "7: cat", and each index is new.
std::optional<Names> read_indexed(const std::vector<std::string_view>& lines) {
  Names names;
  for (const std::string_view line : lines) {
    if (strip(line, ",;").empty()) continue;
    const int quotes = line.starts_with('"') ? 1 : 0;
    std::uint32_t index = 0;
    const auto [end, error] = std::from_chars(line.begin() + quotes, line.end(), index);
    std::string_view rest(end, line.end());
    if (quotes == 1 && rest.starts_with('"')) rest.remove_prefix(1);
    if (error != std::errc{} || rest.find_first_of(" \t:,;") != 0 ||
        !names.emplace(index, unquoted(strip(rest, " \t:,;"))).second) {
      return std::nullopt;
    }
  }
  // Names such as "20 km/h" also start with a number, but indexes start at the beginning.
  if (names.empty() || names.begin()->first > 1) return std::nullopt;
  return names;
}

}  // namespace

Labels::Labels(std::string_view contents) {
  if (contents.find('\0') != std::string_view::npos) refuse("the labels are not UTF-8 text");
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (contents.starts_with(kByteOrderMark)) contents.remove_prefix(kByteOrderMark.size());
  const std::vector<std::string_view> lines = lines_of(contents);
  if (lines.empty()) refuse("the file has no labels");

  if (std::optional<Names> indexed = read_indexed(lines)) {
    *this = Labels(std::move(*indexed));
    return;
  }
  for (const std::string_view line : lines) names_.emplace(names_.size(), unquoted(line));
}

Labels::Labels(Names names)
    : names_(std::move(names)), has_gaps_(size() - names_.begin()->first != names_.size()) {}

bool Labels::starts_with_background() const {
  const std::string_view first = strip(name(0), "_");
  return size() > 1 &&
         (first == "???" || first == "background" || first == "Background" || first == "dummy");
}

Labels Labels::without_first() const {
  Names rest;
  for (const auto& [index, text] : names_) {
    if (index > 0) rest.emplace(index - 1, text);
  }
  return Labels(std::move(rest));
}

bool Labels::fit(std::size_t count) const { return has_gaps_ ? size() <= count : size() == count; }

std::string_view Labels::name(std::size_t index) const {
  const auto found = names_.find(index);
  return found == names_.end() ? std::string_view() : found->second;
}

}  // namespace neurun::cli
