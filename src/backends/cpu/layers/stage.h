#pragma once

#include <array>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "backends/cpu/layers/layer.h"
#include "backends/cpu/layers/lookahead.h"
#include "base/thread_pool.h"

namespace neurun::core::cpu {

/// A stage takes its units one by one, so that another thread can relieve it of the later ones.
class TakenUnits {
 public:
  /// Without a stretch, all are taken. With one, each index stands for a unit.
  explicit TakenUnits(Range offered, ThreadPool::Stretch* stretch = nullptr)
      : taken_{offered.begin, stretch != nullptr ? offered.begin + 1 : offered.end},
        offered_end_(offered.end),
        stretch_(stretch) {}

  /// For the units in order, until it is false. They may be gone through again.
  bool take(Index unit) {
    if (unit < taken_.end) return true;
    if (unit >= offered_end_ || has_ended_) return false;
    has_ended_ = !stretch_->advance();
    taken_.end += has_ended_ ? 0 : 1;
    return !has_ended_;
  }
  [[nodiscard]] Range so_far() const { return taken_; }
  [[nodiscard]] bool has_stretch_ended() const { return has_ended_; }

 private:
  Range taken_;
  Index offered_end_;
  ThreadPool::Stretch* stretch_;
  bool has_ended_ = false;
};

/// Some rows of one image, for a stage to compute.
struct StageWork {
  /// The start of row input_rows(rows).begin.
  const std::byte* in;
  /// The start of row rows.begin.
  std::byte* out;
  Range rows;
  /// Which of the stage's channel groups.
  Range units;
  /// The index of the first output pixel in the whole batch.
  Index first_pixel;
  std::byte* scratch;
  std::span<std::byte* const> addresses;
  /// Of the whole input image, for a first stage to keep from one call to the next.
  std::optional<simd::Extremes>& extremes;
  Lookahead& ahead;
  TakenUnits& taken;
};

/// What a pipeline needs to know to cut a stage's work.
struct StageTraits {
  /// Such as "conv".
  std::string_view kind;
  /// Whether its name gives the size of its window.
  bool has_window = false;
  /// A rough figure for one output row.
  double cycles_per_row = 0;
  Index weight_bytes = 0;
  /// The last stage is given rows from a multiple of this on.
  Index row_granule = 1;
  /// Fewer output pixels at a time would leave it waiting for its weights.
  Index least_pixels = 1;
  /// The first channel of each group of output channels that can be computed alone. The
  /// stage keeps them alive.
  std::span<const Index> units = kOneUnit;
  /// Whether it makes use of StageWork::ahead.
  bool fetches_ahead = false;
  /// Whether it computes only the units that StageWork::taken gives it.
  bool takes_units = false;

  static constexpr std::array<Index, 1> kOneUnit{0};
};

/// A layer as code that computes any range of its output's rows.
class Stage {
 public:
  explicit Stage(const Layer& layer) : layer_(layer) {}
  Stage(const Stage&) = delete;
  Stage& operator=(const Stage&) = delete;
  virtual ~Stage() = default;

  [[nodiscard]] const Layer& layer() const { return layer_; }
  [[nodiscard]] const StageTraits& traits() const { return traits_; }
  [[nodiscard]] virtual std::string name() const;
  [[nodiscard]] Range channels_of(Range units) const;

  /// The rows inside the input that these outputs read. Later outputs never read earlier rows.
  [[nodiscard]] virtual Range input_rows(Range rows) const;
  /// The most that input_rows() gives for so many rows.
  [[nodiscard]] virtual Index most_input_rows(Index rows) const;
  [[nodiscard]] virtual Index scratch_bytes(Index /*rows*/) const { return 0; }
  /// Is told, before it first runs, the most rows that it will be given.
  virtual void prepare(Index /*rows*/) {}
  virtual void run(const StageWork& work) const = 0;

 protected:
  StageTraits& edit_traits() { return traits_; }

 private:
  Layer layer_;
  StageTraits traits_;
};

using Stages = std::vector<std::unique_ptr<Stage>>;

/// The input positions, inside the image or not, from the first tap of some outputs to the last.
inline Range reach_of(const ops::Sweep& sweep, Range outputs) {
  return {outputs.begin * sweep.stride - sweep.before,
          (outputs.end - 1) * sweep.stride - sweep.before + (sweep.taps - 1) * sweep.dilation + 1};
}

}  // namespace neurun::core::cpu
