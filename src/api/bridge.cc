#include "api/bridge.h"

namespace neurun {

core::Shape concrete_shape(std::span<const std::int64_t> dims) {
  return blame_caller([&] {
    const core::Shape shape(dims);
    shape.check_limits();
    core::require(shape.is_concrete(), "the shape {} has a negative extent", shape);
    return shape;
  });
}

core::TensorType type_of(DType dtype, std::span<const std::int64_t> dims, std::size_t bytes) {
  core::TensorType type{.dtype = dtype, .shape = concrete_shape(dims)};
  if (type.bytes() != bytes) {
    core::fail(ErrorCode::kInvalidArgument, "{} takes {} bytes, not {}", type, type.bytes(), bytes);
  }
  return type;
}

Quantization to_public(const core::Quantization& quantization) {
  if (const auto& per_axis = quantization.per_axis) {
    return {
        .scales = per_axis->scales, .zero_points = per_axis->zero_points, .axis = per_axis->axis};
  }
  if (quantization.empty()) return {};
  return {.scales = {quantization.scale}, .zero_points = {quantization.zero_point}};
}

core::Quantization to_core(const Quantization& quantization) {
  const auto& [scales, zero_points, axis] = quantization;
  core::require(scales.size() == zero_points.size(), "there are {} scales but {} zero points",
                scales.size(), zero_points.size());
  if (scales.empty()) return {};
  if (scales.size() == 1) return {.scale = scales[0], .zero_point = zero_points[0]};
  using PerAxis = core::Quantization::PerAxis;
  return {.per_axis = std::make_shared<const PerAxis>(PerAxis{axis, scales, zero_points})};
}

}  // namespace neurun
