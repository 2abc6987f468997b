#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <string>

#include "backends/gpu/driver.h"
#include "base/error.h"

namespace neurun::test {

/// Counts what it passes on to a real driver, and can pose as a weaker one.
class ProxyDriver final : public core::gpu::Driver {
 public:
  using Program = core::gpu::Program;

  explicit ProxyDriver(const Driver& real) : claimed(real.abilities()), real_(real) {}

  [[nodiscard]] core::gpu::Abilities abilities() const override { return claimed; }
  [[nodiscard]] std::string identity() const override { return real_.identity() + version; }
  [[nodiscard]] std::size_t free_bytes() const override {
    return std::min(real_.free_bytes(), most_free);
  }
  [[nodiscard]] std::unique_ptr<core::DeviceMemory> allocate(std::size_t bytes) const override {
    return real_.allocate(is_full ? kTooMuch : checked(bytes));
  }
  [[nodiscard]] std::unique_ptr<core::DeviceMemory> upload(
      std::span<const std::byte> bytes) const override {
    ++uploads;
    return real_.upload(bytes.first(checked(bytes.size())));
  }
  [[nodiscard]] std::unique_ptr<core::DeviceMemory> replicate(const core::DeviceMemory* original,
                                                              std::size_t bytes) const override {
    return real_.replicate(original, checked(bytes));
  }
  [[nodiscard]] std::unique_ptr<core::gpu::PinnedMemory> pin(std::size_t bytes) const override {
    return real_.pin(checked(bytes));
  }
  [[nodiscard]] std::unique_ptr<Program> build(const std::string& source) const override {
    ++builds;
    std::unique_ptr<Program> instead = intercept ? intercept(source) : nullptr;
    return instead ? std::move(instead) : real_.build(source);
  }
  [[nodiscard]] std::unique_ptr<Program> load(const std::string& binary) const override {
    return real_.load(binary);
  }
  [[nodiscard]] std::unique_ptr<core::gpu::Stream> make_stream() const override {
    return real_.make_stream();
  }

  core::gpu::Abilities claimed;
  std::string version;
  std::size_t most_free = SIZE_MAX;
  bool is_full = false;
  /// May give a program in place of the real one.
  std::function<std::unique_ptr<Program>(const std::string& source)> intercept;
  mutable std::atomic<int> builds = 0;
  mutable std::atomic<int> uploads = 0;

 private:
  static constexpr std::size_t kTooMuch = std::size_t{1} << 50U;

  [[nodiscard]] std::size_t checked(std::size_t bytes) const {
    if (bytes > std::min(claimed.largest_buffer, most_free)) {
      core::fail(ErrorCode::kOutOfMemory, "no room for {} bytes", bytes);
    }
    return bytes;
  }

  const Driver& real_;
};

}  // namespace neurun::test
