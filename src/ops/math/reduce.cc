#include "ops/math/reduce.h"

#include <array>
#include <vector>

#include "base/error.h"
#include "ops/support/checks.h"
#include "ops/support/fold.h"
#include "tensor/values.h"

namespace neurun::core::ops {
namespace {

using AxisSet = std::array<bool, Shape::kMaxRank>;

AxisSet reduced_axes(const std::vector<std::int64_t>& axes, int rank) {
  AxisSet reduced{};
  // A scalar is its own reduction, along whatever axes.
  if (rank == 0) return reduced;
  for (const std::int64_t axis : axes)
    reduced.at(static_cast<std::size_t>(resolve_axis(axis, rank))) = true;
  return reduced;
}

/// One result for each of `results` rows of the values.
template <class T>
std::vector<T> fold_rows(ReduceKind kind, const std::vector<T>& values, std::size_t results,
                         T if_empty) {
  std::vector<T> totals(results, if_empty);
  const std::size_t length = values.size() / results;
  for (std::size_t row = 0; row < results && length > 0; ++row) {
    T total = values[row * length];
    for (std::size_t i = 1; i < length; ++i) total = fold(kind, total, values[row * length + i]);
    totals[row] = total;
  }
  return totals;
}

}  // namespace

std::string_view to_string(ReduceKind kind) {
  constexpr std::array kNames{"sum", "mean", "product", "max", "min", "any", "all"};
  return kNames.at(static_cast<std::size_t>(kind));
}

void Reduce::infer(InferContext& context) const {
  expect_arity(context, 2);
  expect_foldable(context, kind);
  const Shape& input = context.shape(0);
  const AxisSet reduced = reduced_axes(context.integers(1), input.rank());
  Shape output;
  for (int axis = 0; axis < input.rank(); ++axis) {
    if (!reduced.at(static_cast<std::size_t>(axis))) {
      output.push_back(input[axis]);
    } else if (keep_dims) {
      output.push_back(1);
    }
  }
  context.set_shape(0, output);
}

void Reduce::eval(const EvalContext& context) const {
  const TensorView input = context.input(0);
  const MutableView output = context.output();
  const AxisSet reduced = reduced_axes(read_integers(context.input(1)), input.shape().rank());
  Layout rows(input.shape());
  for (int axis = 0, moved = 0; axis < input.shape().rank(); ++axis) {
    if (reduced.at(static_cast<std::size_t>(axis))) rows.move_to_end(axis - moved++);
  }
  const std::int64_t count = input.shape().elements() / output.shape().elements();

  if (input.type().is_quantized() && (kind == ReduceKind::kSum || kind == ReduceKind::kMean)) {
    const std::vector<double> sums =
        fold_rows(kind, rows.pick(read_centered(input)), output.size(), 0.0);
    const double divisor = kind == ReduceKind::kMean ? static_cast<double>(count) : 1;
    const float factor = rescale_factor(input.quant().scale, output.quant().scale * divisor);
    write_requantized(output, {},
                      [&](std::size_t i) { return static_cast<float>(sums[i]) * factor; });
    return;
  }
  with_number_type(input.type(), [&]<class T>(T) {
    std::vector<T> totals = fold_rows(kind, rows.pick(read_numbers<T>(input)), output.size(),
                                      empty_fold<T>(kind, output.type()));
    for (T& total : totals) total = finish_fold(kind, total, count);
    if constexpr (std::is_floating_point_v<T>) {
      const bool is_infinite = count == 0 && starts_infinite;
      for (T& total : totals) total *= is_infinite ? std::numeric_limits<T>::infinity() : 1;
    }
    write_numbers(output, totals);
  });
}

void ArgReduce::infer(InferContext& context) const {
  expect_arity(context, 2);
  expect_numeric_or_bool(context, 0);
  expect_wide_index_output(context);
  Shape shape = context.shape(0);
  const int axis = resolve_axis(single_integer(context, 1), shape.rank());
  const std::int64_t length = shape[axis];
  shape.erase(axis);
  require(length > 0 || shape.elements() == 0, "axis {} has no element to choose", axis);
  expect_index_output(context, 0, length - 1);
  context.set_shape(0, shape);
}

void ArgReduce::eval(const EvalContext& context) const {
  const TensorView input = context.input(0);
  const int axis = resolve_axis(read_integers(context.input(1)).front(), input.shape().rank());
  std::vector<std::int64_t> indexes(context.output().size());
  const auto length = static_cast<std::ptrdiff_t>(input.size() / indexes.size());
  with_number_type(input.type(), [&]<class T>(T) {
    const std::vector<T> values =
        Layout(input.shape()).move_to_end(axis).pick(read_numbers<T>(input));
    auto row = values.begin();
    for (std::int64_t& index : indexes) {
      for (std::ptrdiff_t i = 1; i < length; ++i) {
        if (beats(row[i], row[index], largest)) index = i;
      }
      row += length;
    }
  });
  write_integers(context.output(), indexes);
}

}  // namespace neurun::core::ops
