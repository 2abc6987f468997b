#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "api/state_tensors.h"
#include "base/buffer.h"
#include "exec/instance.h"
#include "neurun/tensor.h"
#include "ops/resources.h"

namespace neurun {

/// The shapes, buffers and bindings of one graph's inputs, outputs and states, between runs.
class GraphSession {
 public:
  /// `model` is as it was loaded. It, `states` and `engine` outlive the session.
  GraphSession(const core::Model& model, std::uint32_t graph, std::span<const StateTensor> states,
               core::Instance& engine, std::shared_ptr<core::MemoryBudget> budget);

  void resize_input(std::size_t index, const core::Shape& shape);
  [[nodiscard]] const core::Shape& input_shape(std::size_t index) const {
    return inputs_[index].type.shape;
  }
  core::MutableView own_input(std::size_t index);
  void set_input(std::size_t index, const TensorRef& tensor);
  void bind_input(std::size_t index, const TensorRef& tensor, bool is_on_device = false);
  void bind_output(std::size_t index, std::span<std::byte> buffer, bool is_on_device = false);
  [[nodiscard]] bool can_update_in_place(std::size_t input, std::size_t output) const;

  /// These three throw for an index out of range.
  core::MutableView state(std::size_t index);
  [[nodiscard]] const core::Shape& state_shape(std::size_t index) const {
    return input_shape(state_at(index).input);
  }
  void resize_state(std::size_t index, const core::Shape& shape);
  void reset_state_tensors();

  const core::Preparation& prepare();
  /// Null if the shapes do not fit the model, but may be only the file's placeholders.
  const core::Preparation* prepare_unless_placeholders();
  void run(core::RunControl control);
  [[nodiscard]] bool has_outputs() const {
    return has_outputs_ && engine_.has_outputs(graph_index_);
  }
  [[nodiscard]] core::TensorView output(std::size_t index) const;
  const core::Shape& output_shape(std::size_t index);
  /// For when the engine's state is reset, which may own their text.
  void forget_string_outputs();

 private:
  struct Input {
    core::TensorType type;
    core::Buffer own{};
    /// Whether `own` has room for the present shape, and defined contents.
    bool own_is_ready = false;
    std::optional<std::span<const std::byte>> bound{};
    bool is_bound_on_device = false;
    /// What the elements of a string input point at: now, and in the last run, whose outputs may
    /// still point there.
    std::shared_ptr<const core::OwnedTensor> texts{};
    std::shared_ptr<const core::OwnedTensor> texts_of_run{};
  };

  /// Checks `tensor` against the input, and takes its shape.
  void accept(std::size_t index, const TensorRef& tensor);
  [[nodiscard]] const StateTensor& state_at(std::size_t index) const;
  [[nodiscard]] bool has_placeholder_shapes() const;
  void keep_states_in_inputs();
  void check_bindings_apart() const;
  void check_results_fit() const;

  const core::Graph& graph_;
  std::uint32_t graph_index_;
  core::Instance& engine_;
  std::shared_ptr<core::MemoryBudget> budget_;
  std::span<const StateTensor> states_;
  std::vector<std::int32_t> state_keys_;
  /// The graph's own, then those that with_state_inputs() adds.
  std::vector<Input> inputs_;
  std::vector<core::Argument> arguments_;
  std::vector<std::span<std::byte>> destinations_;
  std::vector<bool> is_output_on_device_;
  std::vector<const std::byte*> on_device_;
  std::optional<core::Preparation> preparation_;
  bool placeholders_misfit_ = false;
  bool has_outputs_ = false;
};

}  // namespace neurun
