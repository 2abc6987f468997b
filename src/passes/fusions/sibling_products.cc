// Block products of one input, such as attention's queries, keys and values. As one, they quantize
// it once, and threads meet once.
#include <algorithm>

#include "ops/math/binary.h"
#include "ops/math/unary.h"
#include "ops/nn/block_weights.h"
#include "ops/tensor/join.h"
#include "ops/tensor/slice.h"
#include "passes/rules.h"

namespace neurun::core {
namespace {

ValueId input_or_omitted(const Node& node, std::size_t index) {
  return index < node.inputs.size() ? node.inputs[index] : kOmitted;
}

bool may_join(const Rewriter& rewriter, const Node& node) {
  // A larger one gains nothing, and may share its weights with a table of embeddings.
  constexpr std::size_t kMostBytes = std::size_t{4} << 20U;
  const Graph& graph = rewriter.graph();
  if (!node.op.is<ops::BlockMatMul>() || rewriter.is_pinned(node)) return false;
  const std::size_t bytes = graph.type(node.inputs[ops::kCodesInput]).bytes();
  const auto is_weight = [&](ValueId id) { return id == kOmitted || rewriter.is_weight(id); };
  // Those steps run in the product's own kernel, which for a gate takes in its sibling.
  const auto is_elementwise = [&](NodeId user) {
    return graph.node(user).op.is<ops::Unary>() || graph.node(user).op.is<ops::Binary>();
  };
  const ValueId bias = input_or_omitted(node, ops::kBlockBiasInput);
  return bytes != 0 && bytes <= kMostBytes &&
         std::all_of(node.inputs.begin() + 1, node.inputs.end(), is_weight) &&
         (bias == kOmitted || graph.type(bias).shape.rank() == 1) &&
         std::ranges::none_of(graph.users(node.outputs[0]), is_elementwise);
}

bool are_stored_alike(const Graph& graph, const Node& a, const Node& b) {
  const auto same_rows = [&](std::size_t input) {
    const ValueId x = input_or_omitted(a, input);
    const ValueId y = input_or_omitted(b, input);
    if (x == kOmitted || y == kOmitted) return x == y;
    return graph.type(x).same_encoding(graph.type(y)) && !graph.type(x).quant.per_axis &&
           graph.type(x).shape[1] == graph.type(y).shape[1];
  };
  const auto& first = *a.op.as<ops::BlockMatMul>();
  const auto& second = *b.op.as<ops::BlockMatMul>();
  return first.format == second.format && first.hybrid == second.hybrid &&
         first.hybrid_by_block == second.hybrid_by_block && first.clamp == second.clamp &&
         same_rows(ops::kCodesInput) && same_rows(ops::kBlockScalesInput) &&
         same_rows(ops::kBlockZeroPointsInput);
}

std::int64_t width_of(const Graph& graph, NodeId product) {
  return graph.type(graph.node(product).inputs[ops::kCodesInput]).shape[0];
}

/// One input of all the products, with zeros for a bias that some lack.
ValueId joined_input(Rewriter& rewriter, std::span<const NodeId> products, std::size_t input) {
  Graph& graph = rewriter.graph();
  std::vector<ValueId> parts;
  for (const NodeId id : products) parts.push_back(input_or_omitted(graph.node(id), input));
  if (std::ranges::count(parts, kOmitted) == std::ssize(parts)) return kOmitted;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    if (parts[i] != kOmitted) continue;
    const std::vector<float> zeros(width_of(graph, products[i]));
    parts[i] = graph.add_constant<float>({DType::kFloat32, {std::ssize(zeros)}}, zeros);
  }
  return rewriter.emit_weights(ops::Concat{0}, parts, rewriter.type(parts[0]));
}

}  // namespace

bool join_sibling_products(Rewriter& rewriter, const Node& node) {
  constexpr std::size_t kMostSiblings = 4;
  if (!may_join(rewriter, node)) return false;
  Graph& graph = rewriter.graph();
  const NodeId first = graph.producer(node.outputs[0]);
  std::vector<NodeId> products = graph.users(node.inputs[0]);
  // An earlier join may stand after this node in number, and yet runs before it.
  const auto is_new = [&](NodeId id) {
    return std::ranges::any_of(graph.users(graph.node(id).outputs[0]),
                               [&](NodeId user) { return user < id; });
  };
  std::erase_if(products, [&](NodeId id) {
    return id < first || is_new(id) || !may_join(rewriter, graph.node(id)) ||
           !are_stored_alike(graph, node, graph.node(id));
  });
  if (products.size() < 2) return false;
  std::ranges::sort(products);
  products.resize(std::min(products.size(), kMostSiblings));

  std::vector inputs{node.inputs[0]};
  while (inputs.size() <= ops::kBlockBiasInput) {
    inputs.push_back(joined_input(rewriter, products, inputs.size()));
  }
  const TensorType out = rewriter.type(node.outputs[0]);
  const ValueId joined = rewriter.emit(node.op, inputs, out);
  Integers begin(out.shape.rank());
  Integers size(out.shape.rank(), -1);
  for (const NodeId id : products) {
    size.back() = width_of(graph, id);
    const std::vector operands{joined, graph.add_integers(begin), graph.add_integers(size)};
    if (id == first) {
      rewriter.emit(ops::Slice{}, operands, out);
    } else {
      graph.replace_node(id,
                         {ops::Slice{}, operands, graph.node(id).outputs, graph.node(id).origin});
    }
    begin.back() += size.back();
  }
  return true;
}

}  // namespace neurun::core
