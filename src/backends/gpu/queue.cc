#include "backends/gpu/queue.h"

#include <algorithm>
#include <cstring>

#include "backends/gpu/kernel.h"
#include "base/error.h"
#include "base/rounding.h"

namespace neurun::core::gpu {
namespace {

std::size_t staging_room(const Command& command) {
  return round_up(recipe_of(command).staging.bytes, DeviceBackend::kAlignment);
}

class GpuBatch final : public Batch {
 public:
  GpuBatch(const Driver& driver, Stream& stream, std::span<const Command> commands,
           const DeviceMemory& arena, bool timed)
      : driver_(driver) {
    if (const std::size_t bytes = staging_bytes(commands); bytes > 0) pinned_ = driver.pin(bytes);

    std::vector<Operation> operations;
    std::size_t staging_offset = 0;
    for (const Command& command : commands) {
      add(command, arena, staging_offset, operations);
      staging_offset += staging_room(command);
    }
    sequence_ = stream.record(std::move(operations), timed);
  }

  void submit(std::span<const Endpoint> endpoints) override {
    has_started_ = false;
    driver_.check_process();
    auto next = endpoints.begin();
    for (Staged& staged : staged_) {
      if (staged.staging->use == Staging::Use::kFault) {
        std::ranges::fill(staged.host, std::byte{0});
        continue;
      }
      attach(staged, *next++);
      if (staged.staging->use == Staging::Use::kUpload && !staged.endpoint.is_on_device) {
        std::memcpy(staged.host.data(), staged.endpoint.data, staged.host.size());
      }
    }
    has_started_ = true;
    sequence_->start();
  }

  [[nodiscard]] bool is_done() noexcept override { return !has_started_ || sequence_->is_done(); }

  void wait() override {
    if (!has_started_) return;
    sequence_->wait();
    for (const Staged& staged : staged_) {
      if (staged.staging->use == Staging::Use::kFault) {
        require(staged.host.front() == std::byte{0}, "{}", staged.staging->fault);
      } else if (staged.staging->use == Staging::Use::kDownload && !staged.endpoint.is_on_device) {
        std::memcpy(staged.endpoint.data, staged.host.data(), staged.host.size());
      }
    }
  }

  [[nodiscard]] std::vector<CommandTime> times() override {
    const std::vector<CommandTime> all = sequence_->times();
    std::vector<CommandTime> times;
    times.reserve(ends_.size());
    std::uint32_t first = 0;
    for (const std::uint32_t end : ends_) {
      times.push_back({all[first].start, all[end - 1].end});
      first = end;
    }
    return times;
  }

 private:
  struct Staged {
    const Staging* staging;
    std::span<std::byte> host;
    /// Of a transfer, whose first launch has the outer side as its first argument.
    std::size_t operation;
    Endpoint endpoint{};
  };

  void add(const Command& command, const DeviceMemory& arena, std::size_t staging_offset,
           std::vector<Operation>& operations) {
    const Recipe& recipe = recipe_of(command);
    if (recipe.failure) fail(ErrorCode::kUnsupported, "{}", *recipe.failure);
    std::span<std::byte> host;
    if (recipe.staging.use != Staging::Use::kNone) {
      host = {pinned_->host() + staging_offset, recipe.staging.bytes};
      staged_.push_back({&recipe.staging, host, operations.size()});
    }
    const auto address_of = [&](const Argument& argument) -> Address {
      switch (argument.kind) {
        case Argument::Kind::kPort:
          return {&arena, command.offsets[argument.at]};
        case Argument::Kind::kScratch:
          return {&arena, command.scratch_offset + argument.at};
        case Argument::Kind::kStaging:
          return {pinned_.get(), staging_offset};
        default:
          return {argument.constant.get(), 0};
      }
    };
    std::vector<std::uint32_t> after;
    after.reserve(command.after.size());
    for (const std::uint32_t earlier : command.after) after.push_back(ends_[earlier] - 1);
    for (const Launch& launch : recipe.launches) {
      Operation operation{.kind = launch.kind,
                          .program = launch.program ? launch.program->program.get() : nullptr,
                          .grid = launch.grid,
                          .host = host,
                          .after = after};
      std::ranges::transform(launch.arguments, std::back_inserter(operation.arguments), address_of);
      after = {static_cast<std::uint32_t>(operations.size())};
      operations.push_back(std::move(operation));
    }
    ends_.push_back(static_cast<std::uint32_t>(operations.size()));
  }

  /// Points a transfer at the caller's device memory, or back at the staging memory.
  void attach(Staged& staged, Endpoint endpoint) {
    const auto address_of = [&](Endpoint side) -> Address {
      if (side.is_on_device) return {nullptr, reinterpret_cast<std::uintptr_t>(side.data)};
      return {pinned_.get(), static_cast<std::size_t>(staged.host.data() - pinned_->host())};
    };
    if (address_of(endpoint) != address_of(staged.endpoint)) {
      sequence_->rebind(staged.operation, 0, address_of(endpoint), staged.host.size());
    }
    staged.endpoint = endpoint;
  }

  const Driver& driver_;
  std::unique_ptr<PinnedMemory> pinned_;
  std::vector<Staged> staged_;
  /// For each command, one past its last operation.
  std::vector<std::uint32_t> ends_;
  std::unique_ptr<Sequence> sequence_;
  bool has_started_ = false;
};

class GpuQueue final : public Queue {
 public:
  explicit GpuQueue(const Driver& driver) : driver_(driver), stream_(driver.make_stream()) {}

  [[nodiscard]] std::unique_ptr<Batch> record(std::span<const Command> commands,
                                              const DeviceMemory& arena, bool timed) override {
    driver_.check_process();
    return std::make_unique<GpuBatch>(driver_, *stream_, commands, arena, timed);
  }

 private:
  const Driver& driver_;
  std::unique_ptr<Stream> stream_;
};

}  // namespace

std::size_t staging_bytes(std::span<const Command> commands) {
  std::size_t bytes = 0;
  for (const Command& command : commands) bytes += staging_room(command);
  return bytes;
}

std::unique_ptr<Queue> make_queue(const Driver& driver) {
  driver.check_process();
  return std::make_unique<GpuQueue>(driver);
}

}  // namespace neurun::core::gpu
