#include "decode/last_token.h"

#include <algorithm>
#include <map>

#include "ops/convert/convert.h"
#include "ops/math/binary.h"
#include "ops/math/reduce.h"
#include "ops/math/unary.h"
#include "ops/nn/block_weights.h"
#include "ops/nn/matmul.h"
#include "ops/nn/normalize.h"
#include "ops/tensor/slice.h"
#include "tensor/values.h"

namespace neurun::core::decode {
namespace {

/// The rows are along the axis before the last. A weight has the same row for every token, since
/// their number is open.
class RowNarrower {
 public:
  explicit RowNarrower(Graph& graph)
      : graph_(graph), varies_(graph.value_count()), is_narrowed_(graph.node_limit()) {
    for (const ValueId id : graph.inputs()) varies_[id] = true;
    for (const NodeId id : graph.node_ids()) {
      const Node& node = graph.node(id);
      const bool does = std::ranges::any_of(node.inputs, [&](ValueId in) { return varies(in); });
      for (const ValueId output : node.outputs) varies_[output] = does;
    }
  }

  void narrow(ValueId logits) && {
    const std::vector<NodeId> ids = graph_.node_ids();
    const auto is_read_narrowed = [&](ValueId id) {
      return (id == logits || (!graph_.is_output(id) && has_rows(id))) &&
             std::ranges::all_of(graph_.users(id), [&](NodeId user) { return is_narrowed_[user]; });
    };
    for (auto id = ids.rbegin(); id != ids.rend(); ++id) {
      const Node& node = graph_.node(*id);
      is_narrowed_[*id] = is_by_row(node) && std::ranges::all_of(node.outputs, is_read_narrowed);
    }
    for (const NodeId id : ids) {
      if (!is_narrowed_[id]) continue;
      Node node = graph_.node(id);
      for (ValueId& input : node.inputs) {
        if (has_rows(input) && !is_made_narrow(input)) input = last_row_of(input, node.origin);
      }
      graph_.replace_node(id, std::move(node));
    }
  }

 private:
  [[nodiscard]] bool varies(ValueId id) const { return id != kOmitted && varies_[id]; }
  [[nodiscard]] bool has_rows(ValueId id) const {
    return varies(id) && graph_.type(id).shape.rank() >= 2;
  }
  [[nodiscard]] bool is_made_narrow(ValueId id) const {
    return graph_.producer(id) != kNoNode && is_narrowed_[graph_.producer(id)];
  }

  [[nodiscard]] bool is_by_row(const Node& node) const {
    const auto is_unranked = [&](ValueId id) {
      return varies(id) && !graph_.type(id).shape.has_rank();
    };
    if (node.inputs.empty() || std::ranges::any_of(node.inputs, is_unranked)) return false;
    const Op& op = node.op;
    if (op.is<ops::Unary>() || op.is<ops::Binary>() || op.is<ops::Cast>()) return true;
    const auto is_varying = [&](ValueId id) { return varies(id); };
    if (std::ranges::any_of(std::span(node.inputs).subspan(1), is_varying)) return false;
    if (const auto* product = op.as<ops::BatchMatMul>()) return !product->transpose_a;
    if (const auto* layer = op.as<ops::FullyConnected>()) return layer->keep_dims;
    if (const auto* reduction = op.as<ops::Reduce>())
      return reduction->keep_dims && is_on_last(node);
    return op.is<ops::BlockMatMul>() || op.is<ops::RmsNorm>() || op.is<ops::LayerNorm>();
  }

  [[nodiscard]] bool is_on_last(const Node& reduction) const {
    if (reduction.inputs.size() != 2 || !has_rows(reduction.inputs[0])) return false;
    const ValueId axes = reduction.inputs[1];
    if (axes == kOmitted || !graph_.value(axes).constant) return false;
    const std::vector<std::int64_t> listed = read_integers(graph_.value(axes).view());
    const std::int64_t last = graph_.type(reduction.inputs[0]).shape.rank() - 1;
    return listed == std::vector{last} || listed == std::vector<std::int64_t>{-1};
  }

  ValueId last_row_of(ValueId whole, std::uint32_t origin) {
    const auto [known, is_new] = last_rows_.try_emplace(whole, kOmitted);
    if (!is_new) return known->second;
    using Three = std::array<std::int64_t, 3>;
    known->second = graph_.add_value({graph_.type(whole)});
    // [..., -1:, :]
    graph_.add_node({ops::StridedSlice{.begin_mask = 0b100, .end_mask = 0b110, .ellipsis_mask = 1},
                     {whole, graph_.add_integers(Three{0, -1, 0}),
                      graph_.add_integers(Three{0, 0, 0}), graph_.add_integers(Three{1, 1, 1})},
                     {known->second},
                     origin});
    return known->second;
  }

  Graph& graph_;
  /// By value: whether it depends on an input.
  std::vector<bool> varies_;
  /// By node.
  std::vector<bool> is_narrowed_;
  std::map<ValueId, ValueId> last_rows_;
};

}  // namespace

void keep_last_token(Graph& graph, ValueId logits) { RowNarrower(graph).narrow(logits); }

}  // namespace neurun::core::decode
