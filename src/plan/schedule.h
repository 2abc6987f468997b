// Sharing a graph among processors by earliest finish time.
#pragma once

#include <cstddef>
#include <limits>
#include <span>
#include <vector>

#include "graph/graph.h"

namespace neurun::core {

/// What things take on the host, or on one device, in seconds.
struct Costs {
  static constexpr double kNever = std::numeric_limits<double>::infinity();

  /// By node. kNever for those that it cannot run.
  std::vector<double> nodes{};
  /// Of an upload or a download. Zero for the host.
  double each_transfer = 0;
  double each_byte = 0;

  [[nodiscard]] double transfer(std::size_t bytes) const {
    return each_transfer + each_byte * static_cast<double>(bytes);
  }
};

/// The processor of each node, by node. The first is the host, which can run them all, holds the
/// inputs and needs the outputs. A node goes where it would finish earliest, counting the least
/// that the rest of the graph takes from there: a transfer may pay off only many nodes later.
std::vector<std::size_t> schedule(const Graph& graph, std::span<const Costs> processors);

}  // namespace neurun::core
