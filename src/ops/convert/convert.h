// Operations that change the element type. To what, a declared output says, or else `to`. With
// neither, Dequantize gives float32. Quantize needs the declaration, for its scale.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "ops/context.h"

namespace neurun::core::ops {

/// (input). A float becomes round(x / scale) + zero point, with the division in float32, halves
/// away from zero unless `to_even`, and NaN as zero. A quantized input becomes
/// Requantizer(float(stored - zero point)
/// * rescale_factor(input scale, output scale)), or from int16 to int16 what LiteRT gives.
struct Quantize {
  static constexpr std::string_view kName = "Quantize";
  bool to_even = false;

  void fields(auto&& f) const {
    if (to_even) f("to_even", to_even);
  }
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

/// (float32 input) -> (uint8 steps, float32 scale, uint8 zero point), by the range of the whole
/// tensor. The steps are rounded as Quantize does with `to_even`. Their type's own quantization
/// means nothing. If an element is not finite, the scale is NaN and the steps are zero.
struct DynamicQuantize {
  static constexpr std::string_view kName = "DynamicQuantize";
  /// For finite elements from `low` to `high`, which hold zero between them.
  static Quantization for_range(float low, float high);

  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

/// (input): quantized or 16-bit float, to float. float(stored - zero point) * scale.
struct Dequantize {
  static constexpr std::string_view kName = "Dequantize";
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

/// (input). Converts the stored numbers and ignores quantization. Floats truncate and saturate.
struct Cast {
  static constexpr std::string_view kName = "Cast";
  std::optional<DType> to{};

  void fields(auto&& f) const {
    if (to) f("to", *to);
  }
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

/// (input): the same bytes as another type. A narrower type adds a last axis; a wider one consumes
/// it.
struct Bitcast {
  static constexpr std::string_view kName = "Bitcast";
  std::optional<DType> to{};

  void fields(auto&& f) const {
    if (to) f("to", *to);
  }
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

/// (float input): rounds to the nearest of the 2^bits levels from `min` to `max`, which are moved
/// so that zero is a level. `narrow_range` drops the lowest level.
struct FakeQuant {
  static constexpr std::string_view kName = "FakeQuant";
  float min = 0;
  float max = 0;
  std::int32_t bits = 8;
  bool narrow_range = false;

  void fields(auto&& f) const {
    f("min", min);
    f("max", max);
    f("bits", bits);
    f("narrow_range", narrow_range);
  }
  struct Levels {
    float bottom;
    float top;
    float step;
  };
  [[nodiscard]] Levels levels() const;

  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

}  // namespace neurun::core::ops
