// Moving blocks of pixels to and from the channel and batch axes, as they are stored.
#pragma once

#include <cstdint>
#include <string_view>

#include "ops/context.h"

namespace neurun::core::ops {

/// (input [N,H,W,C]) -> [N,H/block,W/block,block*block*C].
struct SpaceToDepth {
  static constexpr std::string_view kName = "SpaceToDepth";
  std::int32_t block = 1;

  void fields(auto&& f) const { f("block", block); }
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

/// (input [N,H,W,block*block*C]) -> [N,H*block,W*block,C].
struct DepthToSpace {
  static constexpr std::string_view kName = "DepthToSpace";
  std::int32_t block = 1;

  void fields(auto&& f) const { f("block", block); }
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

/// (input [N, M spatial axes, ...], block [M], paddings [M,2]). It pads with the output's zero
/// point. The paddings may be omitted.
struct SpaceToBatch {
  static constexpr std::string_view kName = "SpaceToBatch";
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

/// (input [N, M spatial axes, ...], block [M], crops [M,2]). The crops may be omitted.
struct BatchToSpace {
  static constexpr std::string_view kName = "BatchToSpace";
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

}  // namespace neurun::core::ops
