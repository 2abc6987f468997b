#include <algorithm>
#include <set>
#include <unordered_map>

#include "api/bridge.h"
#include "api/custom_op.h"
#include "api/model_impl.h"
#include "api/options/compile.h"
#include "base/buffer.h"
#include "base/file.h"
#include "base/thread_pool.h"
#include "graph/print.h"
#include "graph/unsupported.h"
#include "import/load.h"
#include "weights/weight_store.h"

namespace neurun {
namespace {

using Ports = std::vector<core::Signature::Port>;
/// The first place of each value in a list.
using Positions = std::unordered_map<core::ValueId, std::size_t>;

Positions positions_of(const std::vector<core::ValueId>& values) {
  Positions positions;
  for (std::size_t i = 0; i < values.size(); ++i) positions.emplace(values[i], i);
  return positions;
}

Ports ports_of(const core::Graph& graph, const std::vector<core::ValueId>& values) {
  Ports ports;
  for (const core::ValueId id : values) ports.push_back({graph.value(id).name, id});
  return ports;
}

std::vector<std::size_t> locate(const Ports& ports, const Positions& positions) {
  std::vector<std::size_t> places;
  for (const core::Signature::Port& port : ports) {
    const auto found = positions.find(port.value);
    core::require(found != positions.end(),
                  "a signature's tensor {} is not an input or output of its graph",
                  core::quote(port.name));
    places.push_back(found->second);
  }
  return places;
}

std::vector<TensorInfo> describe_ports(const core::Graph& graph, const Ports& ports) {
  std::vector<TensorInfo> infos;
  for (const core::Signature::Port& port : ports) {
    infos.emplace_back(describe_tensor(graph, port.value)).alias = port.name;
  }
  return infos;
}

}  // namespace

core::Shape initial_shape(const core::Value& value) {
  core::Shape shape;
  for (const std::int64_t extent : value.default_shape.value_or(value.type.shape)) {
    shape.push_back(extent == core::Shape::kUnknown ? 1 : extent);
  }
  return shape;
}

TensorInfo describe_tensor(const core::Graph& graph, core::ValueId id) {
  const core::Value& value = graph.value(id);
  const core::Shape shape = initial_shape(value);
  return {.name = value.name,
          .alias = value.name,
          .index = id,
          .dtype = value.type.dtype,
          .shape = Dims(shape.begin(), shape.end()),
          .shape_signature = Dims(value.type.shape.begin(), value.type.shape.end()),
          .quantization = to_public(value.type.quant)};
}

Model::Impl::Impl(core::Model verified)
    : model(std::move(verified)), states(find_state_tensors(model)) {
  std::vector<std::pair<Positions, Positions>> positions;
  positions.reserve(model.graphs.size());
  for (const core::Graph& graph : model.graphs) {
    positions.emplace_back(positions_of(graph.inputs()), positions_of(graph.outputs()));
  }
  const auto add = [&](const core::Signature& signature) {
    const core::Graph& graph = model.graphs[signature.graph];
    routes.push_back({.graph = signature.graph,
                      .inputs = locate(signature.inputs, positions[signature.graph].first),
                      .outputs = locate(signature.outputs, positions[signature.graph].second)});
    signatures.push_back({.name = signature.name,
                          .inputs = describe_ports(graph, signature.inputs),
                          .outputs = describe_ports(graph, signature.outputs),
                          .graph = signature.graph,
                          .unsupported = std::string(core::why_unsupported(graph))});
    for (const StateTensor& state : states[signature.graph]) {
      signatures.back().states.push_back(describe_tensor(graph, state.index));
    }
  };
  const core::Graph& main = model.graphs[0];
  add({.name = "",
       .inputs = ports_of(main, main.inputs()),
       .outputs = ports_of(main, main.outputs())});
  std::ranges::for_each(model.signatures, add);
}

std::size_t Model::Impl::find(std::string_view name) const {
  const auto found = std::ranges::find(signatures, name, &Signature::name);
  if (found != signatures.end()) return static_cast<std::size_t>(found - signatures.begin());
  std::string names;
  for (const core::Signature& signature : model.signatures) {
    names.append(names.empty() ? "" : ", ").append(core::quote(signature.name));
  }
  core::fail(ErrorCode::kInvalidArgument, "unknown signature {}; the model has {}",
             core::quote(name), names.empty() ? "none" : names);
}

Model ModelMaker::from(core::Model verified) {
  return Model(std::make_shared<const Model::Impl>(std::move(verified)));
}

Model Model::load(const std::string& path, const CustomOpRegistry& custom_ops) {
  return guarded([&] { return ModelMaker::from(core::load_model(path, to_core(custom_ops))); });
}

Model Model::load(std::span<const std::byte> bytes, const CustomOpRegistry& custom_ops) {
  return guarded([&] {
    return ModelMaker::from(
        core::load_model(core::SharedBytes::copy_of(bytes), to_core(custom_ops)));
  });
}

const Signature& Model::signature(std::string_view name) const {
  return impl_->signatures[impl_->find(name)];
}

std::span<const Signature> Model::signatures() const {
  return std::span(impl_->signatures).subspan(1);
}

std::string Model::to_text() const {
  return guarded([&] { return core::to_text(impl_->model); });
}

std::string Model::to_dot(bool with_constants) const {
  return guarded([&] { return core::to_dot(impl_->model, with_constants); });
}

CompiledModel::CompiledModel(const Model& model, const Options& options)
    : impl_(guarded([&] {
        core::Model graphs = with_state_inputs(model.impl_->model, model.impl_->states);
        return std::make_shared<const Impl>(
            Impl{.source = model, .compiled = core::compile(std::move(graphs), options)});
      })) {}

const Model& CompiledModel::model() const { return impl_->source; }

int CompiledModel::threads() const { return impl_->compiled->pool().threads(); }

std::size_t CompiledModel::memory_limit() const { return impl_->compiled->budget()->limit(); }

MemoryReport CompiledModel::memory() const {
  const core::CompiledModel& compiled = *impl_->compiled;
  MemoryReport report{.packed_weights = compiled.weights().bytes()};
  std::set<const core::File*> counted{nullptr};
  for (const core::SourceFile& source : compiled.model().files) {
    const core::File* file = source.bytes.file();
    if (counted.insert(file).second) report.files += file->kept_bytes();
  }
  report.tensors =
      std::max(compiled.budget()->used(), report.packed_weights) - report.packed_weights;
  return report;
}

std::string CompiledModel::to_text() const {
  return guarded([&] { return core::to_text(impl_->compiled->model()); });
}

std::string CompiledModel::to_dot(bool with_constants) const {
  return guarded([&] { return core::to_dot(impl_->compiled->model(), with_constants); });
}

}  // namespace neurun
