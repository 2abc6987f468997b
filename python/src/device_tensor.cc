#include "device_tensor.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <vector>

namespace neurun::python {
namespace {

namespace nb = nanobind;
using Borrowed = nb::ndarray<nb::ro>;

/// Keeps another library's tensor alive.
struct Loan {
  Borrowed tensor;
};

bool is_dense(const Borrowed& tensor) {
  std::int64_t stride = 1;
  for (std::size_t axis = tensor.ndim(); axis-- > 0 && tensor.size() > 0;) {
    if (tensor.shape(axis) > 1 && tensor.stride(axis) != stride) return false;
    stride *= static_cast<std::int64_t>(tensor.shape(axis));
  }
  return true;
}

nb::tuple read_dlpack(nb::handle capsule) {
  Borrowed tensor;
  if (!nb::try_cast(capsule, tensor, false)) throw nb::type_error("this is no DLPack capsule");
  if (!is_dense(tensor) || tensor.dtype().lanes != 1) {
    throw nb::value_error("an array on a GPU must be contiguous, in row-major order");
  }
  return nb::make_tuple(reinterpret_cast<std::uintptr_t>(tensor.data()),
                        Dims(tensor.shape_ptr(), tensor.shape_ptr() + tensor.ndim()),
                        int{tensor.dtype().code}, int{tensor.dtype().bits}, Loan{tensor});
}

nb::object write_dlpack(nb::pointer_and_handle<DeviceTensor> tensor, std::uint8_t code,
                        std::uint8_t bits, int device) {
  const std::vector<std::size_t> shape(tensor.p->shape.begin(), tensor.p->shape.end());
  return nb::cast(nb::ndarray<>(tensor.p->bytes().data(), shape.size(), shape.data(), tensor.h,
                                nullptr, {code, bits, 1}, nb::device::cuda::value, device),
                  nb::rv_policy::reference);
}

}  // namespace

void bind_device_tensor(nb::module_& module) {
  nb::class_<DeviceTensor>(module, "DeviceTensor")
      .def(nb::init<std::uintptr_t, std::size_t, Dims, std::string>());
  const nb::class_<Loan> loan(module, "Loan");
  module.def("read_dlpack", read_dlpack);
  module.def("write_dlpack", write_dlpack);
}

}  // namespace neurun::python
