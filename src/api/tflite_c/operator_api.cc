// The C functions that register operators.

#include <concepts>

#include "api/tflite_c/interpreter.h"
#include "api/tflite_c/operator.h"
#include "tensorflow/lite/c/c_api_experimental.h"

namespace {

template <class T>
auto to_opaque(T argument) {
  if constexpr (std::same_as<T, TfLiteContext*>) {
    return reinterpret_cast<TfLiteOpaqueContext*>(argument);
  } else if constexpr (std::same_as<T, TfLiteNode*>) {
    return reinterpret_cast<TfLiteOpaqueNode*>(argument);
  } else {
    return argument;
  }
}

template <bool kWithData>
TfLiteStatus set_function(TfLiteOperator* registration, auto member, auto* function) {
  return neurun::tflite_c::Reporter{}.status_of([&] {
    auto& held = neurun::tflite_c::given(registration).*member;
    held = nullptr;
    if (function == nullptr) return;
    if constexpr (kWithData) {
      held = [function, data = registration->user_data](auto... arguments) {
        return function(data, to_opaque(arguments)...);
      };
    } else {
      held = [function](auto... arguments) { return function(to_opaque(arguments)...); };
    }
  });
}

}  // namespace

void TfLiteInterpreterOptionsAddCustomOp(TfLiteInterpreterOptions* options, const char* name,
                                         const TfLiteRegistration* registration,
                                         int32_t /*min_version*/, int32_t /*max_version*/) {
  if (options == nullptr || name == nullptr || registration == nullptr) return;
  options->operators.push_back(
      std::make_shared<const TfLiteOperator>(TfLiteOperator{.name = name,
                                                            .init = registration->init,
                                                            .free = registration->free,
                                                            .prepare = registration->prepare,
                                                            .invoke = registration->invoke}));
}

void TfLiteInterpreterOptionsAddBuiltinOp(TfLiteInterpreterOptions* options,
                                          TfLiteBuiltinOperator /*op*/,
                                          const TfLiteRegistration* /*registration*/,
                                          int32_t /*min_version*/, int32_t /*max_version*/) {
  if (options != nullptr) options->has_foreign_builtin = true;
}

void TfLiteInterpreterOptionsAddOperator(TfLiteInterpreterOptions* options,
                                         TfLiteOperator* registration) {
  if (options == nullptr || registration == nullptr) return;
  if (registration->code != kTfLiteBuiltinCustom) {
    options->has_foreign_builtin = true;
    return;
  }
  // The program owns it, and may yet set its functions.
  options->operators.emplace_back(registration, [](const TfLiteOperator*) {});
}

TfLiteOperator* TfLiteOperatorCreate(TfLiteBuiltinOperator builtin_code, const char* custom_name,
                                     int version, void* user_data) {
  return neurun::tflite_c::Reporter{}.pointer_from([&] {
    return new TfLiteOperator{builtin_code, custom_name == nullptr ? "" : custom_name, version,
                              user_data};
  });
}

void TfLiteOperatorDelete(TfLiteOperator* registration) { delete registration; }

TfLiteBuiltinOperator TfLiteOperatorGetBuiltInCode(const TfLiteOperator* registration) {
  return registration == nullptr ? -1 : registration->code;
}

const char* TfLiteOperatorGetCustomName(const TfLiteOperator* registration) {
  return registration == nullptr || registration->name.empty() ? nullptr
                                                               : registration->name.c_str();
}

int TfLiteOperatorGetVersion(const TfLiteOperator* registration) {
  return registration == nullptr ? -1 : registration->version;
}

void* TfLiteOperatorGetUserData(const TfLiteOperator* registration) {
  return registration == nullptr ? nullptr : registration->user_data;
}

void TfLiteOperatorSetInit(TfLiteOperator* registration,
                           void* (*function)(TfLiteOpaqueContext*, const char*, size_t)) {
  set_function<false>(registration, &TfLiteOperator::init, function);
}

TfLiteStatus TfLiteOperatorSetInitWithData(TfLiteOperator* registration,
                                           void* (*function)(void*, TfLiteOpaqueContext*,
                                                             const char*, size_t)) {
  return set_function<true>(registration, &TfLiteOperator::init, function);
}

void TfLiteOperatorSetFree(TfLiteOperator* registration,
                           void (*function)(TfLiteOpaqueContext*, void*)) {
  set_function<false>(registration, &TfLiteOperator::free, function);
}

TfLiteStatus TfLiteOperatorSetFreeWithData(TfLiteOperator* registration,
                                           void (*function)(void*, TfLiteOpaqueContext*, void*)) {
  return set_function<true>(registration, &TfLiteOperator::free, function);
}

void TfLiteOperatorSetPrepare(TfLiteOperator* registration,
                              TfLiteStatus (*function)(TfLiteOpaqueContext*, TfLiteOpaqueNode*)) {
  set_function<false>(registration, &TfLiteOperator::prepare, function);
}

TfLiteStatus TfLiteOperatorSetPrepareWithData(TfLiteOperator* registration,
                                              TfLiteStatus (*function)(void*, TfLiteOpaqueContext*,
                                                                       TfLiteOpaqueNode*)) {
  return set_function<true>(registration, &TfLiteOperator::prepare, function);
}

void TfLiteOperatorSetInvoke(TfLiteOperator* registration,
                             TfLiteStatus (*function)(TfLiteOpaqueContext*, TfLiteOpaqueNode*)) {
  set_function<false>(registration, &TfLiteOperator::invoke, function);
}

TfLiteStatus TfLiteOperatorSetInvokeWithData(TfLiteOperator* registration,
                                             TfLiteStatus (*function)(void*, TfLiteOpaqueContext*,
                                                                      TfLiteOpaqueNode*)) {
  return set_function<true>(registration, &TfLiteOperator::invoke, function);
}

void TfLiteOperatorSetInplaceOperator(TfLiteOperator* /*registration*/,
                                      uint64_t /*inplace_operator*/) {}
