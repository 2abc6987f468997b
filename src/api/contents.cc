// The calls of Model that look inside it.

#include <algorithm>
#include <set>

#include "api/bridge.h"
#include "api/model_impl.h"
#include "graph/unsupported.h"
#include "import/format.h"
#include "ops/control/state.h"
#include "ops/math/random.h"

namespace neurun {
namespace {

const core::Graph& graph_at(const core::Model& model, std::uint32_t graph) {
  if (graph >= model.graphs.size()) {
    core::fail(ErrorCode::kInvalidArgument, "there is no graph {}: the model has {}", graph,
               model.graphs.size());
  }
  return model.graphs[graph];
}

/// Null for a graph that was built in memory.
const core::SourceFile* file_of(const core::Model& model, std::uint32_t graph) {
  const core::SourceFile* found = nullptr;
  for (const core::SourceFile& file : model.files) {
    if (file.first_graph <= graph) found = &file;
  }
  return found;
}

/// The one that speaks for the whole model. A package of several has none.
const core::SourceFile* main_file(const core::Model& model) {
  return model.files.empty() || model.files[0].first_graph != 0 ? nullptr : model.files.data();
}

const core::Format& format_of(const core::SourceFile& file) {
  return core::format_of({.bytes = file.bytes});
}

TensorRole role_of(const core::Graph& graph, core::ValueId id) {
  if (id >= graph.value_count()) {
    core::fail(ErrorCode::kInvalidArgument, "there is no tensor {}", id);
  }
  if (graph.is_input(id)) return TensorRole::kInput;
  if (graph.value(id).constant) return TensorRole::kConstant;
  return graph.producer(id) == core::kNoNode ? TensorRole::kUnused : TensorRole::kComputed;
}

bool changes_state(const core::Graph& graph, const core::Node& node) {
  if (node.op.is<core::ops::TableImport>()) {
    return !std::ranges::all_of(node.inputs, [&](core::ValueId id) {
      return id == core::kOmitted || graph.value(id).constant;
    });
  }
  return node.op.is<core::ops::AssignVariable>();
}

std::vector<OperationInfo> list_nodes(const core::Graph& graph) {
  std::vector<OperationInfo> operations;
  for (const core::NodeId id : graph.node_ids()) {
    const core::Node& node = graph.node(id);
    operations.push_back({std::string(node.op.name()),
                          {node.inputs.begin(), node.inputs.end()},
                          {node.outputs.begin(), node.outputs.end()}});
  }
  return operations;
}

void require_values(const core::Graph& graph, std::span<const std::uint32_t> tensors) {
  for (const std::uint32_t tensor : tensors) {
    if (role_of(graph, tensor) == TensorRole::kUnused) {
      core::fail(ErrorCode::kInvalidArgument, "no operation gives {}",
                 core::describe(graph, tensor));
    }
  }
}

struct Watch {
  static constexpr std::string_view kName = "Watch";
  static constexpr bool kStateful = true;
  std::vector<std::uint32_t> indexes;
  TensorWatcher watcher;

  static void infer(core::InferContext& context) { context.expect_outputs(0); }
  void eval(const core::EvalContext& context) const {
    for (std::size_t i = 0; i < indexes.size(); ++i) watcher(indexes[i], to_ref(context.input(i)));
  }
};

}  // namespace

bool Model::is_stateful() const {
  return std::ranges::any_of(impl_->model.graphs, [](const core::Graph& graph) {
    return std::ranges::any_of(
        graph.node_ids(), [&](core::NodeId id) { return changes_state(graph, graph.node(id)); });
  });
}

std::uint32_t Model::graph_count() const {
  return static_cast<std::uint32_t>(impl_->model.graphs.size());
}

TensorDetails Model::tensor(std::uint32_t index, std::uint32_t graph) const {
  return guarded([&] {
    const core::Graph& source = graph_at(impl_->model, graph);
    const TensorRole role = role_of(source, index);
    TensorDetails tensor{describe_tensor(source, index), role};
    if (const core::SourceFile* file = file_of(impl_->model, graph)) {
      format_of(*file).restore_tensor(file->bytes, graph - file->first_graph, tensor);
    }
    return tensor;
  });
}

std::vector<TensorDetails> Model::tensors(std::uint32_t graph) const {
  return guarded([&] {
    const core::Graph& source = graph_at(impl_->model, graph);
    std::vector<TensorDetails> tensors;
    tensors.reserve(source.value_count());
    for (core::ValueId id = 0; id < source.value_count(); ++id) {
      tensors.push_back({describe_tensor(source, id), role_of(source, id)});
    }
    if (const core::SourceFile* file = file_of(impl_->model, graph)) {
      format_of(*file).restore_tensors(file->bytes, graph - file->first_graph, tensors);
    }
    return tensors;
  });
}

std::vector<OperationInfo> Model::operations(std::uint32_t graph) const {
  return guarded([&] {
    const core::Graph& source = graph_at(impl_->model, graph);
    const core::SourceFile* file = file_of(impl_->model, graph);
    if (file == nullptr) return list_nodes(source);
    auto stored = format_of(*file).list_operations(file->bytes, graph - file->first_graph, source);
    return stored ? std::move(*stored) : list_nodes(source);
  });
}

std::size_t Model::constant_bytes() const {
  std::set<core::Digest> counted;
  std::size_t bytes = 0;
  for (const core::Graph& graph : impl_->model.graphs) {
    for (core::ValueId id = 0; id < graph.value_count(); ++id) {
      const std::optional<core::SharedBytes>& constant = graph.value(id).constant;
      if (constant && counted.insert(constant->identity().digest).second) bytes += constant->size();
    }
  }
  return bytes;
}

TensorRef Model::constant(std::uint32_t tensor, std::uint32_t graph) const {
  const core::Graph& source = graph_at(impl_->model, graph);
  if (role_of(source, tensor) != TensorRole::kConstant) {
    core::fail(ErrorCode::kInvalidArgument, "{} is no constant", core::describe(source, tensor));
  }
  return to_ref(source.value(tensor).view());
}

Model Model::with_outputs(std::span<const std::uint32_t> tensors) const {
  return guarded([&] {
    core::Model model = impl_->model;
    core::Graph& main = model.graphs[0];
    require_values(main, tensors);
    std::vector<core::ValueId> outputs = main.outputs();
    outputs.insert(outputs.end(), tensors.begin(), tensors.end());
    main.set_outputs(std::move(outputs));
    return ModelMaker::from(std::move(model));
  });
}

Model Model::with_watcher(std::uint32_t graph, std::span<const std::uint32_t> tensors,
                          TensorWatcher watcher) const {
  return guarded([&] {
    const core::Graph& source = graph_at(impl_->model, graph);
    if (!core::why_unsupported(source).empty()) return *this;
    require_values(source, tensors);
    const std::vector indexes(tensors.begin(), tensors.end());
    core::Model model = impl_->model;
    model.graphs[graph].add_node(
        {Watch{indexes, std::move(watcher)}, indexes, {}, source.node_limit()});
    return ModelMaker::from(std::move(model));
  });
}

Model Model::with_seed(std::uint64_t seed) const {
  return guarded([&] {
    core::Model model = impl_->model;
    for (core::Graph& graph : model.graphs) {
      for (const core::NodeId id : graph.node_ids()) {
        const auto* seeds = graph.node(id).op.as<core::ops::NewSeeds>();
        if (seeds == nullptr || !seeds->is_arbitrary) continue;
        core::Node node = graph.node(id);
        node.op = core::ops::NewSeeds{.seed = seed, .is_arbitrary = true};
        graph.replace_node(id, std::move(node));
      }
    }
    return ModelMaker::from(std::move(model));
  });
}

Metadata Model::metadata() const {
  return guarded([&] {
    const core::Model& model = impl_->model;
    Metadata about;
    about.inputs.resize(model.graphs[0].inputs().size());
    about.outputs.resize(model.graphs[0].outputs().size());
    if (const core::SourceFile* file = main_file(model)) {
      core::with_context([] { return "the model's metadata"; },
                         [&] { format_of(*file).read_metadata(model, about); });
    }
    return about;
  });
}

std::string Model::attached_file(const std::string& name) const {
  return guarded([&] {
    const core::SourceFile* file = main_file(impl_->model);
    const auto bytes =
        file == nullptr ? std::nullopt : format_of(*file).read_attached_file(impl_->model, name);
    if (!bytes) {
      core::fail(ErrorCode::kInvalidModel, "the model has no attached file {}", core::quote(name));
    }
    return std::string(reinterpret_cast<const char*>(bytes->data()), bytes->size());
  });
}

}  // namespace neurun
