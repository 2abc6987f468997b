// The C functions for interpreters and signature runners.

#include <algorithm>

#include "api/tflite_c/interpreter.h"
#include "base/error.h"
#include "tensorflow/lite/c/c_api_experimental.h"

namespace {

using neurun::tflite_c::given;
using neurun::tflite_c::Reporter;
using Port = TfLiteSignatureRunner::Port;
using Ports = std::span<const Port>;

/// The API passes an interpreter as const even to calls that change it.
TfLiteInterpreter* writable(const TfLiteInterpreter* interpreter) {
  return const_cast<TfLiteInterpreter*>(interpreter);
}

TfLiteSignatureRunner* main_runner(const TfLiteInterpreter* interpreter) {
  return interpreter == nullptr ? nullptr : &writable(interpreter)->runners().front();
}

Ports inputs_of(const TfLiteSignatureRunner* runner) {
  return runner == nullptr ? Ports() : runner->inputs();
}

Ports outputs_of(const TfLiteSignatureRunner* runner) {
  return runner == nullptr ? Ports() : runner->outputs();
}

/// These two give an empty port if there is none.
Port port_at(Ports ports, int32_t index) {
  return index < 0 || index >= std::ssize(ports) ? Port{} : ports[static_cast<std::size_t>(index)];
}

Port port_called(Ports ports, const char* alias) {
  const auto found = std::ranges::find_if(ports, [&](const Port& port) {
    return alias != nullptr && std::string_view(alias) == port.alias;
  });
  return found == ports.end() ? Port{} : *found;
}

TfLiteStatus with_runner(TfLiteSignatureRunner* runner, auto&& work) {
  const Reporter reporter = runner == nullptr ? Reporter{} : runner->interpreter().reporter();
  return reporter.status_of([&] { work(given(runner)); });
}

TfLiteStatus resize_port(TfLiteSignatureRunner* runner, const Port& port, const int* extents,
                         int32_t rank) {
  return with_runner(runner, [&](TfLiteSignatureRunner& resized) {
    neurun::core::require(port.tensor != nullptr, "there is no such input to resize");
    neurun::core::require(rank >= 0, "a tensor cannot have {} dimensions", rank);
    resized.resize(port, {rank == 0 ? extents : &given(extents), static_cast<std::size_t>(rank)});
  });
}

int32_t index_at(const int* indexes, Ports ports, int32_t position) {
  return port_at(ports, position).tensor == nullptr ? -1 : indexes[position];
}

}  // namespace

TfLiteInterpreter* TfLiteInterpreterCreate(const TfLiteModel* model,
                                           const TfLiteInterpreterOptions* optional_options) {
  const auto options = optional_options == nullptr ? TfLiteInterpreterOptions{} : *optional_options;
  return options.reporter.pointer_from(
      [&] { return new TfLiteInterpreter(given(model), options); });
}

void TfLiteInterpreterDelete(TfLiteInterpreter* interpreter) { delete interpreter; }

int32_t TfLiteInterpreterGetInputTensorCount(const TfLiteInterpreter* interpreter) {
  return static_cast<int32_t>(inputs_of(main_runner(interpreter)).size());
}

int32_t TfLiteInterpreterGetOutputTensorCount(const TfLiteInterpreter* interpreter) {
  return static_cast<int32_t>(outputs_of(main_runner(interpreter)).size());
}

const int* TfLiteInterpreterInputTensorIndices(const TfLiteInterpreter* interpreter) {
  return interpreter == nullptr ? nullptr : interpreter->input_indexes().data();
}

const int* TfLiteInterpreterOutputTensorIndices(const TfLiteInterpreter* interpreter) {
  return interpreter == nullptr ? nullptr : interpreter->output_indexes().data();
}

int32_t TfLiteInterpreterGetInputTensorIndex(const TfLiteInterpreter* interpreter,
                                             int32_t input_index) {
  return index_at(TfLiteInterpreterInputTensorIndices(interpreter),
                  inputs_of(main_runner(interpreter)), input_index);
}

int32_t TfLiteInterpreterGetOutputTensorIndex(const TfLiteInterpreter* interpreter,
                                              int32_t output_index) {
  return index_at(TfLiteInterpreterOutputTensorIndices(interpreter),
                  outputs_of(main_runner(interpreter)), output_index);
}

TfLiteTensor* TfLiteInterpreterGetInputTensor(const TfLiteInterpreter* interpreter,
                                              int32_t input_index) {
  return port_at(inputs_of(main_runner(interpreter)), input_index).tensor;
}

const TfLiteTensor* TfLiteInterpreterGetOutputTensor(const TfLiteInterpreter* interpreter,
                                                     int32_t output_index) {
  return port_at(outputs_of(main_runner(interpreter)), output_index).tensor;
}

TfLiteTensor* TfLiteInterpreterGetTensor(const TfLiteInterpreter* interpreter, int index) {
  if (interpreter == nullptr) return nullptr;
  return interpreter->reporter().pointer_from([&] { return writable(interpreter)->tensor(index); });
}

TfLiteStatus TfLiteInterpreterResizeInputTensor(TfLiteInterpreter* interpreter, int32_t input_index,
                                                const int* input_dims, int32_t input_dims_size) {
  TfLiteSignatureRunner* runner = main_runner(interpreter);
  return resize_port(runner, port_at(inputs_of(runner), input_index), input_dims, input_dims_size);
}

TfLiteStatus TfLiteInterpreterAllocateTensors(TfLiteInterpreter* interpreter) {
  return TfLiteSignatureRunnerAllocateTensors(main_runner(interpreter));
}

TfLiteStatus TfLiteInterpreterInvoke(TfLiteInterpreter* interpreter) {
  return TfLiteSignatureRunnerInvoke(main_runner(interpreter));
}

TfLiteStatus TfLiteInterpreterCancel(const TfLiteInterpreter* interpreter) {
  return TfLiteSignatureRunnerCancel(main_runner(interpreter));
}

TfLiteStatus TfLiteInterpreterResetVariableTensors(TfLiteInterpreter* interpreter) {
  return with_runner(main_runner(interpreter), [](TfLiteSignatureRunner& runner) {
    for (TfLiteSignatureRunner& each : runner.interpreter().runners()) each.reset_state_tensors();
  });
}

int32_t TfLiteInterpreterGetVariableTensorCount(const TfLiteInterpreter* interpreter) {
  return interpreter == nullptr ? 0 : static_cast<int32_t>(interpreter->state_indexes().size());
}

TfLiteTensor* TfLiteInterpreterGetVariableTensor(const TfLiteInterpreter* interpreter,
                                                 int32_t variable_index) {
  if (variable_index < 0 ||
      variable_index >= TfLiteInterpreterGetVariableTensorCount(interpreter)) {
    return nullptr;
  }
  return TfLiteInterpreterGetTensor(
      interpreter, interpreter->state_indexes()[static_cast<std::size_t>(variable_index)]);
}

TfLiteStatus TfLiteInterpreterModifyGraphWithDelegate(const TfLiteInterpreter* interpreter,
                                                      TfLiteDelegate* delegate) {
  return with_runner(main_runner(interpreter), [&](TfLiteSignatureRunner& runner) {
    runner.interpreter().add_delegate(&given(delegate));
  });
}

int32_t TfLiteInterpreterGetSignatureCount(const TfLiteInterpreter* interpreter) {
  if (interpreter == nullptr) return 0;
  return static_cast<int32_t>(writable(interpreter)->runners().size()) - 1;
}

const char* TfLiteInterpreterGetSignatureKey(const TfLiteInterpreter* interpreter,
                                             int32_t signature_index) {
  if (signature_index < 0 || signature_index >= TfLiteInterpreterGetSignatureCount(interpreter)) {
    return nullptr;
  }
  const auto position = static_cast<std::size_t>(signature_index) + 1;
  return writable(interpreter)->runners()[position].signature().name.c_str();
}

TfLiteSignatureRunner* TfLiteInterpreterGetSignatureRunner(const TfLiteInterpreter* interpreter,
                                                           const char* signature_key) {
  if (interpreter == nullptr) return nullptr;
  auto& runners = writable(interpreter)->runners();
  // No key stands for the first signature, or for the main graph of a model that has none.
  if (signature_key == nullptr) return &runners[runners.size() > 1 ? 1 : 0];
  const auto found = std::find_if(runners.begin() + 1, runners.end(), [&](const auto& runner) {
    return runner.signature().name == signature_key;
  });
  if (found == runners.end()) return nullptr;
  if (found->signature().unsupported.empty()) return &*found;
  interpreter->reporter().report(found->signature().unsupported.c_str());
  return nullptr;
}

// Its interpreter owns it.
void TfLiteSignatureRunnerDelete(TfLiteSignatureRunner* /*signature_runner*/) {}

size_t TfLiteSignatureRunnerGetInputCount(const TfLiteSignatureRunner* signature_runner) {
  return inputs_of(signature_runner).size();
}

size_t TfLiteSignatureRunnerGetOutputCount(const TfLiteSignatureRunner* signature_runner) {
  return outputs_of(signature_runner).size();
}

const char* TfLiteSignatureRunnerGetInputName(const TfLiteSignatureRunner* signature_runner,
                                              int32_t input_index) {
  return port_at(inputs_of(signature_runner), input_index).alias;
}

const char* TfLiteSignatureRunnerGetOutputName(const TfLiteSignatureRunner* signature_runner,
                                               int32_t output_index) {
  return port_at(outputs_of(signature_runner), output_index).alias;
}

TfLiteTensor* TfLiteSignatureRunnerGetInputTensor(TfLiteSignatureRunner* signature_runner,
                                                  const char* input_name) {
  return port_called(inputs_of(signature_runner), input_name).tensor;
}

const TfLiteTensor* TfLiteSignatureRunnerGetOutputTensor(
    const TfLiteSignatureRunner* signature_runner, const char* output_name) {
  return port_called(outputs_of(signature_runner), output_name).tensor;
}

TfLiteStatus TfLiteSignatureRunnerResizeInputTensor(TfLiteSignatureRunner* signature_runner,
                                                    const char* input_name, const int* input_dims,
                                                    int32_t input_dims_size) {
  return resize_port(signature_runner, port_called(inputs_of(signature_runner), input_name),
                     input_dims, input_dims_size);
}

TfLiteStatus TfLiteSignatureRunnerAllocateTensors(TfLiteSignatureRunner* signature_runner) {
  return with_runner(signature_runner, [](TfLiteSignatureRunner& runner) { runner.allocate(); });
}

TfLiteStatus TfLiteSignatureRunnerInvoke(TfLiteSignatureRunner* signature_runner) {
  return with_runner(signature_runner, [](TfLiteSignatureRunner& runner) { runner.invoke(); });
}

TfLiteStatus TfLiteSignatureRunnerCancel(TfLiteSignatureRunner* signature_runner) {
  return with_runner(signature_runner, [](TfLiteSignatureRunner& runner) {
    neurun::core::require(runner.interpreter().cancel(), "the options do not enable cancellation");
  });
}
