#include "cli/reports/provenance.h"

#include <algorithm>

#include "cli/numbers.h"
#include "cli/reports/operation_kinds.h"

namespace neurun::cli {
namespace {

bool is_quantized(const TensorDetails& tensor) {
  return !is_float(tensor.info.dtype) && !tensor.info.quantization.scales.empty();
}

bool other_graphs_quantize(const Model& model) {
  for (std::uint32_t graph = 1; graph < model.graph_count(); ++graph) {
    if (std::ranges::any_of(model.tensors(graph), is_quantized)) return true;
  }
  return false;
}

}  // namespace

Provenance::Provenance(const Model& model, std::uint32_t graph)
    : tensors_(model.tensors(graph)),
      operations_(model.operations(graph)),
      exactness_(tensors_.size(), Exactness::kExact) {
  const bool calls_quantize = other_graphs_quantize(model);
  const auto at = [&](std::int32_t tensor) -> auto& {
    return tensors_[static_cast<std::size_t>(tensor)];
  };
  const auto quantized = [&](std::int32_t tensor) {
    return has(tensor) && is_quantized(at(tensor));
  };
  for (const OperationInfo& operation : operations_) {
    const bool quantizes = always_quantizes(operation.name) ||
                           (calls_quantize && calls_a_graph(operation.name)) ||
                           std::ranges::any_of(operation.inputs, quantized) ||
                           std::ranges::any_of(operation.outputs, quantized);
    Exactness inherited = Exactness::kExact;
    for (const std::int32_t input : operation.inputs) {
      if (!has(input)) continue;
      const Exactness own = exactness(at(input).info.index);
      const bool may_flip = own != Exactness::kExact && is_float(at(input).info.dtype);
      inherited = std::max(inherited, quantizes && may_flip ? Exactness::kStepped : own);
    }
    for (const std::int32_t output : operation.outputs) {
      if (!has(output)) continue;
      const bool rounds = is_float(at(output).info.dtype) && !only_recodes(operation.name);
      exactness_[static_cast<std::size_t>(output)] =
          std::max(inherited, rounds ? Exactness::kRounded : Exactness::kExact);
    }
  }
}

Provenance::Origin Provenance::origin(std::uint32_t tensor) const {
  auto wanted = static_cast<std::int32_t>(tensor);
  for (auto operation = operations_.rbegin(); operation != operations_.rend(); ++operation) {
    const auto port = std::ranges::find(operation->outputs, wanted);
    if (port == operation->outputs.end()) continue;
    if (operation->inputs.empty() || !only_recodes(operation->name)) {
      return {operation->name, static_cast<std::size_t>(port - operation->outputs.begin())};
    }
    wanted = operation->inputs[0];
  }
  return {};
}

}  // namespace neurun::cli
