#include "ops/math/order.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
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
  std::vector<std::int64_t> keys;
  if (!is_float(tensor.dtype())) {
    keys = read_integers(tensor);
    if (tensor.dtype() == DType::kUInt64) {
      for (std::int64_t& key : keys) key = plus(key, INT64_MIN);
    }
    return keys;
  }
  keys.reserve(tensor.size());
  for (const double value : read_reals(tensor)) {
    const auto magnitude = std::bit_cast<std::int64_t>(std::abs(value));
    const std::int64_t key = value < 0 ? -magnitude : magnitude;
    keys.push_back(std::isnan(value) ? std::numeric_limits<std::int64_t>::max() : key);
  }
  return keys;
}

/// For operations that give some of the input's elements, and indexes.
void expect_values_and_indexes(const InferContext& context, std::size_t inputs) {
  context.expect_inputs(inputs);
  expect_numeric_or_bool(context, 0);
  require(!context.type(0).quant.per_axis, "the input cannot be quantized per axis");
  expect_output_like(context, 0);
}

struct Distinct {
  Distinct(TensorView tensor, bool sorted) {
    const std::vector<std::int64_t> keys = order_keys(tensor);
    const std::int64_t length = tensor.shape().product(1, tensor.shape().rank());
    const auto slice = [&](std::int64_t row) {
      return std::span(keys).subspan(row * length, length);
    };
    const auto rows = static_cast<std::size_t>(tensor.shape()[0]);
    // A hash table of the distinct slices' numbers, at most half full.
    const auto bits = static_cast<unsigned>(std::bit_width(rows)) + 1;
    std::vector<std::int64_t> slots(std::size_t{1} << bits, -1);
    indexes.resize(rows);
    for (std::int64_t row = 0; std::int64_t& index : indexes) {
      std::uint64_t hash = 0;
      for (const std::int64_t key : slice(row)) {
        hash ^= static_cast<std::uint64_t>(key);
        hash = (hash ^ hash >> 32U) * 0x9E3779B97F4A7C15U;
      }
      std::size_t slot = hash >> (64 - bits);
      const auto is_other = [&](std::int64_t number) {
        const auto differ = std::ranges::mismatch(slice(first_places[number]), slice(row));
        return differ.in2 != slice(row).end();
      };
      while (slots[slot] >= 0 && is_other(slots[slot])) slot = (slot + 1) & (slots.size() - 1);
      if (slots[slot] < 0) {
        slots[slot] = std::ssize(first_places);
        first_places.push_back(row);
      }
      index = slots[slot];
      ++row;
    }
    if (sorted) {
      std::ranges::sort(first_places, [&](std::int64_t a, std::int64_t b) {
        return std::ranges::lexicographical_compare(slice(a), slice(b));
      });
      std::vector<std::int64_t> ranks(first_places.size());
      for (std::int64_t rank = 0; const std::int64_t row : first_places)
        ranks[indexes[row]] = rank++;
      for (std::int64_t& index : indexes) index = ranks[index];
    }
    counts.resize(first_places.size());
    for (const std::int64_t index : indexes) ++counts[index];
  }

  std::vector<std::int64_t> indexes;
  std::vector<std::int64_t> first_places;
  std::vector<std::int64_t> counts;
};

}  // namespace

void TopK::infer(InferContext& context) const {
  expect_values_and_indexes(context, 2);
  context.expect_outputs(2);
  expect_index_output(context, 1, context.shape(0).last() - 1);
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
                        if (row[a] != row[b]) return (row[a] < row[b]) == smallest;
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
  if (context.output_count() != 4) context.expect_outputs(2);
  for (std::size_t i = 1; i < context.output_count(); ++i) context.offer_type(i, DType::kInt64);
  expect_rank_at_least(context, 0, 1);
  Shape shape = context.shape(0);
  require(shape[0] == 0 || shape.elements() > 0, "the slices of {} are empty", shape);
  expect_index_output(context, 1, shape[0] - 1);
  context.set_shape(1, {shape[0]});
  shape[0] = std::ssize(Distinct(context.data(0), false).counts);
  context.set_shape(0, shape);
  for (std::size_t i = 2; i < context.output_count(); ++i) {
    expect_index_output(context, i, context.shape(0)[0]);
    context.set_shape(i, {shape[0]});
  }
}

void Unique::eval(const EvalContext& context) const {
  const Distinct distinct(context.input(0), sorted);
  const Shape& shape = context.output(0).shape();
  require(std::ssize(distinct.counts) == shape[0], "the input has changed during the run");
  const std::int64_t length = shape.product(1, shape.rank());
  for (std::int64_t i = 0; i < shape[0]; ++i)
    copy_run(context.input(0), distinct.first_places[i] * length, context.output(0), i * length,
             length);
  write_integers(context.output(1), distinct.indexes);
  if (context.output_count() == 2) return;
  write_integers(context.output(2), distinct.first_places);
  write_integers(context.output(3), distinct.counts);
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
  buckets.reserve(context.input(0).size());
  for (const double value : read_reals(context.input(0)))
    buckets.push_back(
        count_leading(std::span(boundaries), [value](double bound) { return !(value < bound); }));
  write_integers(context.output(), buckets);
}

}  // namespace neurun::core::ops
