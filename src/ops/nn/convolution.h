// Layers that multiply by weights. Images are NHWC. The bias (the last input) may be omitted.
//
// The types of (input, weights, bias, output) are one of
//   float      all of one float type;
//   8-bit      int8 or uint8, int8 or uint8 (per tensor, or per output channel), int32, as input;
//   16x8       int16, int8, int32 or int64, int16;
//   16x16      int16, int16, int32 or int64, int16, for FullyConnected only;
//   widening   uint8, uint8, int32, int16, for FullyConnected only;
//   hybrid     float32, quantized 8-bit, float32, float32: see InputQuantization;
//   sums       int8 or uint8, int8 or uint8, int32 or float32, float32 or unquantized int32;
//   exact      int32, int32, int32, int32, all unquantized.
// An 8-bit output is Requantizer(float(sum) * rescale_factor(double(input scale) * weight scale,
// output scale)), where sum = bias + the products of (stored - zero point), wrapping in int32.
// An int16 output has an int64 sum and the rule of tensor/int16_factor.h. The bias's own scale is
// not read.
//
// In the row of sums, a float32 output is float(sum) * (input scale * weight scale), plus a float32
// bias, each step in float32. Conv2D and FullyConnected then take two more optional inputs, for
// what only a run can tell: one element that stands for the input's zero point, and float32 [1] or
// [O] that stands for the product of the scales.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "ops/context.h"
#include "ops/support/window.h"
#include "tensor/requantize.h"

namespace neurun::core::ops {

inline constexpr std::size_t kBiasInput = 2;
inline constexpr std::size_t kZeroPointInput = 3;
inline constexpr std::size_t kScalesInput = 4;

/// Whether a layer's types are in the row of sums.
inline bool keeps_sums(const TensorType& input, const TensorType& output) {
  return is_8_bit(input.dtype) &&
         (output.dtype == DType::kFloat32 || output.dtype == DType::kInt32);
}

/// What a hybrid layer does with its float input.
enum class InputQuantization : std::uint8_t {
  kNone,        ///< Nothing: the weights are dequantized instead.
  kSymmetric,   ///< Each batch becomes int8 by its own largest magnitude.
  kAsymmetric,  ///< Each batch becomes int8 by its own range.
};
std::string_view to_string(InputQuantization quantization);

/// (input [N,H,W,C], weights [O,KH,KW,C/groups], bias [O]). The shapes give the groups.
struct Conv2D {
  static constexpr std::string_view kName = "Conv2D";
  Window2D window{};
  Clamp clamp{};
  InputQuantization hybrid = InputQuantization::kNone;

  void fields(auto&& f) const {
    f("window", window);
    f("clamp", clamp);
    f("hybrid", hybrid);
  }
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

/// (input [N,H,W,C], weights [1,KH,KW,C*multiplier], bias). The shapes give the multiplier.
struct DepthwiseConv2D {
  static constexpr std::string_view kName = "DepthwiseConv2D";
  Window2D window{};
  Clamp clamp{};
  InputQuantization hybrid = InputQuantization::kNone;

  void fields(auto&& f) const {
    f("window", window);
    f("clamp", clamp);
    f("hybrid", hybrid);
  }
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

/// (input, weights [O,K], bias [O]). The input is read as rows of K, each one a batch. The output
/// is [rows,O], or with `keep_dims` the input's shape with O last.
struct FullyConnected {
  static constexpr std::string_view kName = "FullyConnected";
  bool keep_dims = false;
  Clamp clamp{};
  InputQuantization hybrid = InputQuantization::kNone;

  void fields(auto&& f) const {
    f("keep_dims", keep_dims);
    f("clamp", clamp);
    f("hybrid", hybrid);
  }
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

}  // namespace neurun::core::ops
