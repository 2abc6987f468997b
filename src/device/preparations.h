#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <typeinfo>
#include <vector>

#include "base/function_ref.h"
#include "base/mutex.h"
#include "graph/graph.h"

namespace neurun::core {

class WeightStore;

/// What a backend makes of a node's constants and attributes, and of no open extent: packed
/// weights, biases, tables. The node's kernels for all shapes share it.
class Prepared {
 public:
  /// A type that holds next to nothing sets this, and is then kept although no kernel holds it.
  static constexpr bool kIsSmall = false;

  Prepared() = default;
  Prepared(const Prepared&) = delete;
  Prepared& operator=(const Prepared&) = delete;
  virtual ~Prepared() = default;
};

/// All that has been prepared for the nodes of one graph. Thread-safe.
class Preparations {
 public:
  Preparations(WeightStore& weights, ValueId value_count)
      : weights_(weights), known_(value_count) {}

  [[nodiscard]] WeightStore& weights() const { return weights_; }

  /// What `make` gives for a node, unless a kernel holds it. `variant` tells apart those of one
  /// type that an extent chooses between, such as Winograd's tiles.
  auto get(const Graph& graph, const Node& node, std::int64_t variant, const auto& make) {
    using T = const decltype(make())::element_type;
    if (reads_what_varies(graph, node)) return std::shared_ptr<T>(make());
    return std::static_pointer_cast<T>(
        find_or_make(node.outputs.front(), {&typeid(T), variant}, T::kIsSmall, make));
  }

  /// Whether one of the node's constants follows from shapes, so that nothing of it can be shared.
  static bool reads_what_varies(const Graph& graph, const Node& node);

 private:
  struct Key {
    const std::type_info* type;
    std::int64_t variant;

    bool operator==(const Key&) const = default;
  };
  struct Entry {
    Key key;
    std::weak_ptr<const Prepared> prepared;
    std::shared_ptr<const Prepared> if_small;
  };

  std::shared_ptr<const Prepared> find_or_make(ValueId output, Key key, bool is_small,
                                               FunctionRef<std::shared_ptr<const Prepared>()> make);

  WeightStore& weights_;
  Mutex mutex_;
  /// By the node's first output.
  std::vector<std::vector<Entry>> known_;
};

}  // namespace neurun::core
