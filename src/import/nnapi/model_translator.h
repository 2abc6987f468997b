#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <span>
#include <tuple>
#include <vector>

#include "graph/model.h"
#include "import/nnapi/translation.h"

namespace neurun::nnapi {

/// Turns a finished model, and those that it refers to, into graphs. Use an object once.
class ModelTranslator {
 public:
  /// `inputs` has an entry for each input of the model. Settled ones are no inputs of the result.
  /// The result is of no use unless needed_inputs() and refusals() are empty afterwards.
  core::Model translate(const Definition& model, std::vector<Fact> inputs);

  /// The inputs that are parameters of an operation and were not settled.
  [[nodiscard]] const std::set<std::uint32_t>& needed_inputs() const { return needed_inputs_; }
  /// Why operations of the main model could not be translated, by their indexes.
  [[nodiscard]] const std::map<std::uint32_t, Error>& refusals() const { return refusals_; }

  std::uint32_t add_graph(const Definition& model, std::span<const Fact> arguments);

 private:
  /// A model can be translated once for each distinct set of settled arguments.
  static constexpr std::size_t kMaxGraphs = 1 << 16;

  using FactKey = std::tuple<bool, std::uintptr_t, Dimensions, std::optional<std::uint32_t>>;

  void add_operation(Translation::Scope& scope, std::uint32_t index);

  core::Model result_;
  std::map<std::pair<const Definition*, std::vector<FactKey>>, std::uint32_t> translated_;
  /// Keeps the addresses in the keys from being used again.
  std::vector<Fact> kept_;
  std::set<std::uint32_t> needed_inputs_;
  std::map<std::uint32_t, Error> refusals_;
};

/// Such as "operation 3 (CONV_2D)".
std::string describe_operation(const Definition& model, std::size_t index);

/// The indexes of the operations, each after those that it reads from, and otherwise as they were
/// added. Throws unless every operand is written exactly once and there is no cycle.
std::vector<std::uint32_t> running_order(const Definition& model);

}  // namespace neurun::nnapi
