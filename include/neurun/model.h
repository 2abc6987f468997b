#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "neurun/contents.h"
#include "neurun/custom_op.h"
#include "neurun/options.h"
#include "neurun/report.h"
#include "neurun/tensor.h"

namespace neurun {

/// A way into a model.
struct Signature {
  /// Empty for the main signature, which has all the inputs and outputs of the main graph.
  std::string name;
  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> outputs;
  /// The graph that it runs. The main one is 0.
  std::uint32_t graph = 0;
  /// That graph's variable tensors, which hold the state of its recurrent operations. One that
  /// is an input too is updated by each run, unless it is bound.
  std::vector<TensorInfo> states{};
  /// If not empty, it cannot run, and this lists what neurun lacks. The model's others still can.
  std::string unsupported{};
};

/// The tensor lasts only for the call.
using TensorWatcher = std::function<void(std::uint32_t index, const TensorRef& tensor)>;

/// A verified model. Immutable; copies share it.
class NEURUN_API Model {
 public:
  /// Opens a .tflite or .circle file, or an nnpackage folder or archive. Weights are read when
  /// they are needed, which is an error if the file has been overwritten by then.
  static Model load(const std::string& path, const CustomOpRegistry& custom_ops = {});
  /// Copies `bytes`.
  static Model load(std::span<const std::byte> bytes, const CustomOpRegistry& custom_ops = {});

  /// Throws for an unknown name, with a list of the model's.
  [[nodiscard]] const Signature& signature(std::string_view name = {}) const;
  /// The named ones.
  [[nodiscard]] std::span<const Signature> signatures() const;
  /// Whether a run can change what later runs give.
  [[nodiscard]] bool is_stateful() const;

  [[nodiscard]] std::uint32_t graph_count() const;
  /// These three are read on each call, and go by the indexes of the file.
  [[nodiscard]] TensorDetails tensor(std::uint32_t index, std::uint32_t graph = 0) const;
  [[nodiscard]] std::vector<TensorDetails> tensors(std::uint32_t graph = 0) const;
  [[nodiscard]] std::vector<OperationInfo> operations(std::uint32_t graph = 0) const;
  /// Of all graphs' constants, each counted once. It reads none of them.
  [[nodiscard]] std::size_t constant_bytes() const;
  /// Throws unless the tensor is a constant. It stays in memory from then on.
  [[nodiscard]] TensorRef constant(std::uint32_t tensor, std::uint32_t graph = 0) const;
  /// A model whose main signature gives these tensors too, after its own outputs. Nothing is fused
  /// across them, so it runs slower.
  [[nodiscard]] Model with_outputs(std::span<const std::uint32_t> tensors) const;
  /// A model that shows `watcher` these tensors, by their indexes, each time that `graph` has run.
  /// It serves for any graph, such as a loop's body. Calls for one execution never overlap.
  [[nodiscard]] Model with_watcher(std::uint32_t graph, std::span<const std::uint32_t> tensors,
                                   TensorWatcher watcher) const;
  /// A model whose random numbers are the same in each program, where an ONNX file gives no seed.
  [[nodiscard]] Model with_seed(std::uint64_t seed) const;

  /// These two throw kInvalidModel if what they read is damaged. Such a model still runs.
  [[nodiscard]] Metadata metadata() const;
  [[nodiscard]] std::string attached_file(const std::string& name) const;

  /// For people to read: a line for each operation, and a drawing for Graphviz.
  [[nodiscard]] std::string to_text() const;
  [[nodiscard]] std::string to_dot(bool with_constants = false) const;

 private:
  friend class CompiledModel;
  friend class Execution;
  friend struct ModelMaker;
  struct Impl;
  explicit Model(std::shared_ptr<const Impl> impl) : impl_(std::move(impl)) {}

  std::shared_ptr<const Impl> impl_;
};

/// A model that is simplified and ready to run. Copies share its weights and threads, and any
/// number of threads may use it, each through an Execution of its own.
class NEURUN_API CompiledModel {
 public:
  explicit CompiledModel(const Model& model, const Options& options = {});

  [[nodiscard]] const Model& model() const;
  [[nodiscard]] int threads() const;
  /// In bytes, wherever it came from.
  [[nodiscard]] std::size_t memory_limit() const;
  [[nodiscard]] MemoryReport memory() const;

  /// As Model's, without dead code and with constants folded. PlanReport shows what is fused.
  [[nodiscard]] std::string to_text() const;
  [[nodiscard]] std::string to_dot(bool with_constants = false) const;

 private:
  friend class Execution;
  struct Impl;

  std::shared_ptr<const Impl> impl_;
};

}  // namespace neurun
