// Operations that reorder or repeat elements, as they are stored.
#pragma once

#include <cstdint>
#include <string_view>

#include "ops/context.h"

namespace neurun::core::ops {

/// (input, permutation [rank]): output axis i is input axis permutation[i], which may be negative.
/// With the permutation omitted or empty, the axes are reversed.
struct Transpose {
  static constexpr std::string_view kName = "Transpose";
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

/// (input, axes).
struct Reverse {
  static constexpr std::string_view kName = "Reverse";
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

/// (input, lengths [batches]): reverses the first lengths[b] steps of each batch b.
struct ReverseSequence {
  static constexpr std::string_view kName = "ReverseSequence";
  std::int32_t sequence_axis = 1;
  std::int32_t batch_axis = 0;

  void fields(auto&& f) const {
    f("sequence_axis", sequence_axis);
    f("batch_axis", batch_axis);
  }
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

/// (input, multiples [rank]).
struct Tile {
  static constexpr std::string_view kName = "Tile";
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

/// (input, shape).
struct BroadcastTo {
  static constexpr std::string_view kName = "BroadcastTo";
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

/// (input, dilations [rank], value): puts dilation - 1 copies of the value between neighbours.
struct Dilate {
  static constexpr std::string_view kName = "Dilate";
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

/// (input): splits the axis into [groups, rest], and swaps those two.
struct ChannelShuffle {
  static constexpr std::string_view kName = "ChannelShuffle";
  std::int32_t groups = 1;
  std::int32_t axis = -1;

  void fields(auto&& f) const {
    f("groups", groups);
    f("axis", axis);
  }
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

}  // namespace neurun::core::ops
