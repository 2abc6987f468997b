#include "backends/gpu/lowering/size.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <numeric>

#include "base/rounding.h"

namespace neurun::core::gpu {

Size Size::open(Index value, Index unit) {
  Size size(value);
  size.unit = unit;
  size.is_open = true;
  return size;
}

Size operator*(Size a, Size b) {
  if (a == 0 || b == 0) return 0;
  return a.is_open || b.is_open ? Size::open(a.value * b.value, a.unit * b.unit)
                                : a.value * b.value;
}

Size operator+(Size a, Size b) {
  return a.is_open || b.is_open ? Size::open(a.value + b.value, std::gcd(a.unit, b.unit))
                                : a.value + b.value;
}

Size parts_of(Size whole, Index part) {
  return Size::open_if(whole.is_open, ceil_div(whole.value, part));
}

std::string to_string(Size size) {
  std::array<char, 16> text{kArgumentMark};
  char* end = std::to_chars(&text[1], &text.back(), static_cast<std::uint32_t>(size.value)).ptr;
  if (!size.is_open) *end++ = 'u';
  return {&text[size.is_open ? 0 : 1], end};
}

std::string passed(float value) {
  return "as_float(" + to_string(Size::open(std::bit_cast<std::uint32_t>(value))) + ")";
}

std::string passed(int value) { return "(int)" + to_string(Size::open(value)); }

Size OpenShape::product(int first, int last) const {
  Size product = 1;
  for (int axis = first; axis < last; ++axis) product = product * (*this)[axis];
  return product;
}

OpenShape OpenShape::without_last(int count) const {
  return {Shape(std::span(shape_.begin(), std::max(rank() - count, 0))), open_};
}

}  // namespace neurun::core::gpu
