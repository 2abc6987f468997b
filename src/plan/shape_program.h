#pragma once

#include <memory>
#include <vector>

#include "plan/segment.h"

namespace neurun::core {

/// A copy of a segment's graph whose shapes change in place.
struct Workspace {
  Graph graph;
  /// Off after a fitting that stopped halfway.
  bool is_whole = true;

  // Kept for their memory.
  std::vector<bool> is_changed{};
  std::vector<KnownInput> inputs{};
  std::vector<TensorType> outputs{};
};

/// All that is done to a rewritten graph for new extents: it infers the shapes, computes the
/// constants that follow from them, and checks what the rewrites assumed.
class ShapeProgram {
 public:
  /// Also rids the cutting's graph of the values that nothing needs, which renumbers the others.
  explicit ShapeProgram(Cutting& cutting);

  /// Gives the workspace, which began as a copy of `sample`, the shapes that follow from `extents`.
  /// False if the rewrites do not hold for those, or if they do not fit the model at all.
  [[nodiscard]] bool fit(Workspace& workspace, const Graph& sample, const Extents& extents,
                         const std::shared_ptr<MemoryBudget>& budget) const;

 private:
  class Builder;
  class Fitting;

  /// A node of the graph, or else one of `asides_`.
  struct Instruction {
    std::uint32_t index;
    bool is_aside;
  };

  std::vector<Instruction> instructions_;
  std::vector<Node> asides_;
  std::vector<ValueId> assumed_;
  std::vector<std::pair<ValueId, Shape>> declared_;
};

}  // namespace neurun::core
