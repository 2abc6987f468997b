#pragma once

#include <fmt/core.h>

#include <nlohmann/json.hpp>
#include <optional>
#include <string>

namespace neurun::cli {

using Json = nlohmann::ordered_json;

/// In ASCII, so that it is safe on a terminal. Bytes that are not UTF-8 become U+FFFD.
inline std::string json_text(const Json& json, int indent = -1) {
  return json.dump(indent, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
}

inline void print_json(const Json& json) { fmt::print("{}\n", json_text(json, 2)); }

Json json_list(const auto& items, auto&& to_item) {
  Json list = Json::array();
  for (const auto& item : items) list.push_back(to_item(item));
  return list;
}

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

}  // namespace neurun::cli
