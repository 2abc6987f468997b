// Arithmetic on sizes that come from a model. Overflow refuses the model.
#pragma once

#include <concepts>
#include <type_traits>
#include <utility>

#include "base/error.h"

namespace neurun::core {

template <std::integral T>
T checked_add(T a, std::type_identity_t<T> b) {
  T result;
  require(!__builtin_add_overflow(a, b, &result), "a size overflows: {} + {}", a, b);
  return result;
}

template <std::integral T>
T checked_mul(T a, std::type_identity_t<T> b) {
  T result;
  require(!__builtin_mul_overflow(a, b, &result), "a size overflows: {} * {}", a, b);
  return result;
}

template <std::integral To, std::integral From>
To checked_cast(From value) {
  require(std::in_range<To>(value), "the number {} is out of range", value);
  return static_cast<To>(value);
}

}  // namespace neurun::core
