#include "ops/nn/attention.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "base/error.h"
#include "ops/support/checks.h"

namespace neurun::core::ops {
namespace {

Shape leading_axes(const Shape& shape) { return Shape(std::span(shape.begin(), shape.end() - 2)); }

/// One matrix of an operand.
template <class T>
struct HeadMatrix {
  T* start;
  std::int64_t row;
  std::int64_t column;

  T& operator()(std::int64_t i, std::int64_t j) const { return start[i * row + j * column]; }
};

}  // namespace

std::string_view to_string(HeadAxes axes) {
  constexpr std::array kNames{"heads_first", "tokens_first", "depth_first"};
  return kNames.at(static_cast<std::size_t>(axes));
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
}

std::int64_t HeadStrides::start(const Shape& heads_first, std::int64_t matrix) const {
  std::int64_t offset = 0;
  for (int axis = heads_first.rank() - 3; axis >= 0; --axis) {
    offset += matrix % heads_first[axis] * strides[axis];
    matrix /= heads_first[axis];
  }
  return offset;
}

void Attention::infer(InferContext& context) const {
  expect_arity(context, 3, 4);
  expect_rank_at_least(context, 0, 2);
  const int rank = context.shape(0).rank();
  for (std::size_t i = 0; i < context.input_count(); ++i) {
    if (context.has(i)) context.expect_dtype(i, {DType::kFloat32});
    if (i < 3) context.expect_rank(i, rank);
  }
  expect_output_like(context, 0);
  require(scale > 0 && std::isfinite(scale), "the scale is {}", scale);
  require(query != HeadAxes::kDepthFirst && output != HeadAxes::kDepthFirst,
          "only keys and values can have their depth first");

  const Shape q = swap_head_axes(query, context.shape(0));
  const Shape k = swap_head_axes(key, context.shape(1));
  const Shape v = swap_head_axes(value, context.shape(2));
  require(q.last() == k.last() && k[rank - 2] == v[rank - 2],
          "queries {}, keys {} and values {} do not fit", q, k, v);
  Shape shape = broadcast(leading_axes(q), leading_axes(k));
  Shape scores = shape;
  scores.push_back(q[rank - 2]);
  scores.push_back(k[rank - 2]);
  scores.check_limits();
  require(!context.has(3) || broadcast(scores, context.shape(3)) == scores,
          "the mask does not fit scores of {}", scores);
  shape = broadcast(shape, leading_axes(v));
  shape.push_back(q[rank - 2]);
  shape.push_back(v.last());
  context.set_shape(0, swap_head_axes(output, shape));
}

void Attention::eval(const EvalContext& context) const {
  const Shape shape = swap_head_axes(output, context.output().shape());
  const int rank = shape.rank();
  const Shape keys = swap_head_axes(key, context.input(1).shape());
  std::vector<double> weights(static_cast<std::size_t>(keys[rank - 2]));
  for (std::int64_t head = 0; head < shape.product(0, rank - 2); ++head) {
    const auto matrix_of = [&](auto tensor, HeadAxes axes) {
      const HeadStrides strides(tensor.shape(), axes, rank);
      auto* start = tensor.template as<float>().data() + strides.start(shape, head);
      return HeadMatrix<std::remove_pointer_t<decltype(start)>>{start, strides.row(),
                                                                strides.column()};
    };
    constexpr float kNoMask = 0;
    const auto q = matrix_of(context.input(0), query);
    const auto k = matrix_of(context.input(1), key);
    const auto v = matrix_of(context.input(2), value);
    const auto mask = context.has(3) ? matrix_of(context.input(3), HeadAxes::kHeadsFirst)
                                     : HeadMatrix<const float>{&kNoMask, 0, 0};
    const auto out = matrix_of(context.output(), output);
    for (std::int64_t row = 0; row < shape[rank - 2]; ++row) {
      double largest = -HUGE_VAL;
      for (std::int64_t token = 0; double& weight : weights) {
        double sum = 0;
        for (std::int64_t i = 0; i < keys.last(); ++i) sum += double{q(row, i)} * k(token, i);
        // In float32, as a mask's huge numbers drown the scores there.
        weight = static_cast<float>(sum * scale + mask(row, token++));
        largest = std::max(largest, weight);
      }
      for (double& weight : weights) weight = std::exp(weight - largest);
      const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
      for (double& weight : weights) weight = zeroes_nan && std::isnan(total) ? 0 : weight / total;
      for (std::int64_t column = 0; column < shape.last(); ++column) {
        double sum = 0;
        for (std::int64_t token = 0; const double weight : weights) {
          sum += weight * v(token++, column);
        }
        out(row, column) = static_cast<float>(sum);
      }
    }
  }
}

}  // namespace neurun::core::ops
