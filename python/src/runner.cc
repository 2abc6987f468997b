#include "runner.h"

#include <algorithm>
#include <chrono>
#include <stdexcept>

#include "neurun/error.h"

namespace neurun::python {
namespace {

constexpr double kLongestTimeout = 1e9;

std::chrono::steady_clock::time_point deadline_after(double seconds) {
  if (!(seconds > 0)) throw nb::value_error("timeout must be a positive number of seconds");
  const std::chrono::duration<double> wait(std::min(seconds, kLongestTimeout));
  return std::chrono::steady_clock::now() +
         std::chrono::duration_cast<std::chrono::nanoseconds>(wait);
}

}  // namespace

Runner::Runner(const CompiledModel& model)
    : shared_(std::make_shared<Shared>(model)), execution_(model) {
  index_ports();
}

Runner::Runner(Runner& other, std::size_t signature)
    : shared_(other.shared_), execution_([&] {
        other.require_idle();
        const std::span<const Signature> all = shared_->model.model().signatures();
        if (signature >= all.size()) throw nb::index_error();
        return other.execution_.with_signature(all[signature].name);
      }()) {
  index_ports();
}

void Runner::index_ports() {
  for (const bool is_input : {true, false}) {
    const std::vector<TensorInfo>& infos = is_input ? signature().inputs : signature().outputs;
    for (std::size_t i = 0; i < infos.size(); ++i) {
      ports_.try_emplace(infos[i].index, Port{is_input, i, ArrayType(infos[i].dtype)});
    }
  }
}

const Runner::Port& Runner::port(std::int64_t index) const {
  const auto found = ports_.find(index);
  if (found == ports_.end()) {
    throw std::invalid_argument("tensor " + std::to_string(index) +
                                " is not an input or an output of the model");
  }
  return found->second;
}

void Runner::require_idle() const {
  if (shared_->busy) throw std::runtime_error("another thread is using this interpreter");
}

void Runner::require_allocated() const {
  if (!allocated_) throw nb::value_error("the tensors are unallocated: call allocate_tensors()");
}

void Runner::without_gil(auto&& work) {
  require_idle();
  shared_->busy = true;
  const std::unique_ptr<bool, void (*)(bool*)> busy(&shared_->busy,
                                                    [](bool* flag) { *flag = false; });
  try {
    const nb::gil_scoped_release released;
    work();
  } catch (const Error& error) {
    if (error.code() == ErrorCode::kDeadlineExceeded) throw;
    throw std::runtime_error(error.what());
  }
}

void Runner::allocate_tensors() {
  without_gil([&] { execution_.prepare(); });
  allocated_ = true;
}

void Runner::resize(std::int64_t index, const Dims& shape) {
  require_idle();
  const Port& resized = port(index);
  // Programs resize outputs too, to no effect.
  if (!resized.is_input || std::ranges::equal(shape, execution_.input_shape(resized.position))) {
    return;
  }
  execution_.resize_input(resized.position, shape);
  allocated_ = false;
}

void Runner::set_tensor(std::int64_t index, nb::handle value) {
  require_allocated();
  const Port& input = port(index);
  try {
    if (!input.is_input) throw Error(ErrorCode::kInvalidArgument, "it is an output");
    const ArrayArgument argument(value, input.type);
    // Only now, because converting the value can run Python code and so other threads.
    require_idle();
    const auto shape = execution_.input_shape(input.position);
    if (!std::ranges::equal(argument.tensor().shape, shape)) {
      throw Error(ErrorCode::kInvalidArgument, "expected the shape " + format_dims(shape) +
                                                   ", not " + format_dims(argument.tensor().shape));
    }
    execution_.set_input(input.position, argument.tensor());
  } catch (const Error& error) {
    throw Error(error.code(), "cannot set tensor " + std::to_string(index) + ": " + error.what());
  }
}

void Runner::invoke(std::optional<double> timeout) {
  if (!allocated_) throw std::runtime_error("the model is not ready: call allocate_tensors()");
  RunOptions options{.cancelled = &shared_->cancelled};
  if (timeout) options.deadline = deadline_after(*timeout);
  require_idle();
  shared_->cancelled = false;
  without_gil([&] { execution_.run(options); });
}

nb::object Runner::get_tensor(std::int64_t index) {
  require_idle();
  require_allocated();
  const auto& [is_input, position, type] = port(index);
  if (is_input) {
    const MutableTensorRef own = execution_.input(position);
    return type.to_array({.dtype = own.dtype, .shape = own.shape, .bytes = own.bytes});
  }
  return execution_.has_outputs() ? type.to_array(execution_.output(position))
                                  : type.zeros(shape(index));
}

void Runner::reset_all_variables() {
  require_idle();
  execution_.reset_state();
}

Dims Runner::shape(std::int64_t index) {
  require_idle();
  const Port& asked = port(index);
  if (asked.is_input) {
    const auto present = execution_.input_shape(asked.position);
    return {present.begin(), present.end()};
  }
  const Dims& declared = signature().outputs[asked.position].shape;
  if (!allocated_) return declared;
  const auto inferred = execution_.output_shape(asked.position);
  const bool is_known = std::ranges::all_of(inferred, [](auto extent) { return extent >= 0; });
  return is_known ? Dims(inferred.begin(), inferred.end()) : declared;
}

}  // namespace neurun::python
