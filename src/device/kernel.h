#pragma once

#include <cstddef>
#include <span>
#include <string>

namespace neurun::core {

class Resources;
class ThreadPool;

struct RunContext {
  /// One for each port of the LowerRequest.
  std::span<std::byte* const> addresses;
  /// Kernel::scratch_bytes() of memory, aligned to a cache line.
  std::byte* scratch;
  ThreadPool& pool;
  Resources& resources;

  template <class T>
  [[nodiscard]] T* at(std::size_t port) const {
    return reinterpret_cast<T*>(addresses[port]);
  }
};

/// A group of nodes, made ready for one set of shapes. It is const and learns addresses only when
/// it runs, so any number of executions can share it.
class Lowered {
 public:
  Lowered() = default;
  Lowered(const Lowered&) = delete;
  Lowered& operator=(const Lowered&) = delete;
  virtual ~Lowered() = default;

  [[nodiscard]] virtual std::string name() const = 0;
  [[nodiscard]] virtual std::size_t scratch_bytes() const { return 0; }
};

/// One that the host runs.
class Kernel : public Lowered {
 public:
  virtual void run(const RunContext& context) const = 0;
};

}  // namespace neurun::core
