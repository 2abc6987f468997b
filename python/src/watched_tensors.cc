#include "watched_tensors.h"

namespace neurun::python {

Model WatchedTensors::watch(Model model) const {
  for (std::uint32_t graph = 1; graph < model.graph_count(); ++graph) {
    std::vector<std::uint32_t> indexes;
    for (const TensorDetails& tensor : model.tensors(graph)) {
      const bool varies = tensor.role == TensorRole::kComputed || tensor.role == TensorRole::kInput;
      if (varies && tensor.info.dtype != DType::kString) indexes.push_back(tensor.info.index);
    }
    model = model.with_watcher(
        graph, indexes, [copies = copies_, graph](std::uint32_t index, const TensorRef& tensor) {
          Copy& copy = (*copies)[{graph, index}];
          copy.bytes.assign(tensor.bytes.begin(), tensor.bytes.end());
          copy.shape.assign(tensor.shape.begin(), tensor.shape.end());
          copy.dtype = tensor.dtype;
        });
  }
  return model;
}

std::optional<TensorRef> WatchedTensors::find(std::int64_t index, std::int64_t graph) const {
  const auto found = copies_->find({graph, index});
  if (found == copies_->end()) return std::nullopt;
  return TensorRef{found->second.dtype, found->second.shape, found->second.bytes};
}

}  // namespace neurun::python
