// A thin layer over the C API, so that tests say only what they are about.
#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "NeuralNetworks.h"

namespace neurun::test {

inline constexpr int kOk = ANEURALNETWORKS_NO_ERROR;
inline constexpr int kNull = ANEURALNETWORKS_UNEXPECTED_NULL;
inline constexpr int kBadData = ANEURALNETWORKS_BAD_DATA;
inline constexpr int kBadState = ANEURALNETWORKS_BAD_STATE;
inline constexpr int kFailed = ANEURALNETWORKS_OP_FAILED;
inline constexpr int kTooShort = ANEURALNETWORKS_OUTPUT_INSUFFICIENT_SIZE;

using Indexes = std::vector<std::uint32_t>;
using Floats = std::vector<float>;
using Integers = std::vector<std::int32_t>;

/// Owns a handle. out() is for the function that creates it.
template <class T, void (*kFree)(T*)>
class Handle {
 public:
  Handle() = default;
  Handle(Handle&& other) noexcept { std::swap(handle_, other.handle_); }
  Handle& operator=(Handle&& other) noexcept {
    std::swap(handle_, other.handle_);
    return *this;
  }
  ~Handle() { kFree(handle_); }

  T** out() { return &handle_; }
  operator T*() const { return handle_; }  // NOLINT(google-explicit-constructor)

 private:
  T* handle_ = nullptr;
};

using Compilation = Handle<ANeuralNetworksCompilation, ANeuralNetworksCompilation_free>;
using Memory = Handle<ANeuralNetworksMemory, ANeuralNetworksMemory_free>;
using Descriptor = Handle<ANeuralNetworksMemoryDesc, ANeuralNetworksMemoryDesc_free>;
using Event = Handle<ANeuralNetworksEvent, ANeuralNetworksEvent_free>;
using Burst = Handle<ANeuralNetworksBurst, ANeuralNetworksBurst_free>;

struct Type {
  std::int32_t code;
  Indexes dimensions{};
  float scale = 0;
  std::int32_t zero_point = 0;

  [[nodiscard]] ANeuralNetworksOperandType c() const {
    return {code, static_cast<std::uint32_t>(dimensions.size()),
            dimensions.empty() ? nullptr : dimensions.data(), scale, zero_point};
  }
};

inline Type f32(Indexes shape) { return {ANEURALNETWORKS_TENSOR_FLOAT32, std::move(shape)}; }
inline Type i32(Indexes shape) { return {ANEURALNETWORKS_TENSOR_INT32, std::move(shape)}; }

class Model : public Handle<ANeuralNetworksModel, ANeuralNetworksModel_free> {
 public:
  Model() { EXPECT_EQ(ANeuralNetworksModel_create(out()), kOk); }

  std::uint32_t operand(const Type& type);
  std::uint32_t input(const Type& type) { return inputs_.emplace_back(operand(type)); }
  std::uint32_t output(const Type& type) { return outputs_.emplace_back(operand(type)); }
  /// The model keeps a copy of the elements.
  template <class T>
  std::uint32_t constant(const Type& type, const std::vector<T>& elements) {
    return constant_bytes(
        type, {reinterpret_cast<const char*>(elements.data()), elements.size() * sizeof(T)});
  }
  std::uint32_t integer(std::int32_t value) {
    return constant({ANEURALNETWORKS_INT32}, Integers{value});
  }
  std::uint32_t flag(bool value) {
    return constant_bytes({ANEURALNETWORKS_BOOL}, std::string(1, value ? 1 : 0));
  }
  std::uint32_t reference(const Model& model);
  [[nodiscard]] int input_count() const { return static_cast<int>(inputs_.size()); }

  /// These two give the result code. finish() identifies what input() and output() made.
  int try_add(std::int32_t code, const Indexes& inputs, const Indexes& outputs);
  int try_finish();
  void add(std::int32_t code, const Indexes& inputs, const Indexes& outputs) {
    EXPECT_EQ(try_add(code, inputs, outputs), kOk);
  }
  void finish() { EXPECT_EQ(try_finish(), kOk); }

  /// Of a finished model. The compilation is for the device of that name, if one is given.
  [[nodiscard]] Compilation start_compilation(const std::string& device = "") const;
  [[nodiscard]] Compilation compile(const std::string& device = "") const;

 private:
  std::uint32_t constant_bytes(const Type& type, std::string bytes);

  std::uint32_t operand_count_ = 0;
  Indexes inputs_;
  Indexes outputs_;
  std::vector<std::unique_ptr<std::string>> constants_;
};

class Execution : public Handle<ANeuralNetworksExecution, ANeuralNetworksExecution_free> {
 public:
  explicit Execution(const Compilation& compilation) {
    EXPECT_EQ(ANeuralNetworksExecution_create(compilation, out()), kOk);
  }

  template <class T>
  void input(int index, const std::vector<T>& elements, const Type* type = nullptr) {
    const auto given = type != nullptr ? type->c() : ANeuralNetworksOperandType{};
    EXPECT_EQ(ANeuralNetworksExecution_setInput(*this, index, type != nullptr ? &given : nullptr,
                                                elements.data(), elements.size() * sizeof(T)),
              kOk);
  }
  template <class T>
  void output(int index, std::vector<T>& elements) {
    EXPECT_EQ(ANeuralNetworksExecution_setOutput(*this, index, nullptr, elements.data(),
                                                 elements.size() * sizeof(T)),
              kOk);
  }
  int compute() { return ANeuralNetworksExecution_compute(*this); }
  /// Expects `result` from both of the functions that tell a shape.
  [[nodiscard]] Indexes shape(int index, int result = kOk) const;
};

const ANeuralNetworksDevice* device_named(const std::string& name);

/// A finished model of output = input + input, with both of this type.
Model doubling_model(const Type& type = f32({2}));

/// Runs a compilation that has one input and one output of `count` elements.
template <class Out, class In>
std::vector<Out> run(const Compilation& compilation, const std::vector<In>& input,
                     std::size_t count) {
  std::vector<Out> output(count);
  Execution execution(compilation);
  execution.input(0, input);
  execution.output(0, output);
  EXPECT_EQ(execution.compute(), kOk);
  return output;
}

/// Sets an environment variable until the end of the scope.
class Variable {
 public:
  Variable(const char* name, const char* value);
  Variable(const Variable&) = delete;
  Variable& operator=(const Variable&) = delete;
  ~Variable();

 private:
  const char* name_;
  std::string before_;
};

/// A memory of a nameless file that holds these elements. Its descriptor is closed already.
Memory memory_with(const Floats& elements, int protection, std::size_t skipped_bytes = 0);

}  // namespace neurun::test
