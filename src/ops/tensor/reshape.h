// Operations that keep the bytes and change the shape.
#pragma once

#include <string_view>

#include "ops/context.h"

namespace neurun::core::ops {

/// (input, shape). One extent may be -1, for whatever is left.
struct Reshape {
  static constexpr std::string_view kName = "Reshape";
  static constexpr bool kKeepsBytes = true;
  /// Whether a 0 stands for the input's extent in that place.
  bool zero_copies = false;

  void fields(auto&& f) const {
    if (zero_copies) f("zero_copies", zero_copies);
  }
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

/// (input, axes). With the axes omitted or empty, drops every extent of 1.
struct Squeeze {
  static constexpr std::string_view kName = "Squeeze";
  static constexpr bool kKeepsBytes = true;
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

/// (input, axis).
struct ExpandDims {
  static constexpr std::string_view kName = "ExpandDims";
  static constexpr bool kKeepsBytes = true;
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

}  // namespace neurun::core::ops
