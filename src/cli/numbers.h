#pragma once

#include <cmath>

#include "neurun/tensor.h"

namespace neurun::cli {

inline bool is_float(DType dtype) {
  return dtype == DType::kFloat32 || dtype == DType::kFloat16 || dtype == DType::kBFloat16 ||
         dtype == DType::kFloat64;
}

inline bool has_reals(const TensorRef& tensor) {
  return tensor.dtype != DType::kString && tensor.dtype != DType::kComplex64;
}

std::size_t element_count(const auto& tensor) {
  return tensor.bytes.size() / size_of(tensor.dtype);
}

inline bool is_class_index(double value) {
  return value >= 0 && value <= UINT32_MAX && value == std::floor(value);
}

/// Orders NaN below every number.
inline bool is_lower(double a, double b) { return std::isnan(a) ? !std::isnan(b) : a < b; }

}  // namespace neurun::cli
