#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>

namespace neurun::core {

/// Up to kMaxRank extents, held inline. Any of them, or the rank itself, may be unknown.
class Shape {
 public:
  static constexpr int kMaxRank = 12;
  static constexpr std::int64_t kUnknown = -1;
  /// Bounds the product of the non-zero extents, so no product of extents can overflow.
  static constexpr std::int64_t kMaxElements = std::int64_t{1} << 36U;

  /// A scalar.
  Shape() = default;
  Shape(std::initializer_list<std::int64_t> dims) : Shape(std::span(dims.begin(), dims.size())) {}
  explicit Shape(std::span<const std::int64_t> dims);
  static Shape unranked();

  [[nodiscard]] bool has_rank() const { return has_rank_; }
  [[nodiscard]] int rank() const { return rank_; }
  /// Whether the rank and every extent are known.
  [[nodiscard]] bool is_concrete() const;

  [[nodiscard]] std::int64_t operator[](int axis) const { return dims_[index(axis)]; }
  [[nodiscard]] std::int64_t& operator[](int axis) { return dims_[index(axis)]; }
  /// The last extent; 1 for a scalar.
  [[nodiscard]] std::int64_t last() const { return rank_ == 0 ? 1 : (*this)[rank_ - 1]; }
  [[nodiscard]] const std::int64_t* begin() const { return dims_.data(); }
  [[nodiscard]] const std::int64_t* end() const { return dims_.data() + rank_; }

  /// Throws past kMaxRank.
  void push_back(std::int64_t extent);
  void insert(int axis, std::int64_t extent);
  void erase(int axis);

  /// Of a concrete shape that has passed check_limits().
  [[nodiscard]] std::int64_t elements() const { return product(0, rank_); }
  /// The product of the extents of axes [first, last).
  [[nodiscard]] std::int64_t product(int first, int last) const;

  /// Throws if an extent is below kUnknown or there are too many elements.
  void check_limits() const;

  /// Whether `concrete` agrees with everything that is known of this shape.
  [[nodiscard]] bool admits(const Shape& concrete) const;

  friend bool operator==(const Shape& a, const Shape& b);

 private:
  static std::size_t index(int axis) { return static_cast<std::size_t>(axis); }

  std::array<std::int64_t, kMaxRank> dims_{};
  int rank_ = 0;
  bool has_rank_ = true;
};

/// Such as "[1,?,3]", or "[*]" without a rank.
std::string to_string(const Shape& shape);

/// Maps an axis in [-rank, rank) to [0, rank). Throws for any other.
int resolve_axis(std::int64_t axis, int rank);

/// NumPy's rule. Throws if the shapes do not fit.
Shape broadcast(const Shape& a, const Shape& b);

}  // namespace neurun::core
