// The C functions for tensors.

#include <array>
#include <cstring>

#include "api/tflite_c/reporter.h"
#include "api/tflite_c/tensor.h"

namespace {

bool can_copy(const TfLiteTensor* tensor, const void* buffer, size_t size) {
  return tensor != nullptr && tensor->bytes == size &&
         (size == 0 || (tensor->data.data != nullptr && buffer != nullptr));
}

}  // namespace

const char* TfLiteTypeGetName(TfLiteType type) {
  constexpr std::array kNames{"NOTYPE",  "FLOAT32", "INT32",      "UINT8",     "INT64",
                              "STRING",  "BOOL",    "INT16",      "COMPLEX64", "INT8",
                              "FLOAT16", "FLOAT64", "COMPLEX128", "UINT64",    "RESOURCE",
                              "VARIANT", "UINT32",  "UINT16",     "INT4",      "BFLOAT16"};
  const auto index = static_cast<std::size_t>(type);
  return index < kNames.size() ? kNames[index] : "Unknown type";
}

TfLiteType TfLiteTensorType(const TfLiteTensor* tensor) {
  return tensor == nullptr ? kTfLiteNoType : tensor->type;
}

int32_t TfLiteTensorNumDims(const TfLiteTensor* tensor) {
  return tensor == nullptr ? -1 : tensor->dims->size;
}

int32_t TfLiteTensorDim(const TfLiteTensor* tensor, int32_t dim_index) {
  const bool exists = dim_index >= 0 && dim_index < TfLiteTensorNumDims(tensor);
  return exists ? tensor->dims->data[dim_index] : -1;
}

size_t TfLiteTensorByteSize(const TfLiteTensor* tensor) {
  return tensor == nullptr ? 0 : tensor->bytes;
}

void* TfLiteTensorData(const TfLiteTensor* tensor) {
  return tensor == nullptr ? nullptr : tensor->data.data;
}

const char* TfLiteTensorName(const TfLiteTensor* tensor) {
  return tensor == nullptr ? nullptr : tensor->name;
}

TfLiteQuantizationParams TfLiteTensorQuantizationParams(const TfLiteTensor* tensor) {
  return tensor == nullptr ? TfLiteQuantizationParams{} : tensor->params;
}

TfLiteStatus TfLiteTensorCopyFromBuffer(TfLiteTensor* tensor, const void* input_data,
                                        size_t input_data_size) {
  if (!can_copy(tensor, input_data, input_data_size) || tensor->allocation_type == kTfLiteMmapRo) {
    return kTfLiteError;
  }
  if (input_data_size > 0) std::memmove(tensor->data.data, input_data, input_data_size);
  return kTfLiteOk;
}

TfLiteStatus TfLiteTensorCopyToBuffer(const TfLiteTensor* output_tensor, void* output_data,
                                      size_t output_data_size) {
  if (!can_copy(output_tensor, output_data, output_data_size)) return kTfLiteError;
  if (output_data_size > 0) std::memmove(output_data, output_tensor->data.data, output_data_size);
  return kTfLiteOk;
}

TfLiteStatus TfLiteTensorRealloc(size_t num_bytes, TfLiteTensor* tensor) {
  return neurun::tflite_c::Reporter{}.status_of([&] {
    auto& resized = static_cast<neurun::tflite_c::Tensor&>(neurun::tflite_c::given(tensor));
    if (resized.holds_strings()) resized.set_byte_size(num_bytes);
  });
}
