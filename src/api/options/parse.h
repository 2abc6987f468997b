// The text forms of options' values. Bad text throws kInvalidArgument.
#pragma once

#include <cstddef>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace neurun::core {

/// The position of `word` in `valid`. `what` names such a word in the message, as in "backend".
std::size_t choose(std::string_view what, std::string_view word,
                   std::span<const std::string_view> valid);

bool is_decimal(std::string_view text);
int parse_count(std::string_view text);
/// A number with an optional K, M or G, which are powers of 1024.
std::size_t parse_bytes(std::string_view text);
bool parse_switch(std::string_view text);
/// "a, b".
std::vector<std::string> parse_list(std::string_view text);
/// "a=x, b=y".
std::map<std::string, std::string> parse_map(std::string_view text);

}  // namespace neurun::core
