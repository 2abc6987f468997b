#include "ops/support/fold.h"

#include <limits>

#include "ops/support/checks.h"

namespace neurun::core::ops {
namespace {

double largest_finite(DType dtype) {
  switch (dtype) {
    case DType::kFloat16:
      return 0x1.FFCp15;
    case DType::kBFloat16:
      return 0x1.FEp127;
    case DType::kFloat32:
      return std::numeric_limits<float>::max();
    default:
      return std::numeric_limits<double>::max();
  }
}

}  // namespace

void expect_foldable(const InferContext& context, ReduceKind kind) {
  if (kind == ReduceKind::kAny || kind == ReduceKind::kAll) {
    context.expect_dtype(0, {DType::kBool});
  } else if (kind == ReduceKind::kMax || kind == ReduceKind::kMin) {
    expect_numeric_or_bool(context, 0);
  } else {
    expect_numeric(context, 0);
  }
  expect_output_like(context, 0);
  if (is_exact(context.type(0)) && is_exact(context.output_type())) return;
  expect_real(context.type(0), "input");
  expect_real(context.output_type(), "output");
}

double fold_of_nothing(ReduceKind kind, const TensorType& type) {
  const bool exact = is_exact(type);
  switch (kind) {
    case ReduceKind::kProduct:
    case ReduceKind::kAll:
      return 1;
    case ReduceKind::kMax:
      return exact ? static_cast<double>(range_of(type.dtype).min) : -largest_finite(type.dtype);
    case ReduceKind::kMin:
      return exact ? static_cast<double>(range_of(type.dtype).max) : largest_finite(type.dtype);
    default:
      return 0;
  }
}

}  // namespace neurun::core::ops
