#include "ops/support/combine.h"

#include <array>
#include <cmath>
#include <cstring>
#include <functional>
#include <string_view>
#include <type_traits>

#include "tensor/values.h"

namespace neurun::core::ops {
namespace {

struct Overwrite {
  template <class T>
  T operator()(const T& /*old*/, const T& value) const {
    return value;
  }
};

/// NaN wins, as in NumPy. There is no branch, so that the compiler makes vectors.
template <class Better>
struct Extreme {
  template <class T>
  T operator()(T old, T value) const {
    const T better = Better()(value, old) ? value : old;
    if constexpr (std::is_floating_point_v<T>) return std::isnan(value) ? value : better;
    return better;
  }
};

template <class Arithmetic>
struct Wrapping {
  template <class T>
  T operator()(T old, T value) const {
    using Wide = std::conditional_t<std::is_integral_v<T>, std::uint64_t, T>;
    return static_cast<T>(Arithmetic()(Wide{old}, Wide{value}));
  }
};

template <class Combine>
struct OfHalves {
  std::uint16_t operator()(std::uint16_t old, std::uint16_t value) const {
    return float_to_half(Combine()(half_to_float(old), half_to_float(value)));
  }
};

template <class T, std::size_t kCount, class Combine>
void combine_block(std::byte* to, const std::byte* from) {
  std::array<T, kCount> results;
  std::array<T, kCount> values;
  std::memcpy(results.data(), to, sizeof results);
  std::memcpy(values.data(), from, sizeof values);
  for (std::size_t i = 0; i < kCount; ++i) results[i] = Combine()(results[i], values[i]);
  std::memcpy(to, results.data(), sizeof results);
}

template <class T, class Combine>
void combine_run(std::byte* to, std::int64_t to_step, const std::byte* from, std::int64_t from_step,
                 std::int64_t count) {
  constexpr std::int64_t kSize = sizeof(T);
  constexpr std::int64_t kLanes = 16 / kSize;
  std::int64_t done = 0;
  if (to_step == kSize && from_step == kSize) {
    for (; done + kLanes <= count; done += kLanes) {
      combine_block<T, kLanes, Combine>(to + done * kSize, from + done * kSize);
    }
  }
  for (; done < count; ++done) {
    combine_block<T, 1, Combine>(to + done * to_step, from + done * from_step);
  }
}

CombineLoop overwriting_loop(DType dtype) {
  switch (size_of(dtype)) {
    case 1:
      return combine_run<std::uint8_t, Overwrite>;
    case 2:
      return combine_run<std::uint16_t, Overwrite>;
    case 4:
      return combine_run<std::uint32_t, Overwrite>;
    case 8:
      return combine_run<std::uint64_t, Overwrite>;
    default:
      return combine_run<std::array<std::byte, sizeof(std::string_view)>, Overwrite>;
  }
}

/// `Stored` makes of a way to combine numbers one to combine stored elements.
template <class T, template <class> class Stored = std::type_identity_t>
CombineLoop numeric_loop(ReduceKind kind) {
  // Sums and products have the same bits with and without a sign.
  using Bits =
      std::conditional_t<std::is_integral_v<T>, std::make_unsigned<T>, std::type_identity<T>>::type;
  switch (kind) {
    case ReduceKind::kSum:
      return combine_run<Bits, Stored<Wrapping<std::plus<>>>>;
    case ReduceKind::kProduct:
      return combine_run<Bits, Stored<Wrapping<std::multiplies<>>>>;
    case ReduceKind::kMax:
      return combine_run<T, Stored<Extreme<std::greater<>>>>;
    case ReduceKind::kMin:
      return combine_run<T, Stored<Extreme<std::less<>>>>;
    default:
      return nullptr;
  }
}

CombineLoop logical_loop(ReduceKind kind) {
  if (kind == ReduceKind::kMean) return nullptr;
  const bool any = kind == ReduceKind::kAny || kind == ReduceKind::kMax || kind == ReduceKind::kSum;
  return numeric_loop<std::uint8_t>(any ? ReduceKind::kMax : ReduceKind::kMin);
}

}  // namespace

CombineLoop combine_loop(const TensorType& type, std::optional<ReduceKind> kind) {
  if (!kind) return overwriting_loop(type.dtype);
  if (type.is_quantized() && kind != ReduceKind::kMax && kind != ReduceKind::kMin) return nullptr;
  switch (type.dtype) {
    case DType::kFloat16:
      return numeric_loop<std::uint16_t, OfHalves>(*kind);
    case DType::kFloat32:
      return numeric_loop<float>(*kind);
    case DType::kFloat64:
      return numeric_loop<double>(*kind);
    case DType::kInt8:
      return numeric_loop<std::int8_t>(*kind);
    case DType::kUInt8:
      return numeric_loop<std::uint8_t>(*kind);
    case DType::kInt16:
      return numeric_loop<std::int16_t>(*kind);
    case DType::kUInt16:
      return numeric_loop<std::uint16_t>(*kind);
    case DType::kInt32:
      return numeric_loop<std::int32_t>(*kind);
    case DType::kUInt32:
      return numeric_loop<std::uint32_t>(*kind);
    case DType::kInt64:
      return numeric_loop<std::int64_t>(*kind);
    case DType::kUInt64:
      return numeric_loop<std::uint64_t>(*kind);
    case DType::kBool:
      return logical_loop(*kind);
    default:
      return nullptr;
  }
}

}  // namespace neurun::core::ops
