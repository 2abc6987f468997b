#include <algorithm>
#include <array>

#include "base/checked.h"
#include "import/onnx/mappings/mappings.h"
#include "import/onnx/mappings/norms.h"
#include "ops/nn/normalize.h"
#include "ops/tensor/reshape.h"

namespace neurun::core::onnx {
namespace {

Integers axes_from(const Tensor& x, std::int64_t first) {
  Integers axes;
  for (int axis = x.axis(first); axis < x.rank(); ++axis) axes.push_back(axis);
  return axes;
}

/// Whether it is omitted, or is sure to vary only along the last axis of `x`.
bool is_row_of(const Tensor& x, const Tensor& terms) {
  if (!terms) return true;
  if (!terms.has_rank() || terms.rank() > (x.has_rank() ? x.rank() : 1)) return false;
  const Extents extents = terms.extents();
  return extents.empty() ||
         std::all_of(extents.begin(), extents.end() - 1, [](Extent each) { return each.is(1); });
}

Tensor like_input(const Tensor& terms, const Tensor& x) {
  return terms ? cast(terms, x.dtype()) : terms;
}

template <bool kCentres>
void map_row_norm(Operator& op) {
  const RowNorm norm{kCentres, op.number("epsilon", 1e-5F), op.integer("axis", -1)};
  op.pass_over("stash_type");  // Nothing is computed in less than float32.
  const Tensor x = op.input();
  op.give(norm.of(x, op.input(1), kCentres ? op.optional(2) : Tensor()));
  norm.give_statistics(op, x, kCentres ? 2 : 1);
}

Tensor normalize_image(const ops::InstanceNorm& norm, const Tensor& x, const Tensor& scale,
                       const Tensor& bias) {
  const AxisOrder order = image_order(x.rank());
  const Tensor image = x.stored_in(order);
  return x.builder()
      .emit(norm, {image, like_input(scale, x), like_input(bias, x)}, {image.shape(), x.encoding()})
      .seen_in(order);
}

/// The term of each group, for each of an image's channels.
Tensor by_channel(const Tensor& terms, std::int64_t groups, const Tensor& image) {
  const Tensor channels = extent_of(image, 1);
  return gather(reshape(terms, {groups}), range(channels) * static_cast<double>(groups) / channels,
                0);
}

/// PyTorch writes a GroupNorm as a reshape to [N,groups,-1], and this operator. Gives the image
/// behind that, if it is stored with its channels last.
Tensor image_behind_groups(const Tensor& x) {
  Builder& builder = x.builder();
  const NodeId maker = builder.graph().producer(x.id());
  if (!x.is_plain() || x.rank() != 3 || !x.extent(1).is_known() || x.extent(1).number <= 0 ||
      maker == kNoNode || !builder.graph().node(maker).op.is<ops::Reshape>()) {
    return {};
  }
  const Tensor image = behind_transpose({builder, builder.graph().node(maker).inputs[0]});
  const bool fits = !image.is_plain() && image.rank() > 3 && image.extent(0).is(x.extent(0)) &&
                    image.extent(1).is_known() && image.extent(1).number % x.extent(1).number == 0;
  return fits ? image : Tensor();
}

void map_instance_norm(Operator& op) {
  const Tensor x = op.input();
  const float epsilon = op.number("epsilon", 1e-5F);
  if (const Tensor image = image_behind_groups(x)) {
    const std::int64_t groups = x.extent(1).number;
    const Tensor result =
        normalize_groups(image, groups, epsilon, by_channel(op.input(1), groups, image),
                         by_channel(op.input(2), groups, image));
    op.give(op.builder().reshaped(result.plain(), x.extents()));
  } else if (x.is_plain() && x.rank() == 3) {
    const auto column = [&](std::size_t index) {
      return reshape(like_input(op.input(index), x), {x.extent(1), 1});
    };
    op.give(RowNorm{true, epsilon}.of(x, column(1), column(2)));
  } else {
    op.give(normalize_image({epsilon}, x, op.input(1), op.input(2)));
  }
}

void map_group_norm(Operator& op) {
  const Tensor x = op.input();
  const std::int64_t groups = op.integer("num_groups");
  op.pass_over("stash_type");
  const auto terms = [&](std::size_t index) {
    return op.opset() >= 21 ? op.input(index) : by_channel(op.input(index), groups, x);
  };
  op.give(normalize_groups(x, groups, op.number("epsilon", 1e-5F), terms(1), terms(2)));
}

/// As elementwise operations, which every backend tunes.
void map_lrn(Operator& op) {
  constexpr std::int64_t kWidest = 1024;
  Builder& builder = op.builder();
  const std::int64_t size = op.integer("size");
  require(size > 0, "the size {} is not positive", size);
  if (size > kWidest) fail(ErrorCode::kUnsupported, "its size is over {}", kWidest);
  const Tensor x = op.input();
  const Tensor squares = pad(unary(UnaryKind::kSquare, x),
                             builder.integers({(size - 1) / 2, size / 2}), builder.integers({1}));
  Tensor sum = slice(squares, 1, size - 1, INT64_MAX);
  for (std::int64_t tap = 0; tap + 1 < size; ++tap)
    sum = sum + slice(squares, 1, tap, tap + 1 - size);
  const Tensor base =
      sum * (op.number("alpha", 1e-4F) / static_cast<double>(size)) + op.number("bias", 1);
  op.give(x * unary(UnaryKind::kExp, unary(UnaryKind::kLog, base) * -op.number("beta", 0.75F)));
}

void map_lp_norm(Operator& op) {
  const Tensor x = op.input();
  const std::int64_t p = op.integer("p", 2);
  require(p == 1 || p == 2, "p is {}, but must be 1 or 2", p);
  const Tensor sum =
      reduce(ReduceKind::kSum, unary(p == 1 ? UnaryKind::kAbs : UnaryKind::kSquare, x),
             {op.integer("axis", -1)});
  const Tensor length = p == 1 ? sum : unary(UnaryKind::kSqrt, sum);
  op.give(x / select(compare(CompareKind::kEqual, length, 0), number_like(1, x), length));
}

void map_mean_variance_norm(Operator& op) {
  const Integers axes = op.integers("axes").value_or(Integers{0, 2, 3});
  const Tensor centred = op.input() - reduce(ReduceKind::kMean, op.input(), axes);
  const Tensor variance = reduce(ReduceKind::kMean, unary(UnaryKind::kSquare, centred), axes);
  op.give(centred / (unary(UnaryKind::kSqrt, variance) + op.number("epsilon", 1e-9F)));
}

void map_hardmax(Operator& op) {
  const Tensor x = op.input();
  const std::int64_t given = op.integer("axis", op.opset() >= 13 ? -1 : 1);
  // Before opset 13, all the axes from this one on were one.
  const Tensor rows = op.opset() >= 13 ? swap_axes(x, given, -1) : flatten(x, given);
  Extents shape = rows.extents();
  shape.pop_back();
  const Tensor first = op.builder().emit(ops::ArgReduce{true}, {rows, op.builder().integer(-1)},
                                         {shape, TensorType{DType::kInt64}});
  const Tensor marks = cast(
      compare(CompareKind::kEqual, unsqueeze(first, {-1}), range(extent_of(rows, -1))), x.dtype());
  op.give(op.opset() >= 13 ? swap_axes(marks, given, -1) : reshape(marks, shape_of(x)));
}

constexpr std::array kNormalizationMappings{
    Mapping{"GroupNormalization", map_group_norm},
    Mapping{"Hardmax", map_hardmax},
    Mapping{"InstanceNormalization", map_instance_norm},
    Mapping{"LRN", map_lrn},
    Mapping{"LayerNormalization", map_row_norm<true>},
    Mapping{"LpNormalization", map_lp_norm},
    Mapping{"MeanVarianceNormalization", map_mean_variance_norm},
    Mapping{"RMSNormalization", map_row_norm<false>},
    // ONNX Runtime's own, although it writes it in the default domain.
    Mapping{"SimplifiedLayerNormalization", map_row_norm<false>},
};

}  // namespace

Tensor RowNorm::of(const Tensor& x, const Tensor& scale, const Tensor& bias) const {
  const Op op = centres ? Op(ops::LayerNorm{epsilon}) : Op(ops::RmsNorm{epsilon});
  const Tensor gamma = like_input(scale, x);
  const Tensor beta = like_input(bias, x);
  Tensor result;
  if (axis == -1 || x.axis(axis) == x.rank() - 1) {
    const Tensor rows = x.has_rank() ? x.with_last(-1) : x;
    const bool takes_terms = is_row_of(x, gamma) && is_row_of(x, beta) && (centres || !beta);
    Tensors inputs{rows.stored()};
    if (takes_terms) inputs.push_back(gamma);
    if (takes_terms && beta) inputs.push_back(beta);
    result = x.builder().emit(op, inputs, {inputs[0].shape(), x.encoding()}).seen_like(rows);
    if (takes_terms) return result;
  } else {
    result = reshape(elementwise(op, {flatten(x, axis)}, x.encoding()), shape_of(x));
  }
  return beta ? result * gamma + beta : result * gamma;
}

void RowNorm::give_statistics(Operator& op, const Tensor& x, std::size_t inverse_output) const {
  if (!op.wants(1) && !op.wants(inverse_output)) return;
  const Integers axes = axes_from(x, axis);
  const Tensor mean = centres ? reduce(ReduceKind::kMean, x, axes) : number_like(0, x);
  const Tensor power = reduce(ReduceKind::kMean, unary(UnaryKind::kSquare, x - mean), axes);
  const auto stashed = [](const Tensor& value) {
    Tensor result = cast(value, DType::kFloat32);
    result.nominal = ElementType::kFloat;
    return result;
  };
  if (centres) op.give(1, stashed(mean));
  op.give(inverse_output, stashed(unary(UnaryKind::kRsqrt, power + epsilon)));
}

Tensor normalize_groups(const Tensor& x, std::int64_t groups, float epsilon, const Tensor& scale,
                        const Tensor& bias) {
  require(groups > 0, "it has {} groups", groups);
  const ops::InstanceNorm norm{.epsilon = epsilon, .groups = checked_cast<std::int32_t>(groups)};
  return x.rank() == 2 ? squeeze(normalize_image(norm, unsqueeze(x, {2}), scale, bias), {2})
                       : normalize_image(norm, x, scale, bias);
}

std::span<const Mapping> normalization_mappings() { return kNormalizationMappings; }

}  // namespace neurun::core::onnx
