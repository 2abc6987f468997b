#pragma once

#include "import/model_file.h"

namespace neurun::test {

/// An RNN that sums its inputs, of the shape [1,1], in a variable tensor.
inline ModelFile running_sum() {
  constexpr std::int32_t kRnn = 24;
  ModelFile file;
  for (const std::size_t index : {0U, 2U}) file.tensor(index).set(slot::tensor::kShape, Ints{1, 1});
  file.store(kFloat32, {1, 1}, bytes_of(Floats{1}));
  file.add_tensor(kFloat32, {1}, bytes_of(Floats{0}));
  file.add_tensor(kFloat32, {1, 1}).set(slot::tensor::kIsVariable, std::uint8_t{1});
  file.subgraph().lists[slot::subgraph::kOperators].clear();
  file.add_op(kRnn, {0, 1, 1, 3, 4}, {2});
  return file;
}

}  // namespace neurun::test
