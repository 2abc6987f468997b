#include "ops/nn/attention.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "base/error.h"
#include "ops/support/checks.h"

namespace neurun::core::ops {
namespace {

Shape leading_axes(const Shape& shape) { return Shape(std::span(shape.begin(), shape.end() - 2)); }

/// The leading axes of keys or values, with each head repeated for the queries that share it.
Shape as_seen_by(const Shape& queries, const Shape& shared) {
  Shape seen = leading_axes(shared);
  const int axis = seen.rank() - 1;
  if (axis >= 0 && seen[axis] > 0 && queries[axis] % seen[axis] == 0) seen[axis] = queries[axis];
  return seen;
}

/// One matrix of an operand. Its start is null if the operand is omitted.
template <class T>
struct HeadMatrix {
  T* start = nullptr;
  std::int64_t row = 0;
  std::int64_t column = 0;

  T& operator()(std::int64_t i, std::int64_t j) const { return start[i * row + j * column]; }
  [[nodiscard]] T first_or(T fallback) const { return start != nullptr ? *start : fallback; }
};

template <class T>
HeadMatrix<T> head_matrix(T* data, const HeadStrides& strides, const Shape& result,
                          std::int64_t head) {
  return {data + strides.start(result, head), strides.row(), strides.column()};
}

struct SeenKey {
  std::int64_t token;
  float bias;
  double weight = 0;
};

/// The keys that neither the limits nor the mask hide from a query.
std::vector<SeenKey> seen_keys(const Attention& op, const HeadMatrix<const float>& mask,
                               std::int64_t query, std::int64_t start, std::int64_t length) {
  const std::int64_t first = op.before ? std::max<std::int64_t>(start + query - *op.before, 0) : 0;
  const std::int64_t end = op.after ? std::min(start + query + *op.after + 1, length) : length;
  std::vector<SeenKey> seen;
  for (std::int64_t token = first; token < end; ++token) {
    seen.push_back({token, mask.start != nullptr ? mask(query, token) : 0});
  }
  const bool are_all_low =
      std::ranges::all_of(seen, [](const SeenKey& key) { return key.bias <= Attention::kHiding; });
  std::erase_if(seen, [&](const SeenKey& key) {
    return key.bias <= (are_all_low ? -HUGE_VALF : Attention::kHiding);
  });
  return seen;
}

float score_of(const Attention& op, double product, float bias) {
  const double scaled = product * op.scale;
  // In float32, as a mask's huge numbers drown the scores there.
  return static_cast<float>((op.cap > 0 ? op.cap * std::tanh(scaled / op.cap) : scaled) + bias);
}

/// Makes weights of the scores, and returns what to multiply their sums by. Nothing for a query
/// that gets zeros.
std::optional<double> exponentiate(std::vector<SeenKey>& keys, double sink, ZeroedQueries zeroed) {
  double largest = std::max<double>(std::numeric_limits<float>::lowest(), sink);
  for (const SeenKey& key : keys) largest = std::max(largest, key.weight);
  double total = std::exp(sink - largest);
  for (SeenKey& key : keys) total += key.weight = std::exp(key.weight - largest);
  if (total == 0) return zeroed == ZeroedQueries::kNone ? std::optional<double>(NAN) : std::nullopt;
  if (std::isnan(total) && zeroed == ZeroedQueries::kAllNan) return std::nullopt;
  return 1 / total;
}

}  // namespace

std::string_view to_string(HeadAxes axes) {
  constexpr std::array kNames{"heads_first", "tokens_first", "depth_first"};
  return kNames.at(static_cast<std::size_t>(axes));
}

std::string_view to_string(ZeroedQueries queries) {
  constexpr std::array kNames{"none", "blind", "all_nan"};
  return kNames.at(static_cast<std::size_t>(queries));
}

Shape swap_head_axes(HeadAxes axes, Shape shape) {
  const int rank = shape.rank();
  if (axes == HeadAxes::kTokensFirst && rank >= 3) std::swap(shape[rank - 3], shape[rank - 2]);
  if (axes == HeadAxes::kDepthFirst) std::swap(shape[rank - 2], shape[rank - 1]);
  return shape;
}

std::vector<std::int64_t> head_order(HeadAxes axes, int rank) {
  Shape order;
  for (int axis = 0; axis < rank; ++axis) order.push_back(axis);
  order = swap_head_axes(axes, order);
  return {order.begin(), order.end()};
}

HeadStrides::HeadStrides(const Shape& shape, HeadAxes axes, int rank) {
  for (int axis = shape.rank() - rank; axis < shape.rank(); ++axis) {
    strides.push_back(axis < 0 || shape[axis] == 1 ? 0 : shape.product(axis + 1, shape.rank()));
  }
  strides = swap_head_axes(axes, strides);
  if (shape.rank() >= 3) heads = swap_head_axes(axes, shape)[shape.rank() - 3];
}

std::int64_t HeadStrides::start(const Shape& heads_first, std::int64_t matrix) const {
  std::int64_t offset = 0;
  for (int axis = heads_first.rank() - 3; axis >= 0; --axis) {
    std::int64_t index = matrix % heads_first[axis];
    if (axis == heads_first.rank() - 3) index /= heads_first[axis] / heads;
    offset += index * strides[axis];
    matrix /= heads_first[axis];
  }
  return offset;
}

void Attention::infer(InferContext& context) const {
  expect_arity(context, 3, kSinks + 1);
  expect_rank_at_least(context, 0, 2);
  const int rank = context.shape(0).rank();
  for (std::size_t i = 0; i < context.input_count(); ++i) {
    const bool is_place = i == kStarts || i == kLengths;
    if (context.has(i)) context.expect_dtype(i, {is_place ? DType::kInt64 : DType::kFloat32});
    if (i < 3) context.expect_rank(i, rank);
  }
  expect_output_like(context, 0);
  require(scale > 0 && std::isfinite(scale), "the scale is {}", scale);
  require(cap >= 0 && std::isfinite(cap), "the cap is {}", cap);
  for (const std::int64_t reach : {before.value_or(0), after.value_or(0)}) {
    require(reach >= 0 && reach <= Shape::kMaxElements, "a window reaches {} keys", reach);
  }
  require(query != HeadAxes::kDepthFirst && output != HeadAxes::kDepthFirst,
          "only keys and values can have their depth first");

  const Shape q = swap_head_axes(query, context.shape(0));
  const Shape k = swap_head_axes(key, context.shape(1));
  const Shape v = swap_head_axes(value, context.shape(2));
  require(q.last() == k.last() && k[rank - 2] == v[rank - 2],
          "queries {}, keys {} and values {} do not fit", q, k, v);
  Shape shape = broadcast(leading_axes(q), as_seen_by(q, k));
  const auto expect_fit = [&](std::size_t input, std::string_view role, std::int64_t rows,
                              std::int64_t columns) {
    Shape whole = shape;
    whole.push_back(rows);
    whole.push_back(columns);
    whole.check_limits();
    require(!context.has(input) || broadcast(whole, context.shape(input)) == whole,
            "the {} does not fit scores of {}", role, whole);
  };
  expect_fit(kMask, "mask", q[rank - 2], k[rank - 2]);
  expect_fit(kStarts, "list of starts", 1, 1);
  expect_fit(kLengths, "list of lengths", 1, 1);
  expect_fit(kSinks, "list of sinks", 1, 1);
  shape = broadcast(shape, as_seen_by(q, v));
  shape.push_back(q[rank - 2]);
  shape.push_back(v.last());
  context.set_shape(0, swap_head_axes(output, shape));
}

void Attention::check_places(std::int64_t start, std::int64_t length, std::int64_t keys) {
  require(length >= 0 && length <= keys, "{} keys are said to be in use, but there are {}", length,
          keys);
  require(start >= -Shape::kMaxElements && start <= Shape::kMaxElements,
          "the first query's place of {} is out of range", start);
}

void Attention::eval(const EvalContext& context) const {
  const Shape shape = swap_head_axes(output, context.output().shape());
  const int rank = shape.rank();
  const Shape keys = swap_head_axes(key, context.input(1).shape());
  for (std::int64_t head = 0; head < shape.product(0, rank - 2); ++head) {
    const auto matrix_of = [&]<class T>(T /*type*/, std::size_t input,
                                        HeadAxes axes = HeadAxes::kHeadsFirst) {
      if (!context.has(input)) return HeadMatrix<const T>();
      const TensorView tensor = context.input(input);
      return head_matrix(tensor.as<T>().data(), {tensor.shape(), axes, rank}, shape, head);
    };
    const auto q = matrix_of(float{}, 0, query);
    const auto k = matrix_of(float{}, 1, key);
    const auto v = matrix_of(float{}, 2, value);
    const auto mask = matrix_of(float{}, kMask);
    const std::int64_t start = matrix_of(std::int64_t{}, kStarts).first_or(0);
    const std::int64_t length = matrix_of(std::int64_t{}, kLengths).first_or(keys[rank - 2]);
    const float sink = matrix_of(float{}, kSinks).first_or(-HUGE_VALF);
    const auto out = head_matrix(context.output().as<float>().data(),
                                 {context.output().shape(), output, rank}, shape, head);
    check_places(start, length, keys[rank - 2]);
    for (std::int64_t row = 0; row < shape[rank - 2]; ++row) {
      std::vector<SeenKey> seen = seen_keys(*this, mask, row, start, length);
      for (SeenKey& each : seen) {
        double sum = 0;
        for (std::int64_t i = 0; i < keys.last(); ++i) sum += double{q(row, i)} * k(each.token, i);
        each.weight = score_of(*this, sum, each.bias);
      }
      const std::optional<double> factor = exponentiate(seen, sink, zeroed);
      for (std::int64_t column = 0; column < shape.last(); ++column) {
        double sum = 0;
        for (const SeenKey& each : seen) sum += each.weight * v(each.token, column);
        out(row, column) = factor ? static_cast<float>(sum * *factor) : 0;
      }
    }
  }
}

}  // namespace neurun::core::ops
