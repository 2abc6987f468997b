/* The types of TensorFlow Lite's C API, as neurun's libtensorflowlite_c.so has them. */
#ifndef NEURUN_TFLITE_C_API_TYPES_H
#define NEURUN_TFLITE_C_API_TYPES_H

#include <stdint.h>

#define TFL_CAPI_EXPORT __attribute__((visibility("default")))

/* neurun returns only kTfLiteOk, kTfLiteError and kTfLiteCancelled. */
typedef enum TfLiteStatus {
  kTfLiteOk,
  kTfLiteError,
  kTfLiteDelegateError,
  kTfLiteApplicationError,
  kTfLiteDelegateDataNotFound,
  kTfLiteDelegateDataWriteError,
  kTfLiteDelegateDataReadError,
  kTfLiteUnresolvedOps,
  kTfLiteCancelled
} TfLiteStatus;

typedef enum TfLiteType {
  kTfLiteNoType,
  kTfLiteFloat32,
  kTfLiteInt32,
  kTfLiteUInt8,
  kTfLiteInt64,
  kTfLiteString,
  kTfLiteBool,
  kTfLiteInt16,
  kTfLiteComplex64,
  kTfLiteInt8,
  kTfLiteFloat16,
  kTfLiteFloat64,
  kTfLiteComplex128,
  kTfLiteUInt64,
  kTfLiteResource,
  kTfLiteVariant,
  kTfLiteUInt32,
  kTfLiteUInt16,
  kTfLiteInt4,
  kTfLiteBFloat16
} TfLiteType;

/* real = scale * (stored - zero_point). Both are zero unless the tensor has exactly one scale. */
typedef struct TfLiteQuantizationParams {
  float scale;
  int32_t zero_point;
} TfLiteQuantizationParams;

typedef struct TfLiteTensor TfLiteTensor;
typedef struct TfLiteDelegate TfLiteDelegate;
typedef TfLiteDelegate TfLiteOpaqueDelegate;
typedef struct TfLiteOpaqueContext TfLiteOpaqueContext;
typedef struct TfLiteOpaqueNode TfLiteOpaqueNode;
typedef struct TfLiteOpaqueTensor TfLiteOpaqueTensor;

#endif
