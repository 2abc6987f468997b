#pragma once

#include <gtest/gtest.h>

#include "import/model_file.h"
#include "neurun/neurun.h"

namespace neurun::test {

inline void expect_refusal(const std::function<void()>& action, std::string_view words) {
  expect_error(action, words, ErrorCode::kInvalidArgument);
}

inline Floats floats_of(const TensorRef& tensor) {
  const auto elements = tensor.as<float>();
  return {elements.begin(), elements.end()};
}

inline Dims dims(std::span<const std::int64_t> shape) { return {shape.begin(), shape.end()}; }

/// y = x + {10, 20}, for x of the shape [?,2].
inline Model adder() {
  GraphBuilder graph;
  const auto x = graph.input("x", DType::kFloat32, {-1, 2});
  graph.output("y", graph.add(x, graph.constant(tensor_ref(Floats{10, 20}, {2}))));
  return graph.build();
}

inline Model load(const ModelFile& file, const CustomOpRegistry& custom_ops = {}) {
  const std::string bytes = file.bytes();
  return Model::load(std::as_bytes(std::span(bytes)), custom_ops);
}

/// The first output, for one float input.
inline Floats result_of(const Model& model, const Floats& input) {
  Execution execution{CompiledModel(model)};
  execution.set_input(0, tensor_ref(input, model.signature().inputs[0].shape));
  execution.run();
  return floats_of(execution.output(0));
}

}  // namespace neurun::test
