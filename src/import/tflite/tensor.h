// One tensor of a file: its type, and the form in which its data is stored.
#pragma once

#include <vector>

#include "graph/graph.h"
#include "import/tflite/table.h"

namespace neurun::core::tflite {

class FileImport;

/// The nodes that turn stored bytes into a tensor, each reading the output of the one before.
struct Decoding {
  struct Step {
    Op op;
    DType result;
    std::vector<ValueId> more_inputs{};
  };
  Value stored;
  std::vector<Step> steps{};
};

struct ImportedTensor {
  Value value;
  /// Without steps, unless the tensor is a constant that is not stored plainly.
  Decoding decoding{};
};

/// `computed` says that the tensor is an input or an operator's output, so any data is ignored.
ImportedTensor import_tensor(const FileImport& file, const Table& tensor, bool computed);

}  // namespace neurun::core::tflite
