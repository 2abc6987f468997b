/* Computes relu(input + offsets) through NNAPI.
 *   cc examples/nnapi_add.c -Iinclude -Lbuild/lib -lneuralnetworks */
#include <stdio.h>
#include <stdlib.h>

#include "NeuralNetworks.h"

static void check(int result) {
  if (result == ANEURALNETWORKS_NO_ERROR) return;
  printf("NNAPI error %d; NEURUN_LOG=1 tells why\n", result);
  exit(EXIT_FAILURE);
}

static ANeuralNetworksModel* build_model(void) {
  const uint32_t shape[] = {3};
  const ANeuralNetworksOperandType tensor = {ANEURALNETWORKS_TENSOR_FLOAT32, 1, shape, 0, 0};
  const ANeuralNetworksOperandType scalar = {ANEURALNETWORKS_INT32, 0, NULL, 0, 0};
  const float offsets[] = {10, -20, 30};
  const int32_t relu = ANEURALNETWORKS_FUSED_RELU;
  const uint32_t inputs[] = {0, 1, 2};
  const uint32_t output = 3;

  ANeuralNetworksModel* model = NULL;
  check(ANeuralNetworksModel_create(&model));
  check(ANeuralNetworksModel_addOperand(model, &tensor)); /* 0: the input */
  check(ANeuralNetworksModel_addOperand(model, &tensor)); /* 1: the offsets */
  check(ANeuralNetworksModel_addOperand(model, &scalar)); /* 2: the activation */
  check(ANeuralNetworksModel_addOperand(model, &tensor)); /* 3: the output */
  /* These are copied. A value of more than 128 bytes would have to outlive the model. */
  check(ANeuralNetworksModel_setOperandValue(model, 1, offsets, sizeof offsets));
  check(ANeuralNetworksModel_setOperandValue(model, 2, &relu, sizeof relu));
  check(ANeuralNetworksModel_addOperation(model, ANEURALNETWORKS_ADD, 3, inputs, 1, &output));
  check(ANeuralNetworksModel_identifyInputsAndOutputs(model, 1, inputs, 1, &output));
  check(ANeuralNetworksModel_finish(model));
  return model;
}

int main(void) {
  ANeuralNetworksModel* model = build_model();
  ANeuralNetworksCompilation* compilation = NULL;
  check(ANeuralNetworksCompilation_create(model, &compilation));
  check(ANeuralNetworksCompilation_finish(compilation));

  const float input[] = {1, 2, 3};
  float output[3];
  ANeuralNetworksExecution* execution = NULL;
  check(ANeuralNetworksExecution_create(compilation, &execution));
  check(ANeuralNetworksExecution_setInput(execution, 0, NULL, input, sizeof input));
  check(ANeuralNetworksExecution_setOutput(execution, 0, NULL, output, sizeof output));
  check(ANeuralNetworksExecution_compute(execution));
  printf("%g %g %g\n", output[0], output[1], output[2]);

  ANeuralNetworksExecution_free(execution);
  ANeuralNetworksCompilation_free(compilation);
  ANeuralNetworksModel_free(model);
  return 0;
}
