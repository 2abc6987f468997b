#include "arrays.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "neurun/error.h"

namespace neurun::python {
namespace {

nb::module_ numpy() { return nb::module_::import_("numpy"); }

nb::object numpy_dtype_of(DType dtype) {
  // Importing this package teaches NumPy the name.
  if (dtype == DType::kBFloat16) nb::module_::import_("ml_dtypes");
  return numpy().attr("dtype")(to_text(dtype == DType::kString ? "object" : to_string(dtype)));
}

nb::list to_list(std::span<const std::int64_t> shape) {
  nb::list extents;
  for (const std::int64_t extent : shape) extents.append(extent);
  return extents;
}

[[noreturn]] void refuse_type(std::string_view expected, nb::handle given) {
  throw Error(ErrorCode::kInvalidArgument,
              "expected " + std::string(expected) + " elements, not " + nb::str(given).c_str());
}

}  // namespace

nb::str to_text(std::string_view text) {
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the size is given.
  PyObject* decoded = PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "replace");
  if (decoded == nullptr) throw nb::python_error();
  return nb::steal<nb::str>(decoded);
}

ArrayType::ArrayType(DType dtype)
    : dtype_(dtype),
      numpy_dtype_(numpy_dtype_of(dtype)),
      dtype_attribute_(nb::steal(PyUnicode_InternFromString("dtype"))),
      empty_(numpy().attr("empty")) {}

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
  PythonBuffer buffer;
  buffer.open(array);
  if (dtype_ == DType::kBool) {
    // NumPy knows only 0 and 1.
    std::ranges::transform(tensor.bytes, buffer.bytes().begin(),
                           [](std::byte stored) { return std::min(stored, std::byte{1}); });
  } else {
    std::ranges::copy(tensor.bytes, buffer.bytes().begin());
  }
  return array;
}

nb::object ArrayType::zeros(std::span<const std::int64_t> shape) const {
  if (dtype_ != DType::kString) return numpy().attr("zeros")(to_list(shape), numpy_dtype_);
  return numpy().attr("full")(to_list(shape), nb::bytes(""), numpy_dtype_);
}

nb::object ArrayType::empty(std::span<const std::int64_t> shape) const {
  return empty_(to_list(shape), numpy_dtype_);
}

nb::object ArrayType::view(std::span<std::byte> bytes, std::span<const std::int64_t> shape,
                           nb::handle owner) const {
  if (bytes.empty()) return empty(shape);
  const nb::ndarray<nb::numpy, std::uint8_t> raw(bytes.data(), {bytes.size()}, owner);
  return numpy().attr("ndarray")(to_list(shape), numpy_dtype_,
                                 nb::cast(raw, nb::rv_policy::reference));
}

bool PythonBuffer::try_open(nb::handle object) {
  if (PyObject_GetBuffer(object.ptr(), &view_, PyBUF_C_CONTIGUOUS) == 0) return true;
  PyErr_Clear();
  return false;
}

void PythonBuffer::open(nb::handle object) {
  if (PyObject_GetBuffer(object.ptr(), &view_, PyBUF_C_CONTIGUOUS) != 0) throw nb::python_error();
}

ArrayArgument::ArrayArgument(nb::handle value, const ArrayType& type)
    : tensor_{.dtype = type.dtype_} {
  if (type.dtype_ == DType::kString) {
    read_strings(value);
  } else {
    read_numbers(value, type);
  }
}

void ArrayArgument::read_numbers(nb::handle value, const ArrayType& type) {
  const bool is_plain_array =
      nb::getattr(value, type.dtype_attribute_, nb::none()).is(type.numpy_dtype_) &&
      buffer_.try_open(value);
  if (!is_plain_array) {
    const nb::object array = numpy().attr("asarray")(value);
    const nb::object given = array.attr("dtype").attr("newbyteorder")("=");
    if (!given.equal(type.numpy_dtype_)) refuse_type(to_string(type.dtype_), given);
    buffer_.open(numpy().attr("asarray")(array, type.numpy_dtype_, "C"));
  }
  tensor_.shape = buffer_.shape();
  tensor_.bytes = buffer_.bytes();
}

void ArrayArgument::read_strings(nb::handle value) {
  const nb::object array = numpy().attr("asarray")(value, "object");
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
