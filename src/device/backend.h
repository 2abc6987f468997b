#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/function_ref.h"
#include "device/kernel.h"
#include "graph/graph.h"

namespace neurun::core {

class Preparations;
class WeightStore;

/// Nodes that run as one kernel. Values that only they use get no memory. The members, run one by
/// one, are the kernel's oracle.
struct Group {
  /// In running order. The group runs where its last node stood, so only that node's outputs may be
  /// read outside it.
  std::vector<NodeId> nodes;
  /// Whether the kernel honours a row pitch on all its inputs and outputs that are not constants.
  bool takes_pitch = false;
  /// Inputs whose memory the only output may take over, if they have its size and no later reader.
  std::vector<ValueId> overwritable{};
};

/// How a device stores a value. Any id but kRowMajor is private to a backend: the planner only
/// compares them, and lets no values share such memory.
using Layout = std::uint8_t;
inline constexpr Layout kRowMajor = 0;

/// A value that a kernel reads or writes.
struct Port {
  ValueId value;
  /// Elements from one run of the last axis to the next. That axis's extent if the value is dense.
  std::int64_t pitch;
  /// The part of a Concat or Split that already lies where it belongs, and needs no copy.
  bool in_place = false;
  Layout layout = kRowMajor;
};

struct LowerRequest {
  /// Its shapes change for the next plan, so a kernel copies what it needs of it.
  const Graph& graph;
  const Group& group;
  /// In the order of RunContext::addresses: what the nodes read from outside the group, node by
  /// node and input by input, omitted ones included; then the last node's outputs.
  std::span<const Port> ports;
  WeightStore& weights;
  Preparations& preparations;
  int threads;

  /// The first port of a value.
  [[nodiscard]] std::size_t port_of(ValueId value) const;
};

/// Something that runs operations. It sees only graphs whose shapes are concrete and checked. It is
/// a HostBackend or a DeviceBackend.
class Backend {
 public:
  Backend() = default;
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;
  virtual ~Backend() = default;

  [[nodiscard]] virtual std::string_view name() const = 0;

  /// Why this backend cannot run the node, or nothing if it can.
  [[nodiscard]] virtual std::optional<std::string> refusal(const Graph& graph,
                                                           NodeId node) const = 0;

  /// For a node that it took when the graph had other extents. What does not depend on those need
  /// not be looked at again.
  [[nodiscard]] virtual bool still_takes(const Graph& graph, NodeId node) const {
    return !refusal(graph, node);
  }

  /// The group that starts at `first`. It may take in later nodes for which `is_free` holds.
  [[nodiscard]] virtual Group group(const Graph& /*graph*/, NodeId first,
                                    FunctionRef<bool(NodeId)> /*is_free*/,
                                    Preparations& /*preparations*/) const {
    return {.nodes = {first}};
  }
};

class HostBackend : public Backend {
 public:
  [[nodiscard]] virtual std::unique_ptr<const Kernel> lower(const LowerRequest& request) const = 0;

  /// Whether the node's kernel takes in an input that is constant, by packing it or by holding it.
  /// Its port then has no address, and the constant need not be in memory.
  [[nodiscard]] virtual bool takes_in(const Node& /*node*/, std::size_t /*input*/) const {
    return false;
  }
};

}  // namespace neurun::core
