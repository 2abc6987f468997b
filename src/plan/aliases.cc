#include "plan/aliases.h"

#include <algorithm>
#include <numeric>
#include <optional>

#include "ops/convert/convert.h"
#include "ops/tensor/join.h"
#include "ops/tensor/pad.h"
#include "ops/tensor/slice.h"
#include "tensor/values.h"

namespace neurun::core {
namespace {

/// Whether the node's only output is the bytes of its first input.
bool changes_no_bytes(const Graph& graph, const Node& node) {
  if (node.op.keeps_bytes()) return true;
  if (node.inputs.empty() || node.inputs[0] == kOmitted || node.outputs.size() != 1) return false;
  const TensorType& from = graph.type(node.inputs[0]);
  const TensorType& to = graph.type(node.outputs[0]);
  return (node.op.is<ops::Cast>() || node.op.is<ops::Pad>() || node.op.is<ops::Pack>() ||
          node.op.is<ops::Unpack>()) &&
         from.same_encoding(to) && from.bytes() == to.bytes();
}

/// The first element of a slice, if the node is one and takes an unbroken run of its input.
std::optional<std::int64_t> start_of_run(const Graph& graph, const Node& node) {
  const auto* strided = node.op.as<ops::StridedSlice>();
  if (strided == nullptr && !node.op.is<ops::Slice>()) return std::nullopt;
  std::vector<std::vector<std::int64_t>> bounds;
  for (const ValueId id : std::span(node.inputs).subspan(1)) {
    if (!graph.value(id).constant) return std::nullopt;
    bounds.push_back(read_integers(graph.value(id).view()));
  }
  const Shape& shape = graph.type(node.inputs[0]).shape;
  const std::vector<ops::AxisRun> runs = strided != nullptr
                                             ? strided->runs(shape, bounds[0], bounds[1], bounds[2])
                                             : ops::Slice::runs(shape, bounds[0], bounds[1]);
  std::int64_t start = 0;
  std::int64_t taken = 1;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    const ops::AxisRun& run = runs[static_cast<std::size_t>(axis)];
    const std::int64_t stride = shape.product(axis + 1, shape.rank());
    if (run.count > 1 && (run.step != 1 || taken != stride)) return std::nullopt;
    start += run.start * stride;
    taken *= run.count;
  }
  return start;
}

class AliasFinder {
 public:
  explicit AliasFinder(Draft& draft)
      : draft_(draft), leader_(draft.replicas.size()), families_(draft.replicas.size()) {
    std::iota(leader_.begin(), leader_.end(), 0);
    for (ReplicaId id = 0; id < families_.size(); ++id) {
      families_[id].home = {id};
      families_[id].is_outside = draft.is_outside(id);
    }
  }

  void share() {
    std::vector<DraftStep>& steps = draft_.steps;
    for (DraftStep& step : steps) step.is_idle = merge_reshape(step);
    for (const DraftStep& step : steps) {
      if (step.is_idle || takes_pitch(step)) continue;
      for (const ReplicaId id : step.replicas) {
        if (id != kOmitted) family(id).takes_pitch = false;
      }
    }
    // In these orders a whole always has its place before its parts ask for theirs.
    for (std::size_t index = steps.size(); index-- > 0;) place_concat(steps[index]);
    for (DraftStep& step : steps) {
      place_split(step);
      place_slice(step);
    }
  }

  std::vector<Home> finish() {
    for (DraftStep& step : draft_.steps) {
      for (std::size_t i = 0; i < step.ports.size(); ++i) {
        if (step.replicas[i] != kOmitted) step.ports[i].pitch = pitch_of(step.replicas[i]);
      }
    }
    std::vector<Home> homes;
    homes.reserve(families_.size());
    for (ReplicaId id = 0; id < families_.size(); ++id) homes.push_back(family(id).home);
    return homes;
  }

 private:
  /// Replicas that are the same bytes in different shapes.
  struct Family {
    Home home{};
    std::int64_t pitch = 0;  ///< Zero if dense.
    bool is_outside = false;
    bool takes_pitch = true;
  };

  Family& family(ReplicaId id) { return families_[leader_[id]]; }
  std::int64_t pitch_of(ReplicaId id) {
    return family(id).pitch != 0 ? family(id).pitch : draft_.type(id).shape.last();
  }
  static bool takes_pitch(const DraftStep& step) {
    return !step.transfer && step.placed->group.takes_pitch;
  }
  /// Null unless the step runs just one node.
  [[nodiscard]] const Node* lone_node(const DraftStep& step) const {
    const std::vector<NodeId>& nodes = step.placed->group.nodes;
    return !step.transfer && nodes.size() == 1 ? &draft_.graph.node(nodes.front()) : nullptr;
  }
  [[nodiscard]] bool can_share(ReplicaId a, ReplicaId b) const {
    const Replica& first = draft_.replicas[a];
    return first.layout == kRowMajor && first.is_stored_like(draft_.replicas[b]);
  }

  bool merge_reshape(const DraftStep& step) {
    const Node* node = lone_node(step);
    if (node == nullptr || !changes_no_bytes(draft_.graph, *node)) return false;
    const ReplicaId input = step.inputs().front();
    const ReplicaId output = step.outputs().front();
    const TensorType& from = draft_.type(input);
    const TensorType& to = draft_.type(output);
    const bool is_recoded = draft_.element_size(input) != size_of(from.dtype) ||
                            draft_.element_size(output) != size_of(to.dtype);
    if (!can_share(input, output) || (from.dtype != to.dtype && is_recoded)) return false;
    Family& joined = family(input);
    if (draft_.is_outside(output)) {
      if (joined.is_outside) return false;
      joined.is_outside = true;
      joined.home = {output};
    }
    if (from.shape.last() != to.shape.last() || from.dtype != to.dtype) joined.takes_pitch = false;
    leader_[output] = leader_[input];
    return true;
  }

  /// Null unless the step is one node that still has work to do, and can skip its parts in place.
  [[nodiscard]] const Node* copying_node(const DraftStep& step) const {
    return !step.is_idle && takes_pitch(step) ? lone_node(step) : nullptr;
  }

  [[nodiscard]] bool can_lie_in(ReplicaId whole, ReplicaId part) {
    return !family(part).is_outside && !family(part).home.is_part && can_share(whole, part) &&
           draft_.type(part).same_encoding(draft_.type(whole));
  }

  /// Puts each part that can lie inside the whole there. The parts are the ports [first, last).
  void place_parts(DraftStep& step, ReplicaId whole, std::int64_t given_axis, std::size_t first,
                   std::size_t last) {
    const Shape& shape = draft_.type(whole).shape;
    const int axis = resolve_axis(given_axis, shape.rank());
    const bool is_contiguous = shape.product(0, axis) == 1 && family(whole).pitch == 0;
    const bool has_axis = draft_.type(step.replicas[first]).shape.rank() == shape.rank();
    if (!is_contiguous && (!has_axis || axis != shape.rank() - 1)) return;
    Home home = family(whole).home;
    home.is_part = true;
    step.is_idle = true;
    for (std::size_t port = first; port < last; ++port) {
      const ReplicaId id = step.replicas[port];
      Family& part = family(id);
      if (can_lie_in(whole, id) && (is_contiguous || part.takes_pitch)) {
        part.home = home;
        part.pitch = is_contiguous ? 0 : pitch_of(whole);
        step.ports[port].in_place = true;
      } else {
        step.is_idle = false;
      }
      const Shape& extents = draft_.type(id).shape;
      const std::int64_t run = is_contiguous ? extents.elements() : extents.last();
      home.offset += static_cast<std::size_t>(run) * draft_.element_size(whole);
    }
  }

  void place_concat(DraftStep& step) {
    const Node* node = copying_node(step);
    if (node == nullptr) return;
    if (const auto* concat = node->op.as<ops::Concat>()) {
      place_parts(step, step.replicas.back(), concat->axis, 0, step.input_count);
    } else if (const auto* pack = node->op.as<ops::Pack>();
               pack != nullptr && step.device == nullptr) {
      place_parts(step, step.replicas.back(), pack->axis, 0, step.input_count);
    }
  }

  void place_split(DraftStep& step) {
    const Node* node = copying_node(step);
    if (node == nullptr) return;
    const auto place_along = [&](std::int64_t axis) {
      place_parts(step, step.replicas.front(), axis, step.input_count, step.ports.size());
    };
    if (node->op.is<ops::Split>()) {
      const Value& axis = draft_.graph.value(node->inputs[1]);
      if (axis.constant) place_along(read_integers(axis.view())[0]);
    } else if (const auto* unpack = node->op.as<ops::Unpack>();
               unpack != nullptr && step.device == nullptr) {
      place_along(unpack->axis);
    }
  }

  void place_slice(DraftStep& step) {
    constexpr std::size_t kHarmless = 4096;
    const Node* node = copying_node(step);
    const std::optional<std::int64_t> start =
        node != nullptr ? start_of_run(draft_.graph, *node) : std::nullopt;
    if (!start) return;
    const ReplicaId whole = step.replicas.front();
    const ReplicaId part = step.replicas.back();
    const Home& home = family(whole).home;
    // A small slice must not keep much of the arena from being reused.
    const bool holds_little = draft_.is_outside(home.owner) ||
                              draft_.bytes(home.owner) <= draft_.bytes(part) * 9 / 8 + kHarmless;
    if (!holds_little || family(whole).pitch != 0 || !can_lie_in(whole, part)) return;
    const std::size_t offset = static_cast<std::size_t>(*start) * draft_.element_size(whole);
    if (step.device != nullptr && offset % DeviceBackend::kLeastAlignment != 0) return;
    family(part).home = {home.owner, home.offset + offset, true};
    step.is_idle = true;
  }

  Draft& draft_;
  std::vector<ReplicaId> leader_;
  std::vector<Family> families_;
};

/// For each owner, the step that uses it after all other users have ended, if there is one.
std::vector<std::optional<StepId>> final_users(const Draft& draft, const Ancestry& ancestry,
                                               std::span<const Home> homes) {
  std::vector<std::optional<StepId>> last(homes.size());
  for (StepId index = 0; index < draft.steps.size(); ++index) {
    for (const ReplicaId id : draft.steps[index].replicas) {
      if (id != kOmitted) last[homes[id].owner] = index;
    }
  }
  for (StepId index = 0; index < draft.steps.size(); ++index) {
    for (const ReplicaId id : draft.steps[index].replicas) {
      if (id == kOmitted) continue;
      std::optional<StepId>& user = last[homes[id].owner];
      if (user && *user != index && !ancestry.precedes(index, *user)) user.reset();
    }
  }
  return last;
}

}  // namespace

std::vector<Home> find_aliases(Draft& draft, bool share) {
  AliasFinder finder(draft);
  if (share) finder.share();
  return finder.finish();
}

void overwrite_dying_inputs(const Draft& draft, const Ancestry& ancestry,
                            std::vector<Home>& homes) {
  const std::vector<std::optional<StepId>> final_user = final_users(draft, ancestry, homes);
  const auto owns_arena_memory = [&](ReplicaId id) {
    return !homes[id].is_part && !draft.is_outside(homes[id].owner);
  };
  std::vector<ReplicaId> inherited_from(homes.size());
  std::iota(inherited_from.begin(), inherited_from.end(), 0);
  for (StepId index = 0; index < draft.steps.size(); ++index) {
    const DraftStep& step = draft.steps[index];
    if (step.transfer) continue;
    for (const ValueId value : step.placed->group.overwritable) {
      const auto port = std::ranges::find(step.ports, value, &Port::value);
      if (port == step.ports.end()) continue;
      const ReplicaId input = step.replicas[static_cast<std::size_t>(port - step.ports.begin())];
      const ReplicaId output = step.replicas.back();
      const ReplicaId owner = homes[input].owner;
      const auto reads = std::ranges::count_if(
          step.replicas, [&](ReplicaId id) { return id != kOmitted && homes[id].owner == owner; });
      if (reads == 1 && final_user[owner] == index && owns_arena_memory(input) &&
          owns_arena_memory(output) &&
          draft.replicas[input].is_stored_like(draft.replicas[output]) &&
          draft.bytes(input) == draft.bytes(output)) {
        inherited_from[homes[output].owner] = inherited_from[owner];
        break;
      }
    }
  }
  for (Home& home : homes) home.owner = inherited_from[home.owner];
}

}  // namespace neurun::core
