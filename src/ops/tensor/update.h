// Copies of a tensor in which some elements are replaced, in the order of their indexes. With a
// kind they are folded in instead; a mean includes the old element, and rounds integers down. A
// negative index counts from the end, and one out of range is an error.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "ops/context.h"
#include "ops/math/reduce.h"

namespace neurun::core::ops {

/// (input, indexes [...,n], updates), where the updates are indexes[:-1] + input[n:].
struct UpdateNd {
  static constexpr std::string_view kName = "UpdateNd";
  std::optional<ReduceKind> kind{};

  void fields(auto&& f) const { f("kind", kind); }
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

/// (input, indexes, updates in the shape of the indexes), at the places that GatherElements reads.
struct UpdateElements {
  static constexpr std::string_view kName = "UpdateElements";
  std::int32_t axis = 0;
  std::optional<ReduceKind> kind{};

  void fields(auto&& f) const {
    f("axis", axis);
    f("kind", kind);
  }
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

}  // namespace neurun::core::ops
