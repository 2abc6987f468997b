#include "plan/draft.h"

#include <algorithm>

namespace neurun::core {
namespace {

class Router {
 public:
  Router(const Graph& graph, const Residence& residence)
      : draft_{graph}, held_(graph.value_count()), home_(residence.device) {
    draft_.replicas.reserve(graph.value_count());
    for (ValueId id = 0; id < graph.value_count(); ++id) {
      const bool is_outside = graph.is_input(id) || graph.is_output(id) || graph.value(id).constant;
      draft_.replicas.push_back({.value = id, .is_outside = is_outside});
    }
    for (const Resident& resident : residence.residents) {
      for (const ValueId id : {resident.past, resident.present}) {
        held_[id].resident = &resident;
        draft_.replicas[id].is_outside = false;
      }
      held_[resident.past].is_on_host = false;
      add_replica({resident.past, home_});
    }
  }

  Draft route(std::span<const PlacedGroup> groups) && {
    draft_.steps.reserve(groups.size());
    for (const PlacedGroup& placed : groups) add_group(placed);
    for (const ValueId id : draft_.graph.outputs()) {
      bring({id, held_[id].resident != nullptr ? home_ : nullptr}, held_[id].maker);
    }
    return std::move(draft_);
  }

 private:
  /// Where a value is so far.
  struct Holdings {
    const PlacedGroup* maker = nullptr;
    const Resident* resident = nullptr;
    bool is_on_host = true;
    /// If it was made on a device, that replica is the first.
    std::vector<ReplicaId> on_devices;
  };

  void add_group(const PlacedGroup& placed) {
    const Graph& graph = draft_.graph;
    const std::vector<NodeId>& nodes = placed.group.nodes;
    DraftStep step{.placed = &placed,
                   .device = dynamic_cast<const DeviceBackend*>(placed.choice->backend),
                   .ports = std::pmr::vector<Port>(draft_.lists.get()),
                   .replicas = std::pmr::vector<ReplicaId>(draft_.lists.get())};
    std::size_t ports = graph.node(nodes.back()).outputs.size();
    for (const NodeId id : nodes) ports += graph.node(id).inputs.size();
    step.ports.reserve(ports);
    step.replicas.reserve(ports);
    const auto wanted = [&](ValueId id) -> Replica {
      if (step.device == nullptr || graph.value(id).constant) return {id};
      return {id, step.device, step.device->layout(graph, placed.group, id)};
    };
    for (const NodeId id : nodes) {
      for (const ValueId input : graph.node(id).inputs) {
        if (input == kOmitted) {
          add_port(step, kOmitted);
        } else if (!std::ranges::binary_search(nodes, graph.producer(input))) {
          add_port(step, bring(wanted(input), &placed));
        }
      }
    }
    step.input_count = step.ports.size();
    for (const NodeId id : nodes) {
      for (const ValueId output : graph.node(id).outputs) {
        if (id != nodes.back() && !graph.is_output(output)) continue;
        held_[output].maker = &placed;
        held_[output].is_on_host = false;
        add_port(step, add_replica(wanted(output)));
        step.ports.back().in_place = overwrites_its_past(graph.node(id), step.replicas.back());
      }
    }
    draft_.steps.push_back(std::move(step));
  }

  [[nodiscard]] bool overwrites_its_past(const Node& node, ReplicaId output) const {
    const Resident* resident = held_[draft_.replicas[output].value].resident;
    return resident != nullptr && resident->is_in_place && draft_.is_outside(output) &&
           node.inputs.front() == resident->past;
  }

  void add_port(DraftStep& step, ReplicaId id) const {
    const Replica replica = id == kOmitted ? Replica{kOmitted} : draft_.replicas[id];
    step.ports.push_back({.value = replica.value, .pitch = 0, .layout = replica.layout});
    step.replicas.push_back(id);
  }

  ReplicaId add_replica(const Replica& replica) {
    Holdings& held = held_[replica.value];
    if (replica.device == nullptr) {
      held.is_on_host = true;
      return replica.value;
    }
    draft_.replicas.push_back(replica);
    draft_.replicas.back().is_outside =
        held.resident != nullptr && replica.is_stored_like({replica.value, home_});
    return held.on_devices.emplace_back(static_cast<ReplicaId>(draft_.replicas.size() - 1));
  }

  /// From one device to another, a value goes through the host.
  ReplicaId bring(const Replica& wanted, const PlacedGroup* reader) {
    const Holdings& held = held_[wanted.value];
    if (wanted.device == nullptr) {
      if (held.is_on_host) return wanted.value;
      return transfer(TransferKind::kDownload, held.on_devices.front(), wanted, reader);
    }
    std::optional<ReplicaId> near;
    for (const ReplicaId id : held.on_devices) {
      if (draft_.replicas[id].is_stored_like(wanted)) return id;
      if (!near && draft_.replicas[id].device == wanted.device) near = id;
    }
    if (near) return transfer(TransferKind::kConversion, *near, wanted, reader);
    return transfer(TransferKind::kUpload, bring({wanted.value}, reader), wanted, reader);
  }

  ReplicaId transfer(TransferKind kind, ReplicaId from, const Replica& to,
                     const PlacedGroup* reader) {
    const ReplicaId target = add_replica(to);
    if (draft_.type(from).shape.elements() == 0) return target;
    DraftStep step{.placed = reader,
                   .transfer = kind,
                   .device = to.device != nullptr ? to.device : draft_.replicas[from].device,
                   .input_count = 1};
    add_port(step, from);
    add_port(step, target);
    draft_.steps.push_back(std::move(step));
    return target;
  }

  Draft draft_;
  std::vector<Holdings> held_;
  /// Of the residents.
  const DeviceBackend* home_;
};

}  // namespace

std::size_t Draft::bytes(ReplicaId id) const {
  const Replica& replica = replicas[id];
  return replica.device != nullptr ? replica.device->bytes(type(id), replica.layout)
                                   : type(id).bytes();
}

std::size_t Draft::element_size(ReplicaId id) const {
  const DeviceBackend* device = replicas[id].device;
  return device != nullptr ? device->element_size(type(id).dtype) : size_of(type(id).dtype);
}

Draft draft_steps(const Graph& graph, std::span<const PlacedGroup> groups,
                  const Residence& residence) {
  return Router(graph, residence).route(groups);
}

}  // namespace neurun::core
