#pragma once

#include <memory>
#include <span>
#include <vector>

#include "base/pages.h"
#include "decode/layout.h"
#include "device/device.h"
#include "exec/instance.h"

namespace neurun::core::decode {

/// The memory of a layout's slots. Only the part that holds tokens is ever resident on the host.
class Cache {
 public:
  /// With a device, it lies there. It is empty, or a copy of one with the same layout and device.
  Cache(const Layout& layout, std::shared_ptr<MemoryBudget> budget, const DeviceBackend* device,
        const Cache* original = nullptr);
  Cache(const Cache&) = delete;
  Cache& operator=(const Cache&) = delete;
  ~Cache();

  /// How many tokens it holds.
  [[nodiscard]] std::int64_t length() const { return length_; }

  /// The shape of a slot that holds so many tokens.
  [[nodiscard]] Shape shape_at(std::size_t slot, std::int64_t length) const;
  /// A slot as the input and as the destination of a run on `count` more tokens.
  [[nodiscard]] Argument past(std::size_t slot, std::int64_t count) const;
  [[nodiscard]] std::span<std::byte> present(std::size_t slot, std::int64_t count) const;
  /// Tells such a run where those lie, if that is a device.
  void bind(RunControl& control) const;
  /// After that run. Of its tokens, `count` were not padding.
  void advance(std::int64_t count);

  /// Whether it can drop its last tokens, as it can unless they are mixed into a state.
  [[nodiscard]] bool can_truncate() const { return can_truncate_; }
  /// To `length` tokens if it can, and otherwise to none.
  void truncate(std::int64_t length);

 private:
  struct Place {
    /// Offsets in the pages. They are the same for a slot that is written in place.
    std::size_t past;
    std::size_t present;
    /// From one token to the next.
    std::size_t token_bytes;
  };

  void copy_on_host(const Cache& other);
  [[nodiscard]] std::size_t shift(std::size_t slot, std::int64_t length) const;

  const Layout& layout_;
  std::shared_ptr<MemoryBudget> budget_;
  std::vector<Place> places_;
  /// With a device they are never touched, and only give each place an address.
  Pages pages_;
  const DeviceBackend* device_;
  std::unique_ptr<DeviceMemory> on_device_;
  std::int64_t length_ = 0;
  bool can_truncate_;
};

}  // namespace neurun::core::decode
