#pragma once

#include <algorithm>
#include <array>

#include "backends/cpu/lowering.h"
#include "base/rounding.h"

namespace neurun::core::cpu {

/// Memory that a pipeline will soon need. A stage whose products touch only the cache fetches it
/// between them, as the loops that then read it would have nothing to do but wait.
class Lookahead {
 public:
  void clear() { count_ = next_ = left_ = 0; }

  /// Past a few runs, the rest are left out.
  void add(const std::byte* data, Index bytes) {
    if (count_ == std::ssize(runs_) || bytes <= 0) return;
    runs_[count_++] = {data, ceil_div(bytes, kLine)};
    left_ += ceil_div(bytes, kLine);
  }

  /// Into so many calls of fetch_part().
  void divide(Index parts) { part_ = left_ > 0 ? ceil_div(left_, parts) : 0; }

  void fetch_part() {
    for (Index wanted = std::min(part_, left_); wanted > 0;) {
      Run& run = runs_[next_];
      const Index lines = std::min(wanted, run.lines);
      for (Index i = 0; i < lines; ++i) __builtin_prefetch(run.data + i * kLine, 0, 2);
      run = {run.data + lines * kLine, run.lines - lines};
      wanted -= lines;
      left_ -= lines;
      if (run.lines == 0) ++next_;
    }
  }

 private:
  static constexpr Index kLine = 64;

  struct Run {
    const std::byte* data;
    Index lines;
  };

  std::array<Run, 8> runs_;
  Index count_ = 0;
  Index next_ = 0;
  /// In cache lines.
  Index left_ = 0;
  Index part_ = 0;
};

}  // namespace neurun::core::cpu
