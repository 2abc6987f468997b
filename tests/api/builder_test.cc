#include <cmath>

#include "api/fixtures.h"

namespace neurun::test {
namespace {

using Value = GraphBuilder::Value;

Value numbers(GraphBuilder& g, const Floats& elements, const Dims& shape) {
  return g.constant(tensor_ref(elements, shape));
}

struct BuilderCase {
  const char* name;
  Value (*build)(GraphBuilder& g, Value x);
  Dims shape;
  Floats expected;
};

/// Each on the image [[1, -2], [3, 8]].
const std::vector<BuilderCase> kBuilderCases{
    {"conv2d",
     [](auto& g, auto x) {
       return g.conv2d(x, numbers(g, {1, 10}, {1, 1, 2, 1}), numbers(g, {100}, {1}));
     },
     {1, 2, 1, 1},
     {81, 183}},
    {"strided same conv2d",
     [](auto& g, auto x) {
       return g.conv2d(x, numbers(g, {1, 10}, {1, 1, 2, 1}), {},
                       {.stride = {2, 1}, .padding = Window::Padding::kSame});
     },
     {1, 1, 2, 1},
     {-19, -2}},
    {"depthwise_conv2d",
     [](auto& g, auto x) { return g.depthwise_conv2d(x, numbers(g, {1, 2}, {1, 1, 1, 2}), {}); },
     {1, 2, 2, 2},
     {1, 2, -2, -4, 3, 6, 8, 16}},
    {"fully_connected",
     [](auto& g, auto x) { return g.fully_connected(x, numbers(g, {1, 1, 1, 2}, {1, 4}), {}); },
     {1, 1},
     {18}},
    {"average_pool2d",
     [](auto& g, auto x) { return g.average_pool2d(x, {2, 1}); },
     {1, 1, 2, 1},
     {2, 3}},
    {"max_pool2d", [](auto& g, auto x) { return g.max_pool2d(x, {1, 2}); }, {1, 2, 1, 1}, {1, 8}},
    {"mean", [](auto& g, auto x) { return g.mean(x, {1, 2}); }, {1, 1}, {2.5}},
    {"add", [](auto& g, auto x) { return g.add(x, x); }, {1, 2, 2, 1}, {2, -4, 6, 16}},
    {"mul", [](auto& g, auto x) { return g.mul(x, x); }, {1, 2, 2, 1}, {1, 4, 9, 64}},
    {"relu6",
     [](auto& g, auto x) { return g.activation(x, Activation::kRelu6); },
     {1, 2, 2, 1},
     {1, 0, 3, 6}},
    {"relu1",
     [](auto& g, auto x) { return g.activation(x, Activation::kRelu1); },
     {1, 2, 2, 1},
     {1, -1, 1, 1}},
    {"sigmoid",
     [](auto& g, auto x) { return g.activation(x, Activation::kSigmoid); },
     {1, 2, 2, 1},
     {0.731059, 0.119203, 0.952574, 0.999665}},
    {"tanh",
     [](auto& g, auto x) { return g.activation(x, Activation::kTanh); },
     {1, 2, 2, 1},
     {0.761594, -0.964028, 0.995055, 1}},
    {"hard swish",
     [](auto& g, auto x) { return g.activation(x, Activation::kHardSwish); },
     {1, 2, 2, 1},
     {0.666667, -0.333333, 3, 8}},
    {"softmax",
     [](auto& g, auto x) { return g.softmax(g.reshape(x, {2, -1})); },
     {2, 2},
     {0.952574, 0.047426, 0.006693, 0.993307}},
    {"concat",
     [](auto& g, auto x) { return g.concat({x, x}, 2); },
     {1, 2, 4, 1},
     {1, -2, 1, -2, 3, 8, 3, 8}},
    {"pad",
     [](auto& g, auto x) { return g.pad(x, {{0, 0}, {0, 0}, {1, 0}, {0, 0}}); },
     {1, 2, 3, 1},
     {0, 1, -2, 0, 3, 8}},
    {"quantized sum",
     [](auto& g, auto x) {
       const Value q = g.quantize(x, DType::kInt8, {{0.5F}, {3}});
       return g.dequantize(g.add(q, q, {{0.125F}, {0}}));
     },
     {1, 2, 2, 1},
     {2, -4, 6, 15.875}},
};

TEST(GraphBuilder, EachOperationGivesItsShapeAndValues) {
  for (const BuilderCase& each : kBuilderCases) {
    SCOPED_TRACE(each.name);
    GraphBuilder graph;
    graph.output("y", each.build(graph, graph.input("x", DType::kFloat32, {1, 2, 2, 1})));
    const Model model = graph.build();
    EXPECT_EQ(model.signature().outputs[0].shape, each.shape);
    const Floats result = result_of(model, {1, -2, 3, 8});
    ASSERT_EQ(result.size(), each.expected.size());
    for (std::size_t i = 0; i < result.size(); ++i) EXPECT_NEAR(result[i], each.expected[i], 1e-5);
  }
}

TEST(GraphBuilder, RefusesAMisfitAtOnceAndGoesOn) {
  GraphBuilder graph;
  const Value x = graph.input("x", DType::kFloat32, {2});
  expect_refusal([&] { static_cast<void>(graph.build()); }, "no output");
  expect_refusal([&] { graph.add(x, numbers(graph, {1, 2, 3}, {3})); }, "[3]");
  expect_refusal([&] { graph.add(x, Value{99}); }, "not of this builder");
  expect_refusal([&] { numbers(graph, {1, 2, 3}, {2}); }, "8 bytes, not 12");
  expect_refusal([&] { graph.concat({}, 0); }, "needs an operand");
  expect_refusal([&] { graph.quantize(x, DType::kInt8, {{1, 2}, {0}}); }, "zero points");
  graph.output("y", graph.mul(x, x));
  EXPECT_EQ(result_of(graph.build(), {3, 4}), (Floats{9, 16}));
}

TEST(Model, HasTextAndDotForms) {
  const Model model = adder();
  EXPECT_NE(model.to_text().find("Binary"), std::string::npos);
  EXPECT_TRUE(model.to_dot().starts_with("digraph"));
  EXPECT_GT(model.to_dot(true).size(), model.to_dot().size());
}

TEST(Model, CompilationLeavesItAsItWas) {
  GraphBuilder graph;
  const Value x = graph.input("x", DType::kFloat32, {2});
  graph.output("y", graph.add(x, graph.activation(numbers(graph, {-1}, {1}), Activation::kRelu)));
  const Model model = graph.build();
  EXPECT_EQ(CompiledModel(model, {.optimize = true}).to_text().find("Unary"), std::string::npos);
  EXPECT_NE(CompiledModel(model, {.optimize = false}).to_text().find("Unary"), std::string::npos);
}

}  // namespace
}  // namespace neurun::test
