// NumPy arrays in and out, through the buffer protocol, so that no NumPy headers are needed.
#pragma once

#include <nanobind/nanobind.h>

#include <string_view>
#include <vector>

#include "neurun/tensor.h"

namespace neurun::python {

namespace nb = nanobind;

/// Bytes that are not UTF-8 are replaced.
nb::str to_text(std::string_view text);

/// The NumPy side of one element type, looked up once.
class ArrayType {
 public:
  explicit ArrayType(DType dtype);

  /// A copy. Strings become an array of bytes objects.
  [[nodiscard]] nb::object to_array(const TensorRef& tensor) const;
  [[nodiscard]] nb::object zeros(std::span<const std::int64_t> shape) const;
  [[nodiscard]] nb::object empty(std::span<const std::int64_t> shape) const;
  /// A writable array over numbers that `owner` keeps alive.
  [[nodiscard]] nb::object view(std::span<std::byte> bytes, std::span<const std::int64_t> shape,
                                nb::handle owner) const;
  /// Whether an array's bytes are the tensor's.
  [[nodiscard]] bool is_numeric() const { return dtype_ != DType::kString; }

 private:
  friend class ArrayArgument;

  DType dtype_;
  nb::object numpy_dtype_;
  nb::object dtype_attribute_;
  nb::object empty_;
};

/// A Python object's contiguous bytes, for as long as this lives.
class PythonBuffer {
 public:
  PythonBuffer() = default;
  PythonBuffer(const PythonBuffer&) = delete;
  PythonBuffer& operator=(const PythonBuffer&) = delete;
  ~PythonBuffer() { PyBuffer_Release(&view_); }

  /// False if the object has no such bytes.
  bool try_open(nb::handle object);
  void open(nb::handle object);

  [[nodiscard]] std::span<const std::int64_t> shape() const {
    return {view_.shape, static_cast<std::size_t>(view_.ndim)};
  }
  [[nodiscard]] std::span<std::byte> bytes() const {
    return {static_cast<std::byte*>(view_.buf), static_cast<std::size_t>(view_.len)};
  }

 private:
  Py_buffer view_{};
};

/// What the caller gave for an input, as a tensor. Numbers are never converted: a value of another
/// element type throws kInvalidArgument.
class ArrayArgument {
 public:
  ArrayArgument(nb::handle value, const ArrayType& type);

  [[nodiscard]] const TensorRef& tensor() const { return tensor_; }

 private:
  void read_numbers(nb::handle value, const ArrayType& type);
  void read_strings(nb::handle value);

  TensorRef tensor_;
  PythonBuffer buffer_;
  Dims shape_;
  std::vector<nb::bytes> texts_;
  std::vector<std::string_view> strings_;
};

}  // namespace neurun::python
