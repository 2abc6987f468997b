// The C functions for versions, models, options and delegates.

#include <new>

#include "api/tflite_c/interpreter.h"
#include "import/load.h"
#include "tensorflow/lite/c/c_api_experimental.h"
#include "tensorflow/lite/delegates/xnnpack/xnnpack_delegate.h"

using neurun::tflite_c::given;
using neurun::tflite_c::Reporter;

const char* TfLiteVersion() { return "2.19.0+neurun." NEURUN_VERSION; }
const char* TfLiteExtensionApisVersion() { return TfLiteVersion(); }
int TfLiteSchemaVersion() { return 3; }

TfLiteModel* TfLiteModelCreateWithErrorReporter(const void* model_data, size_t model_size,
                                                TfLiteErrorReporterFunction reporter,
                                                void* user_data) {
  return Reporter{reporter, user_data}.pointer_from([&] {
    const std::span bytes(&given(static_cast<const std::byte*>(model_data)), model_size);
    return new TfLiteModel({.bytes = neurun::core::SharedBytes::copy_of(bytes)});
  });
}

TfLiteModel* TfLiteModelCreate(const void* model_data, size_t model_size) {
  return TfLiteModelCreateWithErrorReporter(model_data, model_size, nullptr, nullptr);
}

TfLiteModel* TfLiteModelCreateFromFileWithErrorReporter(const char* model_path,
                                                        TfLiteErrorReporterFunction reporter,
                                                        void* user_data) {
  return Reporter{reporter, user_data}.pointer_from(
      [&] { return new TfLiteModel(neurun::core::open_source(&given(model_path))); });
}

TfLiteModel* TfLiteModelCreateFromFile(const char* model_path) {
  return TfLiteModelCreateFromFileWithErrorReporter(model_path, nullptr, nullptr);
}

void TfLiteModelDelete(TfLiteModel* model) { delete model; }

TfLiteInterpreterOptions* TfLiteInterpreterOptionsCreate() {
  return new (std::nothrow) TfLiteInterpreterOptions;
}

TfLiteInterpreterOptions* TfLiteInterpreterOptionsCopy(const TfLiteInterpreterOptions* from) {
  return from == nullptr ? nullptr : new (std::nothrow) TfLiteInterpreterOptions(*from);
}

void TfLiteInterpreterOptionsDelete(TfLiteInterpreterOptions* options) { delete options; }

void TfLiteInterpreterOptionsSetNumThreads(TfLiteInterpreterOptions* options, int32_t num_threads) {
  if (options != nullptr) options->threads = num_threads;
}

void TfLiteInterpreterOptionsAddDelegate(TfLiteInterpreterOptions* options,
                                         TfLiteOpaqueDelegate* delegate) {
  if (options != nullptr) options->add(delegate);
}

void TfLiteInterpreterOptionsSetErrorReporter(TfLiteInterpreterOptions* options,
                                              TfLiteErrorReporterFunction reporter,
                                              void* user_data) {
  if (options != nullptr) options->reporter = {reporter, user_data};
}

TfLiteStatus TfLiteInterpreterOptionsEnableCancellation(TfLiteInterpreterOptions* options,
                                                        bool enable) {
  return Reporter{}.status_of([&] { given(options).can_cancel = enable; });
}

void TfLiteInterpreterOptionsSetUseNNAPI(TfLiteInterpreterOptions* options, bool enable) {
  if (options != nullptr) options->has_foreign_delegate |= enable;
}

TfLiteXNNPackDelegateOptions TfLiteXNNPackDelegateOptionsDefault() { return {}; }

TfLiteDelegate* TfLiteXNNPackDelegateCreate(const TfLiteXNNPackDelegateOptions* options) {
  return new (std::nothrow)
      TfLiteDelegate{.threads = options == nullptr ? 0 : options->num_threads};
}

void TfLiteXNNPackDelegateDelete(TfLiteDelegate* delegate) { delete delegate; }
