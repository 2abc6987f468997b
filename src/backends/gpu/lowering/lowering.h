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

struct Lowering {
  const LowerRequest& request;
  const Target& target;
  Programs& programs;
  const Driver& driver;
  Tuner& tuner;

  [[nodiscard]] const Graph& graph() const { return request.graph; }
  [[nodiscard]] const TensorType& type(ValueId id) const { return request.graph.type(id); }
  [[nodiscard]] const Node& head() const { return graph().node(request.group.nodes.front()); }
  /// The nodes after the first.
  [[nodiscard]] std::span<const NodeId> tail() const {
    return std::span(request.group.nodes).subspan(1);
  }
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
  [[nodiscard]] Tensor table(const std::vector<T>& values, Element element) const {
    return {{Argument::Kind::kConstant, 0, driver.upload(std::as_bytes(std::span(values)))},
            element};
  }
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

/// The buffer in which a kernel reports a fault.
Argument fault_word(const Target& target);
/// Makes a run fail with `message` if the recipe's one launch sets that word.
void watch_for_fault(const Target& target, std::string message, Recipe& recipe);

}  // namespace neurun::core::gpu
