// Builds a dense layer with a ReLU, and runs it on the caller's own buffers.

#include <array>
#include <cstdio>

#include "neurun/neurun.h"

int main() try {
  const std::array<float, 6> weights{1, 0, -1, 3, 1, 2};
  neurun::GraphBuilder graph;
  const auto x = graph.input("x", neurun::DType::kFloat32, {1, 3});
  const auto sums = graph.fully_connected(x, graph.constant(neurun::tensor_ref(weights, {2, 3})),
                                          /*bias=*/std::nullopt);
  graph.output("y", graph.activation(sums, neurun::Activation::kRelu));

  const std::array<float, 3> input{1, 2, 3};
  std::array<float, 2> output{};
  neurun::Execution execution(neurun::CompiledModel(graph.build()));
  execution.bind_input(0, neurun::tensor_ref(input, {1, 3}));
  execution.bind_output(0, std::as_writable_bytes(std::span(output)));
  execution.run();
  std::printf("%g %g\n", output[0], output[1]);
} catch (const neurun::Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
