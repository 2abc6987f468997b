#include "plan/aliases.h"

#include <algorithm>
#include <numeric>

#include "ops/join.h"
#include "tensor/values.h"

namespace neurun::core {
namespace {

std::vector<Port> ports_of(const Graph& graph, const Group& group) {
  std::vector<Port> ports;
  for (const NodeId id : group.nodes) {
    for (const ValueId input : graph.node(id).inputs) {
      const bool is_inner =
          input != kOmitted &&
          std::binary_search(group.nodes.begin(), group.nodes.end(), graph.producer(input));
      if (!is_inner) ports.push_back({.value = input, .pitch = 0});
    }
  }
  for (const ValueId output : graph.node(group.nodes.back()).outputs) {
    ports.push_back({.value = output, .pitch = 0});
  }
  return ports;
}

class AliasFinder {
 public:
  AliasFinder(const Graph& graph, std::span<const PlacedGroup> groups)
      : graph_(graph), leader_(graph.value_count()), families_(graph.value_count()) {
    std::iota(leader_.begin(), leader_.end(), 0);
    for (ValueId id = 0; id < graph.value_count(); ++id) {
      families_[id].home = {id};
      families_[id].is_outside = is_outside(id);
    }
    for (const PlacedGroup& placed : groups)
      steps_.push_back({&placed, ports_of(graph, placed.group)});
  }

  void share() {
    std::erase_if(steps_, [&](const AliasedStep& step) { return merge_reshape(step); });
    for (const AliasedStep& step : steps_) {
      for (const Port& port : step.ports) {
        if (port.value != kOmitted && !step.placed->group.takes_pitch) {
          family(port.value).takes_pitch = false;
        }
      }
    }
    // In these orders a whole always has its place before its parts ask for theirs.
    std::for_each(steps_.rbegin(), steps_.rend(), [&](AliasedStep& step) { place_concat(step); });
    for (AliasedStep& step : steps_) place_split(step);
    std::erase_if(steps_, [&](const AliasedStep& step) { return copies_nothing(step); });
  }

  Aliases finish(bool overwrite) && {
    Aliases aliases{.homes = {}, .steps = std::move(steps_)};
    for (ValueId id = 0; id < graph_.value_count(); ++id) aliases.homes.push_back(family(id).home);
    for (AliasedStep& step : aliases.steps) {
      for (Port& port : step.ports) {
        if (port.value != kOmitted) port.pitch = pitch_of(port.value);
      }
    }
    if (overwrite) overwrite_dying_inputs(aliases);
    return aliases;
  }

 private:
  /// Values that are the same bytes in different shapes.
  struct Family {
    Home home{};
    std::int64_t pitch = 0;  ///< Zero if dense.
    bool is_outside = false;
    bool is_part = false;
    bool takes_pitch = true;
  };

  [[nodiscard]] bool is_outside(ValueId id) const {
    return graph_.is_input(id) || graph_.is_output(id) || graph_.value(id).constant;
  }
  Family& family(ValueId id) { return families_[leader_[id]]; }
  std::int64_t pitch_of(ValueId id) {
    return family(id).pitch != 0 ? family(id).pitch : graph_.type(id).shape.last();
  }
  [[nodiscard]] const Node& first_node(const AliasedStep& step) const {
    return graph_.node(step.placed->group.nodes.front());
  }
  template <class T>
  [[nodiscard]] bool is_lone(const AliasedStep& step) const {
    const Group& group = step.placed->group;
    return group.nodes.size() == 1 && group.takes_pitch && first_node(step).op.is<T>();
  }

  bool merge_reshape(const AliasedStep& step) {
    const Node& node = first_node(step);
    if (step.placed->group.nodes.size() != 1 || !node.op.keeps_bytes()) return false;
    const ValueId output = node.outputs[0];
    Family& joined = family(node.inputs[0]);
    if (is_outside(output)) {
      if (joined.is_outside) return false;
      joined.is_outside = true;
      joined.home = {output};
    }
    const TensorType& from = graph_.type(node.inputs[0]);
    const TensorType& to = graph_.type(output);
    if (from.shape.last() != to.shape.last() || from.dtype != to.dtype) joined.takes_pitch = false;
    leader_[output] = leader_[node.inputs[0]];
    return true;
  }

  /// Puts each part that can lie inside the whole there.
  void place_parts(ValueId whole, int axis, std::span<Port> parts) {
    const TensorType& type = graph_.type(whole);
    const bool is_contiguous = type.shape.product(0, axis) == 1 && family(whole).pitch == 0;
    if (!is_contiguous && axis != type.shape.rank() - 1) return;
    Home home = family(whole).home;
    for (Port& port : parts) {
      const TensorType& part_type = graph_.type(port.value);
      Family& part = family(port.value);
      if (!part.is_outside && !part.is_part && part_type.same_encoding(type) &&
          (is_contiguous || part.takes_pitch)) {
        part.home = home;
        part.pitch = is_contiguous ? 0 : pitch_of(whole);
        part.is_part = port.in_place = true;
      }
      const std::int64_t run = part_type.shape.product(axis, type.shape.rank());
      home.offset += static_cast<std::size_t>(run) * size_of(type.dtype);
    }
  }

  void place_concat(AliasedStep& step) {
    if (!is_lone<ops::Concat>(step)) return;
    const ValueId whole = step.ports.back().value;
    const int axis =
        resolve_axis(first_node(step).op.as<ops::Concat>()->axis, graph_.type(whole).shape.rank());
    place_parts(whole, axis, std::span(step.ports).first(step.ports.size() - 1));
  }

  void place_split(AliasedStep& step) {
    if (!is_lone<ops::Split>(step)) return;
    const Node& node = first_node(step);
    const Value& axis = graph_.value(node.inputs[1]);
    if (!axis.constant) return;
    const int rank = graph_.type(node.inputs[0]).shape.rank();
    place_parts(node.inputs[0], resolve_axis(read_integers(axis.view())[0], rank),
                std::span(step.ports).last(node.outputs.size()));
  }

  [[nodiscard]] bool copies_nothing(const AliasedStep& step) const {
    const auto placed = static_cast<std::size_t>(std::count_if(
        step.ports.begin(), step.ports.end(), [](const Port& port) { return port.in_place; }));
    const Node& node = first_node(step);
    return placed != 0 && placed == (node.op.is<ops::Concat>() ? node.inputs : node.outputs).size();
  }

  /// Whether a value is all of some memory in the arena.
  bool owns_arena_memory(ValueId id) { return !family(id).is_outside && !family(id).is_part; }

  void overwrite_dying_inputs(Aliases& aliases) {
    std::vector<std::size_t> last_use(graph_.value_count());
    for (std::size_t index = 0; index < aliases.steps.size(); ++index) {
      for (const Port& port : aliases.steps[index].ports) {
        if (port.value != kOmitted) last_use[aliases.homes[port.value].owner] = index;
      }
    }
    std::vector<ValueId> inherited_from(graph_.value_count());
    std::iota(inherited_from.begin(), inherited_from.end(), 0);
    for (std::size_t index = 0; index < aliases.steps.size(); ++index) {
      const AliasedStep& step = aliases.steps[index];
      for (const ValueId input : step.placed->group.overwritable) {
        const ValueId output = step.ports.back().value;
        const ValueId owner = aliases.homes[input].owner;
        const auto reads = std::count_if(step.ports.begin(), step.ports.end(), [&](const Port& p) {
          return p.value != kOmitted && aliases.homes[p.value].owner == owner;
        });
        if (reads == 1 && last_use[owner] == index && owns_arena_memory(input) &&
            owns_arena_memory(output) &&
            graph_.type(input).bytes() == graph_.type(output).bytes()) {
          inherited_from[aliases.homes[output].owner] = inherited_from[owner];
          break;
        }
      }
    }
    for (Home& home : aliases.homes) home.owner = inherited_from[home.owner];
  }

  const Graph& graph_;
  std::vector<ValueId> leader_;
  std::vector<Family> families_;
  std::vector<AliasedStep> steps_;
};

}  // namespace

Aliases find_aliases(const Graph& graph, std::span<const PlacedGroup> groups, bool share) {
  AliasFinder finder(graph, groups);
  if (share) finder.share();
  return std::move(finder).finish(share);
}

}  // namespace neurun::core
