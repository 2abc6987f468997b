// Moving stored elements between tensors of one element type, whatever that type is.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "ops/support/layout.h"
#include "tensor/view.h"

namespace neurun::core::ops {

/// Copies what `source` selects to what `target`, of the same extents, selects.
void copy_elements(TensorView from, const Layout& source, MutableView to, const Layout& target);
/// Fills `to` with what `source` selects.
void copy_elements(TensorView from, const Layout& source, MutableView to);
/// Copies `count` consecutive elements. The caller has checked the positions.
void copy_run(TensorView from, std::int64_t first, MutableView to, std::int64_t at,
              std::int64_t count = 1);
/// Between tensors of one size in bytes, which may be the same memory.
void copy_bytes(TensorView from, MutableView to);

/// `value` has one element.
void fill_with(MutableView tensor, TensorView value);
/// Real zeros: the zero point if there is one.
void fill_with_zeros(MutableView tensor);

/// A tensor that an eval() needs for a moment.
class Temporary {
 public:
  explicit Temporary(TensorType type) : type_(std::move(type)), bytes_(type_.bytes()) {}
  [[nodiscard]] MutableView view() { return {type_, bytes_.data()}; }

 private:
  TensorType type_;
  std::vector<std::byte> bytes_;
};

}  // namespace neurun::core::ops
