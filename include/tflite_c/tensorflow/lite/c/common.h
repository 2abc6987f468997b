/* The fields of tensors, and the structs that a TfLiteRegistration's functions work on. */
#ifndef NEURUN_TFLITE_COMMON_H
#define NEURUN_TFLITE_COMMON_H

#include <stdbool.h>
#include <stddef.h>

#include "tensorflow/lite/c/c_api_types.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct TfLiteIntArray {
  int size;
  __extension__ int data[];
} TfLiteIntArray;

typedef struct TfLiteFloatArray {
  int size;
  __extension__ float data[];
} TfLiteFloatArray;

typedef enum TfLiteQuantizationType {
  kTfLiteNoQuantization,
  kTfLiteAffineQuantization
} TfLiteQuantizationType;

typedef struct TfLiteAffineQuantization {
  TfLiteFloatArray* scale;
  TfLiteIntArray* zero_point;
  int32_t quantized_dimension;
} TfLiteAffineQuantization;

typedef struct TfLiteQuantization {
  TfLiteQuantizationType type;
  void* params; /* A TfLiteAffineQuantization, or null. */
} TfLiteQuantization;

typedef union TfLitePtrUnion {
  void* data;
  char* raw;
  const char* raw_const;
  bool* b;
  float* f;
  double* f64;
  int8_t* int8;
  uint8_t* uint8;
  int16_t* i16;
  uint16_t* ui16;
  int32_t* i32;
  uint32_t* u32;
  int64_t* i64;
  uint64_t* u64;
} TfLitePtrUnion;

typedef enum TfLiteAllocationType {
  kTfLiteMemNone,
  kTfLiteMmapRo,
  kTfLiteArenaRw,
  kTfLiteArenaRwPersistent,
  kTfLiteDynamic,
  kTfLitePersistentRo
} TfLiteAllocationType;

/* Only the elements under `data` may be written. */
struct TfLiteTensor {
  TfLiteType type;
  TfLitePtrUnion data;
  TfLiteIntArray* dims;
  TfLiteQuantizationParams params;
  TfLiteAllocationType allocation_type;
  size_t bytes;
  const void* allocation;
  const char* name;
  TfLiteDelegate* delegate;
  int buffer_handle;
  bool data_is_stale;
  bool is_variable;
  TfLiteQuantization quantization;
  void* sparsity;
  const TfLiteIntArray* dims_signature;
};

#define kTfLiteOptionalTensor (-1)

/* One use of an operator. The arrays hold indexes into its context's tensors. */
typedef struct TfLiteNode {
  TfLiteIntArray* inputs;
  TfLiteIntArray* outputs;
  TfLiteIntArray* intermediates;
  TfLiteIntArray* temporaries; /* `prepare` may free it, and put another in its place. */
  void* user_data;             /* What `init` returned. */
  void* builtin_data;
  const void* custom_initial_data;
  int custom_initial_data_size;
  TfLiteDelegate* delegate;
  bool might_have_side_effect;
} TfLiteNode;

typedef struct TfLiteContext TfLiteContext;
typedef struct TfLiteExternalContext TfLiteExternalContext;

/* `prepare` is called whenever the inputs' shapes have changed. It resizes the outputs, or makes
 * them kTfLiteDynamic for `invoke` to resize. Only constants have data then. */
typedef struct TfLiteRegistration {
  void* (*init)(TfLiteContext* context, const char* buffer, size_t length);
  void (*free)(TfLiteContext* context, void* buffer);
  TfLiteStatus (*prepare)(TfLiteContext* context, TfLiteNode* node);
  TfLiteStatus (*invoke)(TfLiteContext* context, TfLiteNode* node);
  const char* (*profiling_string)(const TfLiteContext* context, const TfLiteNode* node);
  int32_t builtin_code;
  const char* custom_name;
  int version;
} TfLiteRegistration;

/* It holds only the tensors of one node. The functions that serve delegates fail, and those of
 * TensorFlow Lite Micro are null. */
struct TfLiteContext {
  size_t tensors_size;
  TfLiteStatus (*GetExecutionPlan)(TfLiteContext* context, TfLiteIntArray** execution_plan);
  TfLiteTensor* tensors;
  void* impl_;
  /* Takes `new_size` over. */
  TfLiteStatus (*ResizeTensor)(TfLiteContext* context, TfLiteTensor* tensor,
                               TfLiteIntArray* new_size);
  void (*ReportError)(TfLiteContext* context, const char* format, ...);
  /* For temporaries. `tensors` may move. */
  TfLiteStatus (*AddTensors)(TfLiteContext* context, int count, int* first_index);
  TfLiteStatus (*GetNodeAndRegistration)(TfLiteContext* context, int node_index, TfLiteNode** node,
                                         TfLiteRegistration** registration);
  TfLiteStatus (*ReplaceNodeSubsetsWithDelegateKernels)(TfLiteContext* context);
  int recommended_num_threads;
  TfLiteExternalContext* (*GetExternalContext)(TfLiteContext* context, int type);
  void (*SetExternalContext)(TfLiteContext* context, int type, TfLiteExternalContext* external);
  bool allow_fp32_relax_to_fp16;
  void* profiler;
  void* unused[8];
  TfLiteStatus (*GetModelMetadata)(const TfLiteContext* context, const char* name,
                                   const char** data, size_t* bytes);
  TfLiteStatus (*AcquireSubgraphContext)(TfLiteContext* context, int subgraph_index,
                                         TfLiteContext** acquired);
  TfLiteStatus (*ReleaseSubgraphContext)(TfLiteContext* context, int subgraph_index);
};

#define TF_LITE_KERNEL_LOG(context, ...) (context)->ReportError((context), __VA_ARGS__)
#define TF_LITE_ENSURE(context, condition)                                               \
  do {                                                                                   \
    if (!(condition)) {                                                                  \
      TF_LITE_KERNEL_LOG(context, "%s:%d: %s is false", __FILE__, __LINE__, #condition); \
      return kTfLiteError;                                                               \
    }                                                                                    \
  } while (0)
#define TF_LITE_ENSURE_EQ(context, a, b) TF_LITE_ENSURE(context, (a) == (b))
#define TF_LITE_ENSURE_TYPES_EQ TF_LITE_ENSURE_EQ
#define TF_LITE_ENSURE_OK(context, status) TF_LITE_ENSURE_EQ(context, status, kTfLiteOk)

/* A new array's elements are undefined. Null if memory is out. */
TFL_CAPI_EXPORT TfLiteIntArray* TfLiteIntArrayCreate(int size);
TFL_CAPI_EXPORT TfLiteIntArray* TfLiteIntArrayCopy(const TfLiteIntArray* from);
TFL_CAPI_EXPORT void TfLiteIntArrayFree(TfLiteIntArray* array);
TFL_CAPI_EXPORT int TfLiteIntArrayEqual(const TfLiteIntArray* a, const TfLiteIntArray* b);
TFL_CAPI_EXPORT int TfLiteIntArrayEqualsArray(const TfLiteIntArray* a, int size,
                                              const int* elements);

/* Such as "FLOAT32". */
TFL_CAPI_EXPORT const char* TfLiteTypeGetName(TfLiteType type);

/* Makes room in a string input, and keeps its contents. Strings are packed as int32s, which are
 * their count, the offset of each and that of the end, and then their bytes. It does the same for
 * an operator's dynamic tensor. Others stay as they are. */
TFL_CAPI_EXPORT TfLiteStatus TfLiteTensorRealloc(size_t num_bytes, TfLiteTensor* tensor);
/* Leaves an operator's tensor without data. */
TFL_CAPI_EXPORT void TfLiteTensorDataFree(TfLiteTensor* tensor);

#ifdef __cplusplus
}
#endif

#endif
