// Operations on boxes. Quantized forms hold coordinates in 16 bits, as eighths of a pixel.
#include <cmath>

#include "import/nnapi/mappings/mappings.h"
#include "ops/detection/postprocess.h"
#include "ops/detection/proposals.h"
#include "ops/detection/regions.h"
#include "ops/detection/suppression.h"

namespace neurun::nnapi {
namespace {

/// The first `count` inputs.
std::vector<ValueId> box_inputs(const Translation& t, std::size_t count) {
  for (std::size_t input = 0; input < count; ++input) {
    const OperandType& type = t.input_type(input);
    require(!(kQ16Unsigned | kQ16Symmetric).has(type.code) ||
                (type.scale == 0.125F && type.zero_point == 0),
            "input {} must have the scale 0.125 and the zero point 0", input);
  }
  return t.inputs(0, count);
}

ops::RegionGrid region_grid(const Translation& t) {
  return {
      .height = t.integer(3), .width = t.integer(4), .stride_y = t.real(5), .stride_x = t.real(6)};
}

void roi_align(Translation& t) {
  t.add_on_image(ops::RoiAlign{region_grid(t), t.integer(7), t.integer(8)}, box_inputs(t, 3),
                 t.flag(9));
}

void roi_pooling(Translation& t) {
  t.expect_same_quantization();
  t.add_on_image(ops::RoiMaxPool{region_grid(t)}, box_inputs(t, 3), t.flag(7));
}

void heatmap_max_keypoint(Translation& t) {
  std::vector<ValueId> inputs = box_inputs(t, 2);
  inputs[0] = t.as_nhwc(inputs[0], t.flag(2));
  t.add(ops::HeatmapPeaks{}, std::move(inputs));
}

void bbox_transform(Translation& t) { t.add(ops::TransformBoxes{}, box_inputs(t, 4)); }

void generate_proposals(Translation& t) {
  std::vector<ValueId> inputs = box_inputs(t, 4);
  for (const std::size_t map : {0, 1}) inputs[map] = t.as_nhwc(inputs[map], t.flag(10));
  const auto limit = [&](std::size_t input) {
    return t.integer(input) > 0 ? t.integer(input) : -1;
  };
  t.add(ops::GenerateProposals{.stride_y = t.real(4),
                               .stride_x = t.real(5),
                               .limit_before = limit(6),
                               .limit_after = limit(7),
                               .overlap_threshold = t.real(8),
                               .min_size = t.real(9)},
        std::move(inputs));
}

void box_with_nms_limit(Translation& t) {
  const std::int32_t decay = t.integer(5);
  require(decay >= 0 && decay <= static_cast<std::int32_t>(ops::ScoreDecay::kGaussian),
          "input 5 is {}, which is no kind of suppression", decay);
  t.add(ops::SuppressPerClass{.score_threshold = t.real(3),
                              .limit = t.integer(4),
                              .decay = static_cast<ops::ScoreDecay>(decay),
                              .overlap_threshold = t.real(6),
                              .sigma = t.real(7),
                              .decayed_threshold = t.real(8)},
        box_inputs(t, 3));
}

void detection_postprocessing(Translation& t) {
  require(t.integer(8) > 0 && t.real(11) >= 0 && t.real(12) >= 0,
          "input 8 must be positive, and inputs 11 and 12 must not be negative");
  // Here a score at its threshold does not count, and an overlap at its threshold suppresses.
  ops::DetectionPostProcess detect{.scales = {t.real(3), t.real(4), t.real(5), t.real(6)},
                                   .first_label = t.flag(13) ? 1 : 0,
                                   .score_threshold = std::nextafter(t.real(11), HUGE_VALF),
                                   .overlap_threshold = std::nextafter(t.real(12), -HUGE_VALF),
                                   .limit = t.integer(8)};
  if (t.flag(7)) {
    detect.limit_per_class = t.integer(10);
  } else {
    detect.classes_per_box = t.integer(9);
  }
  t.add(detect, t.inputs(0, 3));
}

/// The forms whose tensors are of `types`, with the given slots for boxes and for anchors.
void add_box_mappings(OperationTable& table, Types types, Slot boxes, Slot anchors) {
  table.add(ANEURALNETWORKS_ROI_ALIGN, types,
            {kT.rank(4), boxes.rank(2), kI32, kInt, kInt, kReal * 2, kInt, kInt, kFlag}, {kT},
            roi_align);
  table.add(ANEURALNETWORKS_ROI_POOLING, types,
            {kT.rank(4), boxes.rank(2), kI32, kInt, kInt, kReal * 2, kFlag}, {kT}, roi_pooling);
  table.add(ANEURALNETWORKS_HEATMAP_MAX_KEYPOINT, types, {kT.rank(4), boxes.rank(2), kFlag},
            {kT, boxes}, heatmap_max_keypoint);
  table.add(ANEURALNETWORKS_AXIS_ALIGNED_BBOX_TRANSFORM, types,
            {boxes.rank(2), kT.rank(2), kI32, boxes.rank(2)}, {boxes}, bbox_transform);
  table.add(
      ANEURALNETWORKS_GENERATE_PROPOSALS, types,
      {kT.rank(4) * 2, anchors.rank(2), boxes.rank(2), kReal * 2, kInt, kInt, kReal * 2, kFlag},
      {kT, boxes, kI32}, generate_proposals);
  table.add(ANEURALNETWORKS_BOX_WITH_NMS_LIMIT, types,
            {kT.rank(2), boxes.rank(2), kI32, kReal, kInt, kInt, kReal * 3},
            {kT, boxes, kI32, kI32}, box_with_nms_limit);
}

}  // namespace

void add_detection_mappings(OperationTable& table) {
  add_box_mappings(table, kFloats, kT, kT);
  add_box_mappings(table, kQ8, kQ16Unsigned, kQ16Symmetric);
  table.add(ANEURALNETWORKS_DETECTION_POSTPROCESSING, kFloats,
            {kT.rank(3) * 2, kT.rank(2), kReal * 4, kFlag, Slot(kInt) * 3, kReal * 2, kFlag},
            {kT * 2, kI32, kI32}, detection_postprocessing);
}

}  // namespace neurun::nnapi
