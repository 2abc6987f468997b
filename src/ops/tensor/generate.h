// Operations that make a tensor from shapes and scalars.
#pragma once

#include <cstdint>
#include <string_view>

#include "ops/context.h"

namespace neurun::core::ops {

/// (input) -> int32 or int64 [rank].
struct ShapeOf {
  static constexpr std::string_view kName = "ShapeOf";
  static constexpr bool kReadsShapesOnly = true;
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

/// (input) -> an int32 or int64 scalar.
struct Rank {
  static constexpr std::string_view kName = "Rank";
  static constexpr bool kReadsShapesOnly = true;
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

/// (input): real zeros in the input's shape.
struct ZerosLike {
  static constexpr std::string_view kName = "ZerosLike";
  static constexpr bool kReadsShapesOnly = true;
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

/// (shape, shape): the shape that they broadcast to.
struct BroadcastArgs {
  static constexpr std::string_view kName = "BroadcastArgs";
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

/// (shape, value). The value is one stored element.
struct Fill {
  static constexpr std::string_view kName = "Fill";
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

/// (start, limit, delta), one element each.
struct Range {
  static constexpr std::string_view kName = "Range";
  /// Whether steps that lead away from the limit give no elements. Otherwise they are an error.
  bool may_lead_away = false;

  void fields(auto&& f) const {
    if (may_lead_away) f("may_lead_away", may_lead_away);
  }
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

/// (indexes, depth, on value, off value). The new axis is `axis` of the output. An index outside
/// [0, depth) is off everywhere.
struct OneHot {
  static constexpr std::string_view kName = "OneHot";
  std::int32_t axis = -1;

  void fields(auto&& f) const { f("axis", axis); }
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

}  // namespace neurun::core::ops
