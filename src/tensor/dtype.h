#pragma once

#include <cstdint>

#include "neurun/dtype.h"

namespace neurun::core {

bool is_float(DType dtype);
bool is_integer(DType dtype);
constexpr bool is_8_bit(DType dtype) { return dtype == DType::kInt8 || dtype == DType::kUInt8; }

struct IntegerRange {
  std::int64_t min;
  std::int64_t max;
};

/// For an integer type or bool. uint64 is cut off at the largest int64.
IntegerRange range_of(DType dtype);

}  // namespace neurun::core
