#pragma once

#include <cstddef>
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

/// As write_reals(). Elements past the end of `values` become real zeros.
void write_floats(MutableView tensor, std::span<const float> values);

}  // namespace neurun::core::ops
