/* Programs give their thread count through this delegate. neurun takes that, and runs its own
 * kernels. */
#ifndef NEURUN_TFLITE_XNNPACK_DELEGATE_H
#define NEURUN_TFLITE_XNNPACK_DELEGATE_H

#include "tensorflow/lite/c/common.h"

#ifdef __cplusplus
extern "C" {
#endif

#define TFLITE_XNNPACK_DELEGATE_FLAG_QS8 1
#define TFLITE_XNNPACK_DELEGATE_FLAG_QU8 2
#define TFLITE_XNNPACK_DELEGATE_FLAG_FORCE_FP16 4

/* Only `num_threads` is read. TensorFlow Lite has added fields with most versions. This is a short
 * form, so that the defaults fit the struct of a program built with a longer one. */
typedef struct TfLiteXNNPackDelegateOptions {
  int32_t num_threads;
  uint32_t flags;
  struct TfLiteXNNPackDelegateWeightsCache* weights_cache;
  bool handle_variable_ops;
} TfLiteXNNPackDelegateOptions;

TFL_CAPI_EXPORT TfLiteXNNPackDelegateOptions TfLiteXNNPackDelegateOptionsDefault(void);
/* Null stands for the default options. */
TFL_CAPI_EXPORT TfLiteDelegate* TfLiteXNNPackDelegateCreate(
    const TfLiteXNNPackDelegateOptions* options);
TFL_CAPI_EXPORT void TfLiteXNNPackDelegateDelete(TfLiteDelegate* delegate);

#ifdef __cplusplus
}
#endif

#endif
