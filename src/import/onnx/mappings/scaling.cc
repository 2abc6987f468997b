#include "import/onnx/mappings/scaling.h"

#include <algorithm>
#include <cmath>

#include "base/rounding.h"
#include "import/onnx/compose/compose.h"
#include "import/onnx/constants.h"
#include "ops/convert/convert.h"
#include "ops/convert/stored_weights.h"

namespace neurun::core::onnx {
namespace {

bool are_all_equal(const auto& list) {
  return std::ranges::adjacent_find(list, std::not_equal_to()) == list.end();
}

void check_scaling(const Scaling& scaling, DType stored) {
  require(is_integer(stored) && size_of(stored) <= 4, "{} cannot hold quantized numbers", stored);
  require(!scaling.zero_point || scaling.zero_point.dtype() == stored,
          "the zero point must be {}, as the quantized numbers are", stored);
  require(scaling.block >= 0, "a block has the size {}", scaling.block);
}

/// Nothing if no type can say it for `x`.
std::optional<Quantization> quantization_for(const Tensor& x, const Scaling& scaling) {
  std::size_t count = 1;
  const auto numbers = [&](const Tensor& given, double omitted) {
    if (!given) return std::vector{omitted};
    if (!is_single(given) && (given.rank() != 1 || scaling.block != 0))
      return std::vector<double>();
    std::vector<double> all = given.reals().value_or(std::vector<double>());
    count = std::max(count, all.size());
    return all;
  };
  const std::vector<double> scales = numbers(scaling.scale, 1);
  const std::vector<double> zero_points = numbers(scaling.zero_point, 0);
  const auto fits = [&](const auto& list) { return list.size() == 1 || list.size() == count; };
  const auto is_usable = [](double scale) {
    return scale > 0 && std::isnormal(static_cast<float>(scale));
  };
  if (!fits(scales) || !fits(zero_points) || !std::ranges::all_of(scales, is_usable) ||
      (count > 1 && !x.extent(scaling.axis).is(static_cast<std::int64_t>(count)))) {
    return std::nullopt;
  }
  if (are_all_equal(scales) && are_all_equal(zero_points)) {
    return Quantization{static_cast<float>(scales[0]), static_cast<std::int32_t>(zero_points[0])};
  }
  if (!x.is_constant() || !numbers_of(x.extents())) return std::nullopt;
  Quantization::PerAxis each{x.axis(scaling.axis), {}, {}};
  for (std::size_t i = 0; i < count; ++i) {
    each.scales.push_back(static_cast<float>(scales[i % scales.size()]));
    each.zero_points.push_back(static_cast<std::int32_t>(zero_points[i % zero_points.size()]));
  }
  return Quantization{.per_axis = std::make_shared<const Quantization::PerAxis>(std::move(each))};
}

Tensor convert_to(const Op& op, const Tensor& x, const TensorType& encoding) {
  return elementwise(op, {encoding.quant.per_axis ? x.plain() : x}, encoding);
}

/// A scale or a zero point, in a shape that broadcasts against `x`.
Tensor spread_over(const Tensor& x, const Tensor& parameter, const Scaling& scaling) {
  if (is_single(parameter)) return reshape(parameter, Extents{});
  if (scaling.block != 0) {
    const Tensor places = range(extent_of(x, scaling.axis)) / x.builder().integer(scaling.block);
    return gather(parameter.with_rank(x.rank()), places, scaling.axis);
  }
  if (parameter.rank() > 1) return parameter;
  const Extent length = parameter.extent(0);
  const Extent wanted = x.extent(scaling.axis);
  require(!length.is_known() || !wanted.is_known() || length.is(wanted),
          "{} scales or zero points do not fit an extent of {}", length.number, wanted.number);
  Extents shape(x.rank() - x.axis(scaling.axis), 1);
  shape[0] = length;
  return reshape(parameter, shape);
}

/// Weights in blocks are decoded a few rows at a time. Nothing for others.
std::optional<Tensor> dequantize_blocks(const Tensor& x, const Scaling& scaling) {
  if (scaling.block == 0 || !x.is_constant() || !is_8_bit(x.dtype()) || is_single(scaling.scale)) {
    return std::nullopt;
  }
  std::optional<Integers> counts = numbers_of(x.extents());
  const int axis = x.axis(scaling.axis);
  if (!counts || scaling.block > Shape::kMaxElements) return std::nullopt;
  (*counts)[axis] = ceil_div((*counts)[axis], scaling.block);
  const auto fits = [&](const Tensor& each) {
    return !each || numbers_of(each.extents()) == counts;
  };
  if (!fits(scaling.scale) || !fits(scaling.zero_point)) return std::nullopt;
  Shape block(Integers(x.rank(), 1));
  block[axis] = scaling.block;
  return x.builder().emit(ops::DequantizeBlocks{block},
                          {x, cast(scaling.scale, DType::kFloat32), scaling.zero_point},
                          {x.shape(), TensorType{DType::kFloat32}});
}

bool is_signed_and_packed(ElementType type) {
  return type == ElementType::kInt4 || type == ElementType::kInt2;
}

}  // namespace

bool is_single(const Tensor& x) {
  return std::ranges::all_of(x.extents(), [](Extent extent) { return extent.is(1); });
}

std::optional<Tensor> labelled(const Tensor& x, const Scaling& scaling) {
  check_scaling(scaling, x.dtype());
  const auto quant = is_8_bit(x.dtype()) ? quantization_for(x, scaling) : std::nullopt;
  if (!quant) return std::nullopt;
  return convert_to(ops::Cast{}, x, {x.dtype(), {}, *quant});
}

Tensor unlabelled(const Tensor& x) { return elementwise(ops::Cast{}, {x}, {x.dtype()}); }

Tensor centred(const Tensor& x, const Scaling& scaling, DType dtype) {
  check_scaling(scaling, x.dtype());
  Tensor wide = cast(x, dtype);
  if (!scaling.zero_point || scaling.zero_point.number() == 0) return wide;
  return wide - spread_over(x, cast(scaling.zero_point, dtype), scaling);
}

Tensor dequantize(const Tensor& x, const Scaling& scaling) {
  require(is_float(scaling.scale.dtype()), "the scale is {}", scaling.scale.dtype());
  if (const std::optional<Tensor> steps = labelled(x, scaling)) {
    return elementwise(ops::Dequantize{}, {*steps}, {DType::kFloat32});
  }
  if (const std::optional<Tensor> weights = dequantize_blocks(x, scaling)) return *weights;
  return centred(x, scaling, DType::kFloat32) *
         spread_over(x, cast(scaling.scale, DType::kFloat32), scaling);
}

Tensor quantize(const Tensor& x, const Scaling& scaling, ElementType to, ElementType divided_in) {
  const int bits = packed_bits(to);
  const DType packed_dtype = is_signed_and_packed(to) ? DType::kInt8 : DType::kUInt8;
  const DType dtype = bits != 0 ? packed_dtype : dtype_of(to);
  check_scaling(scaling, dtype);
  const Tensor real = cast(x, DType::kFloat32);
  const bool is_usual = bits == 0 && is_8_bit(dtype) && divided_in == ElementType::kFloat;
  Tensor result;
  if (const auto quant = is_usual ? quantization_for(x, scaling) : std::nullopt) {
    result = unlabelled(convert_to(ops::Quantize{.to_even = true}, real, {dtype, {}, *quant}));
  } else {
    const auto spread = [&](const Tensor& parameter) {
      return spread_over(x, cast(parameter, DType::kFloat32), scaling);
    };
    const Tensor quotient = cast(cast(real / spread(scaling.scale), divided_in), DType::kFloat32);
    Tensor steps = unary(UnaryKind::kRound, quotient);
    if (scaling.zero_point) steps = steps + spread(scaling.zero_point);
    if (bits != 0) {
      const float levels = std::ldexp(1.0F, bits);
      const float lowest = is_signed_and_packed(to) ? -levels / 2 : 0;
      steps = clamp(steps, {lowest, lowest + levels - 1});
    }
    result = cast(steps, dtype);  // It saturates.
  }
  result.nominal = to;
  return result;
}

}  // namespace neurun::core::onnx
