#pragma once

#include <cstdint>
#include <string_view>

#include "ops/context.h"

namespace neurun::core::ops {

/// (input [...,C], sines, cosines): rotary position embedding, x * cosines + turned(x) * sines, of
/// the first W elements of each row. The others stay. turned() maps each pair (p, q) to (-q, p);
/// the pairs are elements i and i + W/2, or with `interleaved` neighbours. The tables broadcast to
/// [...,W], or have an entry for each pair and broadcast to [...,W/2].
struct Rope {
  static constexpr std::string_view kName = "Rope";
  bool interleaved = false;
  std::int64_t width = 0;  ///< W, or 0 for C.

  void fields(auto&& f) const {
    f("interleaved", interleaved);
    if (width != 0) f("width", width);
  }
  [[nodiscard]] std::int64_t width_in(const Shape& input) const {
    return width != 0 ? width : input.last();
  }
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

}  // namespace neurun::core::ops
