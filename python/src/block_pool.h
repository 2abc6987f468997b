#pragma once

#include <array>
#include <cstddef>
#include <deque>

namespace neurun::python {

/// Large blocks of memory, of which those that come back are used again: the system would give
/// fresh pages, at a fault for each. It keeps no more than one of the last few calls has taken.
class BlockPool {
 public:
  BlockPool() = default;
  BlockPool(const BlockPool&) = delete;
  BlockPool& operator=(const BlockPool&) = delete;
  ~BlockPool() { close(); }

  void start_call();
  /// Starts on a cache line, and may be larger than asked for. Null if there is no memory.
  [[nodiscard]] std::byte* take(std::size_t size) noexcept;
  void give_back(std::byte* block) noexcept;
  [[nodiscard]] static std::size_t capacity(const std::byte* block);
  /// Keeps nothing from now on.
  void close();

 private:
  void trim();

  /// The one that came back last is in front.
  std::deque<std::byte*> idle_;
  std::size_t idle_bytes_ = 0;
  /// The present call comes first.
  std::array<std::size_t, 4> taken_by_calls_{};
};

}  // namespace neurun::python
