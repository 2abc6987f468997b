#include "backends/cpu/layers/patches.h"

#include <algorithm>
#include <utility>

#include "backends/cpu/copy_runs.h"
#include "base/checked.h"
#include "base/rounding.h"

namespace neurun::core::cpu {
namespace {

/// The integer loops may read this far past the last window.
constexpr Index kBandSlack = 64;

bool leaves_image(const ops::Sweep& sweep) {
  const Range reach = reach_of(sweep, {0, sweep.output});
  return reach.begin < 0 || reach.end > sweep.input;
}

/// Whether the windows leave out some of what lies between the first and the last.
bool has_gaps(const Layer& layer) {
  const auto skips = [](const ops::Sweep& sweep) { return sweep.taps == 1 && sweep.stride > 1; };
  return layer.in.pitch != layer.in.pixel_size() || skips(layer.y) || skips(layer.x);
}

Patches::Conversion conversion_for(DType dtype, const simd::IntegerGemmKernels& loops) {
  return {loops.convert, loops.element_size, flip_for(dtype, loops), true};
}

}  // namespace

Patches::Patches(const Layer& layer, Index groups, Conversion conversion)
    : in_(layer.in),
      conversion_(conversion),
      copies_(conversion.reads_past_runs || conversion.convert != nullptr ||
              leaves_image(layer.y) || leaves_image(layer.x) ||
              (conversion.is_dense && has_gaps(layer))),
      y_{layer.y, copies_ && layer.y.taps == 1 ? layer.y.stride : 1},
      x_{layer.x, copies_ && layer.x.taps == 1 ? layer.x.stride : 1},
      element_size_(conversion.convert != nullptr ? conversion.element_size : in_.element_size),
      pixel_stride_(copies_ ? in_.channels * element_size_ : in_.pitch),
      row_stride_(checked_mul(copies_ ? x_.extent(layer.x.output) : in_.width, pixel_stride_)),
      group_stride_(in_.channels / groups * element_size_) {
  const Index columns = x_.extent(layer.x.output);
  inside_ = {std::min(ceil_div(layer.x.before, x_.pick), columns),
             std::min(ceil_div(layer.x.before + in_.width, x_.pick), columns)};
  find_segments(in_.channels / groups);
}

Patches::Patches(const Layer& layer, Index groups, DType dtype, const simd::Kernels& kernels,
                 bool may_screen)
    : Patches(layer, groups,
              may_screen && Screen::suits(kernels, layer, groups)
                  ? Conversion{.is_dense = true}
                  : conversion_for(dtype, kernels.integer)) {
  dtype_ = dtype;
  if (conversion_.is_dense) screen_.emplace(kernels, layer, dtype);
  products_ = screen_ ? &kernels.screen->products : &kernels.integer;
}

std::int32_t Patches::seen_zero_point(std::int32_t stored) const {
  return screen_ ? screen_->moved(stored) : converted(stored, dtype_, *products_);
}

void Patches::find_segments(Index channels) {
  run_ = channels;
  Index columns = x_.sweep.taps;
  Index rows = y_.sweep.taps;
  const Index column_step = x_.sweep.dilation * pixel_stride_;
  const Index row_step = y_.sweep.dilation * row_stride_;
  if (column_step == run_ * element_size_) run_ *= std::exchange(columns, 1);
  if (columns == 1 && row_step == run_ * element_size_) run_ *= std::exchange(rows, 1);
  for (Index y = 0; y < rows; ++y) {
    for (Index x = 0; x < columns; ++x) segments_.push_back(y * row_step + x * column_step);
  }
}

Index Patches::band_size(Index rows) const { return checked_mul(y_.extent(rows), row_stride_); }

Index Patches::copy_size(Index rows) const {
  return copies_ ? round_up(band_size(rows) + kBandSlack, kBandSlack) : 0;
}

Index Patches::scratch_bytes(Index rows) const {
  return copy_size(rows) +
         (screen_ ? screen_->scratch_bytes(band_size(rows), rows * x_.sweep.output) : 0);
}

void Patches::prepare(Index rows) {
  const Index width = x_.sweep.output;
  if (width == 1 || rows == 1 || y_.step() * row_stride_ == width * x_.step() * pixel_stride_)
    return;
  offsets_.reserve(rows * width);
  for (Index y = 0; y < rows; ++y) {
    for (Index x = 0; x < width; ++x) {
      offsets_.push_back(y * y_.step() * row_stride_ + x * x_.step() * pixel_stride_);
    }
  }
}

void Patches::pad(std::byte* to, Index pixels, std::uint8_t padding) const {
  if (element_size_ == 2) {
    std::fill_n(reinterpret_cast<std::uint16_t*>(to), pixels * in_.channels, padding);
  } else {
    std::fill_n(to, pixels * pixel_stride_, std::byte{padding});
  }
}

void Patches::copy_row(const std::byte* from, std::byte* to, std::uint8_t padding) const {
  pad(to, inside_.begin, padding);
  pad(to + inside_.end * pixel_stride_, x_.extent(x_.sweep.output) - inside_.end, padding);
  if (inside_.size() == 0) return;
  from += (inside_.begin * x_.pick - x_.sweep.before) * in_.pitch;
  to += inside_.begin * pixel_stride_;
  const Index stride = x_.pick * in_.pitch;
  if (conversion_.convert == nullptr) {
    copy_runs({from, stride}, {to, pixel_stride_}, inside_.size(), pixel_stride_);
    return;
  }
  const Index together = stride == in_.pixel_size() ? inside_.size() : 1;
  for (Index x = 0; x < inside_.size(); x += together) {
    conversion_.convert(from + x * stride, together * in_.channels, conversion_.flip,
                        to + x * pixel_stride_);
  }
}

simd::GemmRows Patches::read(const StageWork& work, std::int32_t zero_point) const {
  const simd::StepMeaning meaning{.zero_point = zero_point};
  return read(work, {&meaning, 1});
}

simd::GemmRows Patches::read(const StageWork& work,
                             std::span<const simd::StepMeaning> meanings) const {
  const auto padding = static_cast<std::uint8_t>(meanings[0].zero_point ^ conversion_.flip);
  const Index top = reach_of(y_.sweep, work.rows).begin;
  const Index rows = y_.extent(work.rows.size());
  const bool has_same_rows = y_.pick == 1 && x_.pick == 1 && in_.pitch == in_.pixel_size() &&
                             x_.sweep.before == 0 && row_stride_ == in_.width * pixel_stride_;
  const bool is_one_piece = has_same_rows && top >= 0 && top + rows <= in_.height;
  const bool is_in_place =
      !copies_ || (is_one_piece && conversion_.convert == nullptr && !conversion_.reads_past_runs);
  if (is_one_piece && conversion_.convert != nullptr) {
    conversion_.convert(work.in, rows * in_.width * in_.channels, conversion_.flip, work.scratch);
  } else if (!is_in_place) {
    for (Index row = 0; row < rows; ++row) {
      const Index y = top + row * y_.pick;
      std::byte* to = work.scratch + row * row_stride_;
      if (y >= 0 && y < in_.height) {
        copy_row(work.in + (y - std::max<Index>(top, 0)) * in_.row_stride(), to, padding);
      } else {
        pad(to, row_stride_ / pixel_stride_, padding);
      }
    }
  }
  const simd::GemmRows patches{
      .data = is_in_place ? work.in : work.scratch,
      .count = work.rows.size() * x_.sweep.output,
      .row_stride = x_.sweep.output == 1 ? y_.step() * row_stride_ : x_.step() * pixel_stride_,
      .row_offsets = offsets_.empty() ? nullptr : offsets_.data(),
      .segments = segments_.data(),
      .segment_count = segments(),
      .run = run_};
  if (!screen_) return patches;
  return screen_->apply(patches, band_size(work.rows.size()), meanings,
                        work.scratch + copy_size(work.rows.size()));
}

}  // namespace neurun::core::cpu
