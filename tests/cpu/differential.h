#pragma once

#include <functional>
#include <string>
#include <vector>

#include "support/random_graph.h"

namespace neurun::test {

struct Differential {
  /// For each of float32, int8 and uint8. NEURUN_TEST_PERCENT scales it.
  int cases;
  /// Some kernel of some case must have this in its name, so that the test tests what it says.
  std::vector<std::string> kernels{};
  std::vector<DType> dtypes{DType::kFloat32, DType::kInt8, DType::kUInt8};
};

/// Runs random graphs on the cpu backend alone, at every instruction set that this CPU has and on 1
/// to 3 threads, with guard pages round the inputs and outputs. Integer results must be those of
/// the unoptimised reference backend, and floats must be close to them and the same on any threads.
/// A second run must allocate nothing.
void check_against_reference(const Differential& test,
                             const std::function<std::vector<core::ValueId>(RandomGraph&)>& build);

}  // namespace neurun::test
