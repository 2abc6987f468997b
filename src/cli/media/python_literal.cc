#include "cli/media/python_literal.h"

#include <algorithm>
#include <cctype>
#include <map>

namespace neurun::cli {
namespace {

/// Takes a string in either kind of quotes off the front.
std::string take_string(std::string_view& rest) {
  std::string json = "\"";
  std::size_t at = 1;
  for (; at < rest.size() && rest[at] != rest.front(); ++at) {
    const bool is_escaped = rest[at] == '\\' && at + 1 < rest.size();
    const char letter = rest[is_escaped ? ++at : at];
    if (letter == '"' || (is_escaped && letter != '\'')) json += '\\';
    json += is_escaped && letter == 'x' ? "u00" : std::string(1, letter);
  }
  rest.remove_prefix(std::min(at + 1, rest.size()));
  return json + '"';
}

/// Takes a number, a word or one sign off the front.
std::string take_token(std::string_view& rest) {
  static const std::map<std::string_view, std::string_view> words{
      {"True", "true"}, {"False", "false"}, {"None", "null"}, {"(", "["}, {")", "]"}};
  const auto is_in_word = [](unsigned char letter) { return std::isalnum(letter) != 0; };
  const auto length =
      static_cast<std::size_t>(std::ranges::find_if_not(rest, is_in_word) - rest.begin());
  const std::string token(rest.substr(0, std::max<std::size_t>(length, 1)));
  rest.remove_prefix(token.size());
  if (length > 0 && rest.starts_with(':')) return '"' + token + '"';
  const auto word = words.find(token);
  return word == words.end() ? token : std::string(word->second);
}

}  // namespace

Json parse_python_literal(std::string_view text) {
  std::string json;
  while (!text.empty()) {
    json += text.front() == '"' || text.front() == '\'' ? take_string(text) : take_token(text);
  }
  // Values are copied by recursion, so they must not be deep.
  constexpr int kDeepest = 8;
  const auto is_shallow = [](int depth, Json::parse_event_t /*event*/, Json& /*value*/) {
    return depth < kDeepest;
  };
  return Json::parse(json, is_shallow, /*allow_exceptions=*/false);
}

}  // namespace neurun::cli
