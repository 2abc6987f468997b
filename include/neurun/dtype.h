#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "neurun/export.h"

namespace neurun {

/// The type of a tensor's elements. A quantized tensor is an integer one with a scale.
enum class DType : std::uint8_t {
  kFloat32,
  kFloat16,
  kBFloat16,
  kFloat64,
  kInt8,
  kUInt8,
  kInt16,
  kUInt16,
  kInt32,
  kUInt32,
  kInt64,
  kUInt64,
  kBool,       ///< One byte; any value but zero is true.
  kComplex64,  ///< Two floats: real, imaginary.
  kString,     ///< A std::string_view of bytes that the model or the caller owns.
};

/// NumPy's name for the type, such as "float32".
NEURUN_API std::string_view to_string(DType dtype);

/// Bytes per element.
NEURUN_API std::size_t size_of(DType dtype);

}  // namespace neurun
