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
    /// Each has an element for each of `blocks`, or can be broadcast so.
    std::vector<ValueId> more_inputs{};
    Shape blocks{};
  };
  Value stored;
  std::vector<Step> steps{};
};

struct ImportedTensor {
  Value value;
  /// Without steps, unless the tensor is a constant that is not stored plainly.
  Decoding decoding{};
};

/// What a subgraph does with a tensor.
struct TensorUse {
  /// It is an input or an operator's output, so any data of its own is ignored.
  bool computed = false;
  /// It is quantized or dequantized. Nothing else reads the scale of a wide integer, and
  /// converters leave stray ones on shapes and indexes.
  bool converted = false;
};

bool is_quantized_in_blocks(const Table& tensor);

ImportedTensor import_tensor(const FileImport& file, const Table& tensor, TensorUse use);

}  // namespace neurun::core::tflite
