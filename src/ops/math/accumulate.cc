#include "ops/math/accumulate.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <utility>
#include <vector>

#include "base/checked.h"
#include "base/error.h"
#include "ops/support/checks.h"
#include "ops/support/fold.h"
#include "tensor/values.h"

namespace neurun::core::ops {
namespace {

std::int64_t sorted_segment_count(const std::vector<std::int64_t>& ids) {
  if (ids.empty()) return 0;
  require(ids.front() >= 0 && std::is_sorted(ids.begin(), ids.end()),
          "the segment ids are negative or not sorted");
  return checked_add(ids.back(), 1);
}

double log_of_added_exponentials(double a, double b) {
  const double larger = maximum(a, b);
  return std::isinf(larger) ? larger : larger + std::log1p(std::exp(-std::abs(a - b)));
}

template <class T>
void accumulate_line(const Cumulative& op, std::span<T> line) {
  const auto run = [&](T total, auto step) {
    for (std::size_t i = 0; i < line.size(); ++i) {
      T& value = line[op.reverse ? line.size() - 1 - i : i];
      const T before = std::exchange(total, step(total, value));
      value = op.exclusive ? before : total;
    }
  };
  if (op.kind == CumulativeKind::kSum) return run(0, [](T a, T b) { return plus(a, b); });
  if (op.kind == CumulativeKind::kProduct) return run(1, [](T a, T b) { return times(a, b); });
  if constexpr (std::is_floating_point_v<T>) run(-HUGE_VAL, log_of_added_exponentials);
}

/// Where ReduceWindow's windows start, and what the first of them covers.
struct WindowPlaces {
  WindowPlaces(const Shape& input, const std::vector<std::int64_t>& sizes,
               const std::vector<std::int64_t>& strides, const std::vector<std::int64_t>& dilations)
      : origins(input), window(input) {
    for (int axis = 0; axis < input.rank(); ++axis) {
      const auto i = static_cast<std::size_t>(axis);
      require(sizes[i] >= 1 && strides[i] >= 1 && dilations[i] >= 1,
              "a size, stride or dilation along axis {} is below 1", axis);
      const std::int64_t last_tap = checked_mul(sizes[i] - 1, dilations[i]);
      const bool fits = last_tap < input[axis];
      output.push_back(fits ? (input[axis] - 1 - last_tap) / strides[i] + 1 : 0);
      origins.narrow(axis, 0, output[axis], strides[i]);
      window.narrow(axis, 0, fits ? sizes[i] : 0, dilations[i]);
    }
  }

  Shape output;
  Layout origins;
  Layout window;
};

}  // namespace

void SegmentReduce::infer(InferContext& context) const {
  expect_arity(context, 2, 3);
  expect_foldable(context, kind);
  expect_integer(context, 1);
  Shape shape = context.shape(0);
  const Shape& ids = context.shape(1);
  require(ids.rank() <= shape.rank() && std::equal(ids.begin(), ids.end(), shape.begin()),
          "the segment ids {} do not fit the input {}", ids, shape);
  for (int i = 0; i < ids.rank(); ++i) shape.erase(0);
  shape.insert(
      0, context.has(2) ? single_integer(context, 2) : sorted_segment_count(context.integers(1)));
  context.set_shape(0, shape);
}

void SegmentReduce::eval(const EvalContext& context) const {
  const MutableView output = context.output();
  const std::vector<std::int64_t> ids = read_integers(context.input(1));
  const std::int64_t segments = output.shape()[0];
  const std::size_t length = output.size() / static_cast<std::size_t>(segments);
  with_number_type(output.type(), [&]<class T>(T) {
    const std::vector<T> values = read_numbers<T>(context.input(0));
    std::vector<T> totals(output.size(), empty_fold<T>(kind, output.type()));
    std::vector<std::int64_t> counts(static_cast<std::size_t>(segments));
    for (std::size_t row = 0; row < ids.size(); ++row) {
      if (ids[row] < 0) continue;
      require(ids[row] < segments, "the segment id {} is not below the count of {}", ids[row],
              segments);
      const auto segment = static_cast<std::size_t>(ids[row]);
      ++counts[segment];
      for (std::size_t i = 0; i < length; ++i) {
        T& total = totals[segment * length + i];
        total = fold(kind, total, values[row * length + i]);
      }
    }
    for (std::size_t i = 0; i < totals.size(); ++i)
      totals[i] = finish_fold(kind, totals[i], std::max<std::int64_t>(counts[i / length], 1));
    write_numbers(output, totals);
  });
}

std::string_view to_string(CumulativeKind kind) {
  constexpr std::array kNames{"sum", "product", "log_sum_exp"};
  return kNames.at(static_cast<std::size_t>(kind));
}

void Cumulative::infer(InferContext& context) const {
  expect_arity(context, 2);
  expect_foldable(context, ReduceKind::kSum);
  if (kind == CumulativeKind::kLogSumExp) expect_float(context, 0);
  expect_integer(context, 1);
  expect_elements(context, 1, 1);
  context.set_shape(0, context.shape(0));
}

void Cumulative::eval(const EvalContext& context) const {
  const TensorView input = context.input(0);
  const int axis = resolve_axis(read_integers(context.input(1)).front(), input.shape().rank());
  with_number_type(input.type(), [&]<class T>(T) {
    rewrite_lines<T>(input, axis, context.output(),
                     [&](std::span<T> line) { accumulate_line(*this, line); });
  });
}

void ReduceWindow::infer(InferContext& context) const {
  expect_arity(context, 5);
  require(kind != ReduceKind::kMean, "a window cannot be averaged");
  expect_foldable(context, kind);
  expect_fill_value(context, 1);
  const Shape& input = context.shape(0);
  const auto per_axis = [&](std::size_t index) {
    return exact_integers(context, index, input.rank());
  };
  context.set_shape(0, WindowPlaces(input, per_axis(2), per_axis(3), per_axis(4)).output);
}

void ReduceWindow::eval(const EvalContext& context) const {
  const TensorView input = context.input(0);
  const auto per_axis = [&](std::size_t index) { return read_integers(context.input(index)); };
  const WindowPlaces places(input.shape(), per_axis(2), per_axis(3), per_axis(4));
  const std::vector<std::size_t> origins = places.origins.offsets();
  const std::vector<std::size_t> taps = places.window.offsets();
  with_number_type(input.type(), [&]<class T>(T) {
    const std::vector<T> values = read_numbers<T>(input);
    std::vector<T> totals(context.output().size(), read_numbers<T>(context.input(1)).front());
    for (std::size_t i = 0; i < totals.size(); ++i) {
      for (const std::size_t tap : taps)
        totals[i] = fold(kind, totals[i], values[origins.at(i) + tap]);
    }
    write_numbers(context.output(), totals);
  });
}

}  // namespace neurun::core::ops
