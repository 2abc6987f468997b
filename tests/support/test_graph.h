#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "graph/model.h"

namespace neurun::test {

/// Builds a graph by hand, and infers shapes as it goes wherever they are known.
class TestGraph {
 public:
  core::ValueId input(const core::TensorType& type);
  /// The values are real ones, whatever the type.
  core::ValueId constant(const core::TensorType& type, const std::vector<double>& values);
  core::ValueId integers(const std::vector<std::int64_t>& values);
  core::ValueId integers(const core::Shape& shape, const std::vector<std::int64_t>& values);

  /// The result has the type and quantization of `like`, or else of the first input.
  core::ValueId add(core::Op op, std::vector<core::ValueId> inputs,
                    const std::optional<core::TensorType>& like = std::nullopt);
  std::vector<core::ValueId> add_many(core::Op op, std::vector<core::ValueId> inputs,
                                      const std::vector<core::TensorType>& like);

  [[nodiscard]] core::TensorType type(core::ValueId id) const { return graph_.type(id); }
  [[nodiscard]] core::Shape shape(core::ValueId id) const { return graph_.type(id).shape; }
  [[nodiscard]] core::Graph& graph() { return graph_; }

  [[nodiscard]] core::Graph finish(std::vector<core::ValueId> outputs) const;
  [[nodiscard]] core::Model model(std::vector<core::ValueId> outputs) const {
    return {.graphs = {finish(std::move(outputs))}};
  }

 private:
  core::Graph graph_;
};

inline core::TensorType floats(const core::Shape& shape) { return {DType::kFloat32, shape}; }

}  // namespace neurun::test
