// What all the cpu backend's kernels are made from.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "backends/cpu/simd/kernels.h"
#include "device/backend.h"
#include "device/preparations.h"
#include "tensor/requantize.h"

namespace neurun::core::cpu {

using simd::Index;

/// Why the backend cannot run a node, or nothing if it can.
using Refusal = std::optional<std::string>;

struct Range {
  Index begin = 0;
  Index end = 0;
  [[nodiscard]] Index size() const { return end - begin; }
};

/// Part `index` of `count` things cut into `parts` nearly equal ones.
constexpr Range share_of(Index count, Index index, Index parts) {
  return {count * index / parts, count * (index + 1) / parts};
}

/// The loops of one instruction set, and of those with narrower vectors for few channels.
class KernelSets {
 public:
  KernelSets(Isa isa, bool allows_bfloat);

  [[nodiscard]] const simd::Kernels& widest() const { return sets_.front(); }
  /// The widest whose vectors these channels fill, or else the narrowest.
  [[nodiscard]] const simd::Kernels& for_channels(Index channels) const;
  /// As for_channels(), but keeps fused multiply-adds and dot products at the price of idle lanes.
  [[nodiscard]] const simd::Kernels& for_products(Index columns) const;
  /// The same for floats, where half-width vectors may be as fast and leave fewer lanes idle.
  [[nodiscard]] const simd::Kernels& for_float_products(Index columns) const;

 private:
  std::vector<simd::Kernels> sets_;
};

/// Below this, handing work to another core and its cache costs more than it saves.
inline constexpr double kLeastCyclesPerThread = 6'000;

struct Lowering {
  const LowerRequest& request;
  const KernelSets& kernels;

  [[nodiscard]] const Graph& graph() const { return request.graph; }
  [[nodiscard]] const Node& first_node() const { return graph().node(request.group.nodes.front()); }
  [[nodiscard]] const TensorType& type(ValueId id) const { return request.graph.type(id); }
  /// As Preparations::get().
  [[nodiscard]] auto prepare(const Node& node, Index variant, const auto& make) const {
    return request.preparations.get(graph(), node, variant, make);
  }
  /// Bytes from one run of the last axis to the next, for a value that has a port.
  [[nodiscard]] Index pitch(ValueId id) const;
  /// How many threads gain from work of about so many cycles.
  [[nodiscard]] Index threads_for(double cycles) const;
  /// Into how many parts to cut it: several for each thread, so that a slow core can do fewer.
  [[nodiscard]] Index parts_for(double cycles) const;
};

inline Index element_size(const TensorType& type) {
  return static_cast<Index>(size_of(type.dtype));
}

/// Nothing unless the type is float32, or 8-bit and quantized per tensor.
std::optional<simd::Element> element_of(const TensorType& type);

inline bool is_symmetric_int16(const TensorType& type) {
  return type.dtype == DType::kInt16 && type.quant.scale != 0 && type.quant.zero_point == 0;
}

/// Refuses unless the node's first input and its output are of one simd::Element.
Refusal unless_same_element(const Graph& graph, const Node& node);

/// Refuses an 8-bit result of up to `largest` steps, if the loops could not round that to int32.
Refusal unless_roundable(double largest);

/// What makes uint8 of an 8-bit type by exclusive-or.
constexpr std::uint8_t flip_to_unsigned(DType dtype) { return dtype == DType::kInt8 ? 0x80 : 0; }

/// What makes of an 8-bit type the elements that the integer loops read.
constexpr std::uint8_t flip_for(DType dtype, const simd::IntegerGemmKernels& loops) {
  return flip_to_unsigned(dtype) ^ (loops.is_signed ? 0x80U : 0U);
}

/// A stored 8-bit number as those loops see it.
constexpr std::int32_t converted(std::int32_t stored, DType dtype,
                                 const simd::IntegerGemmKernels& loops) {
  return stored + flip_to_unsigned(dtype) - (loops.is_signed ? 128 : 0);
}

/// For float32, or a type of 8 or 16 bits quantized per tensor.
simd::Finish finish_for(const TensorType& output, Clamp clamp = {});

inline constexpr simd::Finish kNoClamp{.min = Clamp{}.min, .max = Clamp{}.max};

constexpr bool fits_fixed_point(double factor) {
  return factor < 1 << (simd::FixedMultiplier::kLargestExponent - 1);
}
simd::FixedMultiplier fixed_point_of(double factor);

/// 8-bit elements less the type's first zero point.
void centre_bytes(const TensorType& type, const std::byte* from, Index count, std::int16_t* to);

/// How an elementwise loop reads an integer operand.
simd::ElementwiseParams::Side side_for(const TensorType& type, float scale);

/// For elements of 1, 2, 4 or 8 bytes.
inline auto transpose_loop(const simd::Kernels& kernels, Index size) {
  if (size <= 2) return size == 1 ? kernels.transpose_bytes : kernels.transpose_shorts;
  return size == 4 ? kernels.transpose : kernels.transpose_longs;
}

/// The left side of a matrix product whose rows are one run each, of so many 4-byte steps.
inline simd::GemmRows plain_rows(const std::byte* data, Index count, Index stride, Index steps) {
  static constexpr Index kStart = 0;
  return {data, count, stride, nullptr, &kStart, 1, steps};
}

/// Null if the input is omitted, absent or computed.
const Value* constant_input(const Graph& graph, const Node& node, std::size_t index);

}  // namespace neurun::core::cpu
