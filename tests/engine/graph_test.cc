#include <gtest/gtest.h>

#include <cmath>

#include "engine/harness.h"
#include "graph/print.h"
#include "graph/verify.h"
#include "ops/control/control_flow.h"
#include "ops/math/binary.h"
#include "ops/math/unary.h"

namespace neurun::test {
namespace {

using namespace core;  // NOLINT(google-build-using-namespace)

/// Four float values, of which 0 is the input and 3 the output.
Model wired(const std::vector<Node>& nodes) {
  Graph graph;
  for (int i = 0; i < 4; ++i) graph.add_value({floats({2})});
  for (const Node& node : nodes) graph.add_node(node);
  graph.set_inputs({0});
  graph.set_outputs({3});
  return {{graph}};
}

testing::AssertionResult is_refused(const std::string& words, const std::vector<Node>& nodes) {
  return fails_with(ErrorCode::kInvalidModel, words, [&] {
    Model model = wired(nodes);
    verify(model);
  });
}

TEST(Verifier, RefusesBadStructure) {
  const Op neg = ops::Unary{ops::UnaryKind::kNeg};
  const Op add = ops::Binary{};
  EXPECT_TRUE(is_refused("cycle", {{add, {0, 2}, {1}}, {neg, {1}, {2}}, {neg, {2}, {3}}}));
  EXPECT_TRUE(is_refused("tensor 1: it is used, but", {{add, {0, 1}, {3}}}));
  EXPECT_TRUE(is_refused("tensor 3: it is used, but", {{neg, {0}, {1}}}));
  EXPECT_TRUE(is_refused("tensor 3 is defined twice", {{neg, {0}, {3}}, {neg, {0}, {3}}}));
  EXPECT_TRUE(is_refused("tensor 3 is defined twice", {{neg, {0}, {3, 3}}}));
  EXPECT_TRUE(is_refused("as an input, and by an operation", {{neg, {3}, {0}}}));
  EXPECT_TRUE(is_refused("tensor 9 does not exist", {{neg, {9}, {3}}}));
  EXPECT_TRUE(is_refused("it has 1 inputs, but needs 2", {{add, {0}, {3}}}));
  EXPECT_TRUE(is_refused("graph 5 does not exist", {{ops::Call{{}, 5}, {0}, {3}}}));
  EXPECT_TRUE(is_refused("calls itself", {{ops::Call{{}, 0}, {0}, {3}}}));
}

TEST(Verifier, RefusesBadTypesAndShapes) {
  const auto with_operand = [](const Value& operand) {
    Model model = wired({{ops::Binary{}, {0, 1}, {3}, 7}});
    model.graphs[0].value(1) = operand;
    verify(model);
  };
  const SharedBytes twelve(std::vector<std::byte>(12));
  const auto refuses = [&](const std::string& words, const TensorType& type) {
    return fails_with(ErrorCode::kInvalidModel, words, [&] { with_operand({type, "", twelve}); });
  };
  EXPECT_TRUE(refuses("operation 7 (Binary) on float32[2], float32[3]: shapes [2] and [3] do not",
                      floats({3})));
  EXPECT_TRUE(refuses("int32", {DType::kInt32, {3, 1}}));
  EXPECT_TRUE(refuses("it has 12 bytes, but float32[2] takes 8", floats({2})));
  EXPECT_TRUE(refuses("over the limit", floats({1 << 30, 1 << 30, 1 << 30})));
  EXPECT_TRUE(refuses("zero point 300", {DType::kInt8, {12}, {1, 300}}));
}

TEST(Verifier, RefusesTooDeepANesting) {
  Model model;
  for (std::uint32_t i = 0; i < Model::kMaxNesting; ++i) {
    model.graphs.push_back(wired({{ops::Call{{}, i + 1}, {0}, {3}}}).graphs[0]);
  }
  model.graphs.push_back(wired({{ops::Unary{}, {0}, {3}}}).graphs[0]);
  EXPECT_TRUE(
      fails_with(ErrorCode::kInvalidModel, "nested over the limit", [&] { verify(model); }));
  model.graphs[0] = model.graphs.back();
  EXPECT_NO_THROW(verify(model));
}

TEST(Verifier, SortsNodesIntoRunningOrder) {
  Model model = wired({{ops::Unary{}, {1}, {3}, 0}, {ops::Unary{}, {0}, {1}, 1}});
  verify(model);
  const Graph& graph = model.graphs[0];
  EXPECT_EQ(graph.node(0).origin, 1);
  EXPECT_EQ(graph.producer(1), 0);
  EXPECT_EQ(graph.users(1), std::vector<NodeId>{1});
}

TEST(Graph, EditsKeepTheUseLists) {
  Graph graph = wired({{ops::Unary{}, {0}, {1}}, {ops::Binary{}, {1, 1}, {3}}}).graphs[0];
  EXPECT_EQ(graph.sole_user(0), 0);
  EXPECT_EQ(graph.sole_user(1), kNoNode);
  graph.replace_uses(1, 0);
  graph.remove_node(0);
  EXPECT_EQ(graph.users(0), (std::vector<NodeId>{1, 1}));
  EXPECT_TRUE(graph.users(1).empty());
  EXPECT_EQ(graph.producer(1), kNoNode);
  EXPECT_EQ(graph.node_ids(), std::vector<NodeId>{1});
}

Model named_oddly() {
  TestGraph g;
  const ValueId x = g.input(floats({2}));
  g.graph().value(x).name = "a\"\x1b[2J&";
  return g.model({g.add(ops::Binary{ops::BinaryKind::kMul, Clamp::relu6()},
                        {x, g.constant(floats({}), {0.5})})});
}

TEST(Print, Text) {
  EXPECT_EQ(to_text(named_oddly().graphs[0]),
            R"(input %0: float32[2] "a\"\x1b[2J&"
constant %1: float32[] = [0.5]
%2: float32[2] = Binary(%0, %1) kind=mul clamp=[0,6]
output %2
)");
}

TEST(Print, NamesStayTextInDot) {
  const std::string dot = to_dot(named_oddly());
  EXPECT_NE(dot.find(R"(label="%0: float32[2] \"a\\\"\\x1b[2J&amp;\"")"), std::string::npos) << dot;
  EXPECT_NE(dot.find("g0v0 -> g0n0"), std::string::npos);
  EXPECT_EQ(dot.find("g0v1"), std::string::npos);
  EXPECT_NE(to_dot(named_oddly(), true).find("g0v1 -> g0n0"), std::string::npos);
}

TEST(Values, EveryHalfSurvivesFloat) {
  for (std::uint32_t bits = 0; bits <= 0xFFFF; ++bits) {
    const float value = half_to_float(bits);
    ASSERT_TRUE(std::isnan(value) || float_to_half(value) == bits) << bits;
  }
  EXPECT_EQ(half_to_float(0x3C00), 1);
  EXPECT_EQ(half_to_float(1), 0x1p-24F);
  EXPECT_EQ(float_to_half(1 + 0x1p-11F), 0x3C00);  // A tie goes to the even one.
  EXPECT_EQ(float_to_half(1 + 0x3p-11F), 0x3C02);
  EXPECT_EQ(float_to_half(65520), 0x7C00);
}

}  // namespace
}  // namespace neurun::test
