#include "caller.h"

#include <nanobind/stl/vector.h>

#include <algorithm>
#include <cstdint>
#include <deque>
#include <functional>

#include "device_tensor.h"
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
    std::optional<ArrayArgument>& argument = arguments_.emplace_back();
    if (nb::isinstance<DeviceTensor>(value))
      return bind_device_input(index, nb::cast<DeviceTensor&>(value));
    const TensorRef& tensor = argument.emplace(value, entry_.inputs[index]).tensor();
    if (!std::ranges::equal(tensor.shape, execution_.input_shape(index)))
      entry_.is_prepared = false;
    if (argument->is_aligned()) {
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
      if (i < rooms.size() &&
          (PyCallable_Check(rooms[i].ptr()) != 0 || nb::isinstance<DeviceTensor>(rooms[i]))) {
        bind_device_output(i, rooms[i]);
        continue;
      }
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
      if (target.on_device.is_valid()) {
        all.append(target.on_device);
        continue;
      }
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
    nb::object on_device;
  };

  void bind_device_input(std::size_t index, const DeviceTensor& tensor) {
    const DType dtype = entry_.inputs[index].dtype();
    if (tensor.dtype != to_string(dtype)) {
      throw Error(ErrorCode::kInvalidArgument,
                  "expected " + std::string(to_string(dtype)) + ", not " + tensor.dtype);
    }
    if (!std::ranges::equal(tensor.shape, execution_.input_shape(index)))
      entry_.is_prepared = false;
    execution_.bind_device_input(index,
                                 {.dtype = dtype, .shape = tensor.shape, .bytes = tensor.bytes()});
  }

  void bind_device_output(std::size_t index, nb::object room) {
    const auto shape = execution_.output_shape(index);
    if (is_concrete(shape) && !nb::isinstance<DeviceTensor>(room)) {
      room = room(Dims(shape.begin(), shape.end()));
    }
    const auto* tensor = is_concrete(shape) ? nb::cast<const DeviceTensor*>(room) : nullptr;
    if (tensor == nullptr || !std::ranges::equal(shape, tensor->shape) ||
        tensor->dtype != to_string(entry_.outputs[index].type.dtype())) {
      throw RunFailure(
          Error(ErrorCode::kInvalidArgument, "an output does not suit its device memory"));
    }
    execution_.bind_device_output(index, tensor->bytes());
    targets_[index].on_device = std::move(room);
  }

  /// Whether nothing that is bound shares memory with `array`, but the cache that it updates.
  [[nodiscard]] bool is_free(nb::handle array, std::size_t output) const {
    const auto overlaps = [ours = bytes_of(array)](std::span<const std::byte> other) {
      const std::less<> before;
      return before(ours.data(), other.data() + other.size()) &&
             before(other.data(), ours.data() + ours.size());
    };
    for (std::size_t i = 0; i < arguments_.size(); ++i) {
      if (!arguments_[i]) continue;
      const TensorRef& input = arguments_[i]->tensor();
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
  /// Nothing for those on a device.
  std::deque<std::optional<ArrayArgument>> arguments_;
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
