#include "engine/fake_device.h"

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <random>
#include <thread>
#include <utility>

#include "base/error.h"
#include "ops/math/binary.h"
#include "ops/math/unary.h"

namespace neurun::test {
namespace {

using namespace core;  // NOLINT(google-build-using-namespace)
using Dense = std::vector<std::byte>;
using Clock = std::chrono::steady_clock;

constexpr Layout kReversed = 7;
constexpr std::size_t kReversedPadding = 24;
constexpr std::size_t kScratchBytes = 300;
constexpr std::byte kGarbage{0xCD};

std::size_t stored_size(DType dtype) { return dtype == DType::kFloat32 ? 8 : size_of(dtype); }

struct FakeMemory final : DeviceMemory {
  explicit FakeMemory(std::size_t size) : bytes(size, kGarbage) {}
  mutable Dense bytes;
};

/// One port's view of the arena.
struct Stored {
  std::optional<TensorType> type{};
  std::int64_t pitch = 0;
  Layout layout = kRowMajor;
  SharedBytes constant{};

  /// Where the byte of this index in the dense tensor lies.
  [[nodiscard]] std::size_t place_of(std::size_t byte) const {
    if (layout == kReversed) return kReversedPadding + type->bytes() - 1 - byte;
    const std::size_t size = size_of(type->dtype);
    const auto row = static_cast<std::size_t>(type->shape.last());
    const std::size_t element = byte / size;
    return (element / row * static_cast<std::size_t>(pitch) + element % row) *
               stored_size(type->dtype) +
           byte % size;
  }
  [[nodiscard]] Dense load(const Dense& arena, std::size_t offset) const {
    if (!type) return {};
    Dense dense(type->bytes());
    for (std::size_t i = 0; i < dense.size(); ++i) {
      dense[i] = offset == Command::kNowhere ? constant.data()[i] : arena.at(offset + place_of(i));
    }
    return dense;
  }
  void store(const Dense& dense, Dense& arena, std::size_t offset) const {
    for (std::size_t i = 0; i < dense.size(); ++i) arena.at(offset + place_of(i)) = dense[i];
  }
};

struct FakeKernel final : DeviceKernel {
  std::optional<Op> op;
  std::optional<TransferKind> transfer;
  std::vector<Stored> ports;
  std::size_t input_count = 1;

  [[nodiscard]] std::string name() const override { return op ? std::string(op->name()) : "copy"; }
  [[nodiscard]] std::size_t scratch_bytes() const override { return kScratchBytes; }
  [[nodiscard]] bool has_endpoint() const {
    return transfer && transfer != TransferKind::kConversion;
  }

  void run(const Command& command, Dense& arena, Dense& staging) const {
    for (std::size_t i = 0; i < kScratchBytes; ++i) arena.at(command.scratch_offset + i) = kGarbage;
    if (transfer) {
      if (transfer != TransferKind::kUpload) staging = ports[0].load(arena, command.offsets[0]);
      if (transfer != TransferKind::kDownload) ports[1].store(staging, arena, command.offsets[1]);
      return;
    }
    std::vector<Dense> values;
    std::vector<const TensorType*> types;
    std::vector<std::byte*> addresses;
    for (std::size_t i = 0; i < ports.size(); ++i) {
      values.push_back(i < input_count ? ports[i].load(arena, command.offsets[i])
                                       : Dense(ports[i].type->bytes()));
      types.push_back(ports[i].type ? &*ports[i].type : nullptr);
      addresses.push_back(values.back().data());
    }
    op->eval(EvalContext(types, addresses, input_count, nullptr));
    for (std::size_t i = input_count; i < ports.size(); ++i)
      ports[i].store(values[i], arena, command.offsets[i]);
  }
};

const FakeKernel& kernel_of(const Command& command) {
  return static_cast<const FakeKernel&>(*command.kernel);
}

class FakeQueue final : public Queue {
 public:
  FakeQueue(const FakeDevice& device, std::uint32_t seed)
      : device_(device), random_(seed), worker_([this] { serve(); }) {}
  ~FakeQueue() override {
    enqueue(nullptr);
    worker_.join();
  }

  [[nodiscard]] std::unique_ptr<Batch> record(std::span<const Command> commands,
                                              const DeviceMemory& arena, bool /*timed*/) override {
    device_.pass(FakeDevice::Fault::kRecord);
    ++device_.recordings;
    return std::make_unique<FakeBatch>(*this, commands,
                                       static_cast<const FakeMemory&>(arena).bytes);
  }

 private:
  class FakeBatch final : public Batch {
   public:
    FakeBatch(FakeQueue& queue, std::span<const Command> commands, Dense& arena)
        : queue_(queue),
          commands_(commands),
          arena_(arena),
          staging_(commands.size()),
          times_(commands.size()) {}

    void submit(std::span<const Endpoint> endpoints) override {
      const FakeDevice& device = queue_.device_;
      ++device.in_flight;
      ++device.submissions;
      downloads_.clear();
      device.pass(FakeDevice::Fault::kSubmit);
      for (std::size_t i = 0; i < commands_.size(); ++i) {
        const FakeKernel& kernel = kernel_of(commands_[i]);
        if (!kernel.has_endpoint()) continue;
        const Endpoint endpoint = endpoints.front();
        endpoints = endpoints.subspan(1);
        device.bound_transfers += endpoint.is_on_device ? 1 : 0;
        if (kernel.transfer == TransferKind::kUpload) {
          staging_[i].assign(endpoint.data, endpoint.data + kernel.ports[0].type->bytes());
        } else {
          std::fill_n(endpoint.data, kernel.ports[0].type->bytes(), kGarbage);
          downloads_.emplace_back(i, endpoint.data);
        }
      }
      is_done_ = false;
      queue_.enqueue(this);
    }

    [[nodiscard]] bool is_done() noexcept override { return is_done_; }

    void wait() override {
      std::unique_lock lock(queue_.mutex_);
      queue_.news_.wait(lock, [&] { return is_done(); });
      --queue_.device_.in_flight;
      if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
      for (const auto& [command, data] : downloads_) std::ranges::copy(staging_[command], data);
    }

    [[nodiscard]] std::vector<CommandTime> times() override { return times_; }

    void execute() {
      try {
        const Clock::time_point began = Clock::now();
        for (const std::size_t index : shuffled()) {
          times_[index].start = Clock::now() - began;
          queue_.dawdle();
          queue_.device_.pass(FakeDevice::Fault::kCommand);
          kernel_of(commands_[index]).run(commands_[index], arena_, staging_[index]);
          times_[index].end = Clock::now() - began;
        }
      } catch (...) {
        error_ = std::current_exception();
      }
      const std::scoped_lock lock(queue_.mutex_);
      is_done_ = true;
      queue_.news_.notify_all();
    }

   private:
    [[nodiscard]] std::vector<std::size_t> shuffled() const {
      std::vector<std::size_t> order;
      for (std::size_t index = 0; index < commands_.size(); ++index) {
        std::size_t earliest = order.size();
        while (earliest > 0 &&
               std::ranges::count(commands_[index].after, order[earliest - 1]) == 0) {
          --earliest;
        }
        const std::size_t place = earliest + queue_.random_() % (order.size() - earliest + 1);
        order.insert(order.begin() + static_cast<std::ptrdiff_t>(place), index);
      }
      return order;
    }

    FakeQueue& queue_;
    std::span<const Command> commands_;
    Dense& arena_;
    std::vector<Dense> staging_;
    std::vector<CommandTime> times_;
    std::vector<std::pair<std::size_t, std::byte*>> downloads_;
    std::atomic<bool> is_done_ = true;
    std::exception_ptr error_;
  };

  void enqueue(FakeBatch* batch) {
    const std::scoped_lock lock(mutex_);
    waiting_.push_back(batch);
    news_.notify_all();
  }

  void serve() {
    while (true) {
      std::unique_lock lock(mutex_);
      news_.wait(lock, [&] { return !waiting_.empty(); });
      FakeBatch* batch = waiting_.front();
      waiting_.pop_front();
      lock.unlock();
      if (batch == nullptr) return;
      batch->execute();
    }
  }

  void dawdle() {
    std::this_thread::sleep_for(device_.delay +
                                std::chrono::microseconds(random_() % 16 == 0 ? 100 : 0));
  }

  const FakeDevice& device_;
  std::mt19937 random_;
  std::mutex mutex_;
  std::condition_variable news_;
  std::deque<FakeBatch*> waiting_;
  std::thread worker_;
};

}  // namespace

void FakeDevice::inject(Fault fault, int spared) {
  spared_ = spared;
  fault_ = fault;
}

void FakeDevice::pass(Fault event) const {
  if (event == fault_ && spared_-- == 0) fail(ErrorCode::kOutOfMemory, "an injected failure");
}

std::optional<std::string> FakeDevice::refusal(const Graph& graph, NodeId id) const {
  if (graph.node(id).op.is_stateful() || refuses(graph.node(id))) return "it would rather not";
  return std::nullopt;
}

Group FakeDevice::group(const Graph& graph, NodeId first, FunctionRef<bool(NodeId)> /*is_free*/,
                        Preparations& /*preparations*/) const {
  const Node& node = graph.node(first);
  const bool is_elementwise = node.op.is<ops::Unary>() || node.op.is<ops::Binary>();
  return {{first}, true, is_elementwise ? node.inputs : std::vector<ValueId>()};
}

std::size_t FakeDevice::element_size(DType dtype) const { return stored_size(dtype); }

Layout FakeDevice::layout(const Graph& /*graph*/, const Group& group, ValueId /*value*/) const {
  return is_odd(group.nodes.front()) ? kReversed : kRowMajor;
}

std::size_t FakeDevice::bytes(const TensorType& type, Layout layout) const {
  return layout == kReversed ? type.bytes() + kReversedPadding : DeviceBackend::bytes(type, layout);
}

std::unique_ptr<const DeviceKernel> FakeDevice::lower(const LowerRequest& request,
                                                      OpenAxes /*open*/) const {
  ++lowerings;
  const Node& node = request.graph.node(request.group.nodes.front());
  auto kernel = std::make_unique<FakeKernel>();
  kernel->op = node.op;
  kernel->input_count = node.inputs.size();
  for (const Port& port : request.ports) {
    Stored& stored = kernel->ports.emplace_back();
    if (port.value == kOmitted) continue;
    const Value& value = request.graph.value(port.value);
    stored = {value.type, port.pitch, port.layout, value.constant.value_or(SharedBytes())};
  }
  return kernel;
}

std::unique_ptr<const DeviceKernel> FakeDevice::lower_transfer(
    const TransferRequest& request) const {
  auto kernel = std::make_unique<FakeKernel>();
  kernel->transfer = request.kind;
  for (const Layout layout : {request.from, request.to}) {
    kernel->ports.push_back({request.type, request.type.shape.last(), layout});
  }
  return kernel;
}

std::unique_ptr<DeviceMemory> FakeDevice::allocate(std::size_t bytes) const {
  pass(Fault::kAllocate);
  return std::make_unique<FakeMemory>(bytes);
}

std::unique_ptr<Queue> FakeDevice::make_queue() const {
  return std::make_unique<FakeQueue>(*this, seed_);
}

}  // namespace neurun::test
