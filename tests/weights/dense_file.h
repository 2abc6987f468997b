// A model file whose weights are large enough to be read late and to be cached.
#pragma once

#include <string>

#include "backends/cpu/cpu_backend.h"
#include "backends/reference/reference_backend.h"
#include "exec/compiled_model.h"
#include "exec/instance.h"
#include "import/load.h"
#include "import/model_file.h"
#include "weights/weight_store.h"

namespace neurun::test {

inline constexpr int kDepth = 512;
inline constexpr int kColumns = 600;

/// One fully connected layer. Each weight is `weight`, but for one in the middle of the file.
inline std::string dense_file(float weight, float odd_one = 0) {
  Floats weights(std::size_t{kDepth} * kColumns, weight);
  weights[std::size_t{kDepth} * 333 + 100] += odd_one;
  ModelFile file;
  file.tensor(0).set(slot::tensor::kShape, Ints{kDepth});
  file.store(kFloat32, {kColumns, kDepth}, bytes_of(weights));
  file.subgraph().lists[slot::subgraph::kOperators].clear();
  file.add_op(kFullyConnected, {0, 1}, {2});
  return file.bytes();
}

/// What that gives for an input of ones.
inline Floats dense_sums(float weight, float odd_one = 0) {
  Floats sums(kColumns, weight * kDepth);
  sums[333] += odd_one;
  return sums;
}

inline std::shared_ptr<core::CompiledModel> on_cpu(
    core::Model model, const core::DiskCache& cache = core::DiskCache()) {
  return std::make_shared<core::CompiledModel>(
      std::move(model),
      core::CompileSettings{
          .placement = {{core::make_cpu_backend(core::best_isa()), core::make_reference_backend()}},
          .cache = cache});
}

inline Floats sums_of_ones(const std::shared_ptr<core::CompiledModel>& model, int rows = 1) {
  const Floats ones(std::size_t{kDepth} * rows, 1);
  const core::Argument input{{rows, kDepth}, reinterpret_cast<const std::byte*>(ones.data())};
  core::Instance instance(model);
  instance.run(0, {&input, 1});
  const std::span sums = instance.output(0, 0).as<float>().last(kColumns);
  return {sums.begin(), sums.end()};
}

}  // namespace neurun::test
