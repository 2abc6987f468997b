#include "api/graph_session.h"

#include <algorithm>
#include <cstring>
#include <functional>

#include "api/bridge.h"
#include "api/model_impl.h"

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

GraphSession::GraphSession(const core::Graph& graph, std::uint32_t graph_index,
                           core::Instance& engine, std::shared_ptr<core::MemoryBudget> budget)
    : graph_(graph),
      graph_index_(graph_index),
      engine_(engine),
      budget_(std::move(budget)),
      arguments_(graph.inputs().size()),
      destinations_(graph.outputs().size()),
      is_output_on_device_(graph.outputs().size()) {
  for (const core::ValueId id : graph.inputs()) {
    inputs_.push_back({.type = graph.type(id).with_shape(initial_shape(graph.value(id)))});
  }
}

void GraphSession::resize_input(std::size_t index, const core::Shape& shape) {
  Input& input = inputs_[index];
  if (shape == input.type.shape) return;
  blame_caller([&] { input.type.with_shape(shape).check(); });
  input.type.shape = shape;
  input.own_is_ready = false;
  input.bound.reset();
  preparation_.reset();
  has_outputs_ = false;
}

core::MutableView GraphSession::own_input(std::size_t index) {
  Input& input = inputs_[index];
  if (!input.own_is_ready) {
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
  const core::MutableView own = own_input(index);
  if (tensor.dtype == DType::kString) {
    const auto strings = tensor.as<std::string_view>();
    inputs_[index].texts =
        std::make_shared<const std::vector<std::string>>(strings.begin(), strings.end());
    std::ranges::copy(*inputs_[index].texts, own.as<std::string_view>().begin());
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

const core::Preparation& GraphSession::prepare() {
  if (!preparation_) {
    std::vector<core::Shape> shapes;
    shapes.reserve(inputs_.size());
    for (const Input& input : inputs_) shapes.push_back(input.type.shape);
    has_outputs_ = false;
    preparation_.emplace(engine_.prepare(graph_index_, shapes));
  }
  return *preparation_;
}

void GraphSession::run(core::RunControl control) {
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
  check_results_fit();
}

void GraphSession::check_bindings_apart() const {
  for (std::size_t i = 0; i < destinations_.size(); ++i) {
    if (destinations_[i].empty()) continue;
    bool clashes = false;
    for (std::size_t j = 0; j < i; ++j) clashes |= overlap(destinations_[i], destinations_[j]);
    for (std::size_t j = 0; j < inputs_.size(); ++j) {
      clashes |= overlap(destinations_[i], {arguments_[j].data, inputs_[j].type.bytes()});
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
  if (!has_outputs_) core::fail(ErrorCode::kInvalidArgument, "there are no outputs before a run");
  return engine_.output(graph_index_, index);
}

const core::Shape& GraphSession::output_shape(std::size_t index) {
  return has_outputs_ ? output(index).shape() : prepare().output_shapes[index];
}

void GraphSession::forget_string_outputs() {
  for (const core::ValueId id : graph_.outputs()) {
    if (graph_.type(id).dtype == DType::kString) has_outputs_ = false;
  }
}

}  // namespace neurun
