#pragma once

#include <concepts>
#include <type_traits>

namespace neurun::core {

/// For a numerator that is not negative.
template <std::integral T>
constexpr T ceil_div(T numerator, std::type_identity_t<T> denominator) {
  return (numerator + denominator - 1) / denominator;
}

template <std::integral T>
constexpr T round_up(T value, std::type_identity_t<T> multiple) {
  return ceil_div(value, multiple) * multiple;
}

}  // namespace neurun::core
