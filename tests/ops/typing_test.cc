#include <gtest/gtest.h>

#include "base/error.h"
#include "graph/verify.h"
#include "ops/control/control_flow.h"
#include "ops/convert/convert.h"
#include "ops/math/compare.h"

namespace neurun::core::ops {
namespace {

ValueId untyped(Graph& graph) {
  return graph.add_value({.type = {.shape = Shape::unranked()}, .is_typed = false});
}

ValueId add_untyped(Graph& graph, Op op, std::vector<ValueId> inputs) {
  const ValueId output = untyped(graph);
  graph.add_node({std::move(op), std::move(inputs), {output}});
  return output;
}

TEST(Typing, GoesPastOpenExtentsDataAndCalls) {
  Model model{.graphs = std::vector<Graph>(3)};
  Graph& main = model.graphs[0];
  main.set_inputs({main.add_value({.type = {DType::kFloat16, {Shape::kUnknown}}})});
  const ValueId places = add_untyped(main, Where{}, main.inputs());
  main.set_outputs(
      {add_untyped(main, While{{}, 1, 2}, {add_untyped(main, Cast{DType::kInt16}, {places})})});
  Graph& condition = model.graphs[1];
  const ValueId count = untyped(condition);
  condition.set_inputs({count});
  condition.set_outputs({add_untyped(condition, Compare{}, {count, count})});
  Graph& body = model.graphs[2];
  body.set_inputs({untyped(body)});
  body.set_outputs({add_untyped(body, Cast{}, body.inputs())});

  verify(model);
  EXPECT_EQ(main.type(places).dtype, DType::kInt64);
  EXPECT_EQ(main.type(main.outputs()[0]).dtype, DType::kInt16);
  EXPECT_EQ(condition.type(condition.outputs()[0]).dtype, DType::kBool);
  EXPECT_EQ(body.type(body.outputs()[0]).dtype, DType::kInt16);
}

TEST(Typing, StillRefusesWhatDoesNotFit) {
  const auto verify_cast = [](Value input, Value output) {
    Model model{.graphs = std::vector<Graph>(1)};
    Graph& graph = model.graphs[0];
    graph.set_inputs({graph.add_value(std::move(input))});
    graph.set_outputs({graph.add_value(std::move(output))});
    graph.add_node({Cast{DType::kInt32}, graph.inputs(), graph.outputs()});
    verify(model);
  };
  const Value open{.type = {}, .is_typed = false};
  EXPECT_NO_THROW(verify_cast({.type = {DType::kBool}}, open));
  EXPECT_THROW(verify_cast({.type = {DType::kBool}}, {.type = {DType::kInt64}}), Error);
  EXPECT_THROW(verify_cast({.type = {DType::kString}}, open), Error);
  EXPECT_THROW(verify_cast(open, open), Error);
}

}  // namespace
}  // namespace neurun::core::ops
