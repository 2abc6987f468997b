// A model's operations as its file has them, with the steps that run them.
#pragma once

#include <optional>
#include <vector>

#include "cli/reports/profile.h"
#include "neurun/model.h"

namespace neurun::cli {

struct ListedOperation {
  OperationInfo info;
  /// In Listing::profile.
  std::optional<std::size_t> step;
};

struct ListedGraph {
  std::vector<TensorDetails> tensors;
  std::vector<ListedOperation> operations;

  /// Such as "uint8[1,224,224,3]". Empty for an omitted tensor.
  [[nodiscard]] std::string type_of(std::int32_t tensor) const;
};

struct Listing {
  Listing(const Model& model, Profile of_steps);

  Profile profile;
  std::vector<ListedGraph> graphs;
  /// Of the constants, as they are in memory.
  std::size_t constant_bytes = 0;
};

}  // namespace neurun::cli
