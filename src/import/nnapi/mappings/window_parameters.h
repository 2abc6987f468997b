#pragma once

#include <cstddef>
#include <cstdint>

#include "import/nnapi/translation.h"
#include "ops/support/window.h"

namespace neurun::nnapi {

/// Four numbers, or a PaddingCode.
enum class PaddingForm : std::uint8_t { kExplicit, kImplicit };

/// The padding and strides of a convolution or a pool, and the position of the input after them.
struct WindowParameters {
  /// From input `first` on: left, right, top and bottom padding, or else a PaddingCode; then the
  /// strides. Width comes before height.
  WindowParameters(const Translation& t, std::size_t first, PaddingForm form);

  ops::Window2D window;
  std::size_t next;
};

}  // namespace neurun::nnapi
