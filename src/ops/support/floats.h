#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "tensor/view.h"

namespace neurun::core::ops {

/// A tensor's real values in float32. It borrows the tensor's bytes if they are that already.
class Floats {
 public:
  Floats() = default;
  explicit Floats(TensorView tensor);

  [[nodiscard]] std::span<const float> all() const { return own_.empty() ? borrowed_ : own_; }
  [[nodiscard]] bool empty() const { return all().empty(); }
  [[nodiscard]] float operator[](std::size_t index) const { return all()[index]; }
  /// Row `index`, if rows are `width` long.
  [[nodiscard]] std::span<const float> row(std::size_t index, std::size_t width) const {
    return all().subspan(index * width, width);
  }
  [[nodiscard]] std::vector<float> copy() const { return {all().begin(), all().end()}; }

 private:
  std::span<const float> borrowed_;
  std::vector<float> own_;
};

/// sums += terms * factor. Blocks of a fixed length become vector instructions even at -O2.
template <class T>
void add_scaled(const T* terms, T factor, std::int64_t count, T* sums) {
  constexpr std::int64_t kBlock = 4;
  std::int64_t i = 0;
  for (; i + kBlock <= count; i += kBlock) {
    std::array<T, kBlock> block{};
    for (std::int64_t j = 0; j < kBlock; ++j) block[j] = sums[i + j] + terms[i + j] * factor;
    for (std::int64_t j = 0; j < kBlock; ++j) sums[i + j] = block[j];
  }
  for (; i < count; ++i) sums[i] += terms[i] * factor;
}

/// As write_reals(). Elements past the end of `values` become real zeros.
void write_floats(MutableView tensor, std::span<const float> values);

}  // namespace neurun::core::ops
