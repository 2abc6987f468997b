#include "plan/schedule.h"

#include <algorithm>
#include <functional>

namespace neurun::core {
namespace {

/// The PEFT algorithm of Arabnejad and Barbosa.
class Scheduler {
 public:
  Scheduler(const Graph& graph, std::span<const Costs> processors)
      : graph_(graph),
        processors_(processors),
        remainders_(graph.node_limit(), std::vector<double>(processors.size())),
        places_(graph.node_limit()),
        ends_(graph.node_limit()),
        free_at_(processors.size()) {}

  std::vector<std::size_t> run() && {
    std::vector<NodeId> order = graph_.node_ids();
    std::vector<double> ranks(graph_.node_limit());
    for (std::size_t index = order.size(); index-- > 0;) {
      const NodeId id = order[index];
      find_remainders(id);
      ranks[id] = least_from(id, [](std::size_t /*place*/) { return 0.0; });
    }
    // A node ranks no lower than its readers, so this is still a running order.
    std::ranges::stable_sort(order, std::greater(), [&](NodeId id) { return ranks[id]; });
    for (const NodeId id : order) assign(id);
    return std::move(places_);
  }

 private:
  [[nodiscard]] double moving(ValueId id, std::size_t from, std::size_t to) const {
    const std::size_t bytes = graph_.type(id).bytes();
    if (from == to || bytes == 0) return 0;
    return processors_[from].transfer(bytes) + processors_[to].transfer(bytes);
  }

  /// The least time to the graph's end, of a node that can start on a processor at `start(place)`.
  [[nodiscard]] double least_from(NodeId id, const auto& start) const {
    double least = Costs::kNever;
    for (std::size_t place = 0; place < processors_.size(); ++place) {
      least = std::min(least, start(place) + processors_[place].nodes[id] + remainders_[id][place]);
    }
    return least;
  }

  void find_remainders(NodeId id) {
    for (std::size_t place = 0; place < processors_.size(); ++place) {
      double& remainder = remainders_[id][place];
      for (const ValueId output : graph_.node(id).outputs) {
        const auto arrival = [&](std::size_t to) { return moving(output, place, to); };
        if (graph_.is_output(output)) remainder = std::max(remainder, arrival(0));
        for (const NodeId user : graph_.users(output)) {
          remainder = std::max(remainder, least_from(user, arrival));
        }
      }
    }
  }

  [[nodiscard]] double earliest_end(NodeId id, std::size_t place) const {
    double start = free_at_[place];
    for (const ValueId input : graph_.node(id).inputs) {
      if (input == kOmitted || graph_.value(input).constant) continue;
      const NodeId maker = graph_.producer(input);
      start =
          std::max(start, maker == kNoNode ? moving(input, 0, place)
                                           : ends_[maker] + moving(input, places_[maker], place));
    }
    return start + processors_[place].nodes[id];
  }

  void assign(NodeId id) {
    double best = Costs::kNever;
    for (std::size_t place = 0; place < processors_.size(); ++place) {
      const double end = earliest_end(id, place);
      if (end + remainders_[id][place] >= best) continue;
      best = end + remainders_[id][place];
      places_[id] = place;
      ends_[id] = end;
    }
    free_at_[places_[id]] = ends_[id];
  }

  const Graph& graph_;
  std::span<const Costs> processors_;
  /// By node and processor: the least time from the node's end there to the graph's.
  std::vector<std::vector<double>> remainders_;
  std::vector<std::size_t> places_;
  std::vector<double> ends_;
  std::vector<double> free_at_;
};

}  // namespace

std::vector<std::size_t> schedule(const Graph& graph, std::span<const Costs> processors) {
  return Scheduler(graph, processors).run();
}

}  // namespace neurun::core
