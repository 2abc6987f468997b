// NumPy arrays in and out.
#pragma once

#include <nanobind/nanobind.h>

#include <string_view>
#include <vector>

#include "neurun/tensor.h"

namespace neurun::python {

namespace nb = nanobind;

/// Bytes that are not UTF-8 are replaced.
nb::str to_text(std::string_view text);

/// Comes before everything below.
void load_numpy();

/// These take a C-contiguous array.
std::span<std::byte> bytes_of(nb::handle array);
std::span<const std::int64_t> shape_of(nb::handle array);
/// Whether `tensor` lies in the array, and has its shape.
bool holds(nb::handle array, const TensorRef& tensor);

bool is_concrete(std::span<const std::int64_t> shape);

/// The NumPy side of one element type, looked up once.
class ArrayType {
 public:
  explicit ArrayType(DType dtype);

  /// A copy. Strings become an array of bytes objects.
  [[nodiscard]] nb::object to_array(const TensorRef& tensor) const;
  [[nodiscard]] nb::object zeros(std::span<const std::int64_t> shape) const;
  [[nodiscard]] nb::object empty(std::span<const std::int64_t> shape) const {
    return make(shape, nullptr);
  }
  /// A writable array over numbers that `owner` keeps alive.
  [[nodiscard]] nb::object view(std::span<std::byte> bytes, std::span<const std::int64_t> shape,
                                nb::handle owner) const;
  /// Whether an array's bytes are the tensor's.
  [[nodiscard]] bool is_numeric() const { return dtype_ != DType::kString; }
  /// Whether a run can write straight into an array. Not bools, since NumPy knows only 0 and 1.
  [[nodiscard]] bool is_plain() const { return is_numeric() && dtype_ != DType::kBool; }
  /// Whether `value` is an array of this type that a run can write to.
  [[nodiscard]] bool is_writable_array(nb::handle value) const;
  [[nodiscard]] DType dtype() const { return dtype_; }

 private:
  friend class ArrayArgument;

  [[nodiscard]] bool is_dense_array(nb::handle value) const;
  /// Over `data`, or over new memory if that is null.
  [[nodiscard]] nb::object make(std::span<const std::int64_t> shape, std::byte* data) const;

  DType dtype_;
  nb::object numpy_dtype_;
};

/// What the caller gave for an input, as a tensor. Numbers are never converted: a value of another
/// element type throws kInvalidArgument.
class ArrayArgument {
 public:
  ArrayArgument(nb::handle value, const ArrayType& type);

  [[nodiscard]] const TensorRef& tensor() const { return tensor_; }
  /// Whether a run can read it where it lies, which is in array().
  [[nodiscard]] bool is_aligned() const;
  [[nodiscard]] const nb::object& array() const { return array_; }

 private:
  void read_numbers(nb::handle value, const ArrayType& type);
  void read_strings(nb::handle value);

  TensorRef tensor_;
  nb::object array_;
  Dims shape_;
  std::vector<nb::bytes> texts_;
  std::vector<std::string_view> strings_;
};

}  // namespace neurun::python
