// The C functions for tensors.

#include <algorithm>
#include <array>
#include <cstdlib>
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
    using neurun::tflite_c::Tensor;
    if (Tensor* handle = Tensor::of(neurun::tflite_c::given(tensor))) {
      if (handle->holds_strings()) handle->set_byte_size(num_bytes);
    } else if (neurun::tflite_c::owns_data(*tensor)) {
      void* moved = std::realloc(tensor->data.data, std::max<size_t>(num_bytes, 1));
      if (moved == nullptr) throw std::bad_alloc();
      tensor->data.data = moved;
      tensor->bytes = num_bytes;
    }
  });
}

void TfLiteTensorDataFree(TfLiteTensor* tensor) {
  if (tensor == nullptr || neurun::tflite_c::Tensor::of(*tensor) != nullptr) return;
  if (neurun::tflite_c::owns_data(*tensor)) std::free(tensor->data.data);
  tensor->data.data = nullptr;
}

TfLiteIntArray* TfLiteIntArrayCreate(int size) {
  if (size < 0) return nullptr;
  auto* array =
      static_cast<TfLiteIntArray*>(std::malloc(sizeof(int) * (1 + static_cast<size_t>(size))));
  if (array != nullptr) array->size = size;
  return array;
}

TfLiteIntArray* TfLiteIntArrayCopy(const TfLiteIntArray* from) {
  TfLiteIntArray* copy = from == nullptr ? nullptr : TfLiteIntArrayCreate(from->size);
  if (copy != nullptr) std::copy_n(&from->data[0], from->size, &copy->data[0]);
  return copy;
}

void TfLiteIntArrayFree(TfLiteIntArray* array) { std::free(array); }

int TfLiteIntArrayEqualsArray(const TfLiteIntArray* a, int size, const int* elements) {
  if (a == nullptr) return static_cast<int>(size == 0);
  return static_cast<int>(a->size == size && std::equal(elements, elements + size, &a->data[0]));
}

int TfLiteIntArrayEqual(const TfLiteIntArray* a, const TfLiteIntArray* b) {
  if (a == nullptr || b == nullptr) return static_cast<int>(a == b);
  return TfLiteIntArrayEqualsArray(a, b->size, &b->data[0]);
}
