#include "import/onnx/mappings/heads.h"

#include <algorithm>

#include "import/onnx/compose/compose.h"
#include "ops/nn/attention.h"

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

Tensor emit_attention(float scale, const Tensor& query, const Tensor& key, const Tensor& value,
                      const Tensor& bias) {
  const ops::Attention op{scale, head_axes_of(query), head_axes_of(key), head_axes_of(value),
                          head_axes_of(query)};
  const int rank = query.rank();
  const Tensor queries = query.stored_in(order_of(op.query, rank));
  Extents shape = queries.extents();
  shape.back() = value.extent(-1);
  // The operation would repeat a single batch of queries, against what the shape promises.
  if (!key.extent(0).is(shape[0]) || !value.extent(0).is(shape[0])) {
    shape[0] = shape[0].is_known() && !shape[0].is(1) ? shape[0] : Extent::open();
  }
  return query.builder()
      .emit(op,
            {queries, key.stored_in(order_of(op.key, rank)),
             value.stored_in(order_of(op.value, rank)), bias},
            {shape, query.encoding()})
      .seen_in(order_of(op.output, rank));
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
}

Tensor Attending::key_places() const { return range(extent_of(key_, 2)); }

Tensor Attending::distances(const Tensor& start) const {
  return key_places() - (unsqueeze(range(extent_of(query_, 2)), {1}) + start);
}

void Attending::add_bias(const Tensor& bias) {
  require(bias.rank() <= 4, "a mask has rank {}", bias.rank());
  const AxisOrder added = plain_order(4 - bias.rank());
  const Tensor term = unsqueeze(cast(bias, query_.dtype()), {added.begin(), added.end()});
  bias_ = bias_ ? bias_ + term : term;
}

void Attending::allow(const Tensor& condition, double penalty) {
  add_bias(select(condition, number_like(0, query_), number_like(penalty, query_)));
}

std::optional<float> Attending::known_scale() const {
  const Extent depth = query_.extent(-1);
  if (scale || !depth.is_known()) return scale;
  return static_cast<float>(1 / std::sqrt(static_cast<double>(depth.number)));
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
  const Tensor products = matmul(query_, swap_axes(for_each_query_head(key_), 2, 3));
  if (const std::optional<float> factor = known_scale()) return products * *factor;
  return products * unary(UnaryKind::kRsqrt, cast(extent_of(query_, 3), query_.dtype()));
}

Tensor Attending::capped_scores() const {
  return cap > 0 ? unary(UnaryKind::kTanh, scores() / cap) * cap : scores();
}

Tensor Attending::biased_scores() const {
  return bias_ ? capped_scores() + bias_ : capped_scores();
}

Tensor Attending::zero_where_hidden(const Tensor& rows) const {
  if (!bias_) return rows;
  const Tensor is_hidden =
      compare(CompareKind::kEqual, reduce(ReduceKind::kMax, bias_, {-1}), -HUGE_VAL);
  return select(is_hidden, number_like(0, rows), rows);
}

Tensor Attending::weights(bool may_hide_all) const {
  const Tensor shares = softmax(biased_scores(), -1);
  return may_hide_all ? zero_where_hidden(shares) : shares;
}

Tensor Attending::fused() const {
  const float factor = known_scale().value_or(0);
  if (cap > 0 || query_.dtype() != DType::kFloat32 || !std::isnormal(factor) || factor < 0) {
    return {};
  }
  const Extent heads = query_.extent(1);
  const Extent shared = key_.extent(1);
  if (!heads.is_known() || !shared.is_known() || shared.is(heads) || shared.is(0) ||
      heads.number % shared.number != 0 || !value_.extent(1).is(shared) ||
      (bias_ && !bias_.extent(1).is_known())) {
    return emit_attention(factor, query_, for_each_query_head(key_), for_each_query_head(value_),
                          bias_);
  }
  // The heads that share keys get an axis of their own, along which those repeat.
  const auto grouped = [&](const Tensor& x) {
    if (!x) return x;
    return x.extent(1).is(1) ? unsqueeze(x, {1}) : split_axis(x, 1, {shared, Extent::open()});
  };
  return merge_axes(
      emit_attention(factor, grouped(query_), grouped(key_), grouped(value_), grouped(bias_)),
      {1, 2, 1, 1});
}

Tensor Attending::result(bool may_hide_all) const {
  Tensor sums = fused();
  if (!sums) sums = matmul(weights(false), for_each_query_head(value_));
  return may_hide_all ? zero_where_hidden(sums) : sums;
}

Tensor rotate_heads(const Tensor& x, const Tensor& cosines, const Tensor& sines, std::int64_t width,
                    bool is_interleaved) {
  require(width >= 0 && width % 2 == 0, "it cannot turn {} elements in pairs", width);
  const Tensor turning = width > 0 ? slice(x, 3, 0, width) : x;
  const Tensor pairs = split_axis(
      turning, 3, is_interleaved ? Extents{Extent::open(), 2} : Extents{2, Extent::open()});
  const int within = is_interleaved ? 4 : 3;
  const Tensors halves = split(pairs, within, 2);
  const auto table = [&](const Tensor& given) {
    // The reshape checks the width, which must not broadcast.
    const Tensor rows = given.with_rank(3);
    const Tensor checked =
        reshape(rows, {rows.extent(0), rows.extent(1), pairs.extent(7 - within)});
    return unsqueeze(checked, {1, within});
  };
  const Tensor cosine = table(cosines);
  const Tensor sine = table(sines);
  const Tensor turned = merge_axes(
      concat({halves[0] * cosine - halves[1] * sine, halves[0] * sine + halves[1] * cosine},
             within),
      {1, 1, 1, 2});
  return width == 0 || x.extent(3).is(width) ? turned
                                             : concat({turned, slice(x, 3, width, INT64_MAX)}, 3);
}

}  // namespace neurun::core::onnx
