#pragma once

#include <exception>
#include <type_traits>

#include "neurun/error.h"
#include "tensorflow/lite/c/c_api.h"

namespace neurun::tflite_c {

/// Where messages go: to the program's function, or else to stderr.
struct Reporter {
  TfLiteErrorReporterFunction function = nullptr;
  void* user_data = nullptr;

  void report(const char* message) const;
  void report(const char* format, va_list arguments) const;

  /// Runs `work`, and reports what it throws.
  TfLiteStatus status_of(auto&& work) const {
    try {
      work();
      return kTfLiteOk;
    } catch (const Error& error) {
      report(error.what());
      return error.code() == ErrorCode::kCancelled ? kTfLiteCancelled : kTfLiteError;
    } catch (const std::exception& error) {
      report(error.what());
      return kTfLiteError;
    }
  }

  /// The pointer that `work` gives, or null if it throws.
  auto pointer_from(auto&& work) const {
    std::invoke_result_t<decltype(work)> pointer = nullptr;
    status_of([&] { pointer = work(); });
    return pointer;
  }
};

/// Throws for a null argument.
template <class T>
T& given(T* argument) {
  if (argument == nullptr) throw Error(ErrorCode::kInvalidArgument, "an argument is null");
  return *argument;
}

}  // namespace neurun::tflite_c
