#include "backends/cpu/elementwise/tables.h"

#include <algorithm>
#include <cstring>

#include "ops/math/binary.h"
#include "ops/math/unary.h"
#include "ops/support/numbers.h"

namespace neurun::core::cpu {
namespace {

/// The one input that varies, if any other is a single constant number. Else kOmitted.
ValueId varying_input(const Graph& graph, const Node& node) {
  if (!is_elementwise(node.op)) return kOmitted;
  if (node.inputs.size() == 1) return node.inputs[0];
  for (std::size_t fixed = 0; fixed < 2; ++fixed) {
    const Value* constant = constant_input(graph, node, fixed);
    const ValueId other = node.inputs[1 - fixed];
    if (constant != nullptr && constant->type.shape.elements() == 1 &&
        !constant->type.quant.per_axis) {
      return other;
    }
  }
  return kOmitted;
}

/// What the nodes make of each stored input, by their operations' own eval().
std::vector<std::uint8_t> tabulate(const Graph& graph, std::span<const NodeId> nodes) {
  using Column = std::vector<std::uint8_t>;
  const Index size = element_size(graph.type(varying_input(graph, graph.node(nodes[0]))));
  const Index entries = Index{1} << 8 * size;
  Column bytes(entries * size);
  for (Index i = 0; i < entries; ++i) std::memcpy(&bytes[i * size], &i, size);
  Column values = bytes;
  for (const NodeId id : nodes) {
    const Node& node = graph.node(id);
    const bool gates_input = nodes.size() == 2 && gated_product(graph, graph.node(nodes[0])) == id;
    const ValueId varying =
        gates_input ? graph.node(nodes[0]).outputs[0] : varying_input(graph, node);
    std::array<TensorType, 3> types;
    std::vector<const TensorType*> listed;
    std::vector<std::byte*> addresses;
    const auto list = [&](ValueId value, const Shape& shape, const std::byte* data) {
      listed.push_back(&(types.at(listed.size()) = graph.type(value).with_shape(shape)));
      addresses.push_back(const_cast<std::byte*>(data));  // EvalContext keeps inputs const.
    };
    for (const ValueId input : node.inputs) {
      if (input == varying) {
        list(input, {entries}, reinterpret_cast<std::byte*>(values.data()));
      } else if (gates_input) {
        list(input, {entries}, reinterpret_cast<const std::byte*>(bytes.data()));
      } else {
        list(input, {}, graph.value(input).view().data());
      }
    }
    Column results(entries * size_of(graph.type(node.outputs[0]).dtype));
    list(node.outputs[0], {entries}, reinterpret_cast<std::byte*>(results.data()));
    node.op.eval(EvalContext(listed, addresses, node.inputs.size(), nullptr));
    values = std::move(results);
  }
  return values;
}

/// No vector instruction is quicker over a table this large.
template <class From, class To>
void look_up_wide(const simd::ElementwiseBlock& block, const simd::ElementwiseParams& params) {
  const auto* table = reinterpret_cast<const To*>(params.table);
  for (Index row = 0; row < block.rows; ++row) {
    const auto* in = reinterpret_cast<const From*>(block.a.data + row * block.a.stride);
    auto* out = reinterpret_cast<To*>(block.out + row * block.out_stride);
#pragma GCC unroll 4
    for (Index i = 0, count = block.columns; i < count; ++i) out[i] = table[in[i]];
  }
}

}  // namespace

bool is_total_function(const Graph& graph, const Node& node) {
  const ValueId input = varying_input(graph, node);
  if (input == kOmitted) return false;
  const TensorType& in = graph.type(input);
  const TensorType& out = graph.type(node.outputs[0]);
  const bool is_integer_arithmetic =
      node.op.is<ops::Binary>() && !in.is_quantized() && !is_float(in.dtype);
  return !in.quant.per_axis && !out.quant.per_axis && !is_integer_arithmetic;
}

bool is_table(const Graph& graph, const Node& first, const Node& last) {
  return is_total_function(graph, first) &&
         is_plain_8_bit(graph.type(varying_input(graph, first))) &&
         is_plain_8_bit(graph.type(last.outputs[0]));
}

NodeId gated_product(const Graph& graph, const Node& node) {
  const auto* unary = node.op.as<ops::Unary>();
  const NodeId user = graph.sole_user(node.outputs[0]);
  if (unary == nullptr || user == kNoNode) return kNoNode;
  const Node& product = graph.node(user);
  const auto* binary = product.op.as<ops::Binary>();
  if (binary == nullptr || binary->kind != ops::BinaryKind::kMul ||
      std::ranges::find(product.inputs, node.inputs[0]) == product.inputs.end()) {
    return kNoNode;
  }
  const bool is_swish = unary->kind == ops::UnaryKind::kLogistic && binary->clamp.is_none() &&
                        graph.type(node.inputs[0]).dtype == DType::kFloat32;
  return is_swish || is_table(graph, node, product) ? user : kNoNode;
}

bool is_wide_table(const Graph& graph, const Node& node) {
  if (!is_total_function(graph, node)) return false;
  const TensorType& in = graph.type(varying_input(graph, node));
  const TensorType& out = graph.type(node.outputs[0]);
  return ops::is_narrow_quantized(in) && ops::is_narrow_quantized(out) &&
         element_size(in) + element_size(out) > 2;
}

ElementwiseStep make_table_step(const Graph& graph, std::span<const NodeId> nodes,
                                const simd::Kernels& kernels) {
  ElementwiseStep step{.a = varying_input(graph, graph.node(nodes.front())),
                       .table = tabulate(graph, nodes)};
  const bool gives_bytes = is_8_bit(graph.type(graph.node(nodes.back()).outputs[0]).dtype);
  if (!is_8_bit(graph.type(step.a).dtype)) {
    step.loop = gives_bytes ? look_up_wide<std::uint16_t, std::uint8_t>
                            : look_up_wide<std::uint16_t, std::uint16_t>;
  } else if (!gives_bytes) {
    step.loop = look_up_wide<std::uint8_t, std::uint16_t>;
  } else {
    step.loop = kernels.quantized.look_up;
    step.table.resize(2 * step.table.size());
    kernels.prepare_table(step.table.data());
  }
  return step;
}

}  // namespace neurun::core::cpu
