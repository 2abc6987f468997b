#include "caller.h"

#include <algorithm>
#include <cstdint>
#include <deque>
#include <functional>

#include "running.h"

namespace neurun::python {

/// The arrays that are bound for one run.
class Caller::Call {
 public:
  Call(Entry& entry, ResultMemory& memory)
      : entry_(entry),
        execution_(entry.execution),
        memory_(memory),
        targets_(entry.outputs.size()) {}
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call() {
    for (std::size_t i = 0; i < targets_.size(); ++i) execution_.bind_output(i, {});
  }

  void bind_input(std::size_t index, nb::handle value) try {
    const TensorRef& tensor = arguments_.emplace_back(value, entry_.inputs[index]).tensor();
    if (!std::ranges::equal(tensor.shape, execution_.input_shape(index)))
      entry_.is_prepared = false;
    if (arguments_.back().is_aligned()) {
      execution_.bind_input(index, tensor);
    } else {
      execution_.set_input(index, tensor);
    }
  } catch (const Error& error) {
    throw Error(error.code(), "argument " + std::to_string(index) + ": " + error.what());
  }

  void bind_outputs(const nb::list& rooms) {
    if (!entry_.is_prepared)
      run_without_gil([&](Interrupter& /*unused*/) { execution_.prepare(); });
    entry_.is_prepared = true;
    for (std::size_t i = 0; i < targets_.size(); ++i) {
      const Output& output = entry_.outputs[i];
      if (!output.type.is_plain()) continue;
      Target& target = targets_[i];
      const auto shape = execution_.output_shape(i);
      if (i < rooms.size() && output.type.is_writable_array(rooms[i]) && is_free(rooms[i], i)) {
        target.array = rooms[i];
      } else if (output.is_predictable && is_concrete(shape)) {
        target.array = memory_.empty(output.type, shape);
      } else if (output.size >= ResultMemory::kLeastBytes) {
        // It is likely to be as large as the last one, or to have grown a little.
        target.room = memory_.reserve(output.size + output.size / 8);
      }
      execution_.bind_output(i, target.bytes());
    }
  }

  void run(RunOptions options) {
    run_without_gil([&](Interrupter& signals) {
      options.interrupter = &signals;
      run_into_arrays(execution_, options);
    });
  }

  nb::list results() {
    nb::list all;
    // Results can share memory, so each room stays until all have been read.
    for (std::size_t i = 0; i < targets_.size(); ++i) {
      const TensorRef tensor = execution_.output(i);
      Output& output = entry_.outputs[i];
      Target& target = targets_[i];
      output.size = tensor.bytes.size();
      if (!target.array.is_valid()) {
        all.append(memory_.keep(output.type, tensor, target.room));
        continue;
      }
      output.is_predictable = std::ranges::equal(tensor.shape, shape_of(target.array));
      // If it fits, it is there, though output() may refer to another copy.
      all.append(output.is_predictable ? target.array : memory_.copy(output.type, tensor));
    }
    return all;
  }

 private:
  /// What an output is bound to, if anything.
  struct Target {
    [[nodiscard]] std::span<std::byte> bytes() const {
      if (array.is_valid()) return bytes_of(array);
      return {room.get(), room ? BlockPool::capacity(room.get()) : 0};
    }

    nb::object array;
    ResultMemory::Room room;
  };

  /// Whether nothing that is bound shares memory with `array`, but the cache that it updates.
  [[nodiscard]] bool is_free(nb::handle array, std::size_t output) const {
    const auto overlaps = [ours = bytes_of(array)](std::span<const std::byte> other) {
      const std::less<> before;
      return before(ours.data(), other.data() + other.size()) &&
             before(other.data(), ours.data() + ours.size());
    };
    for (std::size_t i = 0; i < arguments_.size(); ++i) {
      const TensorRef& input = arguments_[i].tensor();
      if (!overlaps(input.bytes)) continue;
      if (!holds(array, input) || input.bytes.size() != bytes_of(array).size() ||
          !execution_.can_update_in_place(i, output)) {
        return false;
      }
    }
    return std::ranges::none_of(targets_, overlaps, &Target::bytes);
  }

  Entry& entry_;
  Execution& execution_;
  ResultMemory& memory_;
  std::deque<ArrayArgument> arguments_;
  std::vector<Target> targets_;
};

Caller::Entry::Entry(Execution of_signature) : execution(std::move(of_signature)) {
  for (const TensorInfo& input : execution.signature().inputs) inputs.emplace_back(input.dtype);
  for (const TensorInfo& output : execution.signature().outputs) {
    outputs.push_back({ArrayType(output.dtype)});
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
                      const StopFlag* stop, const nb::list& rooms) {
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

  memory_.start_call();
  Call call(entry, memory_);
  for (std::size_t i = 0; i < entry.inputs.size(); ++i) call.bind_input(i, values[i]);
  call.bind_outputs(rooms);
  call.run(options);
  return call.results();
}

}  // namespace neurun::python
