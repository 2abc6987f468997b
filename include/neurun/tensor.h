#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "neurun/dtype.h"
#include "neurun/export.h"

namespace neurun {

/// A tensor's extents, outermost first.
using Dims = std::vector<std::int64_t>;

/// Such as "[1,224,224,3]".
NEURUN_API std::string format_dims(std::span<const std::int64_t> dims);

/// real = scale * (stored - zero point). Empty for a tensor that is not quantized.
struct Quantization {
  /// One for the tensor, or one for each index along `axis`.
  std::vector<float> scales{};
  /// As many as scales.
  std::vector<std::int32_t> zero_points{};
  int axis = 0;
};

/// The element type that T stands for.
template <class T>
consteval DType dtype_of() {
  if constexpr (std::same_as<T, bool>) {
    return DType::kBool;
  } else if constexpr (std::same_as<T, std::string_view>) {
    return DType::kString;
  } else if constexpr (std::same_as<T, float> || std::same_as<T, double>) {
    return sizeof(T) == 4 ? DType::kFloat32 : DType::kFloat64;
  } else {
    static_assert(std::integral<T>, "no element type is stored as T");
    constexpr bool kSigned = std::is_signed_v<T>;
    if (sizeof(T) == 1) return kSigned ? DType::kInt8 : DType::kUInt8;
    if (sizeof(T) == 2) return kSigned ? DType::kInt16 : DType::kUInt16;
    if (sizeof(T) == 4) return kSigned ? DType::kInt32 : DType::kUInt32;
    return kSigned ? DType::kInt64 : DType::kUInt64;
  }
}

/// Throws kInvalidArgument unless both are the same.
NEURUN_API void check_dtype(DType given, DType expected);

/// A dense, row-major tensor. It owns neither its shape nor its bytes.
template <class Byte>
struct BasicTensorRef {
  DType dtype = DType::kFloat32;
  std::span<const std::int64_t> shape{};
  std::span<Byte> bytes{};
  /// Of a tensor that has one scale; otherwise zero. An input is read by the model's, not these.
  float scale = 0;
  std::int32_t zero_point = 0;

  /// Throws unless T is the element type.
  template <class T>
  [[nodiscard]] auto as() const {
    check_dtype(dtype_of<T>(), dtype);
    using Element = std::conditional_t<std::is_const_v<Byte>, const T, T>;
    return std::span<Element>(reinterpret_cast<Element*>(bytes.data()), bytes.size() / sizeof(T));
  }
};

using TensorRef = BasicTensorRef<const std::byte>;
using MutableTensorRef = BasicTensorRef<std::byte>;

/// Refers to the elements of a vector, an array or a span, and to `shape`.
template <class Range>
TensorRef tensor_ref(const Range& elements, const Dims& shape) {
  const std::span all(elements);
  return {.dtype = dtype_of<typename decltype(all)::value_type>(),
          .shape = shape,
          .bytes = std::as_bytes(all)};
}

/// What the elements of a real-valued tensor mean: quantized ones are scaled, bools are 0 or 1.
NEURUN_API std::vector<double> to_reals(const TensorRef& tensor);

/// The inverse of to_reals(). Integers are rounded and saturate.
NEURUN_API void from_reals(std::span<const double> reals, const MutableTensorRef& tensor);

}  // namespace neurun
