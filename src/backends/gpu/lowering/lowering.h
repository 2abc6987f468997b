// What all the GPU's kernels are made from.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "backends/gpu/lowering/source.h"
#include "backends/gpu/tuner.h"
#include "device/backend.h"
#include "tensor/requantize.h"

namespace neurun::core::gpu {

/// Why the backend cannot run a node, or nothing if it can.
using Refusal = std::optional<std::string>;

struct Target {
  Abilities abilities;
  /// Whether float32 is stored as float16.
  bool relaxed = false;

  /// Of a type that element_of() knows.
  [[nodiscard]] Element stored(DType dtype) const {
    return relaxed && dtype == DType::kFloat32 ? kF16 : *element_of(dtype);
  }
};

inline OpenShape open_shape(const Graph& graph, OpenAxes open, ValueId id) {
  return {graph.type(id).shape, open.empty() ? 0U : open[id]};
}

struct Lowering {
  const LowerRequest& request;
  OpenAxes open;
  /// The position in the group of the node that decides its kernel. Those before it are a prologue.
  std::size_t lead;
  const Target& target;
  Programs& programs;
  const Driver& driver;
  Tuner& tuner;

  [[nodiscard]] const Graph& graph() const { return request.graph; }
  [[nodiscard]] const TensorType& type(ValueId id) const { return request.graph.type(id); }
  [[nodiscard]] const Node& head() const { return graph().node(request.group.nodes[lead]); }
  /// The nodes before the head, and those after it.
  [[nodiscard]] std::span<const NodeId> prologue() const {
    return std::span(request.group.nodes).first(lead);
  }
  [[nodiscard]] std::span<const NodeId> tail() const {
    return std::span(request.group.nodes).subspan(lead + 1);
  }
  [[nodiscard]] OpenShape shape(ValueId id) const { return open_shape(graph(), open, id); }
  /// The node of the prologue that makes a value. Null if there is none.
  [[nodiscard]] const Node* maker_of(ValueId id) const;
  [[nodiscard]] Source source() const { return {target.abilities, programs}; }

  /// A value that has a port. A constant is stored as a computed value would be.
  [[nodiscard]] Tensor tensor(ValueId id) const;
  /// The same, except that a constant keeps its precision.
  [[nodiscard]] Tensor precise(ValueId id) const;
  [[nodiscard]] Tensor output() const { return tensor(request.ports.back().value); }

  /// What `make` uploads, unless a kernel of this device holds it: see WeightStore.
  [[nodiscard]] Argument shared(std::span<const SharedBytes> sources, std::string_view recipe,
                                FunctionRef<Constant()> make) const;

  template <class T>
  [[nodiscard]] Constant upload(const std::vector<T>& values) const {
    return driver.upload(std::as_bytes(std::span(values)));
  }
  /// For this plan alone.
  template <class T>
  [[nodiscard]] Tensor table(const std::vector<T>& values, Element element) const {
    return {{Argument::Kind::kConstant, 0, upload(values)}, element};
  }
  /// One that depends on no extent, and so serves all of a node's plans. `which` is below 8, and
  /// tells the node's tables apart.
  [[nodiscard]] Tensor table(const Node& node, int which, Element element,
                             FunctionRef<Constant()> make) const;
};

/// kOmitted past the last one too.
inline ValueId input_or_omitted(const Node& node, std::size_t index) {
  return index < node.inputs.size() ? node.inputs[index] : kOmitted;
}

/// Of an input that is constant. Empty if it is omitted.
std::vector<Index> integers_of(const Graph& graph, const Node& node, std::size_t input);
Refusal unless_constant_from(const Graph& graph, const Node& node, std::size_t first_input);

/// Quantized per tensor in 8 bits.
inline bool is_quantized_8(const TensorType& type) {
  return is_8_bit(type.dtype) && type.quant.scale != 0;
}

/// An expression that ends the 8-bit rule for `scaled`.
std::string requantized(std::string_view scaled, const TensorType& output, Clamp clamp = {});
std::string clamped(std::string_view value, Clamp clamp);

/// The buffer in which a kernel reports its recipe's fault.
inline Argument fault_word() { return {Argument::Kind::kFault}; }

/// So many more elements of the recipe's scratch memory.
Tensor take_scratch(Recipe& recipe, Element element, Index count);

}  // namespace neurun::core::gpu
