#pragma once

#include <vector>

#include "ops/nn/attention.h"
#include "passes/rewriter.h"

namespace neurun::core {

/// Whether it multiplies two computed float32 tensors. A constant side is packed once as a layer's
/// weights, which is faster than attention's kernel.
bool is_product_of_activations(const Graph& graph, const Node& node);

/// What happens to the products of queries and keys before the softmax.
class ScoreSteps {
 public:
  explicit ScoreSteps(Rewriter& rewriter) : rewriter_(rewriter) {}

  /// Whether the value comes from such a product. The other members are for after that.
  bool trace(ValueId value) { return trace(value, kOmitted); }

  /// With a row for each query.
  [[nodiscard]] ValueId products() const { return products_; }
  /// The product's own result. If that is not products(), it has the keys on its left.
  [[nodiscard]] ValueId multiplied() const { return multiplied_; }
  /// The scores in the shape that the last mask was applied to.
  [[nodiscard]] ValueId frame() const;

  /// Whether a Select after the softmax zeroes the weights that the only mask has hidden.
  [[nodiscard]] bool hides_what_is_zeroed(const Node& select) const;
  /// Sets the scale and the cap. False if the operation cannot take these steps.
  bool describe(float beta, ops::Attention& op) const;
  /// Whether every step and the weights have the same rows of scores, and the frame suits all
  /// masks.
  [[nodiscard]] bool fit(ValueId weights) const;
  /// The sum of all the masks, or kOmitted. With `blinds`, one that selects gives minus infinity.
  [[nodiscard]] ValueId emit_mask(bool blinds) const;

 private:
  /// With a mask and a number, that takes the place of the scores where the mask equals `hides_if`.
  struct Step {
    ValueId mask = kOmitted;
    ValueId number = kOmitted;
    float factor = 1;
    bool caps = false;
    bool hides_if = false;
    ValueId result = kOmitted;

    [[nodiscard]] bool has_mask() const { return mask != kOmitted; }
  };

  /// `turned` is the later value that swaps its last two axes, if there is one.
  bool trace(ValueId value, ValueId turned);

  Rewriter& rewriter_;
  /// The last comes first.
  std::vector<Step> steps_;
  ValueId products_ = kOmitted;
  ValueId multiplied_ = kOmitted;
};

}  // namespace neurun::core
