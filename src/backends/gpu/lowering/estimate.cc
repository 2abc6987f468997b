// A model of a multiprocessor with four schedulers, local memory and a path to a shared cache. Its
// numbers are fitted to the times of the layers of common networks on an H200.

#include <algorithm>
#include <cmath>

#include "backends/gpu/lowering/tiling.h"
#include "base/rounding.h"

namespace neurun::core::gpu {
namespace {

/// What one group asks of its multiprocessor.
struct Work {
  /// The cycles of its arithmetic, and its other instructions, summed over warps.
  double math;
  double instructions;
  /// The cycles of local memory and the first cache.
  double near_cycles;
  /// Bytes from the shared cache.
  double input_bytes;
  double weight_bytes;
  /// How often it waits for memory, one after the other.
  double waits;
  double registers;
};

double real(Index value) { return static_cast<double>(value); }

Work work_of(const Product& product, const Tiling& tiling) {
  const double warps = real(ceil_div<Index>(tiling.threads(), 32));
  const double turns =
      real(round_up(tiling.turns(product), tiling.on_tensor_cores ? 1 : tiling.ahead));
  const double depth_bytes = real(product.depth * product.element_size) / real(tiling.splits);
  const double pieces = std::max(1.0, real(tiling.chunk(product)) / real(product.piece));
  const double per_load = pieces * (product.taps > 1 ? 13 : 2.1);
  const double sums = real(tiling.unit_rows * tiling.unit_columns);
  // Neighbouring windows share their pixels.
  const double reuse = std::max(1.0, std::sqrt(real(product.taps) / real(product.stride_area)));
  Work work{};
  work.input_bytes = real(tiling.tile_rows) * depth_bytes / reuse;
  work.weight_bytes = real(tiling.tile_columns) * depth_bytes;
  work.waits = std::ceil(turns / real(tiling.ahead));
  if (tiling.on_tensor_cores) {
    const double input_loads = real(tiling.unit_rows) / 8;
    const double weight_loads = real(tiling.unit_columns) / 8;
    const bool splits_floats = product.element_size == 4;
    work.math = warps * turns * sums / 128 * (splits_floats ? 17 : 9);
    work.instructions = warps * turns *
                        (input_loads * per_load + weight_loads * (product.is_packed ? 2 : 40) +
                         (splits_floats ? 9 * (input_loads + weight_loads) + sums / 32 : 0));
    work.near_cycles = warps * turns * (input_loads * 11 * pieces + weight_loads * 2.1);
    work.registers =
        40 + sums / 32 * (splits_floats ? 3 : 1) +
        real(tiling.ahead) * 4 * (input_loads + (tiling.stages_weights ? 0 : weight_loads));
  } else {
    const double input_loads = turns * real(tiling.tile_rows * tiling.slices) / 32;
    const double weight_loads = turns * real(tiling.tile_columns * tiling.slices) / 32;
    const double reads = warps * turns * real(tiling.unit_rows + tiling.unit_columns);
    work.math = warps * turns * sums * 3.8;
    work.instructions =
        reads + input_loads * (per_load + 4) + weight_loads * (product.is_packed ? 6 : 40);
    work.near_cycles = 2 * reads + input_loads * (4 + 7.4 * pieces) + weight_loads * 10;
    work.registers = 32 + sums + 4 * real(tiling.unit_rows) +
                     4 * (input_loads + weight_loads) / warps / work.waits;
    if (tiling.is_direct) {
      work.instructions = reads * per_load;
      work.near_cycles = 4 * reads;
    }
  }
  const double outputs = real(tiling.tile_rows * tiling.tile_columns) / 32;
  work.near_cycles += 2.4 * outputs * real(tiling.slices);
  work.instructions += outputs * (real(tiling.slices) + 21 / real(product.width)) + 46 * warps;
  if (tiling.band > 0) {
    const double taps =
        real(tiling.band * product.next->x.output * tiling.tile_columns * product.next->taps()) /
        32;
    work.near_cycles += 0.84 * taps;
    work.instructions += 3.3 * taps;
    work.registers += 44;
  }
  return work;
}

}  // namespace

double estimate_time(const Product& product, const Tiling& tiling, const Abilities& abilities) {
  const Work work = work_of(product, tiling);
  const Grid grid = tiling.grid(product);
  const double groups = real(ceil_div(grid.groups, abilities.compute_units));
  const double warps = real(ceil_div<Index>(grid.threads, 32));
  const double room =
      std::min({2048 / std::min(work.registers, 255.0) / warps, 48 / warps,
                real(abilities.local_bytes) *
                    (abilities.language == Language::kOpenCl && abilities.capability > 0 ? 2 : 1) /
                    real(grid.local_bytes)});
  const double resident = std::clamp(std::floor(room), 1.0, groups);
  const double rounds = std::ceil(groups / resident);
  const double schedulers = std::min(4.0, resident * warps * 0.5);
  const double launch = abilities.language == Language::kCuda ? 1950 : 6000;

  double time =
      groups * (std::max(work.math + 0.9 * work.instructions, work.instructions) / schedulers +
                0.6 * work.near_cycles + work.input_bytes / 60 +
                work.weight_bytes / (tiling.stages_weights ? 65 : 150)) +
      rounds * (720 + (tiling.on_tensor_cores ? 400 : 560) * work.waits +
                3.6 * real(tiling.slices) + 3 * real(tiling.turns(product)));
  if (tiling.on_tensor_cores && !abilities.has_tensor_cores) time *= 4;
  if (!tiling.on_tensor_cores && tiling.is_direct == abilities.has_fast_local_memory) time *= 1.5;
  // The GPUs that have no such memory, as Mali, also have few registers.
  if (!abilities.has_fast_local_memory && tiling.unit_rows * tiling.unit_columns > 16) time *= 1.5;
  const double outputs =
      real(product.matrices * product.rows * product.columns) / real(abilities.compute_units);
  if (tiling.splits > 1) time += launch + outputs * real(tiling.splits) * 8 / 17;
  if (product.next && tiling.band == 0) time += launch + outputs * real(product.element_size) / 15;
  return time;
}

}  // namespace neurun::core::gpu
