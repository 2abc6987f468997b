// All that the backend needs of OpenCL or CUDA.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "backends/gpu/fork_guard.h"
#include "device/device.h"

namespace neurun::core::gpu {

using Index = std::int64_t;

enum class Language : std::uint8_t { kOpenCl, kCuda };

struct Abilities {
  Language language = Language::kOpenCl;
  bool is_gpu = false;
  bool has_double = false;
  /// Whether kernels can use pinned memory directly. If not, Operation's copies serve.
  bool maps_host_memory = false;
  /// NVIDIA's compute capability, as in 90. Zero for other devices.
  int capability = 0;
  Index compute_units = 1;
  /// The limits of one group.
  Index most_threads = 1;
  Index local_bytes = 0;
  /// The most that one allocation may have.
  std::size_t largest_buffer = SIZE_MAX;
  /// Whether OpenCL kernels can compute in float16.
  bool has_half = false;
  /// If not, local memory is ordinary memory, and copying operands there gains nothing.
  bool has_fast_local_memory = true;
  /// Some chips of compute capability 7.5 only emulate them.
  bool has_tensor_cores = false;

  /// NVIDIA's compilers fit the registers to the group that a kernel declares, so a program's own
  /// limit need not be asked.
  [[nodiscard]] bool fits_kernels_to_groups() const { return capability != 0; }
};

/// Page-locked host memory, which the device reads and writes fastest.
class PinnedMemory : public DeviceMemory {
 public:
  [[nodiscard]] virtual std::byte* host() const = 0;
};

struct Address {
  /// Null for memory of the caller's, and then `offset` is its address on the device.
  const DeviceMemory* memory = nullptr;
  std::size_t offset = 0;

  bool operator==(const Address&) const = default;
};

/// One compiled kernel.
class Program {
 public:
  Program() = default;
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  virtual ~Program() = default;

  /// For Driver::load(), of a program that was built. Empty if the driver gives none.
  [[nodiscard]] virtual std::string binary() const = 0;
  /// In a group. A kernel that needs many registers gets fewer than the device allows.
  [[nodiscard]] virtual Index most_threads() const { return std::numeric_limits<Index>::max(); }
};

struct Grid {
  Index groups = 0;
  Index threads = 0;
  Index local_bytes = 0;
};

struct Operation {
  enum class Kind : std::uint8_t { kLaunch, kWrite, kRead };

  Kind kind = Kind::kLaunch;
  const Program* program = nullptr;
  Grid grid{};
  /// A launch's buffers, or the device's side of a copy.
  std::vector<Address> arguments{};
  /// A launch's arguments after its buffers.
  std::span<const std::uint32_t> numbers{};
  /// The pinned side of a copy.
  std::span<std::byte> host{};
  /// The earlier operations that it depends on.
  std::vector<std::uint32_t> after{};
};

/// Operations that are ready to run any number of times. Its rules are those of Batch.
class Sequence {
 public:
  Sequence() = default;
  Sequence(const Sequence&) = delete;
  Sequence& operator=(const Sequence&) = delete;
  virtual ~Sequence() = default;

  /// Changes one of an operation's buffers. If it is the caller's memory, `bytes` from there on
  /// must be the device's.
  virtual void rebind(std::size_t operation, std::size_t argument, Address to,
                      std::size_t bytes) = 0;
  virtual void start() = 0;
  [[nodiscard]] virtual bool is_done() noexcept = 0;
  virtual void wait() = 0;
  /// One for each operation.
  [[nodiscard]] virtual std::vector<CommandTime> times() = 0;
};

enum class Recording : std::uint8_t {
  /// For the fastest runs.
  kLasting,
  /// It may never run again, so what only pays over many runs waits until there have been some.
  kPassing,
  kTimed,
};

class Stream {
 public:
  Stream() = default;
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  virtual ~Stream() = default;

  /// There is at least one operation. Buffers that are null get rebound before it starts.
  [[nodiscard]] virtual std::unique_ptr<Sequence> record(std::vector<Operation> operations,
                                                         Recording recording) = 0;
};

/// One device. Any number of threads may call it at once, and it outlives all that it makes.
class Driver {
 public:
  Driver() { fork_guard_.check(); }
  Driver(const Driver&) = delete;
  Driver& operator=(const Driver&) = delete;
  virtual ~Driver() = default;

  [[nodiscard]] virtual Abilities abilities() const = 0;
  /// The device, its driver and its compiler.
  [[nodiscard]] virtual std::string identity() const = 0;

  /// How much of the device's memory is not taken now.
  [[nodiscard]] virtual std::size_t free_bytes() const = 0;
  /// These four throw kOutOfMemory.
  [[nodiscard]] virtual std::unique_ptr<DeviceMemory> allocate(std::size_t bytes) const = 0;
  [[nodiscard]] virtual std::unique_ptr<DeviceMemory> upload(
      std::span<const std::byte> bytes) const = 0;
  /// A copy of `original`, or zeros if that is null. `bytes` is a multiple of four.
  [[nodiscard]] virtual std::unique_ptr<DeviceMemory> replicate(const DeviceMemory* original,
                                                                std::size_t bytes) const = 0;
  [[nodiscard]] virtual std::unique_ptr<PinnedMemory> pin(std::size_t bytes) const = 0;

  /// The source has one kernel, `run`.
  [[nodiscard]] virtual std::unique_ptr<Program> build(const std::string& source) const = 0;
  /// Throws if the device does not take the binary.
  [[nodiscard]] virtual std::unique_ptr<Program> load(const std::string& binary) const = 0;

  [[nodiscard]] virtual std::unique_ptr<Stream> make_stream() const = 0;

  /// Throws in a forked child, which must call none of the above.
  void check_process() const { fork_guard_.check(); }

 private:
  ForkGuard fork_guard_;
};

}  // namespace neurun::core::gpu
