#pragma once

#include <gtest/gtest.h>

#include <array>
#include <cstdio>
#include <memory>

#include "import/model_file.h"
#include "tensorflow/lite/c/c_api_experimental.h"

namespace neurun::test {

template <auto kDelete>
struct Deleter {
  void operator()(auto* handle) const { kDelete(handle); }
};

/// An interpreter, with what it is made from and what it reports.
struct Client {
  explicit Client(ModelFile file = {}) {
    // TensorFlow Lite refuses an empty name that has no final zero.
    for (Flat& code : file.root.lists[slot::model::kOperatorCodes]) {
      std::erase_if(code.vectors, [](const auto& field) { return field.second.bytes.empty(); });
    }
    bytes = file.bytes();
    const auto collect = [](void* self, const char* format, va_list arguments) {
      std::array<char, 500> text{};
      std::vsnprintf(text.data(), text.size(), format, arguments);
      static_cast<Client*>(self)->messages += text.data();
    };
    TfLiteInterpreterOptionsSetErrorReporter(options.get(), collect, this);
    model.reset(TfLiteModelCreateWithErrorReporter(bytes.data(), bytes.size(), collect, this));
  }

  TfLiteInterpreter* start() {
    interpreter.reset(TfLiteInterpreterCreate(model.get(), options.get()));
    EXPECT_EQ(TfLiteInterpreterAllocateTensors(interpreter.get()), kTfLiteOk) << messages;
    return interpreter.get();
  }

  [[nodiscard]] bool was_told(std::string_view words) const {
    return messages.find(words) != std::string::npos;
  }

  std::string bytes;
  std::string messages;
  std::unique_ptr<TfLiteModel, Deleter<TfLiteModelDelete>> model;
  std::unique_ptr<TfLiteInterpreterOptions, Deleter<TfLiteInterpreterOptionsDelete>> options{
      TfLiteInterpreterOptionsCreate()};
  std::unique_ptr<TfLiteInterpreter, Deleter<TfLiteInterpreterDelete>> interpreter;
};

inline TfLiteStatus put(TfLiteTensor* tensor, const Floats& values) {
  return TfLiteTensorCopyFromBuffer(tensor, values.data(), values.size() * sizeof(float));
}

inline Floats get(const TfLiteTensor* tensor) {
  Floats values(TfLiteTensorByteSize(tensor) / sizeof(float));
  EXPECT_EQ(TfLiteTensorCopyToBuffer(tensor, values.data(), TfLiteTensorByteSize(tensor)),
            kTfLiteOk);
  return values;
}

}  // namespace neurun::test
