// Reading and writing stored elements by index. An index out of range is an error.
#pragma once

#include <cstdint>
#include <string_view>

#include "ops/context.h"

namespace neurun::core::ops {

/// (input, indexes) -> input[:axis] + indexes[batch_dims:] + input[axis+1:]. A negative
/// `batch_dims` counts from the rank of the indexes.
struct Gather {
  static constexpr std::string_view kName = "Gather";
  std::int32_t axis = 0;
  std::int32_t batch_dims = 0;
  /// Whether a negative index counts from the end.
  bool counts_back = false;

  void fields(auto&& f) const {
    f("axis", axis);
    f("batch_dims", batch_dims);
    if (counts_back) f("counts_back", counts_back);
  }
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

/// (input, indexes [...,n]) -> indexes[:-1] + input[batch_dims+n:].
struct GatherNd {
  static constexpr std::string_view kName = "GatherNd";
  std::int32_t batch_dims = 0;
  bool counts_back = false;

  void fields(auto&& f) const {
    if (batch_dims != 0) f("batch_dims", batch_dims);
    if (counts_back) f("counts_back", counts_back);
  }
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

/// (input, indexes of its rank) -> the shape of the indexes. Each takes the place of its own
/// coordinate along the axis. A negative one counts from the end.
struct GatherElements {
  static constexpr std::string_view kName = "GatherElements";
  std::int32_t axis = 0;

  void fields(auto&& f) const { f("axis", axis); }
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

/// (indexes [...,n], updates, shape): zeros, with the updates added at their indexes.
struct ScatterNd {
  static constexpr std::string_view kName = "ScatterNd";
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

/// (indexes [], [count] or [count,rank], shape, values [] or [count], default value).
struct SparseToDense {
  static constexpr std::string_view kName = "SparseToDense";
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

}  // namespace neurun::core::ops
