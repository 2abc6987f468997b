#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "device/device.h"

namespace neurun::test {

/// A device on a thread of its own, which computes with the reference code and uses every freedom
/// that the interface leaves: it dawdles, shuffles commands as far as their edges allow, scribbles
/// on scratch, stores float32 in 8 bytes, and has a private layout with all bytes reversed.
class FakeDevice final : public core::DeviceBackend {
 public:
  enum class Fault : std::uint8_t { kNone, kAllocate, kRecord, kSubmit, kCommand };

  explicit FakeDevice(std::string name = "fake", std::uint32_t seed = 1)
      : name_(std::move(name)), seed_(seed) {}

  /// Before a command the device sleeps for this long, or now and then if it is zero.
  std::chrono::microseconds delay{};
  /// Whether every third node asks for the private layout.
  bool has_odd_layout = true;
  std::function<bool(const core::Node&)> refuses = [](const core::Node&) { return false; };

  /// The event of this kind that follows `spared` others fails.
  void inject(Fault fault, int spared = 0);
  /// Throws if this event is the one to fail.
  void pass(Fault event) const;

  mutable std::atomic<int> lowerings = 0;
  mutable std::atomic<int> recordings = 0;
  mutable std::atomic<int> submissions = 0;
  /// Submitted, and not yet waited for.
  mutable std::atomic<int> in_flight = 0;
  /// Uploads and downloads whose outer side was memory of the device.
  mutable std::atomic<int> bound_transfers = 0;

  [[nodiscard]] std::string_view name() const override { return name_; }
  [[nodiscard]] std::string device_name() const override { return "a thread"; }
  [[nodiscard]] std::optional<std::string> refusal(const core::Graph& graph,
                                                   core::NodeId id) const override;
  [[nodiscard]] core::Group group(const core::Graph& graph, core::NodeId first,
                                  core::FunctionRef<bool(core::NodeId)> is_free,
                                  core::Preparations& preparations) const override;
  [[nodiscard]] std::size_t element_size(DType dtype) const override;
  [[nodiscard]] core::Layout layout(const core::Graph& graph, const core::Group& group,
                                    core::ValueId value) const override;
  [[nodiscard]] std::size_t bytes(const core::TensorType& type, core::Layout layout) const override;
  [[nodiscard]] std::unique_ptr<const core::DeviceKernel> lower(const core::LowerRequest& request,
                                                                core::OpenAxes open) const override;
  [[nodiscard]] std::unique_ptr<const core::DeviceKernel> lower_transfer(
      const core::TransferRequest& request) const override;
  [[nodiscard]] std::unique_ptr<core::DeviceMemory> allocate(std::size_t bytes) const override;
  [[nodiscard]] std::unique_ptr<core::Queue> make_queue() const override;

 private:
  [[nodiscard]] bool is_odd(core::NodeId id) const {
    return has_odd_layout && (id + seed_) % 3 == 0;
  }

  std::string name_;
  std::uint32_t seed_;
  std::atomic<Fault> fault_ = Fault::kNone;
  mutable std::atomic<int> spared_ = 0;
};

}  // namespace neurun::test
