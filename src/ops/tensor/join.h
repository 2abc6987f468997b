// Joining tensors along an axis, and taking them apart.
#pragma once

#include <cstdint>
#include <string_view>

#include "ops/context.h"

namespace neurun::core::ops {

/// (inputs...). An input quantized differently from the output is converted as Quantize does.
struct Concat {
  static constexpr std::string_view kName = "Concat";
  std::int32_t axis = 0;

  void fields(auto&& f) const { f("axis", axis); }
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

/// (input, axis, sizes). With the sizes omitted the parts are equal; one size may be -1.
struct Split {
  static constexpr std::string_view kName = "Split";
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

/// (inputs...), stacked along a new axis.
struct Pack {
  static constexpr std::string_view kName = "Pack";
  std::int32_t axis = 0;

  void fields(auto&& f) const { f("axis", axis); }
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

/// (input): one output for each index along the axis, without that axis.
struct Unpack {
  static constexpr std::string_view kName = "Unpack";
  std::int32_t axis = 0;

  void fields(auto&& f) const { f("axis", axis); }
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

}  // namespace neurun::core::ops
