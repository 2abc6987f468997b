// What all the cpu backend's kernels are made from.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "backend/backend.h"
#include "backends/cpu/simd/kernels.h"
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
  explicit KernelSets(Isa isa);

  [[nodiscard]] const simd::Kernels& widest() const { return sets_.front(); }
  /// The widest whose vectors these channels fill, or else the narrowest.
  [[nodiscard]] const simd::Kernels& for_channels(Index channels) const;
  /// As for_channels(), but keeps fused multiply-adds and dot products at the price of idle lanes.
  [[nodiscard]] const simd::Kernels& for_products(Index columns) const;

 private:
  std::vector<simd::Kernels> sets_;
};

struct Lowering {
  const LowerRequest& request;
  const KernelSets& kernels;

  [[nodiscard]] const Graph& graph() const { return request.graph; }
  [[nodiscard]] const TensorType& type(ValueId id) const { return request.graph.type(id); }
  /// Bytes from one run of the last axis to the next, for a value that has a port.
  [[nodiscard]] Index pitch(ValueId id) const;
  /// How many threads gain from work of about so many cycles.
  [[nodiscard]] Index threads_for(double cycles) const;
};

inline Index element_size(const TensorType& type) {
  return static_cast<Index>(size_of(type.dtype));
}

/// Nothing unless the type is float32, or 8-bit and quantized per tensor.
std::optional<simd::Element> element_of(const TensorType& type);

/// Refuses unless the node's first input and its output are of one simd::Element.
Refusal unless_same_element(const Graph& graph, const Node& node);

/// Refuses an 8-bit result of up to `largest` steps, if the loops could not round that to int32.
Refusal unless_roundable(double largest);

/// What makes uint8 of an 8-bit type by exclusive-or.
constexpr std::uint8_t flip_to_unsigned(DType dtype) { return dtype == DType::kInt8 ? 0x80 : 0; }

/// For float32, or an 8-bit type quantized per tensor.
simd::Finish finish_for(const TensorType& output, Clamp clamp = {});

/// How an elementwise loop reads an 8-bit operand.
simd::ElementwiseParams::Side side_for(const TensorType& type, float scale);

/// Null if the input is omitted, absent or computed.
const Value* constant_input(const Graph& graph, const Node& node, std::size_t index);

}  // namespace neurun::core::cpu
