#include "ops/math/complex.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "ops/support/checks.h"

namespace neurun::core::ops {

std::string_view to_string(ComplexPartKind kind) {
  constexpr std::array kNames{"real", "imaginary", "magnitude"};
  return kNames.at(static_cast<std::size_t>(kind));
}

void ComplexPart::infer(InferContext& context) const {
  expect_arity(context, 1);
  context.expect_dtype(0, {DType::kComplex64});
  context.expect_output_dtype(0, {DType::kFloat32});
  context.set_shape(0, context.shape(0));
}

void ComplexPart::eval(const EvalContext& context) const {
  const auto numbers = context.input(0).as<std::array<float, 2>>();
  std::transform(numbers.begin(), numbers.end(), context.output().as<float>().begin(),
                 [&](const std::array<float, 2>& number) {
                   if (kind == ComplexPartKind::kMagnitude) return std::hypot(number[0], number[1]);
                   return kind == ComplexPartKind::kReal ? number[0] : number[1];
                 });
}

}  // namespace neurun::core::ops
