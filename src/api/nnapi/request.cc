#include "api/nnapi/request.h"

#include <algorithm>
#include <functional>

#include "api/nnapi/result.h"
#include "api/nnapi/variant.h"

namespace neurun::nnapi {
namespace {

using Bytes = std::span<const std::byte>;

std::chrono::nanoseconds at_most(std::uint64_t nanoseconds, std::chrono::nanoseconds limit) {
  return std::chrono::nanoseconds(std::min(nanoseconds, static_cast<std::uint64_t>(limit.count())));
}

/// A timeout of zero is none.
void tighten(core::RunControl& control, core::RunControl::Clock::time_point from,
             std::uint64_t timeout) {
  if (timeout == 0) return;
  const auto deadline = from + at_most(timeout, std::chrono::years(1));
  control.deadline = std::min(control.deadline.value_or(deadline), deadline);
}

bool is_aligned(Bytes bytes, const OperandType& type) {
  return reinterpret_cast<std::uintptr_t>(bytes.data()) % type.element_bytes() == 0;
}

bool overlap(Bytes a, Bytes b) {
  const std::less<> before;
  return before(a.data(), b.data() + b.size()) && before(b.data(), a.data() + a.size());
}

/// Where kernels may write directly. Results for a misaligned or overlapping buffer are copied.
std::vector<std::span<std::byte>> destinations_of(const std::vector<Binding>& outputs,
                                                  std::vector<Bytes> taken) {
  std::vector<std::span<std::byte>> destinations;
  destinations.reserve(outputs.size());
  for (const Binding& output : outputs) {
    const std::span<std::byte> bytes = output.bytes();
    const bool is_direct = is_aligned(bytes, output.type()) &&
                           std::ranges::none_of(taken, [&](Bytes b) { return overlap(bytes, b); });
    destinations.push_back(is_direct ? bytes : std::span<std::byte>());
    taken.emplace_back(bytes);
  }
  return destinations;
}

void require_success(std::optional<int> dependency) {
  if (dependency.value_or(ANEURALNETWORKS_NO_ERROR) != ANEURALNETWORKS_NO_ERROR) {
    throw Refusal(ANEURALNETWORKS_OP_FAILED, "a dependency has failed");
  }
}

}  // namespace

Request::Request(std::shared_ptr<const Compilation> compilation)
    : compilation_(std::move(compilation)),
      inputs_(compilation_->model().inputs.size()),
      outputs_(compilation_->model().outputs.size()) {
  compilation_->require_ready();
}

void Request::require_preparing() const {
  require_state(state_ == State::kPreparing, "a computation has been started");
}

void Request::bind(Direction direction, std::int32_t index, const ANeuralNetworksOperandType* type,
                   core::FunctionRef<void(Binding&)> place) {
  require_preparing();
  const auto position = static_cast<std::uint32_t>(index);
  Binding binding(compilation_->type_of(direction, position), type, direction);
  place(binding);
  Binding& slot = (direction == Direction::kInput ? inputs_ : outputs_)[position];
  require_state(!slot.is_set(), "the input or output has been set already");
  slot = std::move(binding);
  has_bound_ = true;
}

void Request::bind(Direction direction, std::int32_t index, const ANeuralNetworksOperandType* type,
                   std::span<std::byte> bytes) {
  bind(direction, index, type, [&](Binding& binding) { binding.place_in(bytes, allows_padding_); });
}

void Request::bind(Direction direction, std::int32_t index, const ANeuralNetworksOperandType* type,
                   std::shared_ptr<Memory> memory, std::size_t offset, std::size_t length) {
  const Role role{compilation_, direction, static_cast<std::uint32_t>(index)};
  bind(direction, index, type, [&](Binding& binding) {
    binding.place_in(std::move(memory), role, offset, length, allows_padding_);
  });
}

void Request::allow_padding(bool allow) {
  require_preparing();
  require_state(!has_bound_, "an input or output has been set already");
  allows_padding_ = allow;
}

void Request::set_reusable(bool reusable) {
  require_preparing();
  is_reusable_ = reusable;
}

void Request::set_measured(bool measured) {
  compilation_->require_one_device();
  require_preparing();
  is_measured_ = measured;
}

void Request::set_timeout(std::uint64_t nanoseconds) {
  compilation_->require_one_device();
  require_preparing();
  timeout_ = nanoseconds;
}

void Request::set_loop_timeout(std::uint64_t nanoseconds) {
  require_preparing();
  loop_timeout_ = at_most(nanoseconds, kMaximumLoopTimeout);
}

void Request::check_request(const Dependencies* dependencies) const {
  require(std::ranges::all_of(inputs_, &Binding::is_set), "an input has not been set");
  require(std::ranges::all_of(outputs_, &Binding::is_set), "an output has not been set");
  if (dependencies == nullptr) return;
  if (dependencies->timeout != 0) compilation_->require_one_device();
  for (const Binding& output : outputs_) {
    require(output.is_omitted() || output.type().is_fully_specified(),
            "with dependencies, an output cannot be {}", output.type());
  }
  for (const auto& event : dependencies->events) require_success(event->result_if_signalled());
}

void Request::start(const Dependencies* dependencies) {
  State from = state_;
  require_state(from != State::kCompleted || is_reusable_, "the execution is not reusable");
  require_state(
      from != State::kComputing && state_.compare_exchange_strong(from, State::kComputing),
      "a computation is under way");
  started_ = Clock::now();
  try {
    check_request(dependencies);
  } catch (...) {
    abandon();
    throw;
  }
}

int Request::compute(const Dependencies& dependencies) {
  const auto wait_and_run = [&] {
    for (const auto& event : dependencies.events) require_success(event->wait());
    released_ = Clock::now();
    core::RunControl control{.loop_timeout = loop_timeout_};
    tighten(control, started_, timeout_);
    tighten(control, released_, dependencies.timeout);
    run(control);
  };
  const int result = result_of("computation", wait_and_run, ANEURALNETWORKS_OP_FAILED);
  complete(result);
  return result;
}

void Request::run(const core::RunControl& control) {
  std::vector<Bytes> given(inputs_.size());
  std::ranges::transform(inputs_, given.begin(), &Binding::bytes);
  const std::shared_ptr<Variant> variant = compilation_->variant_for(given);

  std::vector<core::Argument> arguments;
  std::vector<core::SharedBytes> aligned;
  for (const std::uint32_t index : variant->inputs()) {
    const OperandType& type = inputs_[index].type();
    aligned.push_back(core::SharedBytes(given[index], nullptr).aligned(type.element_bytes()));
    arguments.push_back({.shape = type.shape(), .data = aligned.back().data()});
  }
  const Variant::Loan execution(*variant);
  execution->run(0, arguments, destinations_of(outputs_, given), control);

  for (std::size_t i = 0; i < outputs_.size(); ++i) {
    core::with_context([&] { return fmt::format("output {}", i); },
                       [&] { outputs_[i].deliver(execution->output(0, i)); });
  }
  if (!std::ranges::all_of(outputs_, &Binding::was_sufficient)) {
    throw Refusal(ANEURALNETWORKS_OUTPUT_INSUFFICIENT_SIZE, "an output's buffer is too short");
  }
}

void Request::complete(int result) noexcept {
  if (result != ANEURALNETWORKS_NO_ERROR) std::ranges::for_each(outputs_, &Binding::invalidate);
  result_ = result;
  ended_ = Clock::now();
  state_ = State::kCompleted;
}

const Binding& Request::output(std::int32_t index) const {
  require_state(state_ == State::kCompleted, "no computation has completed");
  require_state(
      result_ == ANEURALNETWORKS_NO_ERROR || result_ == ANEURALNETWORKS_OUTPUT_INSUFFICIENT_SIZE,
      "the computation has failed");
  require(index >= 0 && index < std::ssize(outputs_), "the model has no output {}", index);
  return outputs_[static_cast<std::size_t>(index)];
}

std::chrono::nanoseconds Request::duration(bool with_wait) const {
  require_state(state_ == State::kCompleted && result_ == ANEURALNETWORKS_NO_ERROR,
                "no computation has succeeded");
  require_state(is_measured_, "the computation was not measured");
  return ended_ - (with_wait ? started_ : released_);
}

}  // namespace neurun::nnapi
