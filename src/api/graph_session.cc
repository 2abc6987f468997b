#include "api/graph_session.h"

#include <algorithm>
#include <cstring>
#include <functional>

#include "api/bridge.h"
#include "api/model_impl.h"
#include "decode/cache_writers.h"
#include "graph/unsupported.h"

namespace neurun {
namespace {

void check_alignment(std::span<const std::byte> bytes, DType dtype) {
  const std::size_t alignment =
      dtype == DType::kComplex64 ? alignof(float) : std::min(size_of(dtype), alignof(double));
  if (reinterpret_cast<std::uintptr_t>(bytes.data()) % alignment != 0) {
    core::fail(ErrorCode::kInvalidArgument, "a buffer of {} must start at a multiple of {} bytes",
               dtype, alignment);
  }
}

bool overlap(std::span<const std::byte> a, std::span<const std::byte> b) {
  const std::less<> before;
  return !a.empty() && !b.empty() && before(a.data(), b.data() + b.size()) &&
         before(b.data(), a.data() + a.size());
}

}  // namespace

GraphSession::GraphSession(const core::Model& model, std::uint32_t graph,
                           std::span<const StateTensor> states, core::Instance& engine,
                           std::shared_ptr<core::MemoryBudget> budget)
    : graph_(model.graphs[graph]),
      graph_index_(graph),
      engine_(engine),
      budget_(std::move(budget)),
      states_(states),
      state_keys_(state_keys_under(model, graph)),
      destinations_(graph_.outputs().size()),
      is_output_on_device_(graph_.outputs().size()) {
  for (const core::ValueId id : graph_.inputs()) {
    inputs_.push_back({.type = graph_.type(id).with_shape(initial_shape(graph_.value(id)))});
  }
  for (const StateTensor& state : states) {
    if (!state.is_listed_input()) inputs_.push_back({.type = state.type});
  }
  arguments_.resize(inputs_.size());
}

void GraphSession::resize_input(std::size_t index, const core::Shape& shape) {
  Input& input = inputs_[index];
  if (shape == input.type.shape) return;
  blame_caller([&] { input.type.with_shape(shape).check(); });
  input.type.shape = shape;
  input.own_is_ready = false;
  input.bound.reset();
  preparation_.reset();
  placeholders_misfit_ = false;
  has_outputs_ = false;
}

core::MutableView GraphSession::own_input(std::size_t index) {
  Input& input = inputs_[index];
  if (!input.own_is_ready) {
    for (Input& each : inputs_) {
      if (!each.own_is_ready && !each.bound) each.own.drop_if_oversized(each.type.bytes());
    }
    input.own.reserve(input.type.bytes(), budget_);
    std::fill_n(input.own.data(), input.type.bytes(), std::byte{0});
    input.own_is_ready = true;
  }
  input.bound.reset();
  return {input.type, input.own.data()};
}

void GraphSession::accept(std::size_t index, const TensorRef& tensor) {
  const core::ValueId id = graph_.inputs()[index];
  const core::TensorType& present = inputs_[index].type;
  const core::Shape shape = type_of(tensor.dtype, tensor.shape, tensor.bytes.size()).shape;
  const core::Shape& declared = graph_.type(id).shape;
  if (tensor.dtype != present.dtype || (shape != present.shape && !declared.admits(shape))) {
    core::fail(ErrorCode::kInvalidArgument, "input {} takes {}{}, not {}{}",
               core::quote(graph_.value(id).name), present.dtype,
               declared.admits(present.shape) ? declared : present.shape, tensor.dtype, shape);
  }
  resize_input(index, shape);
}

void GraphSession::set_input(std::size_t index, const TensorRef& tensor) {
  accept(index, tensor);
  // The tensor may be a part of what the input held at its old shape.
  Input& input = inputs_[index];
  const bool is_resized_part =
      !input.own_is_ready && overlap(tensor.bytes, {input.own.data(), input.own.size()});
  const core::Buffer old = is_resized_part ? std::move(input.own) : core::Buffer();
  const core::MutableView own = own_input(index);
  if (tensor.dtype == DType::kString) {
    const auto copy = std::make_shared<core::OwnedTensor>();
    copy->assign({own.type(), tensor.bytes.data()}, budget_);
    std::ranges::copy(copy->view().bytes(), own.data());
    input.texts = copy;
  } else if (!tensor.bytes.empty()) {
    std::memmove(own.data(), tensor.bytes.data(), tensor.bytes.size());
  }
}

void GraphSession::bind_input(std::size_t index, const TensorRef& tensor, bool is_on_device) {
  check_alignment(tensor.bytes, tensor.dtype);
  accept(index, tensor);
  inputs_[index].bound = tensor.bytes;
  inputs_[index].is_bound_on_device = is_on_device && !tensor.bytes.empty();
}

void GraphSession::bind_output(std::size_t index, std::span<std::byte> buffer, bool is_on_device) {
  check_alignment(buffer, graph_.type(graph_.outputs()[index]).dtype);
  destinations_[index] = buffer;
  is_output_on_device_[index] = is_on_device && !buffer.empty();
  has_outputs_ = false;
}

bool GraphSession::can_update_in_place(std::size_t input, std::size_t output) const {
  return input < graph_.inputs().size() &&
         core::decode::writes_in_place(graph_, {graph_.inputs()[input], graph_.outputs()[output]});
}

const StateTensor& GraphSession::state_at(std::size_t index) const {
  if (index >= states_.size()) {
    core::fail(ErrorCode::kInvalidArgument, "there is no state {}: the signature has {}", index,
               states_.size());
  }
  return states_[index];
}

core::MutableView GraphSession::state(std::size_t index) {
  const StateTensor& state = state_at(index);
  if (state.is_listed_input()) return own_input(state.input);
  const core::TensorType& type = inputs_[state.input].type;
  if (type.dtype == DType::kString) {
    core::fail(ErrorCode::kUnsupported, "state that holds strings cannot be read or set");
  }
  return engine_.resources().edit(state.key, type);
}

void GraphSession::resize_state(std::size_t index, const core::Shape& shape) {
  if (shape == state_shape(index)) return;
  resize_input(states_[index].input, shape);
  engine_.resources().forget(states_[index].key);
}

void GraphSession::reset_state_tensors() {
  for (const std::int32_t key : state_keys_) engine_.resources().set_to_zeros(key);
  for (const StateTensor& state : states_) {
    const Input& input = inputs_[state.input];
    if (state.is_listed_input() && input.own_is_ready)
      core::fill_with_zeros({input.type, input.own.data()});
  }
}

void GraphSession::keep_states_in_inputs() {
  for (const StateTensor& state : states_) {
    const Input& input = inputs_[state.input];
    if (!state.is_listed_input() || input.bound) continue;
    const auto next = engine_.resources().variable(state.key)->view().bytes();
    std::copy_n(next.data(), std::min(next.size(), input.type.bytes()), input.own.data());
  }
}

bool GraphSession::has_placeholder_shapes() const {
  bool has_placeholder = false;
  for (std::size_t i = 0; i < graph_.inputs().size(); ++i) {
    const core::Value& declared = graph_.value(graph_.inputs()[i]);
    if (!declared.type.shape.admits(input_shape(i))) return false;
    has_placeholder |=
        !declared.type.shape.is_concrete() && input_shape(i) == initial_shape(declared);
  }
  return has_placeholder;
}

const core::Preparation* GraphSession::prepare_unless_placeholders() {
  if (placeholders_misfit_) return nullptr;
  try {
    return &prepare();
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kInvalidModel || !has_placeholder_shapes()) throw;
    placeholders_misfit_ = true;
    return nullptr;
  }
}

const core::Preparation& GraphSession::prepare() {
  if (!preparation_) {
    core::require_supported(graph_);
    std::vector<core::Shape> shapes;
    shapes.reserve(inputs_.size());
    for (const Input& input : inputs_) shapes.push_back(input.type.shape);
    has_outputs_ = false;
    preparation_.emplace(engine_.prepare(graph_index_, shapes));
  }
  return *preparation_;
}

void GraphSession::run(core::RunControl control) {
  core::require_supported(graph_);
  has_outputs_ = false;
  on_device_.clear();
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    Input& input = inputs_[i];
    arguments_[i] = {input.type.shape, input.bound ? input.bound->data() : own_input(i).data()};
    input.texts_of_run = input.texts;
    if (input.bound && input.is_bound_on_device) on_device_.push_back(arguments_[i].data);
  }
  for (std::size_t i = 0; i < destinations_.size(); ++i) {
    if (is_output_on_device_[i]) on_device_.push_back(destinations_[i].data());
  }
  control.on_device = on_device_;
  check_bindings_apart();
  engine_.run(graph_index_, arguments_, destinations_, control);
  has_outputs_ = true;
  keep_states_in_inputs();
  check_results_fit();
}

void GraphSession::check_bindings_apart() const {
  for (std::size_t i = 0; i < destinations_.size(); ++i) {
    if (destinations_[i].empty()) continue;
    bool clashes = false;
    for (std::size_t j = 0; j < i; ++j) clashes |= overlap(destinations_[i], destinations_[j]);
    for (std::size_t j = 0; j < inputs_.size(); ++j) {
      const std::span input(arguments_[j].data, inputs_[j].type.bytes());
      if (!overlap(destinations_[i], input)) continue;
      clashes |= input.data() != destinations_[i].data() ||
                 input.size() != destinations_[i].size() || is_output_on_device_[i] ||
                 !can_update_in_place(j, i);
    }
    if (clashes) {
      core::fail(ErrorCode::kInvalidArgument, "the buffer of output {} overlaps another", i);
    }
  }
}

void GraphSession::check_results_fit() const {
  for (std::size_t i = 0; i < destinations_.size(); ++i) {
    if (!destinations_[i].empty() && output(i).type().bytes() > destinations_[i].size()) {
      core::fail(ErrorCode::kInvalidArgument, "output {} takes {} bytes, but its buffer has {}", i,
                 output(i).type().bytes(), destinations_[i].size());
    }
  }
}

core::TensorView GraphSession::output(std::size_t index) const {
  if (!has_outputs()) core::fail(ErrorCode::kInvalidArgument, "there are no outputs before a run");
  return engine_.output(graph_index_, index);
}

const core::Shape& GraphSession::output_shape(std::size_t index) {
  if (has_outputs()) return output(index).shape();
  const core::Preparation* prepared = prepare_unless_placeholders();
  return prepared != nullptr ? prepared->output_shapes[index]
                             : graph_.type(graph_.outputs()[index]).shape;
}

void GraphSession::forget_string_outputs() {
  for (const core::ValueId id : graph_.outputs()) {
    if (graph_.type(id).dtype == DType::kString) has_outputs_ = false;
  }
}

}  // namespace neurun
