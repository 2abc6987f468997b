/* Asks the digit classifier what a vertical stroke is, through TensorFlow Lite's C API.
 *
 *   cc examples/tflite_run.c $(pkg-config --cflags --libs neurun-tflite-c)
 *   ./a.out examples/digits/model.tflite
 */

#include <stdio.h>

#include "tensorflow/lite/c/c_api.h"
#include "tensorflow/lite/delegates/xnnpack/xnnpack_delegate.h"

static int classify(TfLiteInterpreter* interpreter) {
  uint8_t pixels[64];
  float scores[10];
  for (int i = 0; i < 64; ++i) pixels[i] = i % 8 == 3 || i % 8 == 4 ? 0 : 255;

  TfLiteTensor* input = TfLiteInterpreterGetInputTensor(interpreter, 0);
  const TfLiteTensor* output = TfLiteInterpreterGetOutputTensor(interpreter, 0);
  if (TfLiteInterpreterAllocateTensors(interpreter) != kTfLiteOk ||
      TfLiteTensorCopyFromBuffer(input, pixels, sizeof pixels) != kTfLiteOk ||
      TfLiteInterpreterInvoke(interpreter) != kTfLiteOk ||
      TfLiteTensorCopyToBuffer(output, scores, sizeof scores) != kTfLiteOk) {
    return 1;
  }
  int best = 0;
  for (int i = 1; i < 10; ++i) best = scores[i] > scores[best] ? i : best;
  printf("digit %d, with a score of %.2f\n", best, scores[best]);
  return 0;
}

int main(int argc, char** argv) {
  if (argc != 2) {
    fputs("usage: tflite_run examples/digits/model.tflite\n", stderr);
    return 2;
  }
  TfLiteModel* model = TfLiteModelCreateFromFile(argv[1]);
  if (model == NULL) return 1;

  TfLiteXNNPackDelegateOptions delegate_options = TfLiteXNNPackDelegateOptionsDefault();
  delegate_options.num_threads = 2;
  TfLiteDelegate* delegate = TfLiteXNNPackDelegateCreate(&delegate_options);
  TfLiteInterpreterOptions* options = TfLiteInterpreterOptionsCreate();
  TfLiteInterpreterOptionsAddDelegate(options, delegate);
  TfLiteInterpreter* interpreter = TfLiteInterpreterCreate(model, options);

  const int status = interpreter == NULL ? 1 : classify(interpreter);

  TfLiteInterpreterDelete(interpreter);
  TfLiteInterpreterOptionsDelete(options);
  TfLiteXNNPackDelegateDelete(delegate);
  TfLiteModelDelete(model);
  return status;
}
