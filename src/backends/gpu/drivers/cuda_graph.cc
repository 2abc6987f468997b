#include <algorithm>

#include "backends/gpu/drivers/cuda_api.h"

namespace neurun::core::gpu::cuda {
namespace {

constexpr unsigned kNonBlocking = 1;
constexpr unsigned kWithoutTiming = 2;
constexpr int kDevicePointer = 3;
/// The kernel after such an edge may start once the one before has said so.
constexpr EdgeData kProgrammaticEdge{.from_port = 1, .to_port = 0, .type = 1, .reserved = {}};
/// The same for a kernel in a stream.
constexpr LaunchAttribute kProgrammaticLaunch{.id = 6, .value = {1}};

Pointer pointer_to(const Address& address) {
  const auto* memory = static_cast<const Memory*>(address.memory);
  return (memory != nullptr ? memory->address() : 0) + address.offset;
}

/// Pinned memory is mapped, so every operation is a launch.
class KernelGraph final : public Sequence {
 public:
  KernelGraph(Context* context, NativeStream* stream, std::vector<Operation> launches,
              Recording recording, bool overlaps)
      : context_(context),
        stream_(stream),
        overlaps_(overlaps),
        launches_(std::move(launches)),
        done_(make_event(kWithoutTiming)) {
    if (recording == Recording::kPassing && api().launch != nullptr) return;
    const Current current(context);
    make_graph(recording == Recording::kTimed);
  }

  void rebind(std::size_t operation, std::size_t argument, Address to, std::size_t bytes) override {
    const Current current(context_);
    if (to.memory == nullptr) expect_device_memory(to.offset, bytes);
    launches_[operation].arguments[argument] = to;
    if (!exec_) return;
    const KernelNodeParameters parameters = parameters_of(launches_[operation]);
    check(api().update_kernel(exec_.get(), nodes_[operation], &parameters), "bind device memory");
  }

  void start() override {
    // A graph takes as long to make as it saves in about so many runs.
    constexpr int kPlainRuns = 3;
    const Current current(context_);
    if (!exec_ && plain_runs_++ >= kPlainRuns) make_graph(false);
    if (exec_) {
      check(api().launch_graph(exec_.get(), stream_), "start a graph");
    } else {
      for (const Operation& launch : launches_) start_alone(launch);
    }
    check(api().record_event(done_.get(), stream_), "start a graph");
  }

  [[nodiscard]] bool is_done() noexcept override {
    const Current current(context_);
    return api().query_event(done_.get()) != kNotReady;
  }

  void wait() override {
    const Current current(context_);
    check(api().wait_for_event(done_.get()), "finish a run");
  }

  [[nodiscard]] std::vector<CommandTime> times() override {
    const Current current(context_);
    const auto since_start = [&](const Owned<Event>& event) {
      float ms = 0;
      check(api().elapsed_ms(&ms, marks_.front().get(), event.get()), "time a kernel");
      return std::chrono::round<std::chrono::nanoseconds>(
          std::chrono::duration<double, std::milli>(ms));
    };
    std::vector<CommandTime> times;
    for (std::size_t i = 1; i < marks_.size(); ++i) {
      times.push_back({since_start(marks_[i - 1]), since_start(marks_[i])});
    }
    return times;
  }

 private:
  [[nodiscard]] Owned<Event> make_event(unsigned flags) const {
    return create(context_, "make an event", api().destroy_event, api().create_event, flags);
  }

  /// A kernel that touched anything else would end the context, for the whole process.
  static void expect_device_memory(Pointer first, std::size_t bytes) {
    for (const Pointer end : {first, first + bytes - 1}) {
      Pointer seen = 0;
      if (api().pointer_attribute(&seen, kDevicePointer, end) != 0 || seen != end) {
        fail(ErrorCode::kInvalidArgument, "the {} bytes at {:#x} are not memory of the CUDA device",
             bytes, first);
      }
    }
    if (first % 16 != 0) {
      fail(ErrorCode::kInvalidArgument,
           "device memory must be aligned to 16 bytes, and {:#x} is not", first);
    }
  }

  /// Valid until the next call.
  KernelNodeParameters parameters_of(const Operation& launch) {
    values_.clear();
    std::ranges::transform(launch.arguments, std::back_inserter(values_), pointer_to);
    // The driver reads only the low half of these.
    values_.insert(values_.end(), launch.numbers.begin(), launch.numbers.end());
    arguments_.clear();
    for (Pointer& value : values_) arguments_.push_back(&value);
    return {static_cast<const LoadedProgram&>(*launch.program).function(),
            {static_cast<unsigned>(launch.grid.groups), 1, 1},
            {static_cast<unsigned>(launch.grid.threads), 1, 1},
            static_cast<unsigned>(launch.grid.local_bytes),
            arguments_.data(),
            nullptr};
  }

  void start_alone(const Operation& launch) {
    const KernelNodeParameters kernel = parameters_of(launch);
    const LaunchSettings settings{kernel.grid, kernel.block,         kernel.shared_bytes,
                                  stream_,     &kProgrammaticLaunch, overlaps_ ? 1U : 0U};
    const Status status = api().launch(&settings, kernel.function, kernel.arguments, nullptr);
    // wait() would not know of the kernels that have started.
    if (status != 0) api().wait_for_stream(stream_);
    check(status, "start a kernel");
  }

  void make_graph(bool timed) {
    nodes_.clear();
    graph_ = create(context_, "make a graph", api().destroy_graph, api().create_graph, 0);
    timed ? add_between_events() : add_by_dependencies();
    exec_ =
        create(context_, "make a graph", api().destroy_exec, api().instantiate, graph_.get(), 0);
  }

  void add_kernel(const Operation& launch, std::span<GraphNode* const> after) {
    const KernelNodeParameters parameters = parameters_of(launch);
    check(api().add_kernel(&nodes_.emplace_back(), graph_.get(), after.data(), after.size(),
                           &parameters),
          "add a kernel to a graph");
  }

  void add_by_dependencies() {
    for (const Operation& launch : launches_) {
      std::vector<GraphNode*> after;
      for (const std::uint32_t earlier : launch.after) {
        if (std::ranges::find(after, nodes_[earlier]) == after.end())
          after.push_back(nodes_[earlier]);
      }
      if (!overlaps_) {
        add_kernel(launch, after);
        continue;
      }
      add_kernel(launch, {});
      for (GraphNode* const& earlier : after) {
        check(api().add_edges(graph_.get(), &earlier, &nodes_.back(), &kProgrammaticEdge, 1),
              "link the kernels of a graph");
      }
    }
  }

  void add_between_events() {
    const auto mark = [&] {
      GraphNode* node = nullptr;
      check(api().add_event(&node, graph_.get(), nodes_.empty() ? nullptr : &nodes_.back(),
                            nodes_.empty() ? 0 : 1, marks_.emplace_back(make_event(0)).get()),
            "add an event to a graph");
      return node;
    };
    for (const Operation& launch : launches_) add_kernel(launch, std::array{mark()});
    mark();
  }

  Context* context_;
  NativeStream* stream_;
  bool overlaps_;
  std::vector<Operation> launches_;
  int plain_runs_ = 0;
  std::vector<Pointer> values_;
  std::vector<Pointer*> arguments_;
  std::vector<Owned<Event>> marks_;
  Owned<NativeGraph> graph_;
  std::vector<GraphNode*> nodes_;
  Owned<GraphExec> exec_;
  Owned<Event> done_;
};

class GraphStream final : public Stream {
 public:
  GraphStream(Context* context, bool overlaps)
      : context_(context),
        stream_(create(context, "make a stream", api().destroy_stream, api().create_stream,
                       kNonBlocking)),
        overlaps_(overlaps) {}

  [[nodiscard]] std::unique_ptr<Sequence> record(std::vector<Operation> operations,
                                                 Recording recording) override {
    return std::make_unique<KernelGraph>(context_, stream_.get(), std::move(operations), recording,
                                         overlaps_);
  }

 private:
  Context* context_;
  Owned<NativeStream> stream_;
  bool overlaps_;
};

}  // namespace

std::unique_ptr<Stream> make_stream(Context* context, bool overlaps) {
  return std::make_unique<GraphStream>(context, overlaps);
}

}  // namespace neurun::core::gpu::cuda
