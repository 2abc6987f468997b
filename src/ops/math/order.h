// Operations that rank or classify elements by value.
#pragma once

#include <string_view>
#include <vector>

#include "ops/context.h"

namespace neurun::core::ops {

/// (input [...,N], k) -> (values, integer indexes), both [...,k], largest first. Of equal elements
/// the earlier comes first, or with `later_first` the later. NaN is above every number.
struct TopK {
  static constexpr std::string_view kName = "TopK";
  bool later_first = false;

  void fields(auto&& f) const { f("later_first", later_first); }
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

/// (input [N]) -> (the distinct elements in order of appearance, for each element its index among
/// those).
struct Unique {
  static constexpr std::string_view kName = "Unique";
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

/// (input) -> int32: how many of the sorted boundaries are at or below each element.
struct Bucketize {
  static constexpr std::string_view kName = "Bucketize";
  std::vector<float> boundaries{};

  void fields(auto&& f) const { f("boundaries", boundaries); }
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

}  // namespace neurun::core::ops
