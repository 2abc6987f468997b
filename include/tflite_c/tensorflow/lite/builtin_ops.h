/* The codes of operators. A program can register only custom ones. */
#ifndef NEURUN_TFLITE_BUILTIN_OPS_H
#define NEURUN_TFLITE_BUILTIN_OPS_H

typedef int TfLiteBuiltinOperator;
enum { kTfLiteBuiltinCustom = 32 };

#endif
