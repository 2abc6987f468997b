// Arithmetic on shapes and parameters that importers and passes write in C++. It is done while
// planning, unless it reads what only a run can tell.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "ops/context.h"

namespace neurun::core::ops {

/// Some numbers as a function of some values' shapes, in the order in which those were listed.
using ShapeFormula = std::function<std::vector<std::int64_t>(std::span<const Shape> shapes)>;
/// The same for the elements of integer tensors. An omitted one has none.
using IntegerFormula =
    std::function<std::vector<std::int64_t>(std::span<const std::vector<std::int64_t>> lists)>;

/// (values...) -> an int64 list.
struct FromShapes {
  static constexpr std::string_view kName = "FromShapes";
  static constexpr bool kReadsShapesOnly = true;
  ShapeFormula formula;

  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

/// (integers...) -> an int64 list. Without a `length`, its shape depends on their data.
struct FromIntegers {
  static constexpr std::string_view kName = "FromIntegers";
  IntegerFormula formula;
  std::optional<std::int64_t> length;

  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

}  // namespace neurun::core::ops
