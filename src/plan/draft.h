// A plan while it is being made.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <memory_resource>
#include <optional>
#include <span>
#include <vector>

#include "device/device.h"
#include "plan/placement.h"
#include "plan/residence.h"

namespace neurun::core {

using StepId = std::uint32_t;
/// A value's replica on the host has the value's own id, and kOmitted stays what it is.
using ReplicaId = std::uint32_t;

/// A value in one memory and one layout.
struct Replica {
  ValueId value;
  /// Null for the host.
  const DeviceBackend* device = nullptr;
  Layout layout = kRowMajor;
  /// Whether it is a constant, or the caller's: an input or an output of the graph, on the host
  /// unless it is resident.
  bool is_outside = false;

  [[nodiscard]] bool is_stored_like(const Replica& other) const {
    return device == other.device && layout == other.layout;
  }
};

/// A group's kernel, or a transfer.
struct DraftStep {
  /// For a transfer, the group that needs its result; or that made it, if it leaves the graph.
  const PlacedGroup* placed;
  std::optional<TransferKind> transfer{};
  const DeviceBackend* device = nullptr;
  /// As LowerRequest::ports, each with its replica. A constant has only the host's.
  std::pmr::vector<Port> ports{};
  std::pmr::vector<ReplicaId> replicas{};
  std::size_t input_count = 0;
  /// Set once its outputs share the memory of its inputs, which leaves it nothing to do.
  bool is_idle = false;
  /// The earlier steps that it waits for.
  std::vector<StepId> after{};

  [[nodiscard]] std::span<const ReplicaId> inputs() const {
    return std::span(replicas).first(input_count);
  }
  [[nodiscard]] std::span<const ReplicaId> outputs() const {
    return std::span(replicas).subspan(input_count);
  }
};

struct Draft {
  const Graph& graph;
  /// For the steps' short lists, which would otherwise be most of what a new shape allocates.
  std::unique_ptr<std::pmr::memory_resource> lists =
      std::make_unique<std::pmr::monotonic_buffer_resource>(std::size_t{8} << 10U);
  std::vector<Replica> replicas{};
  /// In running order.
  std::vector<DraftStep> steps{};

  [[nodiscard]] const TensorType& type(ReplicaId id) const {
    return graph.type(replicas[id].value);
  }
  [[nodiscard]] std::size_t bytes(ReplicaId id) const;
  [[nodiscard]] std::size_t element_size(ReplicaId id) const;
  [[nodiscard]] bool is_outside(ReplicaId id) const { return replicas[id].is_outside; }
  [[nodiscard]] bool uses_devices() const { return replicas.size() > graph.value_count(); }
};

/// A step for each group, and the transfers that bring each value once to wherever it is read.
Draft draft_steps(const Graph& graph, std::span<const PlacedGroup> groups,
                  const Residence& residence);

}  // namespace neurun::core
