#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "neurun/export.h"

namespace neurun {

/// One kernel's part of a run.
struct StepReport {
  /// In PlanReport::steps.
  std::uint32_t index = 0;
  std::string backend;
  /// Empty on the host.
  std::string device;
  std::string kernel;
  /// The model's graph that its operations are in. The main one is 0.
  std::uint32_t graph = 0;
  /// The index in the model, and the kind, of each operation that the step runs. A transfer has no
  /// origins, and its one operation is "Upload", "Download" or "Conversion".
  std::vector<std::uint32_t> origins;
  std::vector<std::string> operations;
  /// The type of the first output, if there is one.
  std::string output;
  /// Why the step is on this backend.
  std::string reason;
  /// What the backends that were asked first said; empty if there were none.
  std::string refusals;
  /// The earlier steps that it has to wait for.
  std::vector<std::uint32_t> dependencies;
  /// The multiply-adds of its convolutions and matrix products, by their definitions.
  std::uint64_t macs = 0;
  /// The size of its inputs, weights and outputs.
  std::uint64_t bytes = 0;
};

/// A range of an arena that holds a tensor, or a kernel's scratch, from one step to another.
struct BlockReport {
  /// "host", or the name of a device's backend.
  std::string arena;
  /// The tensor's, as the model gives it, or "scratch".
  std::string name;
  std::size_t offset = 0;
  std::size_t bytes = 0;
  std::uint32_t first_step = 0;
  std::uint32_t last_step = 0;
};

/// What a plan does, for people and tests.
struct PlanReport {
  std::string executor;
  /// Whether it stops short, at control flow or at a shape that depends on data.
  bool is_partial = false;
  std::vector<StepReport> steps;
  std::vector<BlockReport> blocks;
  /// On the host, and on all devices together.
  std::size_t arena_bytes = 0;
  std::size_t device_arena_bytes = 0;
  /// The largest sum of the host arena's tensors that are live at one step: it cannot be smaller.
  std::size_t peak_live_bytes = 0;
  /// Of the weights that the model holds packed on the host.
  std::size_t weight_bytes = 0;
  /// Bytes that a run copies for concatenations.
  std::size_t concat_copy_bytes = 0;
};

/// What a compiled model and its executions hold on the host, in bytes.
struct MemoryReport {
  /// In the forms that kernels read, for all its plans.
  std::size_t packed_weights = 0;
  /// What has been read of its files and stays, such as the rows of an embedding.
  std::size_t files = 0;
  /// Arenas, inputs, outputs, state and computed constants. Some of it may never have been touched.
  std::size_t tensors = 0;
};

struct StepTiming {
  static constexpr int kOnDevice = -1;

  std::chrono::steady_clock::time_point start;
  std::chrono::steady_clock::time_point end;
  /// Zero is the caller's.
  int thread = 0;
};

/// Is told of each step of a run, for profiles. Calls never overlap, but the parallel executor
/// makes them from several threads. A device's steps are told of once the host has waited for them.
class NEURUN_API StepObserver {
 public:
  StepObserver() = default;
  StepObserver(const StepObserver&) = delete;
  StepObserver& operator=(const StepObserver&) = delete;
  virtual ~StepObserver() = default;
  virtual void step_ran(const StepReport& step, const StepTiming& timing) = 0;
};

/// Something that a backend can run on, or the news that it has nothing.
struct DeviceInfo {
  std::string backend;
  std::string name;
  bool usable = false;
  bool is_gpu = false;
  /// Facts about the device, or what is missing.
  std::string detail;
};

/// At least one entry for each backend, of which the first is its default. Loads the GPU drivers.
NEURUN_API std::vector<DeviceInfo> list_devices();
/// Those of one backend, whose driver alone is loaded. Throws for an unknown name.
NEURUN_API std::vector<DeviceInfo> list_devices(std::string_view backend);

}  // namespace neurun
