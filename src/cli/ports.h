// Matches the values of a flag to a model's inputs or outputs.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "neurun/model.h"

namespace neurun::cli {

/// Signature::inputs or Signature::outputs.
using Side = std::vector<TensorInfo> Signature::*;

class PortValues {
 public:
  /// Places the values that start with `NAME=`. The others wait for place_rest().
  PortValues(const Model& model, const Signature& signature, Side side, std::string_view flag,
             const std::vector<std::string>& values);

  /// Gives them to the ports that have none, in order. Throws if there are too many, or if
  /// `needs_all` and there are too few.
  void place_rest(bool needs_all);

  std::vector<std::optional<std::string>> by_port;
  std::vector<std::string> unnamed;

 private:
  /// The port whose name starts the value, and that name's length.
  [[nodiscard]] std::optional<std::pair<std::size_t, std::size_t>> find(
      std::string_view value) const;
  [[nodiscard]] std::string listing() const;

  std::string flag_;
  const std::vector<TensorInfo>* ports_;
  /// Converters keep the author's names only in a named signature.
  std::vector<TensorInfo> other_names_;
};

}  // namespace neurun::cli
