#include "caller.h"

#include <algorithm>
#include <cstdint>
#include <deque>

#include "running.h"

namespace neurun::python {

/// The arrays that are bound for one run.
class Caller::Call {
 public:
  explicit Call(Entry& entry)
      : entry_(entry), execution_(entry.execution), arrays_(entry.outputs.size()) {}
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call() {
    for (std::size_t i = 0; i < arrays_.size(); ++i) execution_.bind_output(i, {});
  }

  void bind_input(std::size_t index, nb::handle value) try {
    const TensorRef& tensor = arguments_.emplace_back(value, entry_.inputs[index]).tensor();
    if (!std::ranges::equal(tensor.shape, execution_.input_shape(index)))
      entry_.is_prepared = false;
    const auto address = reinterpret_cast<std::uintptr_t>(tensor.bytes.data());
    if (entry_.inputs[index].is_numeric() && address % size_of(tensor.dtype) == 0) {
      execution_.bind_input(index, tensor);
    } else {
      execution_.set_input(index, tensor);
    }
  } catch (const Error& error) {
    throw Error(error.code(), "argument " + std::to_string(index) + ": " + error.what());
  }

  void bind_outputs() {
    if (!entry_.is_prepared)
      run_without_gil([&](Interrupter& /*unused*/) { execution_.prepare(); });
    entry_.is_prepared = true;
    for (std::size_t i = 0; i < arrays_.size(); ++i) {
      const auto shape = execution_.output_shape(i);
      if (!entry_.outputs[i].is_predictable ||
          std::ranges::any_of(shape, [](auto extent) { return extent < 0; })) {
        continue;
      }
      arrays_[i] = entry_.outputs[i].type.empty(shape);
      execution_.bind_output(i, bytes_of(arrays_[i]));
    }
  }

  void run(RunOptions options) {
    run_without_gil([&](Interrupter& signals) {
      options.interrupter = &signals;
      try {
        execution_.run(options);
      } catch (const Error&) {
        // With outputs, the only fault is a result that outgrew its array.
        if (!execution_.has_outputs()) throw;
      }
    });
  }

  nb::object result(std::size_t index) {
    const TensorRef tensor = execution_.output(index);
    Output& output = entry_.outputs[index];
    if (arrays_[index].is_valid()) {
      output.is_predictable = std::ranges::equal(tensor.shape, shape_of(arrays_[index]));
      if (output.is_predictable && tensor.bytes.data() == bytes_of(arrays_[index]).data()) {
        return arrays_[index];
      }
    }
    return output.type.to_array(tensor);
  }

 private:
  Entry& entry_;
  Execution& execution_;
  std::deque<ArrayArgument> arguments_;
  std::vector<nb::object> arrays_;
};

Caller::Entry::Entry(Execution of_signature) : execution(std::move(of_signature)) {
  for (const TensorInfo& input : execution.signature().inputs) inputs.emplace_back(input.dtype);
  for (const TensorInfo& output : execution.signature().outputs) {
    const ArrayType type(output.dtype);
    // Bools are copied, since NumPy knows only 0 and 1.
    outputs.push_back({type, type.is_numeric() && output.dtype != DType::kBool});
  }
}

Caller::Caller(const CompiledModel& model) {
  entries_.emplace_back(Execution(model));
  for (const Signature& signature : model.model().signatures()) {
    entries_.emplace_back(entries_.front().execution.with_signature(signature.name));
  }
}

void Caller::require_idle() const {
  if (busy_.is_set())
    throw std::runtime_error("a signal handler cannot use the model that is running");
}

void Caller::reset() {
  require_idle();
  entries_.front().execution.reset_state();
}

nb::list Caller::call(std::size_t signature, const nb::list& values, std::optional<double> timeout,
                      const StopFlag* stop) {
  require_idle();
  const BusyMark::Scope busy(busy_);
  Entry& entry = entries_.at(signature);
  const RunOptions options{.deadline = deadline_after(timeout),
                           .cancelled = stop == nullptr ? nullptr : &stop->is_set};
  // Signatures of one graph share its inputs, and the last one's arrays may be gone.
  if (Entry& last = entries_[std::exchange(last_, signature)];
      &last != &entry && last.execution.signature().graph == entry.execution.signature().graph) {
    for (std::size_t i = 0; i < last.inputs.size(); ++i) std::ignore = last.execution.input(i);
  }

  Call call(entry);
  for (std::size_t i = 0; i < entry.inputs.size(); ++i) call.bind_input(i, values[i]);
  call.bind_outputs();
  call.run(options);
  nb::list results;
  for (std::size_t i = 0; i < entry.outputs.size(); ++i) results.append(call.result(i));
  return results;
}

}  // namespace neurun::python
