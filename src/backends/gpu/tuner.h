#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <span>
#include <string>

#include "backends/gpu/kernel.h"

namespace neurun::core::gpu {

struct Tuning {
  /// How many of a layer's most promising kernels are timed.
  std::size_t candidates = 1;
  /// If set, this chooses among all of a layer's kernels by name, and nothing is timed.
  std::function<std::size_t(std::span<const std::string>)> choose{};
};

/// The kernels that could run one group.
struct Contest {
  /// All that their speeds depend on.
  std::string key;
  /// The most promising first.
  std::span<const std::string> names;
  FunctionRef<Recipe(std::size_t index)> make;
  /// How much memory each port spans.
  std::span<const std::size_t> port_bytes;
  /// If not, the first wins without being timed.
  bool is_worth_timing;
};

/// Finds the fastest kernel of a contest, and remembers it in memory and on disk.
class Tuner {
 public:
  Tuner(const Driver& driver, const Programs& programs, DiskCache cache, Tuning tuning);

  [[nodiscard]] Recipe choose(const Contest& contest);

 private:
  /// Nothing if the device can run none of them.
  [[nodiscard]] std::optional<std::pair<std::size_t, Recipe>> race(const Contest& contest) const;

  const Driver& driver_;
  const Programs& programs_;
  DiskCache cache_;
  Tuning tuning_;
  /// Held during a race too, since two at once would disturb each other.
  std::mutex mutex_;
  std::map<std::string, std::string> winners_;
};

}  // namespace neurun::core::gpu
