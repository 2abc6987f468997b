#include "ops/tensor/update.h"

#include <vector>

#include "base/error.h"
#include "ops/support/addresses.h"
#include "ops/support/checks.h"
#include "ops/support/elements.h"
#include "ops/support/fold.h"

namespace neurun::core::ops {
namespace {

void expect_update_types(const InferContext& context, std::optional<ReduceKind> kind) {
  expect_arity(context, 3);
  expect_integer(context, 1);
  expect_output_like(context, 0);
  require(context.type(2).same_encoding(context.type(0)), "the updates are {}, but the input is {}",
          context.type(2), context.type(0));
  if (kind) expect_foldable(context, *kind);
}

/// Without overflow: each term adds its own quotient and remainder.
template <class T>
void add_share(T term, T count, T& mean, T& left_over) {
  if constexpr (std::is_floating_point_v<T>) {
    mean += term / count;
  } else {
    mean = plus(mean, term / count);
    left_over += term % count;
  }
}

template <class T>
void average_in(std::vector<T>& values, const std::vector<T>& updates, const auto& place_of) {
  std::vector<T> counts(values.size(), 1);
  for (std::size_t i = 0; i < updates.size(); ++i) ++counts[place_of(i)];
  std::vector<T> left_over(values.size());
  for (std::size_t at = 0; at < values.size(); ++at)
    add_share(std::exchange(values[at], 0), counts[at], values[at], left_over[at]);
  for (std::size_t i = 0; i < updates.size(); ++i)
    add_share(updates[i], counts[place_of(i)], values[place_of(i)], left_over[place_of(i)]);
  if constexpr (std::is_integral_v<T>) {
    for (std::size_t at = 0; at < values.size(); ++at) {
      const T rest = (left_over[at] % counts[at] + counts[at]) % counts[at];
      values[at] = plus(values[at], (left_over[at] - rest) / counts[at]);
    }
  }
}

/// The updates are runs of equal length, one for each start.
void update_runs(const EvalContext& context, const std::vector<std::int64_t>& starts,
                 std::optional<ReduceKind> kind) {
  const TensorView updates = context.input(2);
  const MutableView output = context.output();
  const std::size_t length = starts.empty() ? 0 : updates.size() / starts.size();
  if (!kind) {
    copy_bytes(context.input(0), output);
    const auto run = static_cast<std::int64_t>(length);
    std::int64_t row = 0;
    for (const std::int64_t start : starts) copy_run(updates, row++ * run, output, start, run);
    return;
  }
  const auto place_of = [&](std::size_t i) {
    return static_cast<std::size_t>(starts[i / length]) + i % length;
  };
  with_number_type(output.type(), [&]<class T>(T) {
    std::vector<T> values = read_numbers<T>(context.input(0));
    const std::vector<T> terms = read_numbers<T>(updates);
    if (kind == ReduceKind::kMean) {
      average_in(values, terms, place_of);
    } else {
      for (std::size_t i = 0; i < terms.size(); ++i)
        values[place_of(i)] = fold(*kind, values[place_of(i)], terms[i]);
    }
    write_numbers(output, values);
  });
}

}  // namespace

void UpdateNd::infer(InferContext& context) const {
  expect_update_types(context, kind);
  context.expect_shape(2, addressed_shape(context.shape(1), context.shape(0)));
  context.set_shape(0, context.shape(0));
}

void UpdateNd::eval(const EvalContext& context) const {
  const TensorView indexes = context.input(1);
  update_runs(context, addressed_starts(indexes, indexes.shape(), context.output().shape(), true),
              kind);
}

void UpdateElements::infer(InferContext& context) const {
  expect_update_types(context, kind);
  expect_element_indexes(context.shape(1), context.shape(0), axis);
  context.expect_shape(2, context.shape(1));
  context.set_shape(0, context.shape(0));
}

void UpdateElements::eval(const EvalContext& context) const {
  update_runs(context, addressed_elements(context.input(1), context.output().shape(), axis), kind);
}

}  // namespace neurun::core::ops
