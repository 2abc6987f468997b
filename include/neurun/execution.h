#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "neurun/interrupter.h"
#include "neurun/model.h"
#include "neurun/report.h"
#include "neurun/tensor.h"

namespace neurun {

/// What can end or watch a run. Limits are looked at between steps and between loop iterations.
struct RunOptions {
  std::optional<std::chrono::steady_clock::time_point> deadline{};
  /// Another thread may set it.
  const std::atomic<bool>* cancelled = nullptr;
  StepObserver* observer = nullptr;
  Interrupter* interrupter = nullptr;
};

/// The memory and state for running one signature of a compiled model. One caller at a time. A run
/// that fails leaves the state as it was. Inputs, outputs and states are numbered as in
/// signature().
class NEURUN_API Execution {
 public:
  /// Throws for a named signature that is unsupported. The main one, and those of with_signature(),
  /// throw when they are prepared or run.
  explicit Execution(const CompiledModel& model, std::string_view signature = {});
  Execution(Execution&& other) noexcept;
  Execution& operator=(Execution&& other) noexcept;
  ~Execution();

  /// Another signature, on the same variables and tensors. The two still take one caller at a time.
  [[nodiscard]] Execution with_signature(std::string_view name);
  [[nodiscard]] const Signature& signature() const;

  /// Gives an input any shape; prepare() or run() tells whether the model can take it. A change of
  /// shape makes the input zeros and ends its binding.
  void resize_input(std::size_t index, std::span<const std::int64_t> shape);
  [[nodiscard]] std::span<const std::int64_t> input_shape(std::size_t index) const;

  /// The execution's own buffer for an input, to be written in place. Ends any binding. It keeps
  /// its contents from run to run, and its address until the input is resized.
  [[nodiscard]] MutableTensorRef input(std::size_t index);
  /// Copies `tensor`, the text of strings included. Its shape is the input's present one, or one
  /// that the model's shape_signature allows.
  void set_input(std::size_t index, const TensorRef& tensor);
  /// As set_input(), but every run reads the caller's bytes, which are aligned for their type.
  void bind_input(std::size_t index, const TensorRef& tensor);
  /// Makes every run write an output to `buffer`, which is aligned for the type and overlaps no
  /// other buffer. A run whose result does not fit throws, but leaves that result in output().
  /// An empty buffer ends the binding.
  void bind_output(std::size_t index, std::span<std::byte> buffer);
  /// Whether the output is a cache that updates the input. Then the two may be bound to the same
  /// bytes, and only the update is written. A run that fails may have written it.
  [[nodiscard]] bool can_update_in_place(std::size_t input, std::size_t output) const;
  /// As bind_input() and bind_output(), for memory of the cuda backend's GPU that is aligned to 16
  /// bytes. The caller has finished writing it before a run, and output() then refers to it. A run
  /// throws if another backend uses the tensor.
  void bind_device_input(std::size_t index, const TensorRef& tensor);
  void bind_device_output(std::size_t index, std::span<std::byte> buffer);

  /// Plans for the present shapes and packs the weights, which the first run would otherwise do.
  /// While an input's open extents are still as the file stores them, often 1, shapes that do not
  /// fit the model are left for run() to refuse.
  void prepare();
  /// Prepares, and describes the plan up to any control flow or shape that depends on data.
  [[nodiscard]] const PlanReport& report();
  /// The last run's, or else prepares. A shape that takes a run to tell is as declared.
  [[nodiscard]] std::span<const std::int64_t> output_shape(std::size_t index);

  /// On shapes seen before, this allocates nothing but what reference kernels do.
  void run(const RunOptions& options = {});
  /// Whether there has been a successful run since the last change of shapes or output bindings.
  [[nodiscard]] bool has_outputs() const;
  /// Valid until the next run, such a change, or a call that prepares. Throws unless has_outputs().
  [[nodiscard]] TensorRef output(std::size_t index) const;

  /// One of the signature's `states`, to be read or written in place until the next run, resize or
  /// reset_state().
  [[nodiscard]] MutableTensorRef state(std::size_t index);
  [[nodiscard]] std::span<const std::int64_t> state_shape(std::size_t index) const;
  /// For another batch size. A change of shape makes the state zeros.
  void resize_state(std::size_t index, std::span<const std::int64_t> shape);
  /// Zeroes the variable tensors that this signature uses. Resource variables and tables stay.
  void reset_state_tensors();
  /// Puts all variables and tables back as they were before the first run.
  void reset_state();

 private:
  struct Impl;
  explicit Execution(std::unique_ptr<Impl> impl);

  std::unique_ptr<Impl> impl_;
};

}  // namespace neurun
