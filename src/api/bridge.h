// Conversions between the public API's types and the core's.
#pragma once

#include <new>
#include <span>
#include <stdexcept>

#include "base/error.h"
#include "exec/run_control.h"
#include "neurun/execution.h"
#include "neurun/tensor.h"
#include "tensor/view.h"

namespace neurun {

/// Runs `body`, so that running out of memory is an Error like any other.
decltype(auto) guarded(auto&& body) {
  try {
    return body();
  } catch (const std::bad_alloc&) {
    throw Error(ErrorCode::kOutOfMemory, "out of memory");
  } catch (const std::length_error&) {
    throw Error(ErrorCode::kOutOfMemory, "out of memory");
  }
}

/// As guarded(), for work on what the caller gave: whatever the core refuses is a bad argument.
decltype(auto) blame_caller(auto&& body) {
  try {
    return guarded(body);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kInvalidModel) throw;
    throw Error(ErrorCode::kInvalidArgument, error.what());
  }
}

inline std::span<const std::int64_t> dims_of(const core::Shape& shape) {
  return {shape.begin(), shape.end()};
}

/// Throws for a negative extent and past the limits of a shape.
core::Shape concrete_shape(std::span<const std::int64_t> dims);

/// Throws unless the tensor has as many bytes as its shape needs.
core::TensorType type_of(DType dtype, std::span<const std::int64_t> dims, std::size_t bytes);

template <class Byte>
BasicTensorRef<Byte> to_ref(core::BasicView<Byte> view) {
  return {.dtype = view.dtype(),
          .shape = dims_of(view.shape()),
          .bytes = view.data() == nullptr ? std::span<Byte>() : view.bytes(),
          .scale = view.quant().scale,
          .zero_point = view.quant().zero_point};
}

inline core::RunControl to_core(const RunOptions& options) {
  return {.deadline = options.deadline,
          .cancelled = options.cancelled,
          .observer = options.observer,
          .interrupter = options.interrupter};
}

Quantization to_public(const core::Quantization& quantization);
core::Quantization to_core(const Quantization& quantization);

}  // namespace neurun
