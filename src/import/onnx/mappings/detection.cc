#include <array>

#include "base/checked.h"
#include "import/onnx/mappings/mappings.h"
#include "ops/detection/regions.h"
#include "ops/detection/suppression.h"

namespace neurun::core::onnx {
namespace {

ops::RegionGrid region_grid(std::int64_t height, std::int64_t width) {
  return {.height = checked_cast<std::int32_t>(height),
          .width = checked_cast<std::int32_t>(width),
          .allows_outside = true};
}

void give_pooled_regions(Operator& op, const Op& pool, const ops::RegionGrid& grid,
                         const Tensor& regions, const Tensor& images) {
  const Tensor x = op.input().with_rank(4);
  const AxisOrder order = image_order(4);
  const Extents shape{regions.extent(0), grid.height, grid.width, x.extent(1)};
  op.give(op.builder()
              .emit(pool, {x.stored_in(order), regions, cast(images, DType::kInt32)},
                    {shape, x.encoding()})
              .seen_in(order));
}

void map_roi_align(Operator& op) {
  const auto samples = checked_cast<std::int32_t>(op.integer("sampling_ratio", 0));
  const bool is_centred =
      op.opset() >= 16 && op.choice<bool>("coordinate_transformation_mode",
                                          {{"half_pixel", true}, {"output_half_pixel", false}});
  const ops::RoiAlign align{
      .grid = region_grid(op.integer("output_height", 1), op.integer("output_width", 1)),
      .samples_y = samples,
      .samples_x = samples,
      .allows_small = is_centred,
      .takes_max = op.choice<bool>("mode", {{"avg", false}, {"max", true}})};
  const Tensor regions = op.input(1).with_rank(2) * op.number("spatial_scale", 1);
  give_pooled_regions(op, align, align.grid, regions - (is_centred ? 0.5 : 0), op.input(2));
}

void map_max_roi_pool(Operator& op) {
  const Integers bins = op.integers("pooled_shape").value_or(Integers());
  require(bins.size() == 2, "the pooled_shape must have a height and a width");
  const ops::RoiMaxPool pool{region_grid(bins[0], bins[1])};
  const Tensor rows = op.input(1).with_rank(2);
  give_pooled_regions(op, pool, pool.grid,
                      slice(rows, 1, 1, INT64_MAX) * op.number("spatial_scale", 1),
                      gather(rows, op.builder().integer(0), 1));
}

void map_non_max_suppression(Operator& op) {
  Builder& builder = op.builder();
  Tensor boxes = op.input(0).with_rank(3);
  if (op.flag("center_point_box")) {
    const Tensors parts = split(boxes, 2, 2);
    boxes = concat({parts[0] - parts[1] * 0.5, parts[0] + parts[1] * 0.5}, 2);
  }
  const TensorType index{DType::kInt64};
  const Tensors chosen =
      builder.emit_all(ops::ChooseBoxes{},
                       {boxes, op.input(1), op.has(2) ? op.input(2) : builder.integer(0),
                        op.has(3) ? op.input(3) : builder.number(0), op.optional(4)},
                       {{Extents{Extent::open(), 3}, index}, {Extents{1}, index}});
  const Tensor zero = builder.integers({0});
  op.give(slice(chosen[0], zero, chosen[1], zero));
}

constexpr std::array kDetectionMappings{
    Mapping{"MaxRoiPool", map_max_roi_pool},
    Mapping{"NonMaxSuppression", map_non_max_suppression},
    Mapping{"RoiAlign", map_roi_align},
};

}  // namespace

std::span<const Mapping> detection_mappings() { return kDetectionMappings; }

}  // namespace neurun::core::onnx
