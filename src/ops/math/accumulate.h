// Reductions that keep more than one result along an axis.
#pragma once

#include <string_view>

#include "ops/context.h"
#include "ops/math/reduce.h"

namespace neurun::core::ops {

/// (input, ids, count) -> [count] + input[rank of ids:]. The shape of the ids starts that of the
/// input. A negative id is dropped, and an empty segment holds the identity (for a maximum, the
/// lowest finite number). With the count omitted, the ids must be sorted and not negative, and the
/// last one gives it.
struct SegmentReduce {
  static constexpr std::string_view kName = "SegmentReduce";
  ReduceKind kind = ReduceKind::kSum;

  void fields(auto&& f) const { f("kind", kind); }
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

enum class CumulativeKind : std::uint8_t { kSum, kProduct, kLogSumExp };
std::string_view to_string(CumulativeKind kind);

/// (input, axis): the running totals along the axis.
struct Cumulative {
  static constexpr std::string_view kName = "Cumulative";
  CumulativeKind kind = CumulativeKind::kSum;
  bool exclusive = false;
  bool reverse = false;

  void fields(auto&& f) const {
    f("kind", kind);
    f("exclusive", exclusive);
    f("reverse", reverse);
  }
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

/// (input, initial value, window [rank], strides [rank], dilations [rank]), without padding. Any
/// kind but kMean.
struct ReduceWindow {
  static constexpr std::string_view kName = "ReduceWindow";
  ReduceKind kind = ReduceKind::kSum;

  void fields(auto&& f) const { f("kind", kind); }
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

}  // namespace neurun::core::ops
