#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "ops/context.h"

namespace neurun::core::ops {

/// The last axes of one of attention's tensors.
enum class HeadAxes : std::uint8_t {
  kHeadsFirst,   ///< [..., tokens, depth]
  kTokensFirst,  ///< [..., tokens, heads, depth]
  kDepthFirst,   ///< [..., depth, tokens]. Only for keys and values.
};
std::string_view to_string(HeadAxes axes);

/// The transposition between such a tensor and kHeadsFirst, in either direction.
std::vector<std::int64_t> head_order(HeadAxes axes, int rank);
/// Applies that to a list of extents or of strides.
Shape swap_head_axes(HeadAxes axes, Shape shape);

/// (query, key, value, mask) -> softmax(query . key * scale + mask) . value, in float32. The first
/// three have one rank, and their leading axes broadcast. The mask may be omitted, and broadcasts
/// to [..., query tokens, key tokens].
struct Attention {
  static constexpr std::string_view kName = "Attention";
  float scale = 1;  ///< Above zero.
  HeadAxes query = HeadAxes::kHeadsFirst;
  HeadAxes key = HeadAxes::kHeadsFirst;
  HeadAxes value = HeadAxes::kHeadsFirst;
  HeadAxes output = HeadAxes::kHeadsFirst;
  /// Whether a query whose softmax is NaN, as when the mask hides every key, weighs all by zero.
  bool zeroes_nan = false;

  void fields(auto&& f) const {
    f("scale", scale);
    f("query", query);
    f("key", key);
    f("value", value);
    f("output", output);
    if (zeroes_nan) f("zeroes_nan", zeroes_nan);
  }
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

/// Where the matrices of such a tensor lie, in elements.
struct HeadStrides {
  /// For a mask, `axes` is kHeadsFirst. Axes that it lacks or repeats along have a stride of zero.
  HeadStrides(const Shape& shape, HeadAxes axes, int rank);

  /// Of one of the matrices of a result that has the shape `heads_first`.
  [[nodiscard]] std::int64_t start(const Shape& heads_first, std::int64_t matrix) const;
  [[nodiscard]] std::int64_t row() const { return strides[strides.rank() - 2]; }
  [[nodiscard]] std::int64_t column() const { return strides.last(); }

  Shape strides;
};

}  // namespace neurun::core::ops
