#include "import/onnx/mappings/heads.h"

#include <algorithm>

#include "import/onnx/compose/compose.h"
#include "ops/nn/attention.h"
#include "ops/nn/rope.h"
#include "ops/tensor/gather.h"

namespace neurun::core::onnx {
namespace {

using ops::HeadAxes;

AxisOrder order_of(HeadAxes axes, int rank) {
  const Integers order = ops::head_order(axes, rank);
  return {order.begin(), order.end()};
}

HeadAxes head_axes_of(const Tensor& x) {
  return x.order() == order_of(HeadAxes::kTokensFirst, x.rank()) ? HeadAxes::kTokensFirst
                                                                 : HeadAxes::kHeadsFirst;
}

/// A scalar, or a list along an axis of the scores. It may be omitted.
Tensor along_scores(const Tensor& x, int axis) {
  return x && x.rank() != 0 ? along_axis(x, axis, 4) : x;
}

std::optional<std::int64_t> within_limits(std::optional<std::int64_t> reach) {
  return reach ? std::optional(std::min(*reach, Shape::kMaxElements)) : reach;
}

}  // namespace

Tensor split_heads(const Tensor& x, std::int64_t heads) {
  require(heads > 0 && heads <= Shape::kMaxElements, "it has {} heads", heads);
  return swap_axes(split_axis(x.with_rank(3), 2, {heads, Extent::open()}), 1, 2);
}

Tensor join_heads(const Tensor& x) { return merge_axes(swap_axes(x, 1, 2), {1, 1, 2}); }

Attending::Attending(const Tensor& query, const Tensor& key, const Tensor& value)
    : query_(query.with_rank(4)), key_(key.with_rank(4)), value_(value.with_rank(4)) {}

void Attending::recall(const Tensor& past_key, const Tensor& past_value) {
  // In the order of the past, which is the longer part.
  key_ = concat({past_key.with_rank(4), key_.plain()}, 2);
  value_ = concat({past_value.with_rank(4), value_.plain()}, 2);
  starts = extent_of(past_key.with_rank(4), 2);
}

Tensor Attending::key_places() const { return range(extent_of(key_, 2)); }

void Attending::add_bias(const Tensor& bias) {
  require(bias.rank() <= 4, "a mask has rank {}", bias.rank());
  const AxisOrder added = plain_order(4 - bias.rank());
  const Tensor term = unsqueeze(cast(bias, query_.dtype()), {added.begin(), added.end()});
  bias_ = bias_ ? bias_ + term : term;
}

void Attending::add_mask(const Tensor& mask) {
  Builder& builder = mask.builder();
  const Tensor hidden = number_like(-HUGE_VAL, query_);
  Tensor bias = mask.dtype() != DType::kBool
                    ? cast(mask, query_.dtype())
                    : builder.once("bias of a mask", {mask}, [&] {
                        return select(mask, builder.number(0), builder.number(-HUGE_VAL));
                      });
  const Extent keys = key_.extent(2);
  if (bias.rank() > 0 && !bias.extent(-1).is(keys)) {
    const Tensor lack =
        builder.from_integers({builder.list({bias.extent(-1), keys})}, 2, [](auto of) {
          require(of[0][0] <= of[0][1], "the mask is for {} keys, but there are {}", of[0][0],
                  of[0][1]);
          return Integers{0, of[0][1] - of[0][0]};
        });
    bias = pad(cast(bias, query_.dtype()), lack, builder.integers({-1}), hidden);
  }
  add_bias(bias);
}

void Attending::allow(const Tensor& condition, double penalty) {
  add_bias(select(condition, number_like(0, query_), number_like(penalty, query_)));
}

std::pair<Tensor, float> Attending::query_and_scale() const {
  const Extent depth = query_.extent(-1);
  if (scale) return {query_, *scale};
  if (depth.is_known()) {
    return {query_, static_cast<float>(1 / std::sqrt(static_cast<double>(depth.number)))};
  }
  return {query_ * unary(UnaryKind::kRsqrt, cast(extent_of(query_, 3), query_.dtype())), 1};
}

Tensor Attending::for_each_query_head(const Tensor& shared) const {
  if (shared.extent(1).is(query_.extent(1))) return shared;
  const Tensor counts = query_.builder().list({query_.extent(1), shared.extent(1)});
  const Tensor sharers = query_.builder().from_integers({counts}, 1, [](auto of) {
    require(of[0][1] > 0 && of[0][0] % of[0][1] == 0, "{} heads cannot share {}", of[0][0],
            of[0][1]);
    return Integers{of[0][0] / of[0][1]};
  });
  return gather(shared, range(extent_of(query_, 1)) / sharers, 1);
}

Tensor Attending::scores() const {
  const auto [query, factor] = query_and_scale();
  return matmul(query, swap_axes(for_each_query_head(key_), 2, 3)) * factor;
}

Tensor Attending::capped_scores() const {
  return cap > 0 ? unary(UnaryKind::kTanh, scores() / cap) * cap : scores();
}

Tensor Attending::whole_bias() const {
  Attending limited = *this;
  if (lengths) limited.allow(compare(CompareKind::kLess, key_places(), along_scores(lengths, 0)));
  if (!before && !after) return limited.bias_;
  Tensor places = unsqueeze(range(extent_of(query_, 2)), {1});
  if (starts) places = places + along_scores(starts, 0);
  const Tensor distances = key_places() - places;
  Builder& builder = query_.builder();
  if (before)
    limited.allow(compare(CompareKind::kGreaterEqual, distances, builder.integer(-*before)));
  if (after) limited.allow(compare(CompareKind::kLessEqual, distances, builder.integer(*after)));
  return limited.bias_;
}

Tensor Attending::biased_scores() const {
  const Tensor bias = whole_bias();
  return bias ? capped_scores() + bias : capped_scores();
}

Tensor Attending::weights(bool may_hide_all) const {
  if (sinks) fail(ErrorCode::kUnsupported, "sinks need float32 and a scale above zero");
  const Tensor scores = biased_scores();
  Tensor shares = softmax(scores, -1);
  if (!may_hide_all) return shares;
  const Tensor is_blind =
      compare(CompareKind::kEqual, reduce(ReduceKind::kMax, scores, {-1}), -HUGE_VAL);
  return select(is_blind, number_like(0, shares), shares);
}

Tensor Attending::fused(bool may_hide_all) const {
  const auto [query, factor] = query_and_scale();
  if (query_.dtype() != DType::kFloat32 || !std::isnormal(factor) || factor < 0) return {};
  const ops::Attention op{factor,
                          head_axes_of(query_),
                          head_axes_of(key_),
                          head_axes_of(value_),
                          head_axes_of(query_),
                          may_hide_all ? ops::ZeroedQueries::kBlind : ops::ZeroedQueries::kNone,
                          cap > 0 ? cap : 0,
                          within_limits(before),
                          within_limits(after)};
  // The operation would repeat a single batch or head of queries, against what the shape promises.
  Extents shape = query_.extents();
  shape.back() = value_.extent(-1);
  for (const int axis : {0, 1}) {
    const bool is_sure = (shape[axis].is_known() && !shape[axis].is(1)) ||
                         (key_.extent(axis).is(shape[axis]) && value_.extent(axis).is(shape[axis]));
    if (!is_sure) shape[axis] = Extent::open();
  }
  const AxisOrder order = order_of(op.output, 4);
  Extents stored;
  for (const int axis : order) stored.push_back(shape[axis]);
  return query_.builder()
      .emit(op,
            {query.stored_in(order), key_.stored_in(order_of(op.key, 4)),
             value_.stored_in(order_of(op.value, 4)), bias_, along_scores(starts, 0),
             along_scores(lengths, 0), along_scores(sinks, 1)},
            {stored, query_.encoding()})
      .seen_in(order);
}

Tensor Attending::result(bool may_hide_all) const {
  const Tensor sums = fused(may_hide_all);
  return sums ? sums : matmul(weights(may_hide_all), for_each_query_head(value_));
}

Tensor table_rows(const Tensor& table, const Tensor& positions) {
  return table.builder().once("rows of a rotary table", {table, positions}, [&] {
    Extents shape = positions.extents();
    shape.push_back(table.with_rank(2).extent(1));
    return table.builder().emit(ops::Gather{}, {table, positions}, {shape, table.encoding()});
  });
}

Tensor rotate_heads(const Tensor& x, const Tensor& cosines, const Tensor& sines, std::int64_t width,
                    bool is_interleaved) {
  require(width >= 0 && width % 2 == 0, "it cannot turn {} elements in pairs", width);
  const AxisOrder order = order_of(head_axes_of(x), 4);
  const Extent pairs = width > 0 ? width / 2 : split_axis(x, 3, {2, Extent::open()}).extent(4);
  const auto table = [&](const Tensor& given) {
    // The reshape checks the width, which must not broadcast.
    const Tensor rows = given.with_rank(3);
    const Tensor checked = reshape(rows, {rows.extent(0), rows.extent(1), pairs});
    return unsqueeze(checked, {std::ranges::find(order, 1) - order.begin()});
  };
  const Tensor stored = x.stored_in(order);
  return x.builder()
      .emit(ops::Rope{is_interleaved, width}, {stored, table(sines), table(cosines)},
            {stored.shape(), x.encoding()})
      .seen_in(order);
}

}  // namespace neurun::core::onnx
