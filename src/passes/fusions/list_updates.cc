#include <algorithm>
#include <optional>

#include "base/error.h"
#include "ops/math/binary.h"
#include "ops/support/checks.h"
#include "ops/tensor/join.h"
#include "ops/tensor/slice.h"
#include "passes/rules.h"
#include "tensor/values.h"

namespace neurun::core {
namespace {

/// (list, items, index): the list, with the items in the place of that entry of its first axis.
struct ListUpdate {
  static constexpr std::string_view kName = "ListUpdate";

  static void infer(InferContext& context) {
    ops::expect_rank_at_least(context, 0, 1);
    ops::expect_elements(context, 2, 1);
    Shape shape = context.shape(0);
    require(shape[0] > 0, "the list is empty");
    context.expect_rank(1, shape.rank());
    shape[0] = context.shape(1)[0];
    context.expect_shape(1, shape);
    shape[0] += context.shape(0)[0] - 1;
    context.set_shape(0, shape);
  }

  static void eval(const EvalContext& context) {
    const TensorView given = context.input(2);
    const std::int64_t index =
        given.dtype() == DType::kInt32 ? given.as<std::int32_t>()[0] : given.as<std::int64_t>()[0];
    const std::int64_t length = context.input(0).shape()[0];
    require(index >= 0 && index < length, "index {} is out of range for a list of {}", index,
            length);
    const std::span list = context.input(0).bytes();
    const std::int64_t entry = std::ssize(list) / length;
    std::byte* next = std::copy_n(list.begin(), index * entry, context.output().data());
    next = std::copy_n(context.input(1).data(), context.input(1).bytes().size(), next);
    std::copy(list.begin() + (index + 1) * entry, list.end(), next);
  }
};

class ListMatcher {
 public:
  explicit ListMatcher(const Graph& graph) : graph_(graph) {}

  [[nodiscard]] std::optional<Node> match(const Node& node) const {
    const auto* concat = node.op.as<ops::Concat>();
    if (concat == nullptr || concat->axis != 0 || !has_ports(node, 3)) return std::nullopt;
    const Node* head = maker<ops::Slice>(node.inputs[0], 3);
    const Node* tail = maker<ops::Slice>(node.inputs[2], 3);
    if (head == nullptr || tail == nullptr || head->inputs[0] != tail->inputs[0]) {
      return std::nullopt;
    }
    const ValueId list = head->inputs[0];
    const std::size_t rank = repeats(head->inputs[1], 0);
    const ValueId index = first_entry(head->inputs[2], -1, rank);
    const TensorType& type = graph_.type(node.outputs[0]);
    const auto is_copied = [&](ValueId id) { return graph_.type(id).same_encoding(type); };
    if (index == kOmitted || repeats(tail->inputs[2], -1) != rank ||
        !is_one_more(first_entry(tail->inputs[1], 0, rank), index) || !is_copied(list) ||
        !std::ranges::all_of(node.inputs, is_copied)) {
      return std::nullopt;
    }
    return Node{ListUpdate{}, {list, node.inputs[1], index}, node.outputs, node.origin};
  }

 private:
  /// Nodes are not checked until they are planned.
  static bool has_ports(const Node& node, std::size_t inputs) {
    return inputs > 0 && node.inputs.size() == inputs && node.outputs.size() == 1 &&
           std::ranges::count(node.inputs, kOmitted) == 0;
  }

  template <class T>
  [[nodiscard]] const Node* maker(ValueId id, std::size_t inputs) const {
    if (id == kOmitted || graph_.producer(id) == kNoNode) return nullptr;
    const Node& node = graph_.node(graph_.producer(id));
    return node.op.is<T>() && has_ports(node, inputs) ? &node : nullptr;
  }

  [[nodiscard]] bool holds_indexes(ValueId id) const {
    const TensorType& type = graph_.type(id);
    return (type.dtype == DType::kInt32 || type.dtype == DType::kInt64) && !type.is_quantized();
  }

  /// How many elements a constant has, if they all are this number. Otherwise zero.
  [[nodiscard]] std::size_t repeats(ValueId id, std::int64_t number) const {
    const Value& value = graph_.value(id);
    if (!value.constant || !holds_indexes(id) || value.view().size() > Shape::kMaxRank) return 0;
    const std::vector<std::int64_t> numbers = read_integers(value.view());
    return std::ranges::count(numbers, number) == std::ssize(numbers) ? numbers.size() : 0;
  }

  [[nodiscard]] ValueId before_reshapes(ValueId id) const {
    while (graph_.producer(id) != kNoNode) {
      const Node& node = graph_.node(graph_.producer(id));
      if (!node.op.keeps_bytes() || !has_ports(node, node.inputs.size()) ||
          !graph_.type(node.inputs[0]).same_encoding(graph_.type(id))) {
        break;
      }
      id = node.inputs[0];
    }
    return id;
  }

  /// The x of a vector [x, rest, rest, ...] of this length, or kOmitted.
  [[nodiscard]] ValueId first_entry(ValueId vector, std::int64_t rest, std::size_t length) const {
    if (length == 0 || !holds_indexes(vector)) return kOmitted;
    if (length == 1) return before_reshapes(vector);
    if (graph_.producer(vector) == kNoNode) return kOmitted;
    const Node& node = graph_.node(graph_.producer(vector));
    if (!(node.op.is<ops::Concat>() || node.op.is<ops::Pack>()) ||
        !has_ports(node, node.inputs.size()) || !holds_indexes(node.inputs[0])) {
      return kOmitted;
    }
    std::size_t entries = 1;
    for (const ValueId part : std::span(node.inputs).subspan(1)) {
      const std::size_t count = repeats(part, rest);
      if (count == 0) return kOmitted;
      entries += count;
    }
    return entries == length ? before_reshapes(node.inputs[0]) : kOmitted;
  }

  [[nodiscard]] bool is_one_more(ValueId sum, ValueId index) const {
    const Node* node = maker<ops::Binary>(sum, 2);
    if (node == nullptr) return false;
    const ops::Binary& add = *node->op.as<ops::Binary>();
    const auto adds = [&](ValueId a, ValueId b) {
      return before_reshapes(a) == index && repeats(b, 1) == 1;
    };
    return add.kind == ops::BinaryKind::kAdd && add.clamp.is_none() &&
           (adds(node->inputs[0], node->inputs[1]) || adds(node->inputs[1], node->inputs[0]));
  }

  const Graph& graph_;
};

}  // namespace

void join_list_updates(Graph& graph) {
  for (const NodeId id : graph.node_ids()) {
    if (std::optional<Node> update = ListMatcher(graph).match(graph.node(id))) {
      graph.replace_node(id, std::move(*update));
    }
  }
}

}  // namespace neurun::core
