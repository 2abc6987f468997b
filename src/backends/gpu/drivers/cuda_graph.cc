#include <algorithm>

#include "backends/gpu/drivers/cuda_api.h"

namespace neurun::core::gpu::cuda {
namespace {

constexpr unsigned kNonBlocking = 1;
constexpr unsigned kWithoutTiming = 2;
constexpr int kDevicePointer = 3;
/// The kernel after such an edge may start once the one before has said so.
constexpr EdgeData kProgrammaticEdge{.from_port = 1, .to_port = 0, .type = 1, .reserved = {}};

Pointer pointer_to(const Address& address) {
  const auto* memory = static_cast<const Memory*>(address.memory);
  return (memory != nullptr ? memory->address() : 0) + address.offset;
}

/// Calls `use` with a launch as the driver wants it.
void with_parameters(const Operation& launch, auto&& use) {
  // The driver reads only the low half of the last.
  std::vector<Pointer> values(launch.arguments.size() + 1, launch.grid.count);
  std::vector<Pointer*> arguments(values.size());
  std::ranges::transform(launch.arguments, values.begin(), pointer_to);
  std::ranges::transform(values, arguments.begin(), [](Pointer& value) { return &value; });
  const KernelNodeParameters parameters{
      static_cast<const LoadedProgram&>(*launch.program).function(),
      {static_cast<unsigned>(launch.grid.groups), 1, 1},
      {static_cast<unsigned>(launch.grid.threads), 1, 1},
      static_cast<unsigned>(launch.grid.local_bytes),
      arguments.data(),
      nullptr};
  use(&parameters);
}

/// Pinned memory is mapped, so every operation is a launch.
class KernelGraph final : public Sequence {
 public:
  KernelGraph(Context* context, NativeStream* stream, std::vector<Operation> launches, bool timed,
              bool overlaps)
      : context_(context),
        stream_(stream),
        launches_(std::move(launches)),
        graph_(create(context, "make a graph", api().destroy_graph, api().create_graph, 0)),
        done_(make_event(kWithoutTiming)) {
    const Current current(context);
    timed ? add_between_events() : add_by_dependencies(overlaps);
    exec_ = create(context, "make a graph", api().destroy_exec, api().instantiate, graph_.get(), 0);
  }

  void rebind(std::size_t operation, std::size_t argument, Address to, std::size_t bytes) override {
    const Current current(context_);
    if (to.memory == nullptr) expect_device_memory(to.offset, bytes);
    Operation changed = launches_[operation];
    changed.arguments[argument] = to;
    with_parameters(changed, [&](const KernelNodeParameters* parameters) {
      check(api().update_kernel(exec_.get(), nodes_[operation], parameters), "bind device memory");
    });
    launches_[operation] = std::move(changed);
  }

  void start() override {
    const Current current(context_);
    check(api().launch_graph(exec_.get(), stream_), "start a graph");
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

  void add_kernel(const Operation& launch, std::span<GraphNode* const> after) {
    with_parameters(launch, [&](const KernelNodeParameters* parameters) {
      check(api().add_kernel(&nodes_.emplace_back(), graph_.get(), after.data(), after.size(),
                             parameters),
            "add a kernel to a graph");
    });
  }

  void add_by_dependencies(bool overlaps) {
    for (const Operation& launch : launches_) {
      std::vector<GraphNode*> after;
      for (const std::uint32_t earlier : launch.after) {
        if (std::ranges::find(after, nodes_[earlier]) == after.end())
          after.push_back(nodes_[earlier]);
      }
      if (!overlaps) {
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
  std::vector<Operation> launches_;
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
                                                 bool timed) override {
    return std::make_unique<KernelGraph>(context_, stream_.get(), std::move(operations), timed,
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
