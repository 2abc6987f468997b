#include "backends/cpu/grouping.h"

#include <algorithm>

#include "backends/cpu/correlation_kernel.h"
#include "backends/cpu/elementwise/exact_steps.h"
#include "backends/cpu/elementwise/steps.h"
#include "backends/cpu/fold_kernel.h"
#include "backends/cpu/layers/layers.h"
#include "backends/cpu/layers/pipeline.h"
#include "backends/cpu/layers/weighted.h"
#include "backends/cpu/row_kernels.h"
#include "ops/math/reduce.h"
#include "ops/nn/convolution.h"

namespace neurun::core::cpu {
namespace {

/// A layer may take up to three links. The elementwise nodes before the first take one, or else
/// the rounding of a hybrid layer's input does.
constexpr std::size_t kMostLayers = (kMostLinks - 1) / 3;
constexpr std::size_t kMostNodes = 64;

class Chain {
 public:
  Chain(const Graph& graph, FunctionRef<bool(NodeId)> is_free, const KernelSets& kernels,
        Preparations& preparations)
      : graph_(graph), is_free_(is_free), kernels_(kernels), preparations_(preparations) {}

  Group grow_from(NodeId first) && {
    if (is_layer(graph_.node(first).op)) {
      nodes_.reserve(4);
      add_layer(first);
    } else {
      nodes_ = step_from(graph_, first, is_free_);
    }
    do {
      add_elementwise_steps();
    } while (nodes_.size() < kMostNodes && try_layer());
    // Elementwise loops would spend longer gathering very short rows than a copy does.
    constexpr Index kShortestRow = 16;
    const TensorType& out = graph_.type(result());
    const bool has_long_rows =
        !layers().empty() || out.shape.last() * element_size(out) >= kShortestRow;
    const bool takes_pitch = has_long_rows && std::ranges::all_of(layers(), [&](NodeId id) {
                               return rows_are_pixels(graph_.node(id));
                             });
    std::vector<ValueId> overwritable = overwritable_inputs();
    return {std::move(nodes_), takes_pitch, std::move(overwritable)};
  }

 private:
  [[nodiscard]] std::span<const NodeId> layers() const { return {layers_.data(), layer_count_}; }
  [[nodiscard]] ValueId result() const { return graph_.node(nodes_.back()).outputs[0]; }

  [[nodiscard]] bool rows_are_pixels(const Node& node) const {
    const Layer layer = layer_of(graph_, node);
    return !node.op.is<ops::ArgReduce>() &&
           graph_.type(node.inputs[0]).shape.last() == layer.in.channels &&
           graph_.type(node.outputs[0]).shape.last() == layer.out.channels;
  }

  /// After a layer they must end in its element size, since they work in its output.
  void add_elementwise_steps() {
    const Index size = element_size(graph_.type(result()));
    std::size_t kept = nodes_.size();
    Index other_size = size;
    while (nodes_.size() < kMostNodes && try_elementwise(size, other_size)) {
      if (layers().empty() || element_size(graph_.type(result())) == size) kept = nodes_.size();
    }
    nodes_.resize(kept);
  }

  /// A chain has room for results of two element sizes.
  bool try_elementwise(Index size, Index& other_size) {
    const std::vector<NodeId> step = step_after(graph_, result(), is_free_);
    if (step.empty()) return false;
    if (!layers().empty() && !rows_are_pixels(graph_.node(layers().back()))) return false;
    const TensorType& before = graph_.type(result());
    const TensorType& after = graph_.type(graph_.node(step.back()).outputs[0]);
    if (other_size == size) other_size = element_size(after);
    const bool has_room = element_size(after) == size || element_size(after) == other_size;
    if (before.shape.elements() != after.shape.elements() ||
        before.shape.last() != after.shape.last() || !has_room ||
        before.shape.rank() > after.shape.rank()) {
      return false;
    }
    nodes_.insert(nodes_.end(), step.begin(), step.end());
    return true;
  }

  [[nodiscard]] std::size_t weight_bytes(const Node& node) const {
    return is_weighted(node.op) ? graph_.type(node.inputs[1]).bytes() : 0;
  }

  /// Whether the layer reads the tensor before it as the image that it is, a few rows at a time.
  [[nodiscard]] bool streams(const Node& node) const {
    if (node.op.is<ops::FullyConnected>() || node.op.is<ops::Reduce>() || is_fold(graph_, node) ||
        is_row_operation(graph_, node) || is_correlation(graph_, node) ||
        scales_by_image(graph_, node) || graph_.type(node.inputs[0]).shape.rank() != 4) {
      return false;
    }
    const Layer layer = layer_of(graph_, node);
    const ops::Sweep& sweep = layers().empty() && layer.is_one_row() ? layer.x : layer.y;
    return layer.is_pointwise() || 4 * reach_of(sweep, {0, 1}).size() <= sweep.input;
  }

  /// Winograd's weights and tiles want the cache to themselves, so it follows another layer only
  /// where the tensor between them would go to main memory. That must not change the view.
  [[nodiscard]] bool may_precede_winograd(const Node& node) const {
    if (layer_of(graph_, node).is_one_row()) return layers().empty();
    return graph_.type(result()).bytes() > 16 * l2_cache_bytes();
  }

  bool try_layer() {
    const NodeId next = graph_.sole_user(result());
    if (next == kNoNode || !is_free_(next) || layers().size() == kMostLayers) return false;
    const Node& node = graph_.node(next);
    if (!is_layer(node.op) || node.inputs[0] != result() || !streams(node) ||
        (choose_winograd(graph_, node, kernels_, preparations_) != nullptr &&
         !may_precede_winograd(node))) {
      return false;
    }
    if (!layers().empty()) {
      const Node& before = graph_.node(layers().back());
      if (before.op.is<ops::FullyConnected>() || before.op.is<ops::Reduce>() ||
          before.op.is<ops::ArgReduce>() ||
          choose_winograd(graph_, before, kernels_, preparations_) != nullptr ||
          weights_ + weight_bytes(node) > l2_cache_bytes() / 2) {
        return false;
      }
    }
    // A tensor that stays in the cache anyway is not worth the smaller tiles.
    if (graph_.type(result()).bytes() < l2_cache_bytes() * 3 / 8) return false;
    add_layer(next);
    return true;
  }

  void add_layer(NodeId id) {
    nodes_.push_back(id);
    layers_[layer_count_++] = id;
    weights_ += weight_bytes(graph_.node(id));
  }

  /// Those that are read element by element, just as the output is first written.
  [[nodiscard]] std::vector<ValueId> overwritable_inputs() const {
    std::vector<ValueId> candidates;
    if (layers().empty()) {
      candidates = graph_.node(nodes_.front()).inputs;
    } else if (layers().back() != nodes_.back()) {
      const NodeId add = *(std::find(nodes_.begin(), nodes_.end(), layers().back()) + 1);
      candidates = {fusable_addend(graph_, graph_.node(layers().back()), graph_.node(add), kernels_,
                                   preparations_)};
    }
    const Index elements = graph_.type(result()).shape.elements();
    std::erase_if(candidates, [&](ValueId id) {
      return id == kOmitted || graph_.type(id).shape.elements() != elements;
    });
    return candidates;
  }

  const Graph& graph_;
  FunctionRef<bool(NodeId)> is_free_;
  const KernelSets& kernels_;
  Preparations& preparations_;
  std::vector<NodeId> nodes_;
  std::array<NodeId, kMostLayers> layers_{};
  std::size_t layer_count_ = 0;
  std::size_t weights_ = 0;
};

}  // namespace

std::vector<NodeId> step_after(const Graph& graph, ValueId value,
                               FunctionRef<bool(NodeId)> is_free) {
  const std::vector<NodeId>& users = graph.users(value);
  if (users.empty() || users.size() > 2 || graph.is_output(value)) return {};
  const NodeId first = *std::min_element(users.begin(), users.end());
  const Node& node = graph.node(first);
  if (!is_free(first) || !is_elementwise(node.op) || needs_divisor_check(graph, node)) return {};
  std::vector<NodeId> step = step_from(graph, first, is_free);
  const bool holds_all =
      users.size() == 1 || (step.size() == 2 && std::max(users[0], users[1]) == step[1]);
  return holds_all ? step : std::vector<NodeId>();
}

Group group_chain(const Graph& graph, NodeId first, FunctionRef<bool(NodeId)> is_free,
                  const KernelSets& kernels, Preparations& preparations) {
  return Chain(graph, is_free, kernels, preparations).grow_from(first);
}

}  // namespace neurun::core::cpu
