#pragma once

#include <functional>
#include <string>

#include "tensorflow/lite/c/c_api.h"
#include "tensorflow/lite/c/common.h"

/// A program's operator, by whichever API it was registered. Any function may be empty.
struct TfLiteOperator {
  TfLiteBuiltinOperator code = kTfLiteBuiltinCustom;
  std::string name;
  int version = 1;
  void* user_data = nullptr;
  std::function<void*(TfLiteContext*, const char*, size_t)> init{};
  std::function<void(TfLiteContext*, void*)> free{};
  std::function<TfLiteStatus(TfLiteContext*, TfLiteNode*)> prepare{};
  std::function<TfLiteStatus(TfLiteContext*, TfLiteNode*)> invoke{};
};
