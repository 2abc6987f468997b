#include "tensor/shape.h"

#include <algorithm>

#include "base/error.h"

namespace neurun::core {

Shape::Shape(std::span<const std::int64_t> dims) {
  require(dims.size() <= kMaxRank, "rank {} is over the limit of {}", dims.size(), kMaxRank);
  std::copy(dims.begin(), dims.end(), dims_.begin());
  rank_ = static_cast<int>(dims.size());
}

Shape Shape::unranked() {
  Shape shape;
  shape.has_rank_ = false;
  return shape;
}

bool Shape::is_concrete() const {
  return has_rank_ && std::all_of(begin(), end(), [](std::int64_t extent) { return extent >= 0; });
}

void Shape::push_back(std::int64_t extent) { insert(rank_, extent); }

void Shape::insert(int axis, std::int64_t extent) {
  require(rank_ < kMaxRank, "rank {} is over the limit of {}", rank_ + 1, kMaxRank);
  for (int i = rank_++; i > axis; --i) (*this)[i] = (*this)[i - 1];
  (*this)[axis] = extent;
}

void Shape::erase(int axis) {
  --rank_;
  for (int i = axis; i < rank_; ++i) (*this)[i] = (*this)[i + 1];
}

std::int64_t Shape::product(int first, int last) const {
  std::int64_t result = 1;
  for (int axis = first; axis < last; ++axis) result *= (*this)[axis];
  return result;
}

void Shape::check_limits() const {
  std::int64_t count = 1;
  for (const std::int64_t extent : *this) {
    require(extent >= kUnknown, "the shape {} has a negative extent", *this);
    if (extent <= 0) continue;
    require(extent <= kMaxElements / count, "the shape {} is over the limit of {} elements", *this,
            kMaxElements);
    count *= extent;
  }
}

bool Shape::admits(const Shape& concrete) const {
  const auto fits = [](std::int64_t known, std::int64_t extent) {
    return known == kUnknown || known == extent;
  };
  return !has_rank_ || std::equal(begin(), end(), concrete.begin(), concrete.end(), fits);
}

bool operator==(const Shape& a, const Shape& b) {
  return a.has_rank_ == b.has_rank_ && std::equal(a.begin(), a.end(), b.begin(), b.end());
}

std::string to_string(const Shape& shape) {
  if (!shape.has_rank()) return "[*]";
  std::string text = "[";
  for (const std::int64_t extent : shape) {
    if (text.size() > 1) text += ',';
    text += extent == Shape::kUnknown ? "?" : std::to_string(extent);
  }
  return text + "]";
}

int resolve_axis(std::int64_t axis, int rank) {
  require(axis >= -rank && axis < rank, "axis {} is out of range for rank {}", axis, rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

Shape broadcast(const Shape& a, const Shape& b) {
  const bool a_is_longer = a.rank() >= b.rank();
  Shape result = a_is_longer ? a : b;
  const Shape& shorter = a_is_longer ? b : a;
  const int offset = result.rank() - shorter.rank();
  for (int axis = 0; axis < shorter.rank(); ++axis) {
    std::int64_t& extent = result[offset + axis];
    if (extent == 1) extent = shorter[axis];
    require(shorter[axis] == extent || shorter[axis] == 1, "shapes {} and {} do not broadcast", a,
            b);
  }
  return result;
}

}  // namespace neurun::core
