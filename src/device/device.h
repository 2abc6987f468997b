// What a backend implements if its kernels run away from the host, in memory of their own.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "device/backend.h"

namespace neurun::core {

/// A device's allocation. Only that device's backend looks inside.
class DeviceMemory : public Storage {};

/// The queue of the same backend knows how to launch it.
class DeviceKernel : public Lowered {};

/// By value, a bit for each axis whose extent changes from one of a model's plans to the next. It
/// is empty in the plan for the first shapes. Kernels that take those extents as arguments serve
/// the later plans too.
using OpenAxes = std::span<const std::uint16_t>;

enum class TransferKind : std::uint8_t { kUpload, kDownload, kConversion };

/// Copies one whole value. No side has a pitch, and the outer side of an upload or a download is
/// dense, in the declared type.
struct TransferRequest {
  TransferKind kind;
  /// Valid only during the call.
  const TensorType& type;
  Layout from = kRowMajor;
  Layout to = kRowMajor;
};

/// A kernel with its places in an execution's arena, in bytes.
struct Command {
  /// For a constant, an omitted input, and the outer side of a transfer.
  static constexpr std::size_t kNowhere = SIZE_MAX;

  const DeviceKernel* kernel;
  /// One for each port of the LowerRequest. A transfer has two: its source and its target.
  std::vector<std::size_t> offsets{};
  std::size_t scratch_offset = 0;
  /// The earlier commands of the batch that must have ended first. Any others may run beside it.
  std::vector<std::uint32_t> after{};
  /// The ports that lie outside the arena, in memory that stays on the device between runs.
  std::vector<std::uint32_t> residents{};
};

/// In one run: the outer side of an upload or a download, or a resident port.
struct Endpoint {
  std::byte* data;
  /// The caller bound memory of this device, so the host must not touch `data`.
  bool is_on_device = false;
  /// Of a resident port, in the place of `data`.
  const DeviceMemory* memory = nullptr;
  std::size_t offset = 0;
};

/// When a command ran, counted from the start of its batch's first.
struct CommandTime {
  std::chrono::nanoseconds start;
  std::chrono::nanoseconds end;
};

/// Commands that were recorded once and run many times. It holds whatever belongs to one
/// execution: kernel objects with their arguments, a captured graph, pinned staging memory.
///
/// Any thread may call a queue and its batches, but only one at a time.
class Batch {
 public:
  Batch() = default;
  Batch(const Batch&) = delete;
  Batch& operator=(const Batch&) = delete;
  virtual ~Batch() = default;

  /// Starts the commands, behind all that the queue was given before, and does not wait. Command by
  /// command, there is an endpoint for an upload or a download, and then one for each resident
  /// port. The span lives until wait() returns.
  /// On return the uploads have read their host memory. wait() follows every call, even one that
  /// throws.
  virtual void submit(std::span<const Endpoint> endpoints) = 0;

  /// Whether wait() would find the commands ended.
  [[nodiscard]] virtual bool is_done() noexcept = 0;

  /// Blocks until nothing of the batch is running and the downloads are in their endpoints. Then
  /// throws the error of any command. The queue and the batch can be used again either way.
  virtual void wait() = 0;

  /// Of a timed batch, after wait(): one for each command.
  [[nodiscard]] virtual std::vector<CommandTime> times() = 0;
};

/// Runs batches in the order of their submission. Each execution has its own.
class Queue {
 public:
  Queue() = default;
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;
  virtual ~Queue() = default;

  /// The commands, their kernels, the arena and the queue outlive the batch. A timed batch is for
  /// profiles, and may run its commands one by one.
  [[nodiscard]] virtual std::unique_ptr<Batch> record(std::span<const Command> commands,
                                                      const DeviceMemory& arena, bool timed) = 0;
};

/// Any number of threads may call it at once. Kernels bring their own constants to the device.
class DeviceBackend : public Backend {
 public:
  /// Of the memory that a value or a kernel's scratch has to itself. A part of a Concat or a Split
  /// is aligned only for its elements.
  static constexpr std::size_t kAlignment = 256;
  /// Of a slice that lies inside its input, and of a resident port.
  static constexpr std::size_t kLeastAlignment = 16;

  /// Names the device and its driver, for reports and as a key of caches.
  [[nodiscard]] virtual std::string device_name() const = 0;

  /// The bytes of an element in kRowMajor: 2 where float32 is stored as float16.
  [[nodiscard]] virtual std::size_t element_size(DType dtype) const { return size_of(dtype); }

  /// The layout in which the group's kernel reads or writes a value that is no constant.
  [[nodiscard]] virtual Layout layout(const Graph& /*graph*/, const Group& /*group*/,
                                      ValueId /*value*/) const {
    return kRowMajor;
  }

  /// A backend with private layouts overrides this.
  [[nodiscard]] virtual std::size_t bytes(const TensorType& type, Layout /*layout*/) const {
    return static_cast<std::size_t>(type.shape.elements()) * element_size(type.dtype);
  }

  [[nodiscard]] virtual std::unique_ptr<const DeviceKernel> lower(const LowerRequest& request,
                                                                  OpenAxes open) const = 0;
  [[nodiscard]] virtual std::unique_ptr<const DeviceKernel> lower_transfer(
      const TransferRequest& request) const = 0;

  /// Called with all of a plan's kernels for this device once they are lowered, so that they can
  /// be compiled together. Their names and scratch sizes are asked for only afterwards. False if
  /// that has shown that they must be lowered again.
  [[nodiscard]] virtual bool finish_lowering(
      std::span<const DeviceKernel* const> /*kernels*/) const {
    return true;
  }

  /// Why the device cannot run a batch of a finished plan after all: its kernels' constants, or the
  /// plan's arena, may not fit. The plan is then made again without this backend.
  [[nodiscard]] virtual std::optional<std::string> batch_refusal(
      std::span<const Command> /*commands*/, std::size_t /*arena_bytes*/) const {
    return std::nullopt;
  }

  /// The most that allocate() could give now.
  [[nodiscard]] virtual std::size_t largest_allocation() const { return SIZE_MAX; }
  /// `bytes` is above zero. Throws kOutOfMemory.
  [[nodiscard]] virtual std::unique_ptr<DeviceMemory> allocate(std::size_t bytes) const = 0;
  [[nodiscard]] virtual std::unique_ptr<Queue> make_queue() const = 0;

  /// Memory for resident ports: a copy of `original`, or else zeros. Null if the device has no such
  /// ports. Throws kOutOfMemory.
  [[nodiscard]] virtual std::unique_ptr<DeviceMemory> make_resident(
      std::size_t /*bytes*/, const DeviceMemory* /*original*/) const {
    return nullptr;
  }
};

}  // namespace neurun::core
