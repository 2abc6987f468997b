#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "api/state_tensors.h"
#include "exec/compiled_model.h"
#include "graph/model.h"
#include "neurun/model.h"

namespace neurun {

/// Where a signature's inputs and outputs stand among those of its graph.
struct Route {
  std::uint32_t graph = 0;
  std::vector<std::size_t> inputs{};
  std::vector<std::size_t> outputs{};
};

struct [[gnu::visibility("hidden")]] Model::Impl {
  explicit Impl(core::Model verified);

  /// The position of a signature in both lists. Throws for an unknown name.
  [[nodiscard]] std::size_t find(std::string_view name) const;

  core::Model model;
  StateTensors states;
  /// The main one comes first.
  std::vector<Signature> signatures;
  std::vector<Route> routes;
};

struct CompiledModel::Impl {
  Model source;
  std::shared_ptr<const core::CompiledModel> compiled;
};

/// For the front ends that load a model by themselves.
struct ModelMaker {
  static Model from(core::Model verified);
};

/// The shape that a value has until it is resized or inferred.
core::Shape initial_shape(const core::Value& value);

TensorInfo describe_tensor(const core::Graph& graph, core::ValueId id);

}  // namespace neurun
