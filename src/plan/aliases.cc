#include "plan/aliases.h"

#include <algorithm>
#include <numeric>

#include "ops/join.h"
#include "tensor/values.h"

namespace neurun::core {
namespace {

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
    std::for_each(steps.rbegin(), steps.rend(), [&](DraftStep& step) { place_concat(step); });
    for (DraftStep& step : steps) place_split(step);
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
    if (node == nullptr || !node->op.keeps_bytes()) return false;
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

  /// Puts each part that can lie inside the whole there. The parts are the ports [first, last).
  void place_parts(DraftStep& step, ReplicaId whole, int axis, std::size_t first,
                   std::size_t last) {
    const TensorType& type = draft_.type(whole);
    const bool is_contiguous = type.shape.product(0, axis) == 1 && family(whole).pitch == 0;
    if (!is_contiguous && axis != type.shape.rank() - 1) return;
    Home home = family(whole).home;
    home.is_part = true;
    step.is_idle = true;
    for (std::size_t port = first; port < last; ++port) {
      const ReplicaId id = step.replicas[port];
      const TensorType& part_type = draft_.type(id);
      Family& part = family(id);
      if (!part.is_outside && !part.home.is_part && can_share(whole, id) &&
          part_type.same_encoding(type) && (is_contiguous || part.takes_pitch)) {
        part.home = home;
        part.pitch = is_contiguous ? 0 : pitch_of(whole);
        step.ports[port].in_place = true;
      } else {
        step.is_idle = false;
      }
      const std::int64_t run = part_type.shape.product(axis, type.shape.rank());
      home.offset += static_cast<std::size_t>(run) * draft_.element_size(whole);
    }
  }

  void place_concat(DraftStep& step) {
    const Node* node = lone_node(step);
    if (node == nullptr || !takes_pitch(step) || !node->op.is<ops::Concat>()) return;
    const ReplicaId whole = step.replicas.back();
    const int axis =
        resolve_axis(node->op.as<ops::Concat>()->axis, draft_.type(whole).shape.rank());
    place_parts(step, whole, axis, 0, step.input_count);
  }

  void place_split(DraftStep& step) {
    const Node* node = lone_node(step);
    if (node == nullptr || !takes_pitch(step) || !node->op.is<ops::Split>()) return;
    const Value& axis = draft_.graph.value(node->inputs[1]);
    if (!axis.constant) return;
    const ReplicaId whole = step.replicas.front();
    place_parts(step, whole,
                resolve_axis(read_integers(axis.view())[0], draft_.type(whole).shape.rank()),
                step.input_count, step.ports.size());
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
