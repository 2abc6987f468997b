#include "graph/inference.h"

#include <algorithm>

#include "base/buffer.h"
#include "base/error.h"
#include "base/lazy_storage.h"

namespace neurun::core {
namespace {

std::string describe_with_inputs(const Graph& graph, const Node& node,
                                 std::span<const KnownInput> inputs) {
  constexpr std::size_t kMostListed = 8;
  std::string text = describe(graph, node);
  for (std::size_t i = 0; i < std::min(inputs.size(), kMostListed); ++i) {
    text += i == 0 ? " on " : ", ";
    text += inputs[i].type != nullptr ? to_string(*inputs[i].type) : "nothing";
  }
  return inputs.size() > kMostListed ? text + ", ..." : text;
}

}  // namespace

std::vector<KnownInput> known_inputs(const Graph& graph, const Node& node) {
  std::vector<KnownInput> inputs(node.inputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (node.inputs[i] == kOmitted) continue;
    inputs[i] = known_input(graph.value(node.inputs[i]));
  }
  return inputs;
}

std::vector<TensorType> infer_outputs(const Graph& graph, const Node& node,
                                      std::span<const KnownInput> inputs,
                                      const Resources* resources) {
  std::vector<TensorType> outputs;
  outputs.reserve(node.outputs.size());
  for (const ValueId id : node.outputs) {
    outputs.push_back(graph.type(id).with_shape(Shape::unranked()));
  }
  with_context([&] { return describe_with_inputs(graph, node, inputs); },
               [&] {
                 InferContext context(inputs, outputs, resources);
                 node.op.infer(context);
                 for (std::size_t i = 0; i < outputs.size(); ++i) {
                   const Shape& shape = outputs[i].shape;
                   const Shape& declared = graph.type(node.outputs[i]).shape;
                   require(shape.is_concrete(), "it has no output {}", i);
                   require(!graph.declared_shapes_bind || declared.admits(shape),
                           "output {} has the shape {}, but is declared as {}", i, shape, declared);
                 }
               });
  return outputs;
}

bool can_evaluate(const Node& node, std::span<const KnownInput> inputs) {
  const auto is_known = [](const KnownInput& in) { return in.type == nullptr || in.has_data; };
  return !node.op.is_stateful() &&
         (node.op.reads_shapes_only() || std::all_of(inputs.begin(), inputs.end(), is_known));
}

std::vector<SharedBytes> evaluate(const Node& node, std::span<const KnownInput> inputs,
                                  std::span<const TensorType> outputs,
                                  const std::shared_ptr<MemoryBudget>& budget) {
  std::vector<const TensorType*> types;
  std::vector<std::byte*> addresses;
  std::vector<ByteReader> readers;
  types.reserve(inputs.size() + outputs.size());
  addresses.reserve(types.capacity());
  for (const KnownInput& input : inputs) {
    types.push_back(input.type);
    const std::byte* data = input.data;
    if (input.constant != nullptr && !node.op.reads_shapes_only()) {
      const bool is_parameter = input.constant->size() <= SharedBytes::kLongestParameter;
      data = is_parameter ? input.constant->data() : readers.emplace_back(*input.constant).all();
    }
    addresses.push_back(const_cast<std::byte*>(data));  // EvalContext makes it const again.
  }
  std::vector<SharedBytes> results;
  bool writes = false;
  for (const TensorType& output : outputs) {
    const auto buffer = std::make_shared<const Buffer>(output.bytes(), budget);
    writes = writes || output.bytes() != 0;
    types.push_back(&output);
    addresses.push_back(buffer->data());
    results.push_back(share(buffer));
  }
  if (writes) node.op.eval(EvalContext(types, addresses, inputs.size(), nullptr));
  return results;
}

}  // namespace neurun::core
