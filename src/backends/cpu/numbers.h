#pragma once

#include <optional>

#include "backends/cpu/simd/exact.h"
#include "tensor/tensor_type.h"

namespace neurun::core::cpu {

/// The type's index in a table by number. Nothing if it has none.
constexpr std::optional<std::size_t> number_of(DType dtype) {
  using enum DType;
  constexpr std::array<DType, simd::kNumbers> kTypes{kInt8,   kUInt8, kInt16, kUInt16,  kInt32,
                                                     kUInt32, kInt64, kBool,  kFloat32, kFloat64};
  for (std::size_t number = 0; number < kTypes.size(); ++number) {
    if (kTypes.at(number) == dtype) return number;
  }
  return std::nullopt;
}

/// Whether a larger stored integer always stands for a larger value, so that they can be compared
/// as they are.
inline bool keeps_order(const TensorType& type) {
  return !type.is_quantized() ||
         (size_of(type.dtype) <= 2 && type.quant.scale > 0 && type.quant.scale < 0x1p100F);
}

}  // namespace neurun::core::cpu
