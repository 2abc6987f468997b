// Operations on a matrix [rows, depth] that stays in blocks of 2, 4 or 8 bits. After their first
// input they take
//   codes        uint8 [rows, n]. A byte holds 8 / bits codes, the first in its lowest bits. Each
//                row starts a new byte, and may end in padding.
//   scales       float32, float16 or bfloat16 [rows, blocks].
//   zero points  int8, uint8 or a float type [rows, blocks]. If omitted, the middle code: 0 if the
//                codes are signed, and otherwise 2^(bits-1).
// A weight is (code - zero point) * scale, each step in float32. The quantization that these
// tensors' own types may have is not read.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "base/rounding.h"
#include "ops/nn/convolution.h"

namespace neurun::core::ops {

inline constexpr std::size_t kCodesInput = 1;
inline constexpr std::size_t kBlockScalesInput = 2;
inline constexpr std::size_t kBlockZeroPointsInput = 3;
inline constexpr std::size_t kBlockBiasInput = 4;

struct BlockFormat {
  std::int32_t bits = 4;
  /// Two's complement.
  bool is_signed = false;
  /// The weights in a row, and how many of them share a scale. The last block may be shorter.
  std::int64_t depth = 0;
  std::int64_t block = 32;

  [[nodiscard]] std::int64_t blocks() const { return ceil_div(depth, block); }
  [[nodiscard]] int middle_code() const { return is_signed ? 0 : 1 << (bits - 1); }
  bool operator==(const BlockFormat&) const = default;
  void fields(auto&& f) const {
    f("bits", bits);
    f("signed", is_signed);
    f("depth", depth);
    f("block", block);
  }
};

/// (float32 input [..., depth], codes, scales, zero points, float32 bias [rows]) -> [..., rows].
struct BlockMatMul {
  static constexpr std::string_view kName = "BlockMatMul";
  BlockFormat format{};
  /// As in FullyConnected: each row of the input is a batch.
  InputQuantization hybrid = InputQuantization::kNone;
  /// Whether each block of such a row is a batch of its own instead. It is then symmetric.
  bool hybrid_by_block = false;
  Clamp clamp{};

  void fields(auto&& f) const {
    f("format", format);
    f("hybrid", hybrid);
    if (hybrid_by_block) f("hybrid_by_block", hybrid_by_block);
    f("clamp", clamp);
  }
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

/// (indexes, codes, scales, zero points) -> float32 [indexes..., depth]: the rows that they name.
/// An index out of range is an error.
struct BlockGather {
  static constexpr std::string_view kName = "BlockGather";
  BlockFormat format{};
  /// Whether a negative index counts from the end.
  bool counts_back = false;

  void fields(auto&& f) const {
    f("format", format);
    if (counts_back) f("counts_back", counts_back);
  }
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

/// (codes, scales, zero points) -> float32 [rows, depth], for a backend that has neither of those.
struct BlockDecode {
  static constexpr std::string_view kName = "BlockDecode";
  BlockFormat format{};

  void fields(auto&& f) const { f("format", format); }
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

}  // namespace neurun::core::ops
