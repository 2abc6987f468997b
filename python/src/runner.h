#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "arrays.h"
#include "gil.h"
#include "neurun/execution.h"
#include "result_memory.h"
#include "running.h"
#include "watched_tensors.h"

namespace neurun::python {

/// A model with LiteRT's rules: tensors go by their indexes in the file, and nothing runs before it
/// is allocated. Bad arguments raise ValueError, and a model that fails RuntimeError.
class Runner {
 public:
  Runner(Model model, Options options, bool watches_subgraphs);
  Runner(const Runner&) = delete;
  Runner& operator=(const Runner&) = delete;

  void allocate(std::int64_t graph);
  void resize(std::int64_t index, std::span<const std::int64_t> shape, std::int64_t graph);
  void set_tensor(std::int64_t index, nb::handle value, std::int64_t graph);
  void invoke(std::optional<double> timeout, std::int64_t graph);
  nb::object get_tensor(std::int64_t index, std::int64_t graph);
  /// Resizes, allocates, sets, invokes and gets, except that caches are not copied. They are read
  /// where they lie until they are set again, and written straight into the results.
  nb::list call(std::int64_t graph, const std::vector<std::int64_t>& inputs, const nb::list& values,
                const std::vector<std::int64_t>& outputs);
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
    /// These are not for an output.
    [[nodiscard]] std::span<const std::int64_t> given_shape() const;
    [[nodiscard]] MutableTensorRef memory() const;
    [[nodiscard]] TensorRef borrowed_tensor() const;
    void copy_from(const TensorRef& tensor);
    /// Borrows a cache, and copies anything else.
    void take(const ArrayArgument& argument);

    Execution* execution;
    Side side;
    std::size_t position;
    ArrayType type;
    /// What view() shows of an output. Results can be read-only, and programs write to views.
    std::vector<std::byte> shown{};
    std::uint64_t shown_version = 0;
    bool is_cache = false;
    /// The program's array that an input is bound to.
    nb::object borrowed{};
    std::span<const std::byte> borrowed_bytes{};
  };

  struct Subgraph {
    /// They are the large inputs and outputs that look like each other.
    void find_caches();
    void unbind_results();

    /// Null if no signature leads to it.
    Execution* execution = nullptr;
    std::unordered_map<std::int64_t, Port> ports{};
    bool is_allocated = false;
    bool takes_strings = false;
    /// At the present shapes.
    bool knows_caches = false;
    bool has_loans = false;
    /// Whether the caches among the outputs are bound to arrays, which the program may have freed.
    bool has_given_results = false;
    /// Of its tensors, once an inner one has been asked for.
    std::vector<TensorRole> roles{};
  };

  void add_ports(Execution& added);
  Subgraph& subgraph(std::int64_t graph);
  /// Null for a tensor that is no input, state or output.
  Port* find_port(std::int64_t index, std::int64_t graph);
  Port& settable(std::int64_t index, std::int64_t graph);
  /// Repeats the last call if it gave its results away, since the program may have changed them.
  void regain_results(Subgraph& graph);
  /// Leaves the graph as if the last call had copied everything.
  void end_loans(Subgraph& graph);
  /// Gives a constant, or a result that keep() can get. Says why any other cannot be read.
  nb::object get_inner_tensor(std::int64_t index, std::int64_t graph);
  /// Makes a tensor an output from now on, and repeats the last run to get it.
  void keep(std::uint32_t tensor);
  void require_idle() const;
  void require_no_views() const;
  void require_allocated(std::int64_t graph);
  /// Runs `work` while other Python threads run, and raises what it throws.
  void run_exclusively(auto&& work) {
    require_idle();
    require_no_views();
    ++version_;
    cancelled_ = false;
    const BusyMark::Scope busy(busy_);
    run_without_gil(work);
  }
  /// Runs `work`, whose errors then name the tensor.
  static void setting(std::int64_t index, auto&& work) try { work(); } catch (const Error& error) {
    throw Error(error.code(), "Cannot set tensor " + std::to_string(index) + ": " + error.what());
  }

  WatchedTensors watched_;
  Model model_;
  Options options_;
  bool is_stateful_;
  ResultMemory memory_;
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
