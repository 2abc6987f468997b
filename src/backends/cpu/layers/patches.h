#pragma once

#include <vector>

#include "backends/cpu/layers/screen.h"
#include "backends/cpu/layers/stage.h"

namespace neurun::core::cpu {

/// A convolution's input as the rows of a matrix, one for each output pixel, without unfolding it.
/// The windows are read in place: from the image itself, or where it needs padding or converting,
/// from a copy of the band of rows at hand.
class Patches {
 public:
  /// How elements become what the loops read.
  struct Conversion {
    /// Null if they stay as they are.
    void (*convert)(const std::byte* in, Index count, std::uint8_t flip, std::byte* out) = nullptr;
    Index element_size = 0;
    std::uint8_t flip = 0;
    /// The integer loops do, so they always get a copy.
    bool reads_past_runs = false;
    /// Whether the band may hold nothing but what the windows read.
    bool is_dense = false;
  };

  Patches(const Layer& layer, Index groups, Conversion conversion);
  /// For the quickest 8-bit products that suit the layer.
  Patches(const Layer& layer, Index groups, DType dtype, const simd::Kernels& kernels,
          bool may_screen = true);

  /// Those products, and a zero point as they see it.
  [[nodiscard]] const simd::IntegerGemmKernels& products() const { return *products_; }
  [[nodiscard]] std::int32_t seen_zero_point(std::int32_t stored) const;

  /// A window is this many runs of this many elements, in the order of the weights.
  [[nodiscard]] Index segments() const { return std::ssize(segments_); }
  [[nodiscard]] Index run() const { return run_; }
  /// What moves the rows from one group of channels to the next.
  [[nodiscard]] Index group_stride() const { return group_stride_; }

  [[nodiscard]] Index scratch_bytes(Index rows) const;
  void prepare(Index rows);
  /// `zero_point` is as stored, and pads an 8-bit image.
  [[nodiscard]] simd::GemmRows read(const StageWork& work, std::int32_t zero_point = 0) const;
  /// The same, with one zero point or one for each pixel.
  [[nodiscard]] simd::GemmRows read(const StageWork& work,
                                    std::span<const simd::StepMeaning> meanings) const;

 private:
  /// One axis of the band. Under a window of one tap it holds only the positions that are read.
  struct Axis {
    ops::Sweep sweep;
    Index pick;  ///< Image positions from one of the band's to the next.
    [[nodiscard]] Index step() const { return sweep.stride / pick; }
    [[nodiscard]] Index extent(Index outputs) const {
      return (reach_of(sweep, {0, outputs}).size() - 1) / pick + 1;
    }
  };

  void find_segments(Index channels);
  [[nodiscard]] Index band_size(Index rows) const;
  [[nodiscard]] Index copy_size(Index rows) const;
  void pad(std::byte* to, Index pixels, std::uint8_t padding) const;
  void copy_row(const std::byte* from, std::byte* to, std::uint8_t padding) const;

  Image in_;
  Conversion conversion_;
  bool copies_;
  Axis y_;
  Axis x_;
  Index element_size_;
  Index pixel_stride_;
  Index row_stride_;
  Index group_stride_;
  /// The band's columns that lie inside the image.
  Range inside_;
  std::vector<Index> segments_;
  Index run_ = 0;
  /// Empty if the windows lie at one stride.
  std::vector<Index> offsets_;
  /// For 8 bits.
  const simd::IntegerGemmKernels* products_ = nullptr;
  DType dtype_{};
  std::optional<Screen> screen_;
};

}  // namespace neurun::core::cpu
