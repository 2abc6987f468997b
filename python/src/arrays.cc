#include "arrays.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>
#include <numpy/ndarrayobject.h>

#include <algorithm>

#include "gil.h"
#include "neurun/error.h"

namespace neurun::python {
namespace {

nb::object checked(PyObject* result) {
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

nb::object import_module(const char* name) {
  return checked(ExitTrap::call(PyImport_ImportModule, name));
}

/// NumPy lets go of the GIL while it copies.
nb::object call_numpy(const char* function, const auto&... arguments) {
  const nb::object callable = import_module("numpy").attr(function);
  const nb::tuple tuple = nb::make_tuple(arguments...);
  return checked(ExitTrap::call(PyObject_CallObject, callable.ptr(), tuple.ptr()));
}

PyArrayObject* as_array(nb::handle array) { return reinterpret_cast<PyArrayObject*>(array.ptr()); }

nb::object numpy_dtype_of(DType dtype) {
  // Importing this package teaches NumPy the name.
  if (dtype == DType::kBFloat16) import_module("ml_dtypes");
  return call_numpy("dtype", to_text(dtype == DType::kString ? "object" : to_string(dtype)));
}

nb::list to_list(std::span<const std::int64_t> shape) {
  nb::list extents;
  for (const std::int64_t extent : shape) extents.append(extent);
  return extents;
}

[[noreturn]] void refuse_type(std::string_view expected, nb::handle given) {
  const nb::object text = checked(ExitTrap::call(PyObject_Str, given.ptr()));
  throw Error(ErrorCode::kInvalidArgument,
              "expected " + std::string(expected) + " elements, not " + nb::str(text).c_str());
}

}  // namespace

nb::str to_text(std::string_view text) {
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the size is given.
  PyObject* decoded = PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "replace");
  if (decoded == nullptr) throw nb::python_error();
  return nb::steal<nb::str>(decoded);
}

void load_numpy() {
  if (PyArray_ImportNumPyAPI() < 0) throw nb::python_error();
}

std::span<std::byte> bytes_of(nb::handle array) {
  return {reinterpret_cast<std::byte*>(PyArray_BYTES(as_array(array))),
          static_cast<std::size_t>(PyArray_NBYTES(as_array(array)))};
}

std::span<const std::int64_t> shape_of(nb::handle array) {
  return {PyArray_DIMS(as_array(array)), static_cast<std::size_t>(PyArray_NDIM(as_array(array)))};
}

bool holds(nb::handle array, const TensorRef& tensor) {
  return tensor.bytes.data() == bytes_of(array).data() &&
         std::ranges::equal(tensor.shape, shape_of(array));
}

bool is_concrete(std::span<const std::int64_t> shape) {
  return std::ranges::all_of(shape, [](std::int64_t extent) { return extent >= 0; });
}

ArrayType::ArrayType(DType dtype) : dtype_(dtype), numpy_dtype_(numpy_dtype_of(dtype)) {}

bool ArrayType::is_dense_array(nb::handle value) const {
  return PyArray_Check(value.ptr()) != 0 && PyArray_IS_C_CONTIGUOUS(as_array(value)) != 0 &&
         PyArray_EquivTypes(PyArray_DESCR(as_array(value)),
                            reinterpret_cast<PyArray_Descr*>(numpy_dtype_.ptr())) != 0;
}

bool ArrayType::is_writable_array(nb::handle value) const {
  return is_plain() && is_dense_array(value) && PyArray_ISBEHAVED(as_array(value));
}

nb::object ArrayType::make(std::span<const std::int64_t> shape, std::byte* data) const {
  PyObject* array = PyArray_NewFromDescr(
      &PyArray_Type, reinterpret_cast<PyArray_Descr*>(numpy_dtype_.inc_ref().ptr()),
      static_cast<int>(shape.size()), shape.data(), nullptr, data,
      data == nullptr ? 0 : NPY_ARRAY_WRITEABLE, nullptr);
  if (array == nullptr) throw nb::python_error();
  return nb::steal(array);
}

nb::object ArrayType::to_array(const TensorRef& tensor) const {
  nb::object array = empty(tensor.shape);
  if (dtype_ == DType::kString) {
    const nb::object elements = array.attr("flat");
    std::size_t next = 0;
    for (const std::string_view text : tensor.as<std::string_view>()) {
      elements[nb::int_(next++)] = nb::bytes(text.data(), text.size());
    }
    return array;
  }
  if (dtype_ == DType::kBool) {
    // NumPy knows only 0 and 1.
    std::ranges::transform(tensor.bytes, bytes_of(array).begin(),
                           [](std::byte stored) { return std::min(stored, std::byte{1}); });
  } else {
    std::copy(tensor.bytes.begin(), tensor.bytes.end(), bytes_of(array).begin());
  }
  return array;
}

nb::object ArrayType::zeros(std::span<const std::int64_t> shape) const {
  if (dtype_ != DType::kString) return call_numpy("zeros", to_list(shape), numpy_dtype_);
  return call_numpy("full", to_list(shape), nb::bytes(""), numpy_dtype_);
}

nb::object ArrayType::view(std::span<std::byte> bytes, std::span<const std::int64_t> shape,
                           nb::handle owner) const {
  nb::object array = make(shape, bytes.data());
  if (PyArray_SetBaseObject(as_array(array), owner.inc_ref().ptr()) < 0) throw nb::python_error();
  return array;
}

ArrayArgument::ArrayArgument(nb::handle value, const ArrayType& type)
    : tensor_{.dtype = type.dtype_} {
  if (type.dtype_ == DType::kString) {
    read_strings(value);
  } else {
    read_numbers(value, type);
  }
}

bool ArrayArgument::is_aligned() const {
  const auto address = reinterpret_cast<std::uintptr_t>(tensor_.bytes.data());
  return array_.is_valid() && address % size_of(tensor_.dtype) == 0;
}

void ArrayArgument::read_numbers(nb::handle value, const ArrayType& type) {
  if (type.is_dense_array(value)) {
    array_ = nb::borrow(value);
  } else {
    const nb::object array = call_numpy("asarray", value);
    const nb::object given = array.attr("dtype").attr("newbyteorder")("=");
    if (!given.equal(type.numpy_dtype_)) refuse_type(to_string(type.dtype_), given);
    array_ = call_numpy("asarray", array, type.numpy_dtype_, "C");
  }
  tensor_.shape = shape_of(array_);
  tensor_.bytes = bytes_of(array_);
}

void ArrayArgument::read_strings(nb::handle value) {
  const nb::object array = call_numpy("asarray", value, "object");
  shape_ = nb::cast<Dims>(array.attr("shape"));
  for (const nb::handle element : array.attr("flat")) {
    if (nb::isinstance<nb::str>(element)) {
      texts_.push_back(nb::borrow<nb::bytes>(element.attr("encode")()));
    } else if (nb::isinstance<nb::bytes>(element)) {
      texts_.push_back(nb::borrow<nb::bytes>(element));
    } else {
      refuse_type("string", element.type().attr("__name__"));
    }
    strings_.emplace_back(texts_.back().c_str(), texts_.back().size());
  }
  tensor_ = tensor_ref(strings_, shape_);
}

}  // namespace neurun::python
