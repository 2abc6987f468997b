// Rewrites that help every backend. Each keeps ascending node ids a running order.
#pragma once

#include <memory>
#include <vector>

#include "base/function_ref.h"
#include "graph/model.h"

namespace neurun::core {

class MemoryBudget;

/// Puts their bodies in the place of the calls that allow it. A call would end a segment, and hide
/// its body from the rewrites. The model has passed verify_structure().
void inline_calls(Model& model);

/// The rewrites that need no shapes, for a whole graph.
void simplify(Graph& graph, const std::shared_ptr<MemoryBudget>& budget);

/// A recurrent layer that is written as a loop multiplies each turn's input by the same weights.
/// This does that for all turns at once, before the loop. The graphs have been simplified, and no
/// two loops share a body.
void hoist_from_loops(Model& model);

/// What it takes to give a rewritten graph other extents than the ones that it was rewritten with.
struct ShapeNotes {
  /// Nodes that do not run, but give shapes, or the constants that follow from shapes.
  std::vector<Node> nodes;
  /// Such constants, which a rewrite took to stay as they are.
  std::vector<ValueId> assumed;
};

/// What the placement rules mean for the rewrites.
struct RewriteTargets {
  /// Whether the backend that a node is meant for refuses it.
  FunctionRef<bool(const Graph&, NodeId)> is_refused;
  /// Whether the user has named a backend for the node, which must then stay one.
  FunctionRef<bool(const Node&)> is_pinned;
};

/// The rewrites that need shapes, for a graph whose shapes are concrete and checked. The result
/// holds for any others that have the same ranks, have extents of 0 and 1 in the same places, and
/// keep what the notes assume.
void rewrite(Graph& graph, ShapeNotes& notes, const RewriteTargets& targets);

/// Has float products and look-ups read quantized weights as they are stored, where constant
/// folding would decode them. It leaves alone what fold_quantization() is about to run in 8 bits.
void keep_weights_compressed(Graph& graph, const std::shared_ptr<MemoryBudget>& budget);

/// Runs in 8 bits what a graph spells out as Dequantize, a float operation and Quantize. A product
/// whose result stays float still multiplies in 8 bits, and takes in the scales and the bias that
/// follow it. It comes before constants are folded, which would dequantize the weights.
void fold_quantization(Graph& graph, const std::shared_ptr<MemoryBudget>& budget);
/// Whether it is a Dequantize from 8 bits to float32.
bool dequantizes_bytes(const Graph& graph, const Node& node);

/// What becomes of such a node, if its input is constant.
enum class Dequantizing : std::uint8_t { kFolded, kLeft };

/// Makes constants of the nodes whose inputs are all constants, unless that would take far more
/// memory. Weights are not computed before something reads them.
void fold_constants(Graph& graph, const std::shared_ptr<MemoryBudget>& budget,
                    Dequantizing dequantizing = Dequantizing::kFolded);
/// The same for one node.
void fold_node(Graph& graph, NodeId id, const std::shared_ptr<MemoryBudget>& budget);

}  // namespace neurun::core
