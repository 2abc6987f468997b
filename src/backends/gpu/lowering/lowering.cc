#include "backends/gpu/lowering/lowering.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "base/lazy_storage.h"
#include "base/rounding.h"
#include "device/preparations.h"
#include "tensor/values.h"
#include "weights/weight_store.h"

namespace neurun::core::gpu {

const Node* Lowering::maker_of(ValueId id) const {
  const NodeId maker = graph().producer(id);
  return std::ranges::count(prologue(), maker) != 0 ? &graph().node(maker) : nullptr;
}

Tensor Lowering::tensor(ValueId id) const {
  const Value& value = graph().value(id);
  const Element element = target.stored(value.type.dtype);
  if (!value.constant) {
    const std::size_t port = request.port_of(id);
    const Index pitch = request.ports[port].pitch;
    // The rest of the row belongs to other values, which may be open.
    const Index unit = kVectorBytes / element.size;
    return {{Argument::Kind::kPort, port},
            element,
            shape(id).last(),
            open.empty() ? pitch : Size::open(pitch, unit)};
  }
  if (element == element_of(value.type.dtype)) return precise(id);
  const auto narrow = [&] {
    ByteReader reader(*value.constant);
    const std::span<const float> floats = TensorView(value.type, reader.all()).as<float>();
    std::vector<std::uint16_t> halves(floats.size());
    std::ranges::transform(floats, halves.begin(), float_to_half);
    return upload(halves);
  };
  return {shared({&*value.constant, 1}, "halves", narrow), kF16};
}

Tensor Lowering::precise(ValueId id) const {
  const Value& value = graph().value(id);
  if (!value.constant) return tensor(id);
  const auto plain = [&] {
    return driver.upload({ByteReader(*value.constant).all(), value.constant->size()});
  };
  return {shared({&*value.constant, 1}, "plain", plain), *element_of(value.type.dtype)};
}

Argument Lowering::shared(std::span<const SharedBytes> sources, std::string_view recipe,
                          FunctionRef<Constant()> make) const {
  const std::string key = fmt::format("{} {} {}", fmt::ptr(&driver), target.relaxed, recipe);
  return {Argument::Kind::kConstant, 0,
          std::static_pointer_cast<const DeviceMemory>(request.weights.upload(sources, key, make))};
}

Tensor Lowering::table(const Node& node, int which, Element element,
                       FunctionRef<Constant()> make) const {
  struct Table final : Prepared {
    explicit Table(Constant made) : memory(std::move(made)) {}
    Constant memory;
  };
  // A node's plans may be for several devices.
  const auto held = request.preparations.get(graph(), node, std::bit_cast<Index>(&driver) + which,
                                             [&] { return std::make_shared<Table>(make()); });
  return {{Argument::Kind::kConstant, 0, Constant(held, held->memory.get())}, element};
}

std::vector<Index> integers_of(const Graph& graph, const Node& node, std::size_t input) {
  const ValueId id = input_or_omitted(node, input);
  return id == kOmitted ? std::vector<Index>() : read_integers(graph.value(id).view());
}

Refusal unless_constant_from(const Graph& graph, const Node& node, std::size_t first_input) {
  for (std::size_t i = first_input; i < node.inputs.size(); ++i) {
    if (node.inputs[i] != kOmitted && !graph.value(node.inputs[i]).constant) {
      return fmt::format("its input {} is not constant", i);
    }
  }
  return std::nullopt;
}

std::string requantized(std::string_view scaled, const TensorType& output, Clamp clamp) {
  const Requantizer rule(output, clamp);
  const auto bound = [&](auto value) {
    return passed(static_cast<float>(value - rule.zero_point));
  };
  return fmt::format("requantized({}, {}, {}, {})", scaled, bound(rule.min), bound(rule.max),
                     passed(static_cast<int>(rule.zero_point)));
}

std::string clamped(std::string_view value, Clamp clamp) {
  if (clamp.is_none()) return fmt::format("({})", value);
  return fmt::format("bounded({}, {}, {})", value, literal(clamp.min), literal(clamp.max));
}

Tensor take_scratch(Recipe& recipe, Element element, Index count) {
  const auto bytes = round_up<std::size_t>(count * element.size, DeviceBackend::kAlignment);
  return {
      {Argument::Kind::kScratch, std::exchange(recipe.scratch_bytes, recipe.scratch_bytes + bytes)},
      element};
}

}  // namespace neurun::core::gpu
