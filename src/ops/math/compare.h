#pragma once

#include <cstdint>
#include <string_view>

#include "ops/context.h"

namespace neurun::core::ops {

enum class CompareKind : std::uint8_t {
  kEqual,
  kNotEqual,
  kLess,
  kLessEqual,
  kGreater,
  kGreaterEqual
};
std::string_view to_string(CompareKind kind);

/// (a, b) -> bool, broadcast against each other. Quantized tensors go by real value.
struct Compare {
  static constexpr std::string_view kName = "Compare";
  CompareKind kind = CompareKind::kEqual;

  void fields(auto&& f) const { f("kind", kind); }
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

/// (condition, a, b): a where the condition holds, else b. All three broadcast. With `rows`, a
/// condition of rank 1 runs along the first axis instead of the last. An operand quantized
/// differently from the output is converted as Quantize does.
struct Select {
  static constexpr std::string_view kName = "Select";
  bool rows = false;

  void fields(auto&& f) const { f("rows", rows); }
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

/// (input) -> int32 or int64 [count,rank]: the coordinates of the elements that are not zero.
struct Where {
  static constexpr std::string_view kName = "Where";
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

}  // namespace neurun::core::ops
