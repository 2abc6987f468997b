// Extents as kernels get them: literals, unless they change from one plan to the next.
#pragma once

#include <cstdint>
#include <string>

#include "backends/gpu/driver.h"
#include "tensor/shape.h"

namespace neurun::core::gpu {

/// An open one becomes an argument. A kernel is written anew for each plan, so it is right whatever
/// is open. But its program serves other plans only if no choice has looked at an open value.
struct Size {
  Size(Index fixed = 0) : value(fixed), unit(fixed) {}  // NOLINT(google-explicit-constructor)
  /// A multiple of `unit` in every plan.
  static Size open(Index value, Index unit = 1);
  static Size open_if(bool is_open, Index value) { return is_open ? open(value) : value; }

  /// Its value, or `usual` if it is open.
  [[nodiscard]] Index fixed_or(Index usual) const { return is_open ? usual : value; }
  bool operator==(const Size&) const = default;

  Index value;
  /// What divides it in every plan.
  Index unit;
  bool is_open = false;
};

Size operator*(Size a, Size b);
Size operator+(Size a, Size b);
/// How many parts of `part` elements cover it.
Size parts_of(Size whole, Index part);

/// An expression of type uint. Negative numbers wrap round.
std::string to_string(Size size);
/// Expressions for numbers that a kernel gets as arguments, so that layers which differ in nothing
/// else share a program.
std::string passed(float value);
std::string passed(int value);
/// In such expressions it is followed by the argument's bits in decimal, for Source to take out.
inline constexpr char kArgumentMark = '$';

class OpenShape {
 public:
  OpenShape(const Shape& shape, unsigned open_axes) : shape_(shape), open_(open_axes) {}

  [[nodiscard]] int rank() const { return shape_.rank(); }
  [[nodiscard]] const Shape& values() const { return shape_; }
  [[nodiscard]] Size operator[](int axis) const {
    return Size::open_if((open_ >> axis & 1U) != 0, shape_[axis]);
  }
  [[nodiscard]] Size last() const { return rank() == 0 ? 1 : (*this)[rank() - 1]; }
  /// Of the axes [first, last).
  [[nodiscard]] Size product(int first, int last) const;
  [[nodiscard]] Size elements() const { return product(0, rank()); }
  [[nodiscard]] Size stride(int axis) const { return product(axis + 1, rank()); }
  /// Without so many of its last axes, or all that it has.
  [[nodiscard]] OpenShape without_last(int count) const;

 private:
  Shape shape_;
  unsigned open_;
};

}  // namespace neurun::core::gpu
