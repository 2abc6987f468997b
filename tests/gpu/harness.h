#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "backends/gpu/driver.h"
#include "support/comparison.h"
#include "support/random_graph.h"

namespace neurun::test {

/// The forms in which a random graph is tried.
struct Precision {
  DType dtype;
  bool relaxed = false;
};
inline constexpr Precision kFloat{DType::kFloat32};
inline constexpr Precision kRelaxed{DType::kFloat32, true};
inline constexpr Precision kInt8{DType::kInt8};
inline constexpr Precision kUInt8{DType::kUInt8};

using GraphMaker = std::function<std::vector<core::ValueId>(RandomGraph&)>;

struct Trial {
  /// They take the precisions in turn. NEURUN_TEST_PERCENT scales it.
  int cases;
  std::vector<Precision> precisions{kFloat, kUInt8, kRelaxed, kInt8};
  /// Each tiled layer gets a random kernel, one with this in its name if there is any.
  std::string favoured{};
  /// Some kernel of some case must have this in its name.
  std::string expected{};
  /// Whether the first input, which is float32, has a few NaNs.
  bool has_nans = false;
  /// Off, the kernels see the nodes as they were added.
  bool optimize = true;
};

/// Runs each test on "opencl" and on "cuda", with the device of NEURUN_DEVICE. One that this
/// machine lacks is skipped.
class Gpu : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override;

  /// With no fallback. Integer results must be those of the unoptimised reference backend, and
  /// floats close to them.
  void check(const Trial& trial, const GraphMaker& build) const;

  /// Its layers get the first of their kernels.
  [[nodiscard]] core::CompileSettings settings() const;

  std::shared_ptr<const core::gpu::Driver> driver;
};

/// Random kernels, those with `favoured` in their names first.
std::shared_ptr<const core::Backend> random_backend(std::shared_ptr<const core::gpu::Driver> driver,
                                                    bool relaxed, const std::string& favoured,
                                                    std::mt19937& random);

Outcome run_on_reference(const core::Model& model, const std::vector<Bytes>& inputs);

}  // namespace neurun::test
