#pragma once

#include <algorithm>
#include <span>

#include "backends/cpu/layers/layer.h"
#include "backends/cpu/simd/screen.h"

namespace neurun::core::cpu {

/// Prepares the rows of an 8-bit matrix product for simd::ScreenLoops.
class Screen {
 public:
  /// Whether the CPU has those loops, and the layer enough products for each input to pay for it.
  static bool suits(const simd::Kernels& kernels, const Layer& layer, Index groups);
  /// Rows that have zero points of their own are a multiple of this long.
  static constexpr Index kRowGranule = 32;

  Screen(const simd::Kernels& kernels, const Layer& layer, DType dtype);

  /// Where screening moves a zero point, to leave values about equal room below and above.
  [[nodiscard]] std::int32_t moved(std::int32_t zero_point) const {
    return std::min(zero_point + flip_, 80);
  }

  /// For so many rows, which lie in a band of so many bytes.
  [[nodiscard]] Index scratch_bytes(Index band_size, Index rows) const {
    return layout(band_size, rows).end;
  }
  /// Leaves the rows as they are, and returns their screened copy. There is one zero point, or one
  /// for each row if they are dense.
  [[nodiscard]] simd::GemmRows apply(const simd::GemmRows& rows, Index band_size,
                                     std::span<const simd::StepMeaning> meanings,
                                     std::byte* scratch) const;

 private:
  /// Offsets into the scratch, which starts with the simd::Screening.
  struct Layout {
    Index row_slots;
    Index passed;
    Index failed;  ///< Or from here on, the odd plane.
    Index large_words;
    Index most_large_words;
    Index slots;
    Index end;
  };
  class Band;

  [[nodiscard]] Layout layout(Index band_size, Index rows) const;
  [[nodiscard]] simd::ShortSums choose(const Band& band) const;

  const simd::ScreenLoops& loops_;
  std::uint8_t flip_;
  Index columns_;
  Index slot_size_;
  bool has_window_;
  bool has_even_words_;
};

}  // namespace neurun::core::cpu
