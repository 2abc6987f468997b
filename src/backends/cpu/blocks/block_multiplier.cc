#include "backends/cpu/blocks/block_multiplier.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "ops/support/hybrid.h"

namespace neurun::core::cpu {
namespace {

constexpr Index kRealSize = sizeof(float);

}  // namespace

BlockMultiplier::BlockMultiplier(const Lowering& lowering, const Node& product, Index rows)
    : kernels_(lowering.kernels.widest()),
      op_(*product.op.as<ops::BlockMatMul>()),
      matrix_(PackedBlocks::of(lowering, product)),
      row_size_(matrix_->row_size(quantizes() ? matrix_->loops.element_size : kRealSize)),
      goes_by_row_(rows <= 2) {
  const simd::BlockLayout& layout = matrix_->layout;
  constexpr Index kExpandedBytes = 22 << 10;
  constexpr Index kFloatDepth = 576;
  const Index most = quantizes() ? kExpandedBytes / expanded_run_size() : kFloatDepth / layout.run;
  parts_ = ceil_div(layout.runs, std::max<Index>(most, 1));
  for (Index run = 0; !quantizes() && !goes_by_row_ && run < layout.runs; ++run) {
    run_starts_.push_back(kRealSize + run * matrix_->run_size(kRealSize));
  }
}

Index BlockMultiplier::panels_together() const {
  return kernels_.panel_vectors * kernels_.lanes / matrix_->width;
}

Index BlockMultiplier::expanded_run_size() const {
  const simd::BlockLayout& layout = matrix_->layout;
  if (!quantizes()) return panels_together() * matrix_->width * layout.run * kRealSize;
  return matrix_->width *
         (layout.run * matrix_->loops.element_size + (layout.has_zero_points ? 2 : 1) * kRealSize);
}

Index BlockMultiplier::scratch_bytes() const {
  return goes_by_row_ ? 0 : ceil_div(matrix_->layout.runs, parts_) * expanded_run_size();
}

void BlockMultiplier::prepare(const float* values, std::byte* row) const {
  const simd::BlockLayout& layout = matrix_->layout;
  const simd::BlockCodeLoops& loops = matrix_->loops;
  if (!quantizes()) return loops.stage_floats(layout, values, row);
  if (op_.hybrid_by_block) return loops.quantize(layout, values, nullptr, 0, row);
  simd::Extremes extremes;
  kernels_.hybrid.widen_extremes(values, layout.depth, extremes);
  ops::StepEncoding encoding = ops::step_encoding(extremes.low, extremes.high, op_.hybrid);
  if (!extremes.is_finite || !std::isfinite(encoding.inverse)) {
    encoding = {extremes.is_finite ? 0 : std::numeric_limits<float>::quiet_NaN(), 0, 0, 0};
  }
  const simd::StepScale steps{encoding.inverse, encoding.zero_point, encoding.lowest};
  loops.quantize(layout, values, &steps, encoding.scale, row);
}

void BlockMultiplier::multiply(const Work& work) const {
  if (goes_by_row_) {
    multiply_rows(work);
  } else if (quantizes()) {
    multiply_tiles(work);
  } else {
    multiply_floats(work);
  }
  if (op_.clamp.is_none()) return;
  simd::ElementwiseParams params;
  params.finish = {.min = op_.clamp.min, .max = op_.clamp.max};
  kernels_.unary.clamp({{work.out, work.out_stride},
                        {},
                        work.out,
                        work.out_stride,
                        work.row_count,
                        work.panels.size() * matrix_->width},
                       params);
}

void BlockMultiplier::multiply_rows(const Work& work) const {
  const PackedBlocks& matrix = *matrix_;
  const auto loop = quantizes() ? matrix.loops.multiply_row : matrix.loops.multiply_float_row;
  // The row may be in another core's cache, and the loop fetches only well ahead of itself.
  constexpr Index kLine = 64;
  constexpr Index kHead = 8192;
  for (Index at = 0; at < std::min(row_size_, kHead); at += kLine)
    __builtin_prefetch(work.rows + at);
  const Index head = std::min(kHead, work.panels.size() * matrix.layout.panel_size);
  for (Index at = 0; at < head; at += kLine)
    __builtin_prefetch(matrix.panel(work.panels.begin) + at);
  // Further rows find a panel in the cache.
  const Index together = work.row_count == 1 ? work.panels.size() : 1;
  for (Index panel = work.panels.begin; panel < work.panels.end; panel += together) {
    const Index column = panel * matrix.width;
    std::byte* out = work.out + (panel - work.panels.begin) * matrix.width * kRealSize;
    for (Index row = 0; row < work.row_count; ++row) {
      loop({&matrix.layout, work.rows + row * row_size_, matrix.panel(panel), &matrix.bias[column],
            matrix.weight_sums(column), out + row * work.out_stride},
           together);
    }
  }
}

void BlockMultiplier::multiply_tiles(const Work& work) const {
  const PackedBlocks& matrix = *matrix_;
  const simd::BlockLayout& layout = matrix.layout;
  const Index part_size = ceil_div(layout.panel_size, parts_);
  for (Index panel = work.panels.begin; panel < work.panels.end; ++panel) {
    const Index column = panel * matrix.width;
    std::byte* out = work.out + (panel - work.panels.begin) * matrix.width * kRealSize;
    for (Index part = 0; part < parts_; ++part) {
      const Range runs = share_of(layout.runs, part, parts_);
      matrix.loops.expand({&layout, matrix.panel(panel), runs.begin, runs.size(), work.scratch});
      const std::byte* upcoming = matrix.panel(panel) + layout.panel_size * runs.end / layout.runs;
      matrix.loops.multiply_tiles(
          {.product = {&layout, work.rows, work.scratch, part == 0 ? &matrix.bias[column] : nullptr,
                       matrix.weight_sums(column), out},
           .first_run = runs.begin,
           .runs = runs.size(),
           .row_count = work.row_count,
           .row_stride = row_size_,
           .out_stride = work.out_stride,
           .upcoming = upcoming,
           .upcoming_size = std::min(part_size, matrix.panel(matrix.panels) - upcoming)});
    }
  }
}

void BlockMultiplier::multiply_floats(const Work& work) const {
  const PackedBlocks& matrix = *matrix_;
  const simd::BlockLayout& layout = matrix.layout;
  const Index panel_bytes = matrix.width * kRealSize;
  for (Index first = work.panels.begin; first < work.panels.end; first += panels_together()) {
    const Index panels = std::min(panels_together(), work.panels.end - first);
    std::byte* out = work.out + (first - work.panels.begin) * panel_bytes;
    for (Index part = 0; part < parts_; ++part) {
      const Range runs = share_of(layout.runs, part, parts_);
      for (Index i = 0; i < panels; ++i) {
        matrix.loops.decode({&layout, matrix.panel(first + i), runs.begin, runs.size(),
                             work.scratch + i * panel_bytes},
                            panels * panel_bytes);
      }
      kernels_.gemm({.rows = {work.rows, work.row_count, row_size_, nullptr,
                              &run_starts_[runs.begin], runs.size(), layout.run},
                     .panel = {work.scratch, panels * matrix.width, nullptr},
                     .bias = part == 0 ? &matrix.bias[first * matrix.width] : nullptr,
                     .out = out,
                     .out_stride = work.out_stride,
                     .addend = part == 0 ? nullptr : out,
                     .addend_stride = work.out_stride,
                     .finish = kNoClamp});
    }
  }
}

}  // namespace neurun::core::cpu
