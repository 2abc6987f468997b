#include "backends/gpu/lowering/tiling.h"

#include <algorithm>
#include <array>
#include <map>

#include "base/rounding.h"

namespace neurun::core::gpu {
namespace {

constexpr Index kWarp = 32;
constexpr Index kSumBytes = 4;

Index staged_bytes(const Product& product, const Tiling& tiling) {
  return tiling.tile_columns * tiling.turns(product) * tiling.slices * 4 * kVectorBytes;
}

class TilingSearch {
 public:
  TilingSearch(const Product& product, const Abilities& abilities)
      : product_(product), abilities_(abilities) {}

  std::vector<Tiling> best(std::size_t most) && {
    const bool has_instructions = abilities_.capability >= (product_.element_size == 4 ? 80 : 75);
    if (has_instructions) {
      for (const Index rows : {16, 32, 64}) {
        for (const Index columns : {8, 16, 32, 64}) {
          const Index most_sums = product_.element_size == 4 ? 1024 : 2048;
          if (rows * columns <= most_sums) vary_tile({true, rows, columns});
        }
      }
    }
    // Only a chip's name tells whether one of capability 7.5 has tensor cores.
    if (abilities_.capability < 80 || product_.element_size == 4 || product_.rows < 8) {
      const bool may_keep_halves =
          abilities_.has_half && product_.element_size == 2 && product_.is_packed;
      for (const bool is_direct : {false, true}) {
        if (is_direct && abilities_.capability != 0) continue;
        vary_unit({.is_direct = is_direct});
        if (may_keep_halves) vary_unit({.is_direct = is_direct, .in_halves = true});
      }
    }
    return ranked(most);
  }

 private:
  struct Rated {
    Tiling tiling;
    double time;
  };

  void vary_unit(Tiling tiling) {
    const Index safe_anywhere = tiling.in_halves ? 16 : 32;
    const Index most_sums = abilities_.capability != 0 ? 64 : safe_anywhere;
    for (tiling.unit_rows = 1; tiling.unit_rows <= 8; tiling.unit_rows *= 2) {
      for (tiling.unit_columns = 4; tiling.unit_columns <= 8; tiling.unit_columns *= 2) {
        if (tiling.unit_rows * tiling.unit_columns <= most_sums) vary_tile(tiling);
      }
    }
  }

  void vary_tile(Tiling tiling) {
    if (tiling.unit_rows >= 2 * std::max<Index>(product_.rows, tiling.on_tensor_cores ? 16 : 1))
      return;
    const Index most_columns = std::min<Index>(2 * std::max<Index>(product_.columns, 5) - 1, 128);
    for (tiling.tile_columns = tiling.unit_columns; tiling.tile_columns <= most_columns;
         tiling.tile_columns *= 2) {
      tiling.band = 0;
      for (const Index down : {1, 2, 4, 7, 8, 13, 16, 32}) {
        tiling.tile_rows = down * tiling.unit_rows;
        vary_depth(tiling);
        if (tiling.tile_rows >= product_.rows) break;
      }
      if (product_.next) vary_band(tiling);
    }
  }

  void vary_band(Tiling tiling) {
    const ops::Sweep& y = product_.next->y;
    const ops::Sweep& x = product_.next->x;
    for (const Index band : {1, 2, 3, 4, 5, 7, 8, 10, 14, 16, 28}) {
      tiling.band = std::min(band, y.output);
      tiling.tile_rows =
          round_up(std::min(reach_of(y, tiling.band), y.input) * x.input, tiling.unit_rows);
      vary_depth(tiling);
      if (band >= y.output) break;
    }
  }

  void vary_depth(Tiling tiling) {
    const Index all_turns = ceil_div(product_.depth, tiling.turn_depth(product_));
    // Even idle slices give a thread to each column that has to be finished.
    const Index most_slices =
        std::clamp<Index>(all_turns, tiling.on_tensor_cores ? 1 : 4 / product_.width, 64);
    for (tiling.slices = 1; tiling.slices <= most_slices; tiling.slices *= 2) {
      const Index threads = tiling.threads();
      if (threads > abilities_.most_threads) break;
      if (threads % (tiling.tile_columns / product_.width) != 0) continue;
      for (const Index splits : {1, 2, 3, 4, 6, 9, 12, 16, 32}) {
        tiling.splits = 1;
        const bool needs_groups =
            tiling.band == 0 && splits * tiling.slices <= all_turns &&
            tiling.grid(product_).groups * splits <= 4 * abilities_.compute_units;
        if (splits > 1 && !needs_groups) break;
        tiling.splits = splits;
        vary_pipeline(tiling);
      }
    }
  }

  void vary_pipeline(Tiling tiling) {
    const Index turns = tiling.turns(product_);
    if (tiling.is_direct) return consider(tiling);
    if (!tiling.on_tensor_cores) {
      for (tiling.ahead = 1; tiling.ahead <= std::min<Index>(turns, abilities_.is_gpu ? 4 : 1);
           tiling.ahead *= 2) {
        // What a thread holds of the next stage must fit its registers.
        const Index cells = (tiling.tile_rows + tiling.tile_columns) * tiling.slices * tiling.ahead;
        if (cells <= 8 * tiling.threads()) consider(tiling);
      }
      return;
    }
    const bool can_stage = abilities_.language == Language::kCuda && abilities_.capability >= 80 &&
                           product_.is_packed && turns > 2;
    // Half of the local memory is left to the next kernel, which starts early.
    tiling.stages_weights =
        can_stage && staged_bytes(product_, tiling) <= abilities_.local_bytes / 2;
    const Index per_turn =
        tiling.unit_rows / 2 + (tiling.stages_weights ? 0 : tiling.unit_columns / 2);
    const Index sums =
        tiling.unit_rows * tiling.unit_columns / kWarp * (product_.element_size == 4 ? 3 : 1);
    const Index spare = std::min<Index>(65536 / tiling.threads(), 200) - 48 - sums;
    const Index most_ahead = product_.piece * product_.element_size < kVectorBytes ? 2 : 5;
    tiling.ahead =
        ceil_div(turns, ceil_div(turns, std::clamp<Index>(spare / per_turn, 1, most_ahead)));
    if (spare >= per_turn) consider(tiling);
  }

  void consider(const Tiling& tiling) {
    if (tiling.grid(product_).local_bytes > abilities_.local_bytes) return;
    rated_.push_back({tiling, estimate_time(product_, tiling, abilities_)});
  }

  /// The estimate errs alike within a kind, so each tiling counts against the rest of its kind.
  std::vector<Tiling> ranked(std::size_t most) {
    std::ranges::stable_sort(rated_, {}, &Rated::time);
    // It was fitted to NVIDIA's newer chips, so on others every kind should get a turn.
    const bool is_familiar = abilities_.capability >= 80;
    std::map<std::array<bool, 4>, int> seen;
    for (auto& [tiling, time] : rated_) {
      const std::array familiar{tiling.on_tensor_cores, tiling.splits > 1, tiling.band > 0, false};
      const std::array other{tiling.on_tensor_cores, tiling.is_direct, tiling.in_halves,
                             tiling.unit_rows * tiling.unit_columns <= 16};
      const int rank = seen[is_familiar ? familiar : other]++;
      time *= is_familiar ? 1 + 0.02 * rank : 1 + rank;
    }
    std::ranges::stable_sort(rated_, {}, &Rated::time);
    std::vector<Tiling> tilings(std::min(most, rated_.size()));
    for (std::size_t i = 0; i < tilings.size(); ++i) tilings[i] = rated_[i].tiling;
    return tilings;
  }

  const Product& product_;
  const Abilities& abilities_;
  std::vector<Rated> rated_;
};

}  // namespace

std::string Product::key(const Abilities& abilities) const {
  std::string text =
      fmt::format("product {} {} {} {} {} {} {} {} {:d} {} {}", matrices, rows, columns, depth,
                  element_size, piece, taps, stride_area, is_packed, width, abilities.most_threads);
  for (const ops::Sweep& sweep : next ? std::vector{next->y, next->x} : std::vector<ops::Sweep>()) {
    text += fmt::format(" {} {} {} {} {}", sweep.input, sweep.output, sweep.taps, sweep.stride,
                        sweep.dilation);
  }
  return text;
}

Index Tiling::threads() const {
  return tile_rows / unit_rows * (tile_columns / unit_columns) * slices *
         (on_tensor_cores ? kWarp : 1);
}

Index Tiling::chunk(const Product& product) const {
  return kVectorBytes / (widens(product) ? 4 : product.element_size);
}

Index Tiling::turn_depth(const Product& product) const {
  return chunk(product) * (on_tensor_cores ? 4 : 1);
}

Index Tiling::turns(const Product& product) const {
  return ceil_div(product.depth, turn_depth(product) * slices * splits);
}

Index Tiling::row_groups(const Product& product) const {
  if (band == 0) return ceil_div(product.rows, tile_rows);
  const Window& next = *product.next;
  return product.rows / (next.y.input * next.x.input) * ceil_div(next.y.output, band);
}

Index Tiling::partial_pitch() const {
  // This spreads the rows that a warp writes over the banks.
  return tile_columns + (on_tensor_cores && tile_columns > 8 ? 8 : 0);
}

Grid Tiling::grid(const Product& product) const {
  Index operand_bytes = stages_weights ? staged_bytes(product, *this) : 0;
  if (!on_tensor_cores && !is_direct) {
    operand_bytes =
        (tile_rows * ((slices * ahead) | 1) + tile_columns * slices * ahead) * kVectorBytes;
  }
  return {product.matrices * splits * row_groups(product) * ceil_div(product.columns, tile_columns),
          threads(), std::max(operand_bytes, slices * tile_rows * partial_pitch() * kSumBytes)};
}

std::string Tiling::name() const {
  std::string text = fmt::format("{} {}x{}/{}x{}", on_tensor_cores ? "tensor" : "scalar", tile_rows,
                                 tile_columns, unit_rows, unit_columns);
  for (const auto& [what, count] :
       {std::pair{"slices", slices}, {"splits", splits}, {"ahead", ahead}}) {
    if (count > 1) text += fmt::format(" {} {}", what, count);
  }
  if (band > 0) text += fmt::format(" band {}", band);
  if (stages_weights) text += " staged";
  if (is_direct) text += " direct";
  return in_halves ? text + " halves" : text;
}

std::vector<Tiling> promising_tilings(const Product& product, const Abilities& abilities) {
  return TilingSearch(product, abilities).best(64);
}

}  // namespace neurun::core::gpu
