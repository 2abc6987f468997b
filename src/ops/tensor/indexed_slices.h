// Reading and writing a slice of a tensor for each of many start positions: StableHLO's gather and
// scatter.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "ops/context.h"
#include "ops/math/reduce.h"

namespace neurun::core::ops {

/// How three tensors fit together: the whole, the indexes, and the stack of slices. Each position
/// in the indexes, less `vector_axis`, has a slice in the stack.
struct SliceAxes {
  /// The stack's axes that run within a slice, ascending. The others are those of the indexes.
  std::vector<std::int64_t> within{};
  /// The whole's axes along which a slice is one element, and which the stack leaves out.
  std::vector<std::int64_t> dropped{};
  /// For each component of a start position, the whole's axis. Along the others it is zero.
  std::vector<std::int64_t> indexed{};
  /// The indexes' axis that holds the components. It may be their rank, if there is only one.
  std::int64_t vector_axis = 0;

  void fields(auto&& f) const {
    f("within", within);
    f("dropped", dropped);
    f("indexed", indexed);
    f("vector_axis", vector_axis);
  }
};

/// (whole, int32 or int64 indexes) -> stack. A start is clamped so that its slice fits.
struct GatherSlices {
  static constexpr std::string_view kName = "GatherSlices";
  SliceAxes axes{};
  /// Of a slice, for each axis of the whole.
  Shape extents{};

  void fields(auto&& f) const {
    f("axes", axes);
    f("extents", extents);
  }
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

/// (whole, int32 or int64 indexes, stack) -> the whole with each slice in turn folded into it, or
/// without a kind written over it. Elements that fall outside are dropped.
struct ScatterSlices {
  static constexpr std::string_view kName = "ScatterSlices";
  SliceAxes axes{};
  std::optional<ReduceKind> kind{};

  void fields(auto&& f) const {
    f("axes", axes);
    f("kind", kind);
  }
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

}  // namespace neurun::core::ops
