#include "backends/gpu/lowering/lowering.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/lazy_storage.h"
#include "tensor/values.h"
#include "weights/weight_store.h"

namespace neurun::core::gpu {

Tensor Lowering::tensor(ValueId id) const {
  const Value& value = graph().value(id);
  const Element element = target.stored(value.type.dtype);
  if (!value.constant) {
    const std::size_t port = request.port_of(id);
    return {
        {Argument::Kind::kPort, port}, element, value.type.shape.last(), request.ports[port].pitch};
  }
  if (element == element_of(value.type.dtype)) return precise(id);
  const auto narrow = [&] {
    ByteReader reader(*value.constant);
    const std::span<const float> floats = TensorView(value.type, reader.all()).as<float>();
    std::vector<std::uint16_t> halves(floats.size());
    std::ranges::transform(floats, halves.begin(), float_to_half);
    return table(halves, kF16).argument.constant;
  };
  return {shared({&*value.constant, 1}, "halves", narrow), kF16};
}

Tensor Lowering::precise(ValueId id) const {
  const Value& value = graph().value(id);
  if (!value.constant) return tensor(id);
  const auto upload = [&] {
    return driver.upload({ByteReader(*value.constant).all(), value.constant->size()});
  };
  return {shared({&*value.constant, 1}, "plain", upload), *element_of(value.type.dtype)};
}

Argument Lowering::shared(std::span<const SharedBytes> sources, std::string_view recipe,
                          FunctionRef<Constant()> make) const {
  const std::string key = fmt::format("{} {} {}", fmt::ptr(&driver), target.relaxed, recipe);
  return {Argument::Kind::kConstant, 0,
          std::static_pointer_cast<const DeviceMemory>(request.weights.upload(sources, key, make))};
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
  return fmt::format("requantized({}, {}.0f, {}.0f, {})", scaled, rule.min - rule.zero_point,
                     rule.max - rule.zero_point, rule.zero_point);
}

std::string clamped(std::string_view value, Clamp clamp) {
  if (clamp.is_none()) return fmt::format("({})", value);
  return fmt::format("bounded({}, {}, {})", value, literal(clamp.min), literal(clamp.max));
}

Argument fault_word(const Target& target) {
  return {target.abilities.maps_host_memory ? Argument::Kind::kStaging : Argument::Kind::kScratch};
}

void watch_for_fault(const Target& target, std::string message, Recipe& recipe) {
  recipe.staging = {Staging::Use::kFault, sizeof(std::int32_t), std::move(message)};
  if (target.abilities.maps_host_memory) return;
  recipe.scratch_bytes = recipe.staging.bytes;
  recipe.launches.insert(recipe.launches.begin(),
                         {.kind = Operation::Kind::kWrite, .arguments = {fault_word(target)}});
  recipe.launches.push_back({.kind = Operation::Kind::kRead, .arguments = {fault_word(target)}});
}

}  // namespace neurun::core::gpu
