// Running a model on a backend, and comparing the results with those of another.
#pragma once

#include <gtest/gtest.h>

#include <cstddef>
#include <random>
#include <string>
#include <vector>

#include "exec/instance.h"

namespace neurun::test {

using Bytes = std::vector<std::byte>;

struct Outcome {
  std::vector<Bytes> outputs;
  /// Their names, a line for each.
  std::string kernels;
  bool used_reference = false;
  std::size_t warm_allocations = 0;
};

/// With guard pages round the inputs and outputs. An optimised model runs twice.
Outcome run_guarded(const core::Model& model, const std::vector<Bytes>& inputs,
                    const core::CompileSettings& settings);
/// The same on an instance that was compiled with `settings`, at the shapes that `graph` has.
Outcome run_guarded(core::Instance& execution, const core::Graph& graph,
                    const std::vector<Bytes>& inputs, const core::CompileSettings& settings);

/// Floats lie in [-2, 2].
std::vector<Bytes> random_inputs(const core::Graph& graph, std::mt19937& random);

/// Integers must be equal, and floats within `tolerance` times one plus their magnitude.
/// Infinities and NaN must be the same.
testing::AssertionResult agree(const core::TensorType& type, const Bytes& got, const Bytes& want,
                               double tolerance = 5e-5);

/// NEURUN_TEST_PERCENT of them.
int scaled_cases(int cases);

}  // namespace neurun::test
