#include "tensor/tensor_type.h"

#include <bit>
#include <cmath>

#include "base/error.h"

namespace neurun::core {
namespace {

void check_scale_and_zero_point(DType dtype, float scale, std::int32_t zero_point) {
  require(std::isfinite(scale) && scale >= 0, "the scale {} is negative or not finite", scale);
  const IntegerRange range = range_of(dtype);
  require(zero_point >= range.min && zero_point <= range.max, "the zero point {} does not fit {}",
          zero_point, dtype);
}

}  // namespace

bool operator==(const Quantization& a, const Quantization& b) {
  if (a.per_axis && b.per_axis) return a.per_axis == b.per_axis || *a.per_axis == *b.per_axis;
  return a.per_axis == b.per_axis && a.scale == b.scale && a.zero_point == b.zero_point;
}

void TensorType::check() const {
  shape.check_limits();
  if (!is_quantized()) {
    require(quant.zero_point == 0, "there is a zero point but no scale");
    return;
  }
  require(is_integer(dtype), "a {} tensor cannot be quantized", dtype);
  if (!quant.per_axis) {
    check_scale_and_zero_point(dtype, quant.scale, quant.zero_point);
    return;
  }
  const auto& [axis, scales, zero_points] = *quant.per_axis;
  require(scales.size() == zero_points.size(), "there are {} scales but {} zero points",
          scales.size(), zero_points.size());
  if (shape.has_rank()) {
    require(axis >= 0 && axis < shape.rank() &&
                (shape[axis] == Shape::kUnknown || shape[axis] == std::ssize(scales)),
            "{} scales along axis {} do not fit the shape {}", scales.size(), axis, shape);
  }
  for (std::size_t i = 0; i < scales.size(); ++i) {
    check_scale_and_zero_point(dtype, scales[i], zero_points[i]);
  }
}

Digest digest_of(const TensorType& type) {
  const auto of_all = [](const auto& numbers) {
    return digest_of(std::as_bytes(std::span(numbers.begin(), numbers.end())));
  };
  const Digest plain =
      combine(static_cast<int>(type.dtype), of_all(type.shape),
              std::bit_cast<std::uint32_t>(type.quant.scale), type.quant.zero_point);
  const Quantization::PerAxis* each = type.quant.per_axis.get();
  if (each == nullptr) return plain;
  return combine(plain, each->axis, of_all(each->scales), of_all(each->zero_points));
}

std::string to_string(const TensorType& type) {
  std::string text = fmt::format("{}{}", type.dtype, type.shape);
  if (type.quant.per_axis) return text + fmt::format("{{axis {}}}", type.quant.per_axis->axis);
  if (!type.is_quantized()) return text;
  return text + fmt::format("{{{},{}}}", type.quant.scale, type.quant.zero_point);
}

}  // namespace neurun::core
