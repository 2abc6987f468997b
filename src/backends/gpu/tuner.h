#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <span>
#include <string>

#include "backends/gpu/kernel.h"
#include "backends/gpu/lowering/tiling.h"

namespace neurun::core::gpu {

struct Tuning {
  /// How many of a layer's most promising kernels are timed.
  std::size_t candidates = 1;
  /// If set, this chooses among all of a layer's kernels by name, and nothing is timed.
  std::function<std::size_t(std::span<const std::string>)> choose{};
};

/// The kernels that could run one group.
struct Contest {
  /// All that the choice depends on.
  const Product& product;
  const Abilities& abilities;
  FunctionRef<Recipe(const Tiling&)> make;
  /// How much memory each port spans.
  FunctionRef<std::vector<std::size_t>()> port_bytes;
};

/// Picks a product's tiling: the one that was once timed fastest, or else the most promising. It
/// never changes its mind, since another tiling may round differently.
class Tuner {
 public:
  Tuner(const Driver& driver, Programs& programs, DiskCache cache, Tuning tuning);

  [[nodiscard]] Recipe choose(const Contest& contest);
  /// Whether it needs only a contest's product, and runs nothing.
  [[nodiscard]] bool only_estimates() const { return tuning_.candidates == 1 && !tuning_.choose; }

 private:
  /// Nothing if the device can run none of them.
  [[nodiscard]] std::optional<std::pair<Tiling, Recipe>> race(
      const Contest& contest, std::span<const Tiling> tilings) const;

  const Driver& driver_;
  Programs& programs_;
  DiskCache cache_;
  Tuning tuning_;
  /// Held during a race too, since two at once would disturb each other.
  std::mutex mutex_;
  std::map<std::string, Tiling> chosen_;
};

}  // namespace neurun::core::gpu
