// The API's opaque types. They share what they refer to, so they can be freed in any order.
#pragma once

#include <atomic>
#include <memory>
#include <span>
#include <thread>

#include "NeuralNetworks.h"
#include "api/nnapi/compilation.h"
#include "api/nnapi/event.h"
#include "api/nnapi/memory.h"
#include "api/nnapi/model_builder.h"
#include "api/nnapi/request.h"
#include "api/nnapi/result.h"

struct ANeuralNetworksModel {
  neurun::nnapi::ModelBuilder builder;
};

struct ANeuralNetworksMemoryDesc {
  neurun::nnapi::MemoryDescriptor descriptor;
};

struct ANeuralNetworksMemory {
  std::shared_ptr<neurun::nnapi::Memory> shared;
};

struct ANeuralNetworksCompilation {
  std::shared_ptr<neurun::nnapi::Compilation> shared;
};

struct ANeuralNetworksExecution {
  std::shared_ptr<neurun::nnapi::Request> shared;
};

struct ANeuralNetworksBurst {
  std::shared_ptr<const neurun::nnapi::Compilation> compilation;
  std::atomic<bool> is_busy = false;
};

struct ANeuralNetworksEvent {
  std::shared_ptr<neurun::nnapi::Event> shared;
  std::unique_ptr<std::jthread> worker{};
};

namespace neurun::nnapi {

/// The body of a function that makes a handle, which is null on failure. Unless one of `required`
/// is null, `make` gives the handle or its first member.
template <class Handle>
int create(const char* function, Handle** handle, const auto& make, const auto*... required) {
  if (handle != nullptr) *handle = nullptr;
  return result_of(function, [&] {
    require_pointers(handle, required...);
    *handle = new Handle{make()};
  });
}

/// `length` elements. Only an empty array may be null.
template <class T>
std::span<T> array_of(T* elements, std::size_t length) {
  if (length != 0) require_pointers(elements);
  return {elements, length};
}

}  // namespace neurun::nnapi
