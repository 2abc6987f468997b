#include "ops/math/order.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <map>
#include <numeric>
#include <span>
#include <vector>

#include "base/error.h"
#include "ops/support/checks.h"
#include "ops/support/elements.h"
#include "ops/support/numbers.h"
#include "tensor/values.h"

namespace neurun::core::ops {
namespace {

/// Integers that are ordered as the elements are, and equal only if those are. All NaNs are one
/// value, above every number.
std::vector<std::int64_t> order_keys(TensorView tensor) {
  if (!is_float(tensor.dtype())) return read_integers(tensor);
  std::vector<std::int64_t> keys;
  keys.reserve(tensor.size());
  for (const double value : read_reals(tensor)) {
    const auto magnitude = std::bit_cast<std::int64_t>(std::abs(value));
    const std::int64_t key = value < 0 ? -magnitude : magnitude;
    keys.push_back(std::isnan(value) ? std::numeric_limits<std::int64_t>::max() : key);
  }
  return keys;
}

/// For operations that give some of the input's elements, and indexes up to its last extent.
void expect_values_and_indexes(const InferContext& context, std::size_t inputs) {
  context.expect_inputs(inputs);
  context.expect_outputs(2);
  expect_numeric_or_bool(context, 0);
  require(!context.type(0).quant.per_axis, "the input cannot be quantized per axis");
  expect_output_like(context, 0);
  expect_index_output(context, 1, context.shape(0).last() - 1);
}

struct Distinct {
  explicit Distinct(TensorView tensor) {
    std::map<std::int64_t, std::int64_t> seen;
    for (const std::int64_t key : order_keys(tensor)) {
      const auto [entry, is_new] = seen.try_emplace(key, std::ssize(first_places));
      if (is_new) first_places.push_back(std::ssize(indexes));
      indexes.push_back(entry->second);
    }
  }

  std::vector<std::int64_t> first_places;
  std::vector<std::int64_t> indexes;
};

}  // namespace

void TopK::infer(InferContext& context) const {
  expect_values_and_indexes(context, 2);
  expect_rank_at_least(context, 0, 1);
  Shape shape = context.shape(0);
  const std::int64_t k = single_integer(context, 1);
  require(k >= 0 && k <= shape.last(), "k is {}, but there are {} elements to choose from", k,
          shape.last());
  shape[shape.rank() - 1] = k;
  context.set_shape(0, shape);
  context.set_shape(1, shape);
}

void TopK::eval(const EvalContext& context) const {
  const TensorView input = context.input(0);
  const std::vector<std::int64_t> keys = order_keys(input);
  const std::int64_t length = input.shape().last();
  const std::int64_t k = context.output().shape().last();
  std::vector<std::int64_t> order(static_cast<std::size_t>(length));
  std::vector<std::int64_t> indexes;
  for (std::int64_t start = 0; start < std::ssize(keys); start += length) {
    const std::int64_t* row = keys.data() + start;
    std::iota(order.begin(), order.end(), std::int64_t{0});
    std::partial_sort(order.begin(), order.begin() + k, order.end(),
                      [&](std::int64_t a, std::int64_t b) {
                        if (row[a] != row[b]) return row[a] > row[b];
                        return later_first ? a > b : a < b;
                      });
    for (const std::int64_t index : std::span(order).first(static_cast<std::size_t>(k))) {
      copy_run(input, start + index, context.output(0), std::ssize(indexes));
      indexes.push_back(index);
    }
  }
  write_integers(context.output(1), indexes);
}

void Unique::infer(InferContext& context) const {
  expect_values_and_indexes(context, 1);
  context.expect_rank(0, 1);
  context.set_shape(1, context.shape(0));
  context.set_shape(0, {std::ssize(Distinct(context.data(0)).first_places)});
}

void Unique::eval(const EvalContext& context) const {
  const Distinct distinct(context.input(0));
  for (std::size_t i = 0; i < context.output(0).size(); ++i) {
    copy_run(context.input(0), distinct.first_places.at(i), context.output(0),
             static_cast<std::int64_t>(i));
  }
  write_integers(context.output(1), distinct.indexes);
}

void Bucketize::infer(InferContext& context) const {
  expect_arity(context, 1);
  expect_numeric(context, 0);
  expect_index_output(context, 0, std::ssize(boundaries));
  const bool has_nan = std::any_of(boundaries.begin(), boundaries.end(),
                                   [](float boundary) { return std::isnan(boundary); });
  require(!has_nan && std::is_sorted(boundaries.begin(), boundaries.end()),
          "the boundaries are not sorted");
  context.set_shape(0, context.shape(0));
}

void Bucketize::eval(const EvalContext& context) const {
  std::vector<std::int64_t> buckets;
  for (const double value : read_reals(context.input(0))) {
    buckets.push_back(std::upper_bound(boundaries.begin(), boundaries.end(), value) -
                      boundaries.begin());
  }
  write_integers(context.output(), buckets);
}

}  // namespace neurun::core::ops
