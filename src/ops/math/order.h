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
  /// The smallest instead, in rising order.
  bool smallest = false;

  void fields(auto&& f) const {
    f("later_first", later_first);
    if (smallest) f("smallest", smallest);
  }
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

/// (input [N,...]) -> (the distinct ones of its N slices, for each slice its index among those).
/// Two more outputs may follow: where each distinct slice first appears, and how often it does.
struct Unique {
  static constexpr std::string_view kName = "Unique";
  /// Or else they are in order of appearance.
  bool sorted = false;

  void fields(auto&& f) const {
    if (sorted) f("sorted", sorted);
  }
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
