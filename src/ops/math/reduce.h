#pragma once

#include <cstdint>
#include <string_view>

#include "ops/context.h"

namespace neurun::core::ops {

enum class ReduceKind : std::uint8_t { kSum, kMean, kProduct, kMax, kMin, kAny, kAll };
std::string_view to_string(ReduceKind kind);

/// (input, axes). Axes may be negative or repeat. A quantized sum or mean is
/// Requantizer(float(sum of (stored - zero point)) * rescale_factor(input scale,
/// double(output scale) * count)), where a sum's count is 1.
struct Reduce {
  static constexpr std::string_view kName = "Reduce";
  ReduceKind kind = ReduceKind::kSum;
  bool keep_dims = false;
  /// Whether the maximum and minimum of no floats are infinite, instead of the last finite number.
  bool starts_infinite = false;

  void fields(auto&& f) const {
    f("kind", kind);
    f("keep_dims", keep_dims);
    if (starts_infinite) f("starts_infinite", starts_infinite);
  }
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

/// (input, axis) -> int32 or int64: the index of the first largest or smallest element, or of the
/// first NaN.
struct ArgReduce {
  static constexpr std::string_view kName = "ArgReduce";
  bool largest = true;

  void fields(auto&& f) const { f("largest", largest); }
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

}  // namespace neurun::core::ops
