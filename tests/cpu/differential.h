#pragma once

#include <array>
#include <functional>
#include <string>
#include <vector>

#include "base/cpu_info.h"
#include "support/comparison.h"
#include "support/random_graph.h"

namespace neurun::test {

struct Differential {
  /// For each of float32, int8 and uint8. NEURUN_TEST_PERCENT scales it.
  int cases;
  /// Some kernel of some case must have this in its name, so that the test tests what it says.
  std::vector<std::string> kernels{};
  std::vector<DType> dtypes{DType::kFloat32, DType::kInt8, DType::kUInt8};
  /// For float32 alone: values that are scattered over the inputs.
  std::vector<float> oddities{};
  /// Fills an input, where uniform noise will not do.
  void (*draw_input)(const core::TensorType& type, Bytes& bytes, std::mt19937& random) = nullptr;
};

/// What each value of the `isa` option leaves of this CPU, without repeats.
std::vector<core::Isa> usable_isas();

/// Runs random graphs on the cpu backend alone, at every instruction set that this CPU has and on 1
/// to 3 threads, with guard pages round the inputs and outputs. Integer results must be those of
/// the unoptimised reference backend, and floats must be close to them and the same on any threads.
/// A second run must allocate nothing.
void check_against_reference(const Differential& test,
                             const std::function<std::vector<core::ValueId>(RandomGraph&)>& build);

/// The sizes that a graph leaves open.
using Extents = std::array<int, 3>;

/// The same for one compiled model that meets several shapes, of which some come back. Each extent
/// is from 1 to that of `largest`. `build` is called for each shape with the same random numbers,
/// and must make graphs that differ in their shapes alone. What the cpu backend refuses at some
/// shape runs on the reference.
void check_changing_shapes(
    const Differential& test, const Extents& largest,
    const std::function<std::vector<core::ValueId>(RandomGraph&, const Extents&)>& build);

}  // namespace neurun::test
