#include "ops/math/sliding.h"

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "base/rounding.h"
#include "ops/support/checks.h"
#include "ops/support/combine.h"

namespace neurun::core::ops {
namespace {

/// As WindowAxis::sweep(), but a window that does not fit just gives nothing.
Sweep sliding_sweep(const SlidingReduce& op, std::int64_t input) {
  const WindowAxis& window = op.window;
  const std::int64_t reach = (std::int64_t{op.taps} - 1) * window.dilation + 1;
  const std::int64_t least = reach - window.before - window.after;
  if (window.padding != Padding::kExplicit || input >= least) return window.sweep(input, op.taps);
  Sweep sweep = window.sweep(least, op.taps);
  sweep.output = 0;
  return sweep;
}

/// Folds one line of the input along the axis into one of the output. Their items are runs of
/// `inner` elements.
struct LineFolder {
  CombineLoop combine;
  Sweep sweep;
  std::int64_t inner;
  std::int64_t size;

  [[nodiscard]] std::int64_t item() const { return inner * size; }

  /// Whether window o covers the inputs 0 to o, which is how converters write a cumulative sum.
  [[nodiscard]] bool is_cumulative() const {
    return sweep.stride == 1 && sweep.dilation == 1 && sweep.before == sweep.taps - 1 &&
           sweep.output <= std::min(sweep.taps, sweep.input);
  }

  void accumulate(const std::byte* from, std::byte* to) const {
    for (std::int64_t at = 0; at < sweep.output * item(); at += item()) {
      if (at > 0) std::memcpy(to + at, to + at - item(), static_cast<std::size_t>(item()));
      combine(to + at, size, from + at, size, inner);
    }
  }

  /// Tap by tap, so that each loop runs over many outputs.
  void slide(const std::byte* from, std::byte* to) const {
    const auto [input, output, taps, stride, dilation, before, after] = sweep;
    const std::int64_t first_tap = std::max<std::int64_t>(before - (output - 1) * stride, 0);
    for (std::int64_t tap = first_tap / dilation; tap < taps; ++tap) {
      const std::int64_t shift = tap * dilation - before;
      if (shift >= input) return;
      const std::int64_t first = ceil_div(std::max<std::int64_t>(-shift, 0), stride);
      const std::int64_t count = std::min(ceil_div(input - shift, stride), output) - first;
      if (count > 0) {
        fold(from + (first * stride + shift) * item(), to + first * item(), count);
      } else {  // It steps over the input, and so do all until the window before reaches it.
        tap = ceil_div(before - (first - 1) * stride, dilation) - 1;
      }
    }
  }

  void fold(const std::byte* from, std::byte* to, std::int64_t items) const {
    if (sweep.stride == 1) return combine(to, size, from, size, items * inner);
    if (inner == 1) return combine(to, size, from, sweep.stride * size, items);
    for (std::int64_t i = 0; i < items; ++i) {
      combine(to + i * item(), size, from + i * sweep.stride * item(), size, inner);
    }
  }
};

}  // namespace

void SlidingReduce::infer(InferContext& context) const {
  expect_arity(context, 2);
  expect_output_like(context, 0);
  expect_fill_value(context, 1);
  const TensorType& input = context.type(0);
  require(combine_loop(input, kind) != nullptr && input.same_encoding(context.output_type()),
          "there is no {} of {} that gives {}", kind, input, context.output_type());
  Shape shape = input.shape;
  const int along = resolve_axis(axis, shape.rank());
  shape[along] = sliding_sweep(*this, shape[along]).output;
  context.set_shape(0, shape);
}

void SlidingReduce::eval(const EvalContext& context) const {
  const TensorView input = context.input(0);
  const MutableView output = context.output();
  const Shape& shape = input.shape();
  const int along = resolve_axis(axis, shape.rank());
  const LineFolder lines{combine_loop(input.type(), kind), sliding_sweep(*this, shape[along]),
                         shape.product(along + 1, shape.rank()),
                         static_cast<std::int64_t>(size_of(input.dtype()))};
  const CombineLoop fill = combine_loop(input.type(), std::nullopt);
  for (std::int64_t line = 0; line < shape.product(0, along); ++line) {
    const std::byte* from = input.data() + line * lines.sweep.input * lines.item();
    std::byte* to = output.data() + line * lines.sweep.output * lines.item();
    fill(to, lines.size, context.input(1).data(), 0, lines.sweep.output * lines.inner);
    lines.is_cumulative() ? lines.accumulate(from, to) : lines.slide(from, to);
  }
}

}  // namespace neurun::core::ops
