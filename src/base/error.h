#pragma once

#include <fmt/core.h>

#include <concepts>
#include <new>
#include <string>
#include <string_view>

#include "neurun/error.h"

namespace neurun::core {

[[noreturn]] void throw_formatted(ErrorCode code, fmt::string_view format, fmt::format_args args);

template <class... Args>
[[noreturn]] void fail(ErrorCode code, fmt::format_string<const Args&...> format,
                       const Args&... args) {
  throw_formatted(code, format, fmt::make_format_args(args...));
}

/// Refuses a model, or the shapes or values it was given, unless `condition` holds.
template <class... Args>
void require(bool condition, fmt::format_string<const Args&...> format, const Args&... args) {
  if (!condition) [[unlikely]] {
    throw_formatted(ErrorCode::kInvalidModel, format, fmt::make_format_args(args...));
  }
}

/// Runs `body`. If it fails, puts what `context()` returns in front of the message.
auto with_context(auto&& context, auto&& body) {
  try {
    return body();
  } catch (const Error& error) {
    fail(error.code(), "{}: {}", context(), error.what());
  } catch (const std::bad_alloc&) {
    fail(ErrorCode::kOutOfMemory, "{}: out of memory", context());
  }
}

/// `text` in double quotes, with control characters and invalid UTF-8 escaped. Every string that
/// comes from a model goes through this before it reaches a message.
std::string quote(std::string_view text);

/// Our own types that have a to_string() can be arguments of fail(), require() and fmt::format().
template <class T>
concept Printable = (std::is_class_v<T> || std::is_enum_v<T>) &&
                    !std::convertible_to<T, fmt::string_view> && requires(const T& value) {
                      { to_string(value) } -> std::convertible_to<std::string_view>;
                    };

}  // namespace neurun::core

template <neurun::core::Printable T>
struct fmt::formatter<T> {
  constexpr auto parse(fmt::format_parse_context& context) { return context.begin(); }
  auto format(const T& value, fmt::format_context& context) const {
    return fmt::format_to(context.out(), "{}", to_string(value));
  }
};
