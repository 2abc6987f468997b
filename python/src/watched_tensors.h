#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "neurun/model.h"

namespace neurun::python {

/// The last numbers of each tensor of the graphs other than the main one, which cannot be made
/// outputs. Calibration reads them.
class WatchedTensors {
 public:
  /// A model whose runs fill this in.
  [[nodiscard]] Model watch(Model model) const;
  /// Nothing until its graph has run.
  [[nodiscard]] std::optional<TensorRef> find(std::int64_t index, std::int64_t graph) const;

 private:
  struct Copy {
    DType dtype = DType::kFloat32;
    Dims shape;
    std::vector<std::byte> bytes;
  };
  using Copies = std::map<std::pair<std::int64_t, std::int64_t>, Copy>;

  std::shared_ptr<Copies> copies_ = std::make_shared<Copies>();
};

}  // namespace neurun::python
