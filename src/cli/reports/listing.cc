#include "cli/reports/listing.h"

#include "cli/text.h"

namespace neurun::cli {

std::string ListedGraph::type_of(std::int32_t tensor) const {
  if (tensor < 0 || tensor >= std::ssize(tensors)) return "";
  const TensorDetails& details = tensors[static_cast<std::size_t>(tensor)];
  if (details.role == TensorRole::kResource) return "resource";
  return format_type(details.info.dtype, details.info.shape_signature);
}

Listing::Listing(const Model& model, Profile of_steps)
    : profile(std::move(of_steps)), constant_bytes(model.constant_bytes()) {
  const auto steps = profile.steps_by_operation();
  for (std::uint32_t index = 0; index < model.graph_count(); ++index) {
    ListedGraph& graph = graphs.emplace_back();
    graph.tensors = model.tensors(index);
    for (OperationInfo& operation : model.operations(index)) {
      const auto step = steps.find({index, graph.operations.size()});
      graph.operations.push_back(
          {std::move(operation), step == steps.end() ? std::nullopt : std::optional(step->second)});
    }
  }
}

}  // namespace neurun::cli
