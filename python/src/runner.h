#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <optional>
#include <unordered_map>
#include <vector>

#include "arrays.h"
#include "gil.h"
#include "neurun/execution.h"

namespace neurun::python {

/// A model with LiteRT's rules: tensors go by their indexes in the file, and nothing runs before it
/// is allocated. Bad arguments raise ValueError, and a model that fails RuntimeError.
class Runner {
 public:
  Runner(Model model, Options options);
  Runner(const Runner&) = delete;
  Runner& operator=(const Runner&) = delete;

  void allocate(std::int64_t graph);
  void resize(std::int64_t index, const Dims& shape, std::int64_t graph);
  void set_tensor(std::int64_t index, nb::handle value, std::int64_t graph);
  void invoke(std::optional<double> timeout, std::int64_t graph);
  nb::object get_tensor(std::int64_t index, std::int64_t graph);
  /// An array over the tensor's memory, which keeps `self` alive and from running.
  nb::object view(std::int64_t index, nb::handle self);
  void reset_all_variables();
  void cancel() { cancelled_ = true; }

  /// As it is now, after any resizing and running. None if only the model's declaration tells.
  std::optional<Dims> shape(std::int64_t index, std::int64_t graph);
  [[nodiscard]] bool is_allocated(std::int64_t graph) { return subgraph(graph).is_allocated; }

 private:
  enum class Side : std::uint8_t { kInput, kState, kOutput };

  /// A tensor that is on several sides counts as the first of them.
  struct Port {
    /// These two are not for an output.
    [[nodiscard]] std::span<const std::int64_t> given_shape() const;
    [[nodiscard]] MutableTensorRef memory() const;

    Execution* execution;
    Side side;
    std::size_t position;
    ArrayType type;
    /// What view() shows of an output. Results can be read-only, and programs write to views.
    std::vector<std::byte> shown{};
    std::uint64_t shown_version = 0;
  };

  struct Subgraph {
    /// Null if no signature leads to it.
    Execution* execution = nullptr;
    std::unordered_map<std::int64_t, Port> ports{};
    bool is_allocated = false;
    bool takes_strings = false;
    /// Of its tensors, once an inner one has been asked for.
    std::vector<TensorRole> roles{};
  };

  void add_ports(Execution& added);
  Subgraph& subgraph(std::int64_t graph);
  /// Null for a tensor that is no input, state or output.
  Port* find_port(std::int64_t index, std::int64_t graph);
  /// Gives a constant, or a result that keep() can get. Says why any other cannot be read.
  nb::object get_inner_tensor(std::int64_t index, std::int64_t graph);
  /// Makes a tensor an output from now on, and repeats the last run to get it.
  void keep(std::uint32_t tensor);
  void require_idle() const;
  void require_no_views() const;
  void require_allocated(std::int64_t graph);
  /// Runs `work` while other Python threads run, and raises what it throws.
  void run_exclusively(auto&& work);

  Model model_;
  Options options_;
  std::deque<Execution> executions_;
  std::vector<Subgraph> subgraphs_;
  /// These are guarded by the GIL, which is released while `busy_` is set.
  BusyMark busy_;
  std::size_t views_ = 0;
  /// Whether the main graph has run, and its inputs are still what they were then.
  bool can_repeat_run_ = false;
  /// Counts the changes of the outputs.
  std::uint64_t version_ = 1;
  std::atomic<bool> cancelled_ = false;
};

}  // namespace neurun::python
