// The C functions that operators call. Each opaque type is the plain one under another name.

#include <utility>

#include "api/tflite_c/operator_node.h"
#include "tensorflow/lite/c/c_api_opaque.h"

namespace {

TfLiteTensor* plain(const TfLiteOpaqueTensor* tensor) {
  return reinterpret_cast<TfLiteTensor*>(const_cast<TfLiteOpaqueTensor*>(tensor));
}

TfLiteContext* plain(const TfLiteOpaqueContext* context) {
  return reinterpret_cast<TfLiteContext*>(const_cast<TfLiteOpaqueContext*>(context));
}

const TfLiteNode* plain(const TfLiteOpaqueNode* node) {
  return reinterpret_cast<const TfLiteNode*>(node);
}

int element_at(const TfLiteIntArray& array, int index) {
  return index >= 0 && index < array.size ? array.data[index] : kTfLiteOptionalTensor;
}

TfLiteStatus show(const TfLiteIntArray& array, const int** elements, int* count) {
  *elements = &array.data[0];
  *count = array.size;
  return kTfLiteOk;
}

}  // namespace

TfLiteType TfLiteOpaqueTensorType(const TfLiteOpaqueTensor* tensor) {
  return TfLiteTensorType(plain(tensor));
}

int32_t TfLiteOpaqueTensorNumDims(const TfLiteOpaqueTensor* tensor) {
  return TfLiteTensorNumDims(plain(tensor));
}

int32_t TfLiteOpaqueTensorDim(const TfLiteOpaqueTensor* tensor, int32_t dim_index) {
  return TfLiteTensorDim(plain(tensor), dim_index);
}

size_t TfLiteOpaqueTensorByteSize(const TfLiteOpaqueTensor* tensor) {
  return TfLiteTensorByteSize(plain(tensor));
}

void* TfLiteOpaqueTensorData(const TfLiteOpaqueTensor* tensor) {
  return TfLiteTensorData(plain(tensor));
}

const char* TfLiteOpaqueTensorName(const TfLiteOpaqueTensor* tensor) {
  return TfLiteTensorName(plain(tensor));
}

int TfLiteOpaqueTensorIsVariable(const TfLiteOpaqueTensor* tensor) {
  return static_cast<int>(plain(tensor)->is_variable);
}

TfLiteAllocationType TfLiteOpaqueTensorGetAllocationType(const TfLiteOpaqueTensor* tensor) {
  return plain(tensor)->allocation_type;
}

TfLiteQuantization TfLiteOpaqueTensorGetQuantization(const TfLiteOpaqueTensor* tensor) {
  return plain(tensor)->quantization;
}

TfLiteQuantizationParams TfLiteOpaqueTensorGetQuantizationParams(const TfLiteOpaqueTensor* tensor) {
  return TfLiteTensorQuantizationParams(plain(tensor));
}

TfLiteStatus TfLiteOpaqueTensorCopyFromBuffer(TfLiteOpaqueTensor* tensor, const void* data,
                                              size_t size) {
  return TfLiteTensorCopyFromBuffer(plain(tensor), data, size);
}

TfLiteStatus TfLiteOpaqueTensorCopyToBuffer(const TfLiteOpaqueTensor* tensor, void* data,
                                            size_t size) {
  return TfLiteTensorCopyToBuffer(plain(tensor), data, size);
}

void TfLiteOpaqueTensorSetAllocationTypeToDynamic(TfLiteOpaqueTensor* tensor) {
  if (plain(tensor)->allocation_type == kTfLiteDynamic) return;
  TfLiteTensorDataFree(plain(tensor));
  plain(tensor)->allocation_type = kTfLiteDynamic;
}

int TfLiteOpaqueNodeNumberOfInputs(const TfLiteOpaqueNode* node) {
  return plain(node)->inputs->size;
}

int TfLiteOpaqueNodeNumberOfOutputs(const TfLiteOpaqueNode* node) {
  return plain(node)->outputs->size;
}

const TfLiteOpaqueTensor* TfLiteOpaqueNodeGetInput(const TfLiteOpaqueContext* context,
                                                   const TfLiteOpaqueNode* node, int index) {
  return TfLiteOpaqueContextGetOpaqueTensor(context,
                                            TfLiteOpaqueNodeGetInputTensorIndex(node, index));
}

TfLiteOpaqueTensor* TfLiteOpaqueNodeGetOutput(TfLiteOpaqueContext* context,
                                              const TfLiteOpaqueNode* node, int index) {
  return TfLiteOpaqueContextGetOpaqueTensor(context,
                                            TfLiteOpaqueNodeGetOutputTensorIndex(node, index));
}

int TfLiteOpaqueNodeGetInputTensorIndex(const TfLiteOpaqueNode* node, int index) {
  return element_at(*plain(node)->inputs, index);
}

int TfLiteOpaqueNodeGetOutputTensorIndex(const TfLiteOpaqueNode* node, int index) {
  return element_at(*plain(node)->outputs, index);
}

TfLiteStatus TfLiteOpaqueNodeInputs(const TfLiteOpaqueNode* node, const int** indexes, int* count) {
  return show(*plain(node)->inputs, indexes, count);
}

TfLiteStatus TfLiteOpaqueNodeOutputs(const TfLiteOpaqueNode* node, const int** indexes,
                                     int* count) {
  return show(*plain(node)->outputs, indexes, count);
}

void* TfLiteOpaqueNodeGetUserData(const TfLiteOpaqueNode* node) { return plain(node)->user_data; }

TfLiteStatus TfLiteOpaqueNodeGetCustomInitialData(const TfLiteOpaqueNode* node, const void** data,
                                                  int* size) {
  *data = plain(node)->custom_initial_data;
  *size = plain(node)->custom_initial_data_size;
  return kTfLiteOk;
}

TfLiteOpaqueTensor* TfLiteOpaqueContextGetOpaqueTensor(const TfLiteOpaqueContext* context,
                                                       int index) {
  const bool exists = index >= 0 && std::cmp_less(index, plain(context)->tensors_size);
  return exists ? reinterpret_cast<TfLiteOpaqueTensor*>(&plain(context)->tensors[index]) : nullptr;
}

TfLiteStatus TfLiteOpaqueContextResizeTensor(TfLiteOpaqueContext* context,
                                             TfLiteOpaqueTensor* tensor, TfLiteIntArray* new_size) {
  return plain(context)->ResizeTensor(plain(context), plain(tensor), new_size);
}

void TfLiteOpaqueContextReportErrorVa(TfLiteOpaqueContext* context, const char* format,
                                      va_list arguments) {
  neurun::tflite_c::OperatorNode::of(plain(context)).reporter().report(format, arguments);
}

void TfLiteOpaqueContextReportError(TfLiteOpaqueContext* context, const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  TfLiteOpaqueContextReportErrorVa(context, format, arguments);
  va_end(arguments);
}
