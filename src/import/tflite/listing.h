// A subgraph of a file that has been imported, as the file has it. Only tools ask for this, so
// loading a model does not read it.
#pragma once

#include <cstddef>
#include <vector>

#include "base/storage.h"
#include "neurun/contents.h"

namespace neurun::core::tflite {

/// These three are the methods of Format.
void restore_tensors(const SharedBytes& file, std::size_t subgraph,
                     std::vector<TensorDetails>& tensors);
void restore_tensor(const SharedBytes& file, std::size_t subgraph, TensorDetails& tensor);

std::vector<OperationInfo> list_operators(const SharedBytes& file, std::size_t subgraph);

}  // namespace neurun::core::tflite
