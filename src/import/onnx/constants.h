// Element types, and the tensors that a file stores.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "import/onnx/proto.h"
#include "tensor/tensor_type.h"

namespace neurun::core::onnx {

/// ONNX's name, such as "float16".
std::string to_string(ElementType type);
/// Throws kUnsupported for a type that neurun has no tensors of.
DType dtype_of(ElementType type);
ElementType element_type_of(DType dtype);
/// What a graph computes that type in: float32 stands for the 16-bit floats.
DType computed_dtype(ElementType type);
/// 4 or 2 for the types that are packed into bytes, and otherwise zero.
int packed_bits(ElementType type);

/// The files beside a model that hold its weights.
class ExternalFiles {
 public:
  /// Empty for a model that was given as bytes.
  explicit ExternalFiles(std::string model_path) : model_path_(std::move(model_path)) {}

  /// Throws for a place outside the model's folder.
  SharedBytes open(std::string_view location);
  [[nodiscard]] const std::map<std::string, SharedBytes, std::less<>>& opened() const {
    return opened_;
  }

 private:
  std::string model_path_;
  std::map<std::string, SharedBytes, std::less<>> opened_;
};

struct StoredTensor {
  /// For a packed type, a row of uint8.
  TensorType type;
  SharedBytes bytes;
};

/// Large ones are not read. `file` is the model's, which strings point into.
StoredTensor read_tensor(const TensorProto& tensor, const SharedBytes& file,
                         ExternalFiles& external);

}  // namespace neurun::core::onnx
