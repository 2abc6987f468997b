// neurun._native. Its types are declared in python/neurun/_native.pyi.

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <memory>

#include "caller.h"
#include "decoder.h"
#include "device_tensor.h"
#include "gil.h"
#include "neurun/neurun.h"
#include "runner.h"
#include "running.h"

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

/// The exception says in `is_unsupported` whether the fault is something that neurun lacks.
void set_exception(nb::handle type, const Error& error) {
  const nb::object exception = type(to_text(error.what()));
  exception.attr("is_unsupported") = error.code() == ErrorCode::kUnsupported;
  PyErr_SetObject(type.ptr(), exception.ptr());
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const RunFailure& error) {
    set_exception(PyExc_RuntimeError, error);
  } catch (const Error& error) {
    set_exception(exception_type(error.code()), error);
  }
}

std::string to_std_string(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

void bind_descriptions(nb::module_& module) {
  nb::class_<TensorInfo>(module, "TensorInfo")
      .def_prop_ro("name", [](const TensorInfo& info) { return to_text(info.name); })
      .def_prop_ro("alias", [](const TensorInfo& info) { return to_text(info.alias); })
      .def_ro("index", &TensorInfo::index)
      .def_prop_ro("dtype", [](const TensorInfo& info) { return to_text(to_string(info.dtype)); })
      .def_ro("shape", &TensorInfo::shape)
      .def_ro("shape_signature", &TensorInfo::shape_signature)
      .def_prop_ro("scales", [](const TensorInfo& info) { return info.quantization.scales; })
      .def_prop_ro("zero_points",
                   [](const TensorInfo& info) { return info.quantization.zero_points; })
      .def_prop_ro("axis", [](const TensorInfo& info) { return info.quantization.axis; });

  nb::class_<Signature>(module, "Signature")
      .def_prop_ro("name", [](const Signature& signature) { return to_text(signature.name); })
      .def_ro("graph", &Signature::graph)
      .def_ro("unsupported", &Signature::unsupported)
      .def_ro("inputs", &Signature::inputs, nb::rv_policy::copy)
      .def_ro("outputs", &Signature::outputs, nb::rv_policy::copy)
      .def_ro("states", &Signature::states, nb::rv_policy::copy);

  nb::class_<Sparsity::Level>(module, "SparseLevel")
      .def_ro("is_sparse", &Sparsity::Level::is_sparse)
      .def_ro("dense_size", &Sparsity::Level::dense_size)
      .def_ro("segments", &Sparsity::Level::segments)
      .def_ro("indexes", &Sparsity::Level::indexes);

  nb::class_<Sparsity>(module, "Sparsity")
      .def_ro("traversal_order", &Sparsity::traversal_order)
      .def_ro("block_map", &Sparsity::block_map)
      .def_ro("levels", &Sparsity::levels);

  nb::class_<TensorDetails>(module, "Tensor")
      .def_ro("info", &TensorDetails::info)
      .def_ro("sparsity", &TensorDetails::sparsity)
      .def_ro("block_size", &TensorDetails::block_size)
      .def_prop_ro("is_computed",
                   [](const TensorDetails& tensor) { return tensor.role == TensorRole::kComputed; })
      .def_prop_ro("is_resource", [](const TensorDetails& tensor) {
        return tensor.role == TensorRole::kResource;
      });

  nb::class_<OperationInfo>(module, "Operation")
      .def_prop_ro("name", [](const OperationInfo& operation) { return to_text(operation.name); })
      .def_ro("inputs", &OperationInfo::inputs)
      .def_ro("outputs", &OperationInfo::outputs);
}

void bind_metadata(nb::module_& module) {
  nb::class_<DeclaredExtent>(module, "DeclaredExtent")
      .def_ro("size", &DeclaredExtent::size)
      .def_prop_ro("name", [](const DeclaredExtent& extent) { return to_text(extent.name); });

  nb::class_<TensorMetadata>(module, "TensorMetadata")
      .def_ro("shape", &TensorMetadata::shape, nb::rv_policy::copy);

  const auto text = [](std::string Metadata::* member) {
    return [member](const Metadata& about) { return to_text(about.*member); };
  };
  nb::class_<Metadata>(module, "Metadata")
      .def_prop_ro("name", text(&Metadata::name))
      .def_prop_ro("description", text(&Metadata::description))
      .def_prop_ro("version", text(&Metadata::version))
      .def_prop_ro("producer", text(&Metadata::producer))
      .def_prop_ro("domain", text(&Metadata::domain))
      .def_prop_ro("graph_description", text(&Metadata::graph_description))
      .def_prop_ro("properties",
                   [](const Metadata& about) {
                     nb::dict properties;
                     for (const auto& [key, value] : about.properties) {
                       properties[to_text(key)] = to_text(value);
                     }
                     return properties;
                   })
      .def_prop_ro("files",
                   [](const Metadata& about) {
                     nb::list names;
                     for (const std::string& name : about.files) names.append(to_text(name));
                     return names;
                   })
      .def_ro("defaults", &Metadata::defaults, nb::rv_policy::copy)
      .def_ro("inputs", &Metadata::inputs, nb::rv_policy::copy)
      .def_ro("outputs", &Metadata::outputs, nb::rv_policy::copy);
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
                    Py_buffer buffer{};
                    if (PyObject_GetBuffer(content.ptr(), &buffer, PyBUF_SIMPLE) != 0)
                      throw nb::python_error();
                    const std::unique_ptr<Py_buffer, decltype(&PyBuffer_Release)> held(
                        &buffer, PyBuffer_Release);
                    return Model::load({static_cast<const std::byte*>(buffer.buf),
                                        static_cast<std::size_t>(buffer.len)});
                  })
      .def("main_signature", [](const Model& model) { return model.signature(); })
      .def("signatures",
           [](const Model& model) {
             return std::vector(model.signatures().begin(), model.signatures().end());
           })
      .def("metadata", &Model::metadata)
      .def("attached_file",
           [](const Model& model, const std::string& name) {
             const std::string contents = model.attached_file(name);
             return nb::bytes(contents.data(), contents.size());
           })
      .def("with_seed", &Model::with_seed)
      .def("is_stateful", &Model::is_stateful)
      .def("graph_count", &Model::graph_count)
      .def("tensor", &Model::tensor)
      .def("tensors", &Model::tensors)
      .def("operations", &Model::operations)
      .def("with_outputs", [](const Model& model, const std::vector<std::uint32_t>& tensors) {
        return model.with_outputs(tensors);
      });

  nb::class_<CompiledModel>(module, "CompiledModel")
      .def("__init__", [](CompiledModel* self, const Model& model, const Options& options) {
        without_gil([&](Interrupter& /*unused*/) { new (self) CompiledModel(model, options); });
      });

  module.def("has_device",
             [](const std::string& backend) { return list_devices(backend).front().usable; });
}

void bind_runner(nb::module_& module) {
  nb::class_<Runner>(module, "Runner")
      .def(nb::init<Model, Options, bool>())
      .def("allocate", &Runner::allocate)
      .def("is_allocated", &Runner::is_allocated)
      .def("resize", [](Runner& runner, std::int64_t index, const Dims& shape,
                        std::int64_t graph) { runner.resize(index, shape, graph); })
      .def("call", &Runner::call)
      .def("set_tensor", &Runner::set_tensor, "index"_a, "value"_a.none(), "graph"_a)
      .def("invoke", &Runner::invoke, "timeout"_a.none(), "graph"_a)
      .def("get_tensor", &Runner::get_tensor)
      .def("reset_all_variables", &Runner::reset_all_variables)
      .def("cancel", &Runner::cancel)
      .def("shape", &Runner::shape)
      .def("view", [](nb::pointer_and_handle<Runner> self, std::int64_t index) {
        return self.p->view(index, self.h);
      });
}

void bind_caller(nb::module_& module) {
  nb::class_<StopFlag>(module, "StopFlag")
      .def(nb::init<>())
      .def_prop_rw(
          "is_set", [](const StopFlag& flag) { return flag.is_set.load(); },
          [](StopFlag& flag, bool is_set) { flag.is_set = is_set; });

  nb::class_<Caller>(module, "Caller")
      .def(nb::init<const CompiledModel&>())
      .def("call", &Caller::call, "signature"_a, "values"_a, "timeout"_a.none(), "stop"_a.none(),
           "rooms"_a = nb::list())
      .def("reset", &Caller::reset);
}

}  // namespace
}  // namespace neurun::python

NB_MODULE(_native, module) {
  // Programs keep interpreters in daemon threads and globals, which outlive the module.
  nanobind::set_leak_warnings(false);
  nanobind::register_exception_translator(neurun::python::translate);
  neurun::python::watch_the_process();
  neurun::python::load_numpy();
  neurun::python::bind_descriptions(module);
  neurun::python::bind_metadata(module);
  neurun::python::bind_models(module);
  neurun::python::bind_runner(module);
  neurun::python::bind_caller(module);
  neurun::python::bind_decoder(module);
  neurun::python::bind_device_tensor(module);
  module.attr("version") = NEURUN_VERSION;
}
