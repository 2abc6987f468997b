#include "backends/cpu/lowering.h"

#include <algorithm>

#include "base/error.h"
#include "base/rounding.h"
#include "ops/recurrent/fixed_point.h"

namespace neurun::core::cpu {

KernelSets::KernelSets(Isa isa, bool allows_bfloat)
    : sets_(simd::kernels_for(isa, allows_bfloat)) {}

const simd::Kernels& KernelSets::for_channels(Index channels) const {
  return *std::find_if(sets_.begin(), sets_.end() - 1,
                       [&](const simd::Kernels& set) { return set.lanes <= channels; });
}

const simd::Kernels& KernelSets::for_products(Index columns) const {
  const bool is_half_idle = sets_.size() > 2 && columns < widest().lanes;
  return is_half_idle && columns <= sets_[1].lanes ? sets_[1] : widest();
}

const simd::Kernels& KernelSets::for_float_products(Index columns) const {
  const bool wastes_less =
      sets_.size() > 2 && simd::splits_wide_vectors() &&
      10 * round_up(columns, sets_[1].lanes) <= 9 * round_up(columns, widest().lanes);
  return wastes_less ? sets_[1] : for_products(columns);
}

Index Lowering::pitch(ValueId id) const {
  return request.ports[request.port_of(id)].pitch * element_size(type(id));
}

Index Lowering::threads_for(double cycles) const {
  return static_cast<Index>(std::clamp<double>(cycles / kLeastCyclesPerThread, 1, request.threads));
}

Index Lowering::parts_for(double cycles) const {
  const Index threads = threads_for(cycles);
  const double affordable = cycles / (2 * kLeastCyclesPerThread) / static_cast<double>(threads);
  return threads == 1 ? 1 : threads * static_cast<Index>(std::clamp(affordable, 1.0, 6.0));
}

std::optional<simd::Element> element_of(const TensorType& type) {
  if (type.dtype == DType::kFloat32) return simd::Element::kFloat;
  if (!is_8_bit(type.dtype) || type.quant.scale == 0) return std::nullopt;
  return type.dtype == DType::kInt8 ? simd::Element::kInt8 : simd::Element::kUInt8;
}

Refusal unless_same_element(const Graph& graph, const Node& node) {
  const TensorType& in = graph.type(node.inputs[0]);
  const TensorType& out = graph.type(node.outputs[0]);
  if (element_of(in) && element_of(in) == element_of(out)) return std::nullopt;
  return fmt::format("it has no kernel from {} to {}", in.dtype, out.dtype);
}

Refusal unless_roundable(double largest) {
  if (largest < 0x1p31 - 0x1p12) return std::nullopt;
  return "the output's scale is too small for the inputs'";
}

simd::Finish finish_for(const TensorType& output, Clamp clamp) {
  if (output.dtype == DType::kFloat32) return {.min = clamp.min, .max = clamp.max};
  const Requantizer bounds(output, clamp);
  if (output.dtype == DType::kInt16) {
    return {.min = static_cast<float>(bounds.min), .max = static_cast<float>(bounds.max)};
  }
  const std::uint8_t flip = flip_to_unsigned(output.dtype);
  return {.zero_point = static_cast<std::int16_t>(bounds.zero_point + flip),
          .lowest = static_cast<std::uint8_t>(bounds.min + flip),
          .highest = static_cast<std::uint8_t>(bounds.max + flip),
          .flip = flip};
}

simd::FixedMultiplier fixed_point_of(double factor) {
  const ops::Multiplier multiplier(factor);
  return {multiplier.mantissa(), multiplier.exponent()};
}

void centre_bytes(const TensorType& type, const std::byte* from, Index count, std::int16_t* to) {
  const std::uint8_t flip = flip_to_unsigned(type.dtype);
  const auto zero = static_cast<std::int16_t>(type.quant.zero_point_at(0) + flip);
  for (Index i = 0; i < count; ++i) {
    to[i] = static_cast<std::int16_t>((static_cast<std::uint8_t>(from[i]) ^ flip) - zero);
  }
}

simd::ElementwiseParams::Side side_for(const TensorType& type, float scale) {
  const std::uint8_t flip = flip_to_unsigned(type.dtype);
  return {.scale = scale, .zero = static_cast<float>(type.quant.zero_point + flip), .flip = flip};
}

const Value* constant_input(const Graph& graph, const Node& node, std::size_t index) {
  if (index >= node.inputs.size() || node.inputs[index] == kOmitted) return nullptr;
  const Value& value = graph.value(node.inputs[index]);
  return value.constant ? &value : nullptr;
}

}  // namespace neurun::core::cpu
