// neurun._native. Its types are declared in python/neurun/_native.pyi.

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "neurun/neurun.h"
#include "runner.h"

namespace neurun::python {
namespace {

using nb::literals::operator""_a;

PyObject* exception_type(ErrorCode code) {
  switch (code) {
    case ErrorCode::kOutOfMemory:
    case ErrorCode::kCancelled:
      return PyExc_RuntimeError;
    case ErrorCode::kDeadlineExceeded:
      return PyExc_TimeoutError;
    default:
      return PyExc_ValueError;
  }
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    PyErr_SetObject(exception_type(error.code()), to_text(error.what()).ptr());
  }
}

std::string to_std_string(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

void bind_descriptions(nb::module_& module) {
  nb::class_<TensorInfo>(module, "TensorInfo")
      .def_prop_ro("name", [](const TensorInfo& info) { return to_text(info.name); })
      .def_prop_ro("alias", [](const TensorInfo& info) { return to_text(info.alias); })
      .def_ro("index", &TensorInfo::index)
      .def_prop_ro("dtype", [](const TensorInfo& info) { return to_text(to_string(info.dtype)); })
      .def_ro("shape_signature", &TensorInfo::shape_signature)
      .def_prop_ro("scales", [](const TensorInfo& info) { return info.quantization.scales; })
      .def_prop_ro("zero_points",
                   [](const TensorInfo& info) { return info.quantization.zero_points; })
      .def_prop_ro("axis", [](const TensorInfo& info) { return info.quantization.axis; });

  nb::class_<Signature>(module, "Signature")
      .def_prop_ro("name", [](const Signature& signature) { return to_text(signature.name); })
      .def_ro("inputs", &Signature::inputs)
      .def_ro("outputs", &Signature::outputs);
}

void bind_models(nb::module_& module) {
  nb::class_<Options>(module, "Options")
      .def(nb::init<>())
      .def("set", [](Options& options, const std::string& name, const nb::bytes& value) {
        options.set(name, to_std_string(value));
      });

  nb::class_<Model>(module, "Model")
      .def_static("from_file",
                  [](const nb::bytes& path) { return Model::load(to_std_string(path)); })
      .def_static("from_bytes",
                  [](nb::handle content) {
                    PythonBuffer buffer;
                    buffer.open(content);
                    return Model::load(buffer.bytes());
                  })
      .def("signatures", [](const Model& model) {
        return std::vector(model.signatures().begin(), model.signatures().end());
      });

  nb::class_<CompiledModel>(module, "CompiledModel")
      .def(nb::init<const Model&, const Options&>(), nb::call_guard<nb::gil_scoped_release>());
}

void bind_runner(nb::module_& module) {
  nb::class_<Runner>(module, "Runner")
      .def(nb::init<const CompiledModel&>())
      .def(nb::init<Runner&, std::size_t>())
      .def("allocate_tensors", &Runner::allocate_tensors,
           "Plan for the inputs' present shapes. Needed at first, and after resizing.")
      .def("set_tensor", &Runner::set_tensor, "tensor_index"_a, "value"_a,
           "Copy an array into an input, whose type and shape it must have.")
      .def("invoke", &Runner::invoke, "timeout"_a = nb::none(),
           "Run the model, without the GIL. After `timeout` seconds, raise TimeoutError.")
      .def("get_tensor", &Runner::get_tensor, "tensor_index"_a, "A copy of an input or an output.")
      .def("reset_all_variables", &Runner::reset_all_variables,
           "Put the model's state back as it was before the first run.")
      .def("cancel", &Runner::cancel, "Make a run on another thread raise RuntimeError.")
      .def("_resize", &Runner::resize)
      .def("_shape", &Runner::shape)
      .def("_signature", &Runner::signature);
}

}  // namespace
}  // namespace neurun::python

NB_MODULE(_native, module) {
  // Programs keep interpreters in daemon threads and globals, which outlive the module.
  nanobind::set_leak_warnings(false);
  nanobind::register_exception_translator(neurun::python::translate);
  neurun::python::bind_descriptions(module);
  neurun::python::bind_models(module);
  neurun::python::bind_runner(module);
}
