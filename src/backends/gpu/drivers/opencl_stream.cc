#include <algorithm>

#include "backends/gpu/drivers/opencl_api.h"

namespace neurun::core::gpu::opencl {
namespace {

cl_mem buffer_of(const Address& address) {
  return static_cast<const Memory&>(*address.memory).buffer();
}

/// An address takes two arguments.
void set_buffer(cl_kernel kernel, cl_uint first, const Address& address) {
  cl_mem buffer = buffer_of(address);
  const cl_ulong offset = address.offset;
  check(api().SetKernelArg(kernel, first, sizeof(cl_mem), static_cast<const void*>(&buffer)),
        "bind a buffer");
  check(api().SetKernelArg(kernel, first + 1, sizeof(offset), &offset), "bind a buffer");
}

/// Each launch has a kernel object of its own, so that its arguments are set only once.
class KernelList final : public Sequence {
 public:
  KernelList(cl_command_queue queue, std::vector<Operation> operations, bool timed)
      : queue_(queue), operations_(std::move(operations)), events_(timed ? operations_.size() : 1) {
    for (const Operation& operation : operations_) {
      Owned<cl_kernel>& kernel = kernels_.emplace_back();
      if (operation.kind != Operation::Kind::kLaunch) continue;
      kernel = static_cast<const BuiltProgram&>(*operation.program).make_kernel();
      cl_uint next = 0;
      for (const Address& address : operation.arguments) {
        if (address.memory != nullptr) set_buffer(kernel.get(), next, address);
        next += 2;
      }
      for (const cl_uint number : operation.numbers) {
        check(api().SetKernelArg(kernel.get(), next++, sizeof(number), &number), "bind a size");
      }
    }
  }

  void rebind(std::size_t operation, std::size_t argument, Address to,
              std::size_t /*bytes*/) override {
    if (to.memory == nullptr) {
      fail(ErrorCode::kUnsupported, "only the cuda backend takes the caller's device memory");
    }
    operations_[operation].arguments[argument] = to;
    if (kernels_[operation]) set_buffer(kernels_[operation].get(), 2 * argument, to);
  }

  void start() override {
    for (Owned<cl_event>& event : events_) event.reset();
    const std::size_t first_watched = operations_.size() - events_.size();
    for (std::size_t i = 0; i < operations_.size(); ++i) {
      cl_event event = nullptr;
      check(enqueue(i, i >= first_watched ? &event : nullptr), "start a kernel or a copy");
      if (event != nullptr) events_[i - first_watched].reset(event);
    }
    check(api().Flush(queue_), "start its queue");
  }

  [[nodiscard]] bool is_done() noexcept override {
    cl_int status = CL_COMPLETE;
    if (events_.back()) {
      api().GetEventInfo(events_.back().get(), CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof(status),
                         &status, nullptr);
    }
    return status <= CL_COMPLETE;
  }

  void wait() override {
    // There is no last event if start() failed half way.
    cl_event last = events_.back().get();
    check(last != nullptr ? api().WaitForEvents(1, &last) : api().Finish(queue_), "finish a run");
  }

  [[nodiscard]] std::vector<CommandTime> times() override {
    const auto read = [](const Owned<cl_event>& event, cl_profiling_info moment) {
      cl_ulong time = 0;
      check(api().GetEventProfilingInfo(event.get(), moment, sizeof(time), &time, nullptr),
            "time a kernel");
      return std::chrono::nanoseconds(time);
    };
    const auto zero = read(events_.front(), CL_PROFILING_COMMAND_START);
    std::vector<CommandTime> times;
    times.reserve(events_.size());
    for (const Owned<cl_event>& event : events_) {
      times.push_back({read(event, CL_PROFILING_COMMAND_START) - zero,
                       read(event, CL_PROFILING_COMMAND_END) - zero});
    }
    return times;
  }

 private:
  cl_int enqueue(std::size_t index, cl_event* event) const {
    const Operation& operation = operations_[index];
    if (operation.kind == Operation::Kind::kLaunch) {
      const auto threads = static_cast<std::size_t>(operation.grid.threads);
      const std::size_t all = threads * static_cast<std::size_t>(operation.grid.groups);
      return api().EnqueueNDRangeKernel(queue_, kernels_[index].get(), 1, nullptr, &all, &threads,
                                        0, nullptr, event);
    }
    const auto copy = [&](auto function) {
      const Address& address = operation.arguments[0];
      return function(queue_, buffer_of(address), CL_FALSE, address.offset, operation.host.size(),
                      operation.host.data(), 0, nullptr, event);
    };
    return operation.kind == Operation::Kind::kWrite ? copy(api().EnqueueWriteBuffer)
                                                     : copy(api().EnqueueReadBuffer);
  }

  cl_command_queue queue_;
  std::vector<Operation> operations_;
  std::vector<Owned<cl_kernel>> kernels_;
  /// Of the last operations.
  std::vector<Owned<cl_event>> events_;
};

/// Profiling slows every command of a queue, so timed sequences have a second one. They never
/// share a run with the others.
class InOrderQueue final : public Stream {
 public:
  InOrderQueue(cl_context context, cl_device_id device) : context_(context), device_(device) {}

  [[nodiscard]] std::unique_ptr<Sequence> record(std::vector<Operation> operations,
                                                 Recording recording) override {
    const bool timed = recording == Recording::kTimed;
    Owned<cl_command_queue>& queue = timed ? timed_ : plain_;
    if (!queue) {
      queue = create("make a queue", api().CreateCommandQueue, context_, device_,
                     timed ? CL_QUEUE_PROFILING_ENABLE : 0);
    }
    return std::make_unique<KernelList>(queue.get(), std::move(operations), timed);
  }

 private:
  cl_context context_;
  cl_device_id device_;
  Owned<cl_command_queue> plain_;
  Owned<cl_command_queue> timed_;
};

}  // namespace

std::unique_ptr<Stream> make_stream(cl_context context, cl_device_id device) {
  return std::make_unique<InOrderQueue>(context, device);
}

}  // namespace neurun::core::gpu::opencl
