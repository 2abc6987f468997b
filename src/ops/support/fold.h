// What each ReduceKind does, for all the operations that take one.
#pragma once

#include <cstdint>
#include <type_traits>

#include "ops/math/reduce.h"
#include "ops/support/numbers.h"

namespace neurun::core::ops {

/// Checks that input 0 and the output have one type, which suits the kind.
void expect_foldable(const InferContext& context, ReduceKind kind);

/// A mean folds as a sum.
template <class T>
T fold(ReduceKind kind, T so_far, T value) {
  switch (kind) {
    case ReduceKind::kSum:
    case ReduceKind::kMean:
      return plus(so_far, value);
    case ReduceKind::kProduct:
      return times(so_far, value);
    case ReduceKind::kMax:
    case ReduceKind::kAny:
      return maximum(so_far, value);
    default:
      return minimum(so_far, value);
  }
}

/// The result for no elements, as a real number. write_reals() would store it.
double fold_of_nothing(ReduceKind kind, const TensorType& type);

template <class T>
T empty_fold(ReduceKind kind, const TensorType& type) {
  if constexpr (std::is_unsigned_v<T>) {
    return kind == ReduceKind::kMin ? UINT64_MAX : static_cast<T>(fold_of_nothing(kind, type));
  } else if constexpr (std::is_integral_v<T>) {
    return to_integer(fold_of_nothing(kind, type));
  } else {
    return fold_of_nothing(kind, type);
  }
}

/// `total` over `count` if the kind is a mean. Integers truncate.
template <class T>
T finish_fold(ReduceKind kind, T total, std::int64_t count) {
  if (kind != ReduceKind::kMean || (std::is_integral_v<T> && count == 0)) return total;
  return total / static_cast<T>(count);
}

}  // namespace neurun::core::ops
