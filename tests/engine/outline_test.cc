// What is done once for a model, and what for each shape.
#include <gtest/gtest.h>

#include "engine/harness.h"
#include "exec/plan_cache.h"
#include "ops/convert/convert.h"
#include "ops/math/reduce.h"
#include "ops/nn/convolution.h"
#include "ops/nn/matmul.h"
#include "ops/nn/softmax.h"
#include "ops/nn/transpose_conv.h"
#include "ops/tensor/blocks.h"
#include "ops/tensor/generate.h"
#include "ops/tensor/join.h"
#include "ops/tensor/pad.h"
#include "ops/tensor/reshape.h"
#include "ops/tensor/slice.h"
#include "support/attention_graphs.h"
#include "support/comparison.h"
#include "support/environment.h"
#include "support/failure.h"
#include "support/formulas.h"

namespace neurun::test {
namespace {

using namespace core;  // NOLINT(google-build-using-namespace)
using Kinds = std::vector<std::string>;

Kinds kinds_in(const PlanReport& plan) {
  Kinds kinds;
  for (const StepReport& step : plan.steps) {
    kinds.insert(kinds.end(), step.operations.begin(), step.operations.end());
  }
  return kinds;
}

class Outlines : public testing::Test {
 protected:
  /// Runs one compiled model on each shape, against the graph as it stands, and counts outlines.
  std::size_t outlines_for(ValueId output, const std::vector<Shape>& shapes) {
    const Model model = g.model({output});
    const auto compiled = compile(model);
    Instance ours(compiled);
    Instance plain(compile(model, {.placement = {{make_reference_backend()}}, .optimize = false}));
    for (const Shape& shape : shapes) {
      Floats x(shape.elements());
      for (float& element : x) element = static_cast<float>(g.between(-8, 8)) / 8;
      const Reals want = run(plain, {argument(shape, x)});
      const Reals got = run(ours, {argument(shape, x)});
      EXPECT_EQ(ours.output(0, 0).shape(), plain.output(0, 0).shape());
      for (std::size_t i = 0; i < std::min(got.size(), want.size()); ++i) {
        EXPECT_NEAR(got[i], want[i], 1e-4 * (1 + std::abs(want[i]))) << to_string(shape);
      }
    }
    return compiled->plans().outlines_made();
  }

  ValueId shape_of(ValueId x) { return g.add(ops::ShapeOf{}, {x}, TensorType{DType::kInt64}); }
  ValueId arithmetic(ops::BinaryKind kind, ValueId a, ValueId b) {
    return g.add(ops::Binary{kind}, {a, b});
  }
  ValueId conv(ValueId x, const ops::Window2D& window) {
    return g.add(ops::Conv2D{window}, {x, g.any_constant(floats({4, 3, 3, 4}))});
  }

  std::mt19937 random{seed()};
  RandomGraph g{random, DType::kFloat32};
  Formulas formulas{g};
};

TEST_F(Outlines, EachWayOfWritingANormOrGeluBecomesOneOperation) {
  const ValueId x = g.input(floats({2, 3, 16}));
  const auto kinds = [&](ValueId y) { return kinds_in(plan_of(g.model({y}))); };
  for (int round = 0; round < 6 * Formulas::kLayerNorms; ++round) {
    const int form = round % Formulas::kLayerNorms;
    EXPECT_EQ(kinds(formulas.layer_norm(x, form)), Kinds{"LayerNorm"}) << form;
  }
  for (int form = 0; form < Formulas::kRmsNorms; ++form) {
    EXPECT_EQ(kinds(formulas.rms_norm(x, form)), Kinds{"RmsNorm"}) << form;
  }
  for (int form = 0; form < Formulas::kGelus; ++form) {
    EXPECT_EQ(kinds(formulas.gelu(x, form)), Kinds{"Unary"}) << form;
  }
}

TEST_F(Outlines, AttentionTakesItsTransposesAlong) {
  for (int round = 0; round < 20; ++round) {
    EXPECT_EQ(kinds_in(plan_of(g.model({formulas.attention(2, 5, 7)}))), Kinds{"Attention"});
  }
}

TEST_F(Outlines, AttentionReadsACacheAsItLies) {
  for (int round = 0; round < 10 * Formulas::kDecoderAttentions; ++round) {
    const int form = round % Formulas::kDecoderAttentions;
    Kinds kinds = kinds_in(plan_of(g.model({formulas.decoder_attention(2, 5, 7, form)})));
    // What is left makes the mask. With heads on two axes, they cannot come after the tokens.
    for (const char* other : {"Reshape", "Select", "Binary"}) std::erase(kinds, other);
    if (form == 3) std::erase(kinds, "Transpose");
    EXPECT_EQ(kinds, Kinds{"Attention"}) << form;
  }
}

TEST_F(Outlines, EachWayOfWritingARotaryEmbeddingBecomesOneOperation) {
  const ValueId x = g.input(floats({2, 3, 16}));
  for (int round = 0; round < 6 * Formulas::kRopes; ++round) {
    Kinds kinds = kinds_in(plan_of(g.model({formulas.rope(x, round % Formulas::kRopes)})));
    std::erase(kinds, "Reshape");
    EXPECT_EQ(kinds, Kinds{"Rope"}) << round % Formulas::kRopes;
  }
}

TEST_F(Outlines, WhatEveryLayerDerivesIsComputedOnce) {
  const ValueId x = g.input(floats({4}));
  ValueId y = x;
  for (int layer = 0; layer < 8; ++layer) {
    const double factor = layer == 3 ? 3 : 2;
    const ValueId angle = arithmetic(ops::BinaryKind::kMul, x, g.constant(floats({}), {factor}));
    y = arithmetic(ops::BinaryKind::kAdd, y, g.add(ops::Unary{ops::UnaryKind::kCos}, {angle}));
  }
  EXPECT_EQ(outlines_for(y, {{4}, {9}}), 1);
  EXPECT_EQ(std::ranges::count(kinds_in(plan_of(g.model({y}))), "Unary"), 2);
}

TEST_F(Outlines, FormulasThatOnlyLookAlikeStayAsTheyAre) {
  const ValueId x = g.input(floats({4, 4}));
  const auto rms_along = [&](ValueId squared, std::int64_t axis) {
    const ValueId power =
        g.add(ops::Reduce{ops::ReduceKind::kMean, true},
              {g.add(ops::Unary{ops::UnaryKind::kSquare}, {squared}), g.integers({axis})});
    const ValueId padded = arithmetic(ops::BinaryKind::kAdd, power, g.constant(floats({}), {1}));
    const ValueId factor = g.add(ops::Unary{ops::UnaryKind::kRsqrt}, {padded});
    return kinds_in(plan_of(g.model({arithmetic(ops::BinaryKind::kMul, x, factor)})));
  };
  EXPECT_EQ(rms_along(x, 1), Kinds{"RmsNorm"});
  EXPECT_EQ(rms_along(x, 0).size(), 5);
  EXPECT_EQ(rms_along(g.input(floats({4, 4})), 1).size(), 5);
}

TEST_F(Outlines, ANodeThatTheUserPlacesIsNotFusedAway) {
  CompileSettings settings = usual_settings();
  settings.placement.by_kind["Softmax"] = settings.placement.order[1];
  const PlanReport plan = plan_of(g.model({formulas.attention(2, 5, 7)}), settings);
  const auto softmax = std::ranges::find(plan.steps, Kinds{"Softmax"}, &StepReport::operations);
  ASSERT_NE(softmax, plan.steps.end());
  EXPECT_EQ(softmax->backend, "reference");
}

/// The cpu backend, without one kind of operation.
class Lacking final : public HostBackend {
 public:
  explicit Lacking(std::string_view kind) : kind_(kind) {}

  [[nodiscard]] std::string_view name() const override { return "lacking"; }
  [[nodiscard]] std::optional<std::string> refusal(const Graph& graph, NodeId id) const override {
    return graph.node(id).op.name() == kind_ ? "it lacks that" : cpu_->refusal(graph, id);
  }
  [[nodiscard]] std::unique_ptr<const Kernel> lower(const LowerRequest& request) const override {
    return static_cast<const HostBackend&>(*cpu_).lower(request);
  }

 private:
  std::string_view kind_;
  std::shared_ptr<const Backend> cpu_ = make_cpu_backend(best_isa());
};

TEST_F(Outlines, AnOperationIsDecomposedForABackendThatRefusesIt) {
  for (int round = 0; round < 24; ++round) {
    RandomGraph graph(random, DType::kFloat32);
    const bool is_norm = round < Formulas::kLayerNorms;
    const ValueId y = is_norm ? Formulas(graph).layer_norm(graph.any_input({3, 9}), round)
                              : Formulas(graph).attention(2, 5, 7);
    const Model model = graph.model({y});
    const std::vector<Bytes> inputs = random_inputs(model.graphs[0], random);
    const auto lacking = std::make_shared<Lacking>(is_norm ? "LayerNorm" : "Attention");
    const Outcome apart = run_guarded(model, inputs, {{{lacking}}});
    const Outcome fused = run_guarded(model, inputs, {{{make_reference_backend()}}});
    EXPECT_EQ(fused.kernels, is_norm ? "LayerNorm\n" : "Attention\n");
    EXPECT_TRUE(agree(graph.type(y), apart.outputs[0], fused.outputs[0]));
  }
}

TEST_F(Outlines, TheirPartsHonourAllAttributesOfAttentionAndRope) {
  for (int round = 0; round < 60; ++round) {
    RandomGraph graph(random, DType::kFloat32);
    const bool is_rope = round % 3 == 0;
    const ValueId y = is_rope ? any_rope(graph) : any_attention(graph);
    const Model model = graph.model({y});
    const std::vector<Bytes> inputs = random_inputs(model.graphs[0], random);
    const auto lacking = std::make_shared<Lacking>(is_rope ? "Rope" : "Attention");
    const Outcome apart = run_guarded(model, inputs, {{{lacking, make_reference_backend()}}});
    const Outcome whole = run_guarded(model, inputs, {{{make_reference_backend()}}});
    EXPECT_EQ(apart.kernels.find(is_rope ? "Rope" : "Attention"), std::string::npos);
    EXPECT_TRUE(agree(graph.type(y), apart.outputs[0], whole.outputs[0])) << round;
  }
}

TEST_F(Outlines, OneServesEveryLengthAndAnotherExtentsOfOne) {
  const ValueId x = g.input(floats({2, 5, 16}));
  const ValueId y =
      g.add(ops::BatchMatMul{}, {formulas.layer_norm(x, 0), g.any_constant(floats({16, 8}))});
  // The shape of a value that is fused away is still known.
  const ValueId clamped = g.add(ops::Unary{.clamp = Clamp::relu()}, {y});
  const ValueId flat = g.add(ops::Reshape{}, {clamped, g.integers({-1})});
  const ValueId back = g.add(ops::Reshape{}, {flat, shape_of(y)});
  EXPECT_EQ(outlines_for(back, {{2, 5, 16}, {3, 9, 16}, {2, 300, 16}, {7, 2, 16}}), 1);
  EXPECT_EQ(outlines_for(back, {{1, 1, 16}, {1, 9, 16}, {1, 4, 16}, {2, 4, 16}, {1, 1, 16}}), 3);
  EXPECT_EQ(outlines_for(back, {{2, 0, 16}, {2, 3, 16}, {2, 0, 16}}), 2);
}

TEST_F(Outlines, ANumberThatFollowsFromTheShapeIsNeverStale) {
  const ValueId x = g.input(floats({5}));
  const ValueId length = g.add(ops::Cast{}, {shape_of(x)}, floats({}));
  EXPECT_EQ(outlines_for(arithmetic(ops::BinaryKind::kMul, x, length), {{5}, {7}, {2}, {5}}), 1);
  // A square and a cube are rewritten, so those outlines hold for no other exponent.
  EXPECT_EQ(outlines_for(arithmetic(ops::BinaryKind::kPow, x, length), {{2}, {3}, {4}, {2}}), 3);
}

TEST_F(Outlines, ATableThatFollowsFromTheShapeRunsOnceItIsLarge) {
  const ValueId x = g.input(floats({5}));
  const ValueId ones = g.add(ops::Fill{}, {shape_of(x), g.constant(floats({}), {1})}, floats({}));
  EXPECT_EQ(
      outlines_for(arithmetic(ops::BinaryKind::kAdd, x, ones), {{5}, {20'000}, {9}, {30'000}}), 2);
}

TEST_F(Outlines, FoldedPaddingHoldsOnlyWhileTheWindowPadsAlike) {
  const ValueId x = g.input(floats({1, 6, 6, 4}));
  const ValueId padded = g.add(ops::Pad{}, {x, g.integers({4, 2}, {0, 0, 1, 1, 1, 1, 0, 0})});
  const std::vector<Shape> shapes{{1, 6, 6, 4}, {1, 8, 12, 4}, {1, 7, 6, 4}, {1, 9, 10, 4}};
  EXPECT_EQ(outlines_for(conv(padded, {}), shapes), 1);
  EXPECT_EQ(outlines_for(conv(padded, RandomGraph::same(2)), shapes), 2);
}

TEST_F(Outlines, TransposedConvolutionsAndBlockMovesTakeAnySize) {
  const ValueId x = g.input(floats({1, 4, 6, 4}));
  const std::vector<Shape> shapes{{1, 4, 6, 4}, {1, 8, 10, 4}, {1, 12, 4, 4}};
  const ValueId doubled = arithmetic(ops::BinaryKind::kMul, shape_of(x), g.integers({1, 2, 2, 1}));
  const ValueId weights = g.any_constant(floats({4, 3, 3, 4}));
  const ValueId larger = g.add(ops::TransposeConv2D{RandomGraph::same(2)}, {x, weights, doubled});
  EXPECT_EQ(outlines_for(larger, shapes), 1);
  EXPECT_EQ(outlines_for(g.add(ops::DepthToSpace{2}, {x}), shapes), 1);

  // As TensorFlow pads for a dilated convolution: up to a multiple of the block.
  const ValueId sides = g.add(ops::Slice{}, {shape_of(x), g.integers({1}), g.integers({2})});
  const ValueId odd = arithmetic(ops::BinaryKind::kFloorMod, sides, g.integers({2}));
  const ValueId margins = g.add(ops::Pack{1}, {g.integers({2, 2}), odd});
  const ValueId blocks = g.add(ops::SpaceToBatch{}, {x, g.integers({2, 2}), margins});
  const ValueId whole = g.add(ops::BatchToSpace{}, {blocks, g.integers({2, 2}), margins});
  EXPECT_EQ(outlines_for(blocks, {{1, 4, 6, 4}, {1, 5, 6, 4}, {1, 7, 9, 4}}), 1);
  EXPECT_EQ(outlines_for(whole, {{1, 4, 6, 4}, {1, 5, 6, 4}, {1, 7, 9, 4}}), 1);
  EXPECT_EQ(outlines_for(g.add(ops::SpaceToDepth{2}, {x}), shapes), 1);
}

TEST_F(Outlines, AShapeThatDoesNotFitIsBlamedOnTheModelsOwnOperation) {
  const ValueId x = g.input(floats({2, 16}));
  Instance instance(compile(g.model({formulas.rms_norm(x, 0)})));
  const Floats ones(64, 1);
  const Reals before = run(instance, {argument({3, 16}, ones)});
  EXPECT_TRUE(fails_with(ErrorCode::kInvalidModel, "do not broadcast",
                         [&] { run(instance, {argument({3, 17}, ones)}); }));
  const Reals after = run(instance, {argument({4, 16}, ones)});
  EXPECT_EQ(Reals(after.begin(), after.begin() + 48), before);
}

}  // namespace
}  // namespace neurun::test
