#include <algorithm>
#include <array>

#include "base/checked.h"
#include "import/onnx/mappings/mappings.h"
#include "ops/nn/resample.h"

namespace neurun::core::onnx {
namespace {

/// Files write an empty tensor for an input that they leave out.
Tensor unless_empty(const Tensor& list) {
  return list && list.has_rank() && list.rank() == 1 && list.extent(0).is(0) ? Tensor() : list;
}

/// The inputs of a resize. The lists have an entry for each of the `axes`.
struct Resizing {
  /// What is known of the result's extents.
  [[nodiscard]] Extents extents(ops::Fit fit) const {
    const auto factors = scales && !sizes ? scales.reals() : std::nullopt;
    const auto wanted =
        sizes && !scales && fit == ops::Fit::kStretch ? sizes.elements() : std::nullopt;
    Extents all = x.extents();
    for (std::size_t i = 0; i < axes.size(); ++i) {
      Extent& extent = all[x.axis(axes[i])];
      if (factors && factors->size() == axes.size()) {
        const auto factor = static_cast<float>((*factors)[i]);
        if (factor == 1) continue;
        extent = extent.is_known() ? ops::scaled_extent(extent.number, factor) : Extent::open();
      } else {
        extent = wanted && wanted->size() == axes.size() ? (*wanted)[i] : Extent::open();
      }
    }
    return all;
  }

  /// Channels last, unless axis 1 is sure to change.
  [[nodiscard]] AxisOrder order(const Extents& result) const {
    if (x.rank() != 3 && x.rank() != 4) return x.order();
    const auto stays = [&](int axis) { return result[axis].is(x.extent(axis)); };
    if (x.rank() == 4 && !stays(1) && stays(3)) return plain_order(4);
    if (x.rank() == 3 && !stays(1) && stays(2)) return {0, kExtra, 1, 2};
    return image_order(x.rank());
  }

  [[nodiscard]] Tensor emit(ops::Resample op) const {
    const Extents result = extents(op.fit);
    // Only the common forms have kernels, which want their own order.
    const bool is_common = op.interpolation != ops::Interpolation::kCubic && !op.antialias;
    const AxisOrder stored = is_common ? order(result) : x.order();
    for (const std::int64_t axis : axes) {
      op.axes.push_back(
          static_cast<std::int32_t>(std::ranges::find(stored, x.axis(axis)) - stored.begin()));
    }
    Extents shape;
    for (const int axis : stored) shape.push_back(axis == kExtra ? 1 : result[axis]);
    return x.builder()
        .emit(op, {x.stored_in(stored), scales, sizes, region}, {shape, x.encoding()})
        .seen_in(stored);
  }

  Tensor x;
  Tensor scales;
  Tensor sizes{};
  Tensor region{};
  Integers axes{};
};

void give_resized(Operator& op, Resizing resizing, ops::Resample resample) {
  using ops::Interpolation;
  resample.interpolation = op.choice<Interpolation>("mode", {{"nearest", Interpolation::kNearest},
                                                             {"linear", Interpolation::kLinear},
                                                             {"bilinear", Interpolation::kLinear},
                                                             {"cubic", Interpolation::kCubic}});
  const Tensor& list = resizing.scales ? resizing.scales : resizing.sizes;
  require(static_cast<bool>(list), "it needs either scales or sizes");
  if (resizing.axes.empty()) {
    if (!resizing.x.has_rank() && list.extent(0).is_known()) {
      resizing.x = resizing.x.with_rank(checked_cast<int>(list.extent(0).number));
    }
    const AxisOrder all = plain_order(resizing.x.rank());
    resizing.axes.assign(all.begin(), all.end());
  }
  op.give(resizing.emit(std::move(resample)));
}

/// Also Resize before opset 11.
void map_upsample(Operator& op) {
  Tensor scales = op.optional(1);
  if (const auto listed = op.numbers("scales")) {
    scales = op.builder().numbers(std::vector<double>(listed->begin(), listed->end()),
                                  {DType::kFloat32, {std::ssize(*listed)}});
  }
  give_resized(
      op, {op.input(), scales},
      {.axes = {}, .spacing = {ops::Coordinates::kAsymmetric, ops::NearestRule::kByScale}});
}

void map_resize(Operator& op) {
  using ops::Coordinates;
  using ops::Fit;
  using ops::NearestRule;
  if (op.opset() < 11) {
    map_upsample(op);
    return;
  }
  const ops::Spacing spacing{
      op.choice<Coordinates>("coordinate_transformation_mode",
                             {{"half_pixel", Coordinates::kHalfPixel},
                              {"half_pixel_symmetric", Coordinates::kSymmetric},
                              {"pytorch_half_pixel", Coordinates::kHalfPixelOrZero},
                              {"align_corners", Coordinates::kCorners},
                              {"asymmetric", Coordinates::kAsymmetric},
                              {"tf_half_pixel_for_nn", Coordinates::kCentres},
                              {"tf_crop_and_resize", Coordinates::kCrop}}),
      op.choice<NearestRule>("nearest_mode", {{"round_prefer_floor", NearestRule::kHalfDown},
                                              {"round_prefer_ceil", NearestRule::kHalfUp},
                                              {"floor", NearestRule::kDown},
                                              {"ceil", NearestRule::kUp}})};
  const Tensor region = unless_empty(op.optional(1));
  give_resized(op,
               {op.input(), unless_empty(op.optional(2)), unless_empty(op.optional(3)),
                spacing.coordinates == Coordinates::kCrop ? region : Tensor(),
                op.integers("axes").value_or(Integers())},
               {.axes = {},
                .spacing = spacing,
                .fit = op.choice<Fit>("keep_aspect_ratio_policy", {{"stretch", Fit::kStretch},
                                                                   {"not_larger", Fit::kWithin},
                                                                   {"not_smaller", Fit::kCover}}),
                .cubic_slope = op.number("cubic_coeff_a", -0.75F),
                .antialias = op.flag("antialias"),
                .excludes_outside = op.flag("exclude_outside"),
                .outside = op.number("extrapolation_value", 0)});
}

/// An odd excess or lack leaves its larger half at the end.
void map_center_crop_pad(Operator& op) {
  Builder& builder = op.builder();
  const Tensor x = op.input();
  const AxisOrder all = plain_order(x.rank());
  const Tensor axes =
      builder.integers(op.integers("axes").value_or(Integers(all.begin(), all.end())));
  const Tensor wanted = cast(op.input(1), DType::kInt64);
  const Tensor excess = gather(shape_of(x), axes, 0) - wanted;
  const Tensor starts = binary(BinaryKind::kMaximum, excess, 0) / 2;
  const Tensor lack = binary(BinaryKind::kMaximum, -excess, 0);
  const Tensor before = lack / 2;
  op.give(pad(slice(x, starts, starts + wanted, axes), concat({before, lack - before}, 0), axes));
}

constexpr std::array kResizingMappings{
    Mapping{"CenterCropPad", map_center_crop_pad},
    Mapping{"Resize", map_resize},
    Mapping{"Upsample", map_upsample},
};

}  // namespace

std::span<const Mapping> resizing_mappings() { return kResizingMappings; }

}  // namespace neurun::core::onnx
