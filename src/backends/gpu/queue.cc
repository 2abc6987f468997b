#include "backends/gpu/queue.h"

#include <algorithm>
#include <cstring>

#include "backends/gpu/kernel.h"
#include "base/error.h"
#include "base/rounding.h"

namespace neurun::core::gpu {
namespace {

using FaultWord = std::int32_t;

std::size_t staging_room(const Command& command) {
  return round_up(recipe_of(command).staging.bytes, DeviceBackend::kAlignment);
}

/// Pinned memory, which a batch has to itself while it is in flight.
struct Stage {
  std::unique_ptr<PinnedMemory> memory;
  std::size_t bytes;
  bool is_ample;
  bool is_busy = false;
};

/// Pinning takes longer than all else that a new shape needs, so a queue's batches share it.
class Stages {
 public:
  explicit Stages(const Driver& driver) : driver_(driver) {}

  /// Once shapes vary, there is room to spare.
  std::shared_ptr<Stage> find_idle(std::size_t bytes, bool shapes_vary) {
    for (const auto& stage : stages_) {
      if (!stage->is_busy && stage->bytes >= bytes && (stage->is_ample || !shapes_vary))
        return stage;
    }
    std::erase_if(stages_, [](const auto& stage) { return !stage->is_busy; });
    if (shapes_vary) {
      constexpr std::size_t kLeastAmple = std::size_t{1} << 20U;
      const std::size_t most =
          std::min(driver_.abilities().largest_buffer, driver_.free_bytes() / 4);
      bytes = std::max(bytes, std::min(std::max(2 * bytes, kLeastAmple), most));
    }
    return stages_.emplace_back(
        std::make_shared<Stage>(Stage{driver_.pin(bytes), bytes, shapes_vary}));
  }

 private:
  const Driver& driver_;
  std::vector<std::shared_ptr<Stage>> stages_;
};

/// What a queue's batches have in common.
struct Channel {
  const Driver& driver;
  bool maps_host_memory;
  std::unique_ptr<Stream> stream;
  Stages stages;
};

/// Its stage has the kernels' fault words, and then the transfers' bytes.
class GpuBatch final : public Batch {
 public:
  GpuBatch(Channel& channel, std::span<const Command> commands, const DeviceMemory& arena,
           bool timed)
      : channel_(channel), commands_(commands), arena_(arena), timed_(timed) {
    for (const Command& command : commands) {
      const Recipe& recipe = recipe_of(command);
      if (recipe.failure) fail(ErrorCode::kUnsupported, "{}", *recipe.failure);
      if (!recipe.fault.empty()) faults_.push_back(&recipe.fault);
    }
    if (!faults_.empty() && !channel.maps_host_memory) {
      fault_words_ = channel.driver.allocate(faults_.size() * sizeof(FaultWord));
    }
    record();
  }

  void submit(std::span<const Endpoint> endpoints) override {
    has_started_ = false;
    channel_.driver.check_process();
    if (!sequence_ || (stage_ && stage_->is_busy)) record();
    std::ranges::fill(fault_bytes(), std::byte{0});
    for (std::size_t i = 0; i < links_.size(); ++i) {
      Link& link = links_[i];
      attach(link, endpoints[i]);
      if (link.use == Staging::Use::kUpload && !link.endpoint.is_on_device) {
        std::memcpy(link.host.data(), link.endpoint.data, link.host.size());
      }
    }
    has_started_ = true;
    if (stage_) stage_->is_busy = true;
    sequence_->start();
  }

  [[nodiscard]] bool is_done() noexcept override { return !has_started_ || sequence_->is_done(); }

  void wait() override {
    if (!has_started_) return;
    if (stage_) stage_->is_busy = false;
    sequence_->wait();
    for (std::size_t i = 0; i < faults_.size(); ++i) {
      require(fault_bytes()[i * sizeof(FaultWord)] == std::byte{0}, "{}", *faults_[i]);
    }
    for (const Link& link : links_) {
      if (link.use == Staging::Use::kDownload && !link.endpoint.is_on_device) {
        std::memcpy(link.endpoint.data, link.host.data(), link.host.size());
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
  /// The arguments that one endpoint decides.
  struct Link {
    /// kNone for a resident port.
    Staging::Use use = Staging::Use::kNone;
    std::span<std::byte> host{};
    /// Operations, each with one of its arguments.
    std::vector<std::pair<std::size_t, std::size_t>> readers{};
    Address address{};
    Endpoint endpoint{};
  };

  [[nodiscard]] std::span<std::byte> fault_bytes() const {
    return {stage_ ? stage_->memory->host() : nullptr, faults_.size() * sizeof(FaultWord)};
  }

  void record() {
    sequence_.reset();
    links_.clear();
    ends_.clear();
    const bool is_general = std::ranges::any_of(
        commands_, [](const Command& command) { return recipe_of(command).is_general; });
    if (const std::size_t bytes = staging_bytes(commands_); bytes > 0) {
      stage_ = channel_.stages.find_idle(bytes, is_general);
    }
    std::vector<Operation> operations;
    operations.reserve(2 * commands_.size());
    const auto copy_fault_words = [&](Operation::Kind kind) {
      if (!fault_words_) return;
      operations.push_back(
          {.kind = kind, .arguments = {{fault_words_.get()}}, .host = fault_bytes()});
    };
    copy_fault_words(Operation::Kind::kWrite);
    Address fault{fault_words_ || !stage_ ? fault_words_.get() : stage_->memory.get()};
    std::size_t staging_offset = round_up(fault_bytes().size(), DeviceBackend::kAlignment);
    for (const Command& command : commands_) {
      add(command, staging_offset, fault, operations);
      staging_offset += staging_room(command);
      if (!recipe_of(command).fault.empty()) fault.offset += sizeof(FaultWord);
    }
    copy_fault_words(Operation::Kind::kRead);
    const Recording untimed = is_general ? Recording::kPassing : Recording::kLasting;
    sequence_ =
        channel_.stream->record(std::move(operations), timed_ ? Recording::kTimed : untimed);
  }

  void add(const Command& command, std::size_t staging_offset, Address fault,
           std::vector<Operation>& operations) {
    const Recipe& recipe = recipe_of(command);
    Link outer{recipe.staging.use};
    if (outer.use != Staging::Use::kNone) {
      outer.host = {stage_->memory->host() + staging_offset, recipe.staging.bytes};
      outer.address = {stage_->memory.get(), staging_offset};
      // A transfer's first launch has the outer side as its first argument.
      outer.readers = {{operations.size(), 0}};
      links_.push_back(outer);
    }
    const std::size_t first_resident = links_.size();
    links_.resize(links_.size() + command.residents.size());
    const auto address_of = [&](const Argument& argument, std::size_t position) -> Address {
      switch (argument.kind) {
        case Argument::Kind::kPort: {
          const auto resident = std::ranges::find(command.residents, argument.at);
          if (resident == command.residents.end()) return {&arena_, command.offsets[argument.at]};
          links_[first_resident + (resident - command.residents.begin())].readers.emplace_back(
              operations.size(), position);
          return {};
        }
        case Argument::Kind::kScratch:
          return {&arena_, command.scratch_offset + argument.at};
        case Argument::Kind::kStaging:
          return outer.address;
        case Argument::Kind::kFault:
          return fault;
        default:
          return {argument.constant.get(), 0};
      }
    };
    std::vector<std::uint32_t> after;
    after.reserve(command.after.size());
    for (const std::uint32_t earlier : command.after) after.push_back(ends_[earlier] - 1);
    for (const Launch& launch : recipe.launches) {
      if (&launch != recipe.launches.data())
        after = {static_cast<std::uint32_t>(operations.size() - 1)};
      Operation operation{.kind = launch.kind,
                          .program = launch.program ? launch.program->program.get() : nullptr,
                          .grid = launch.grid,
                          .numbers = launch.numbers,
                          .host = outer.host};
      operation.after.swap(after);
      operation.arguments.reserve(launch.arguments.size());
      for (const Argument& argument : launch.arguments) {
        operation.arguments.push_back(address_of(argument, operation.arguments.size()));
      }
      operations.push_back(std::move(operation));
    }
    ends_.push_back(static_cast<std::uint32_t>(operations.size()));
  }

  /// Points a resident port at its memory, and a transfer at the caller's or back at the stage.
  void attach(Link& link, const Endpoint& endpoint) {
    Address address{endpoint.memory, endpoint.offset};
    if (link.use != Staging::Use::kNone) {
      const auto staged = static_cast<std::size_t>(link.host.data() - stage_->memory->host());
      address = endpoint.is_on_device
                    ? Address{nullptr, reinterpret_cast<std::uintptr_t>(endpoint.data)}
                    : Address{stage_->memory.get(), staged};
    }
    for (std::size_t i = 0; address != link.address && i < link.readers.size(); ++i) {
      sequence_->rebind(link.readers[i].first, link.readers[i].second, address, link.host.size());
    }
    link.address = address;
    link.endpoint = endpoint;
  }

  Channel& channel_;
  std::span<const Command> commands_;
  const DeviceMemory& arena_;
  bool timed_;
  /// What each fault word means.
  std::vector<const std::string*> faults_;
  /// Where kernels cannot write to the stage.
  std::unique_ptr<DeviceMemory> fault_words_;
  std::shared_ptr<Stage> stage_;
  /// One for each endpoint.
  std::vector<Link> links_;
  /// For each command, one past its last operation.
  std::vector<std::uint32_t> ends_;
  std::unique_ptr<Sequence> sequence_;
  bool has_started_ = false;
};

class GpuQueue final : public Queue {
 public:
  explicit GpuQueue(const Driver& driver)
      : channel_{driver, driver.abilities().maps_host_memory, driver.make_stream(),
                 Stages(driver)} {}

  [[nodiscard]] std::unique_ptr<Batch> record(std::span<const Command> commands,
                                              const DeviceMemory& arena, bool timed) override {
    channel_.driver.check_process();
    return std::make_unique<GpuBatch>(channel_, commands, arena, timed);
  }

 private:
  Channel channel_;
};

}  // namespace

std::size_t staging_bytes(std::span<const Command> commands) {
  std::size_t bytes = 0;
  std::size_t fault_bytes = 0;
  for (const Command& command : commands) {
    bytes += staging_room(command);
    if (!recipe_of(command).fault.empty()) fault_bytes += sizeof(FaultWord);
  }
  return bytes + round_up(fault_bytes, DeviceBackend::kAlignment);
}

std::unique_ptr<Queue> make_queue(const Driver& driver) {
  driver.check_process();
  return std::make_unique<GpuQueue>(driver);
}

}  // namespace neurun::core::gpu
