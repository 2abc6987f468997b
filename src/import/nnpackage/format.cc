#include "import/nnpackage/format.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "graph/unsupported.h"
#include "import/foreign.h"
#include "import/limits.h"
#include "import/nnpackage/manifest.h"
#include "import/nnpackage/package.h"
#include "import/tflite/file.h"
#include "import/tflite/format.h"
#include "ops/control/control_flow.h"
#include "ops/convert/convert.h"

namespace neurun::core::nnpackage {
namespace {

auto parse_file(Package& package, const std::string& path, auto&& parse) {
  const SharedBytes bytes = package.read(path);
  return with_context([&] { return quote(path); },
                      [&] {
                        require(bytes.size() <= limits::kPackageTextBytes,
                                "it is past the limit of {} bytes", limits::kPackageTextBytes);
                        return parse({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
                      });
}

/// Builds the graph that calls each model once.
class Wiring {
 public:
  Wiring(const Model& model, const std::vector<std::uint32_t>& main_graphs) : model_(&model) {
    for (const std::uint32_t index : main_graphs) {
      const Graph& callee = model.graphs[index];
      Node call{.op = ops::Call{{}, index},
                .inputs = std::vector(callee.inputs().size(), kOmitted),
                .outputs = {},
                .origin = static_cast<std::uint32_t>(calls_.size())};
      for (const ValueId id : callee.outputs()) call.outputs.push_back(add_like(callee.value(id)));
      calls_.push_back(std::move(call));
    }
  }

  Graph build(const Manifest& manifest) && {
    std::vector<ValueId> inputs;
    for (const Port port : manifest.inputs) {
      inputs.push_back(add_like(parameter(port)));
      feed(port, inputs.back());
    }
    for (const auto& [output, input] : manifest.connections) {
      feed(input, converted(result(output), parameter(input), input.model));
    }
    std::vector<ValueId> outputs;
    outputs.reserve(manifest.outputs.size());
    for (const Port port : manifest.outputs) outputs.push_back(result(port));
    require(!outputs.empty(), "a package of several models needs pkg-outputs");
    for (Node& call : calls_) {
      const auto unfed = std::ranges::find(call.inputs, kOmitted);
      require(unfed == call.inputs.end(), "nothing feeds the input {}",
              Port{call.origin, static_cast<std::uint32_t>(unfed - call.inputs.begin())});
      graph_.add_node(std::move(call));
    }
    graph_.set_inputs(std::move(inputs));
    graph_.set_outputs(std::move(outputs));
    return std::move(graph_);
  }

 private:
  ValueId add_like(const Value& value) {
    return graph_.add_value(
        {.type = value.type, .name = value.name, .default_shape = value.default_shape});
  }

  [[nodiscard]] const Value& parameter(Port port) const {
    require(port.model < calls_.size() && port.index < calls_[port.model].inputs.size(),
            "there is no input {}", port);
    const Graph& callee = model_->graphs[calls_[port.model].op.as<ops::Call>()->graph];
    return callee.value(callee.inputs()[port.index]);
  }

  [[nodiscard]] ValueId result(Port port) const {
    require(port.model < calls_.size() && port.index < calls_[port.model].outputs.size(),
            "there is no output {}", port);
    return calls_[port.model].outputs[port.index];
  }

  void feed(Port port, ValueId value) {
    ValueId& input = calls_[port.model].inputs[port.index];
    require(input == kOmitted, "the input {} is fed twice", port);
    input = value;
  }

  // Models that were quantized one by one do not agree on the tensors between them.
  ValueId converted(ValueId value, const Value& wanted, std::uint32_t origin) {
    if (graph_.type(value).same_encoding(wanted.type)) return value;
    const ValueId result = add_like(wanted);
    const Op op = wanted.type.is_quantized() ? Op(ops::Quantize{}) : Op(ops::Dequantize{});
    graph_.add_node({op, {value}, {result}, origin});
    return result;
  }

  const Model* model_;
  Graph graph_;
  std::vector<Node> calls_;
};

Model import_package(Package& package, const CustomOps& custom_ops) {
  const Manifest manifest = parse_file(package, std::string(kManifestPath), parse_manifest);
  const bool connected = manifest.models.size() > 1;
  tflite::Assembly assembly;
  Model& model = assembly.model;
  if (connected) model.graphs.emplace_back();

  std::vector<std::uint32_t> main_graphs;
  for (const std::string& path : manifest.models) {
    main_graphs.push_back(static_cast<std::uint32_t>(model.graphs.size()));
    const SharedBytes bytes = package.read(path);
    with_context([&] { return quote(path); },
                 [&] {
                   if (!tflite::is_model_file(bytes)) {
                     refuse_foreign_file(bytes, tflite::format().name());
                   }
                   tflite::import_file(bytes, custom_ops, assembly);
                   if (connected) require_supported(model.graphs[main_graphs.back()]);
                 });
  }
  if (connected) {
    model.graphs[0] = with_context([] { return quote(kManifestPath); },
                                   [&] { return Wiring(model, main_graphs).build(manifest); });
    model.signatures.clear();  // They are ways into the parts, not into the package.
  }
  // As in Samsung's runtime, only the first config file counts.
  if (!manifest.configs.empty() && !manifest.configs[0].empty()) {
    model.default_options = parse_file(package, "metadata/" + manifest.configs[0], parse_config);
  }
  return std::move(model);
}

class PackageFormat final : public Format {
 public:
  [[nodiscard]] std::string_view name() const override { return "nnpackage"; }

  [[nodiscard]] bool recognizes(const ModelSource& source) const override {
    return source.is_folder || is_zip(source.bytes);
  }

  [[nodiscard]] Model import(const ModelSource& source,
                             const CustomOps& custom_ops) const override {
    const auto package = source.is_folder ? open_folder(source.path) : open_zip(source.bytes);
    return import_package(*package, custom_ops);
  }
};

}  // namespace

const Format& format() {
  static const PackageFormat kFormat;
  return kFormat;
}

}  // namespace neurun::core::nnpackage
