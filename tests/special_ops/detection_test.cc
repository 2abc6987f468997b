#include <cmath>
#include <numbers>

#include "ops/detection/postprocess.h"
#include "ops/detection/proposals.h"
#include "ops/detection/regions.h"
#include "ops/detection/suppression.h"
#include "runner.h"

namespace neurun::core::ops {
namespace {

/// Boxes 0 and 1 overlap by 0.6, and box 2 lies apart.
const Reals kThreeBoxes = {0, 0, 4, 1, 1, 0, 5, 1, 8, 8, 9, 9};

class ThreeAnchors : public SpecialOps {
 protected:
  std::vector<Data> detect(const DetectionPostProcess& op, const TensorType& scores) {
    return run(op,
               {data(scores.with_shape({1, 3, 3}), {1, 0.75, 0.25, 1, 0.5, 0.625, 1, 0.125, 0.375}),
                floats({1, 3, 4}), floats({3, 4}, {2, 0.5, 4, 1, 3, 0.5, 4, 1, 8.5, 8.5, 1, 1})},
               {kFloat, kFloat, kInt, kInt});
  }
};

TEST_F(ThreeAnchors, BoxesCompeteWithTheirBestScores) {
  for (const TensorType& type : {kFloat, TensorType{DType::kUInt8, {}, {0.125F, 3}},
                                 TensorType{DType::kInt8, {}, {0.125F, -4}}}) {
    const auto got = detect({.overlap_threshold = 0.5, .limit = 3}, type);
    expect_values(got[0], {1, 3}, {0.75, 0.375, 0});
    expect_values(got[1], {1, 3, 4}, {0, 0, 4, 1, 8, 8, 9, 9, 0, 0, 0, 0});
    expect_values(got[2], {1, 3}, {0, 1, 0}, 0);
    expect_values(got[3], {1}, {2}, 0);
  }
}

TEST_F(ThreeAnchors, ClassesCanCompeteApart) {
  const auto got = detect({.first_label = 1,
                           .score_threshold = 0.375,
                           .overlap_threshold = 0.5,
                           .limit = 4,
                           .limit_per_class = 9},
                          kFloat);
  expect_values(got[0], {1, 4}, {0.75, 0.625, 0.375, 0});
  expect_values(got[2], {1, 4}, {1, 2, 2, 0}, 0);
}

TEST_F(ThreeAnchors, ABoxCanListSeveralClasses) {
  DetectionPostProcess op{.overlap_threshold = 0.5, .limit = 2, .classes_per_box = 3};
  expect_values(detect(op, kFloat)[0], {1, 6}, {0.75, 0.25, 0.375, 0.125, 0, 0});
  expect_values(detect(op, kFloat)[3], {1}, {4}, 0);
  op.group_by_box = true;
  expect_values(detect(op, kFloat)[0], {1, 6}, {0.75, 0.25, 0, 0.375, 0.125, 0});
  expect_values(detect(op, kFloat)[3], {1}, {2}, 0);
}

TEST_F(SpecialOps, DetectionRefusesWhatItCannotDecode) {
  const std::vector outputs(4, kFloat);
  const Inputs inputs = {floats({1, 2, 3}), floats({1, 2, 4}), floats({2, 4})};
  expect_refusal(DetectionPostProcess{.classes = 4}, inputs, outputs, "do not fit 4 classes");
  expect_refusal(DetectionPostProcess{.scales = {1, 0, 1, 1}}, inputs, outputs, "not positive");
  expect_refusal(DetectionPostProcess{.limit = -1}, inputs, outputs, "cannot report -1");
  expect_refusal(DetectionPostProcess{}, {inputs[0], floats({1, 2, 3}), inputs[2]}, outputs,
                 "[1,2,4]");
  expect_refusal(DetectionPostProcess{}, {inputs[0], inputs[1], floats({1, 4})}, outputs, "[2,4]");
}

TEST_F(SpecialOps, SuppressionDropsOrDecays) {
  const auto suppress_with = [&](double threshold, double sigma) {
    return run(NonMaxSuppression{},
               {floats({3, 4}, kThreeBoxes), floats({3}, {0.8, 0.9, 0.5}), ints({}, {4}),
                floats({}, {threshold}), floats({}), floats({}, {sigma})},
               {kInt, kFloat, kInt});
  };
  expect_values(suppress_with(0.5, 0)[0], {4}, {1, 2, 0, 0}, 0);
  expect_values(suppress_with(0.5, 0)[2], {}, {2}, 0);
  expect_values(suppress_with(1, 0.18)[1], {4}, {0.9, 0.5, 0.8 / std::numbers::e, 0});
}

TEST_F(SpecialOps, SuppressionPerClassGivesAsManyBoxesAsSurvive) {
  Reals boxes;
  for (std::ptrdiff_t row = 0; row < 3; ++row) {
    for (int label = 0; label < 2; ++label) {
      boxes.insert(boxes.end(), kThreeBoxes.begin() + 4 * row, kThreeBoxes.begin() + 4 * row + 4);
    }
  }
  const auto survivors = [&](const SuppressPerClass& op, const Reals& images) {
    return run(op,
               {floats({3, 2}, {1, 0.9, 1, 0.8, 1, 0.5}), floats({3, 8}, boxes), ints({3}, images)},
               {kFloat, kFloat, kInt, kInt});
  };
  SuppressPerClass op{.overlap_threshold = 0.5, .decayed_threshold = 0.1};
  expect_values(survivors(op, {0})[1], {2, 4}, {0, 0, 4, 1, 8, 8, 9, 9});
  expect_values(survivors(op, {-1, 5, 5})[3], {3}, {-1, 5, 5}, 0);
  op.decay = ScoreDecay::kLinear;
  expect_values(survivors(op, {0})[0], {3}, {0.9, 0.5, 0.32});
  op.score_threshold = 0.95;
  expect_values(survivors(op, {0})[1], {0, 4}, {});
}

TEST_F(SpecialOps, BoxesMoveAndAreCutToTheirImage) {
  Inputs inputs = {floats({1, 4}, {2, 2, 6, 4}), floats({1, 4}, {0.25, -0.5, std::numbers::ln2, 0}),
                   ints({1}, {1}), floats({2, 2}, {1, 1, 20, 8})};
  expect_values(run(TransformBoxes{}, inputs, {kFloat})[0], {1, 4}, {1, 1, 8, 3});
  inputs[2] = ints({1}, {2});
  expect_refusal(TransformBoxes{}, inputs, {kFloat}, "there are 2 images");
  inputs[0] = floats({1, 4}, {2, 2, 1, 4});
  expect_refusal(TransformBoxes{}, inputs, {kFloat}, "before its start");
}

TEST_F(SpecialOps, ProposalsAreShiftedAnchorsThatSurvive) {
  const auto got = run(GenerateProposals{.stride_x = 1, .overlap_threshold = 0.5},
                       {floats({1, 1, 3, 1}, {0.5, 0.7, 0.9}), floats({1, 1, 3, 4}),
                        floats({1, 4}, {0, 0, 4, 1}), floats({1, 2}, {9, 9})},
                       {kFloat, kFloat, kInt});
  expect_values(got[0], {2}, {0.9, 0.5});
  expect_values(got[1], {2, 4}, {2, 0, 6, 1, 0, 0, 4, 1});
}

TEST_F(SpecialOps, RegionsPoolARamp) {
  // The value is x + 4 y, so a bin's mean is the value at its centre.
  const Data ramp = floats({1, 3, 4, 1}, {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11});
  const Inputs inputs = {ramp, floats({1, 4}, {0, 0, 6, 2}), ints({1})};
  const RegionGrid grid{.height = 1, .width = 2, .stride_y = 2, .stride_x = 2};
  expect_values(run(RoiAlign{grid}, inputs, {kFloat})[0], {1, 1, 2, 1}, {2.75, 4.25});
  expect_values(run(RoiMaxPool{grid}, inputs, {kFloat})[0], {1, 1, 2, 1}, {5, 7});
  expect_refusal(RoiAlign{grid, 1 << 30, 1}, inputs, {kFloat}, "the most is 1024");
  expect_refusal(RoiMaxPool{}, inputs, {kFloat}, "outside the maps");
  expect_refusal(RoiAlign{grid}, {ramp, floats({1, 4}, {NAN}), ints({1})}, {kFloat},
                 "before its start");
  expect_refusal(RoiAlign{grid}, {ramp, inputs[1], ints({1}, {-1})}, {kFloat}, "image -1");
}

TEST_F(SpecialOps, APeakBetweenPixelsIsFound) {
  Reals heat;
  for (const double y : {0, 1, 2}) {
    for (const double x : {0, 1, 2})
      heat.push_back(7 - std::pow(x - 1.25, 2) - std::pow(y - 0.75, 2));
  }
  const auto got =
      run(HeatmapPeaks{}, {floats({1, 3, 3, 1}, heat), floats({1, 4}, {10, 20, 13, 26})},
          {kFloat, kFloat});
  expect_values(got[0], {1, 1}, {7});
  expect_values(got[1], {1, 1, 2}, {11.75, 22.5});
  expect_refusal(HeatmapPeaks{}, {floats({1, 1, 1, 1}), floats({1, 4})}, {kFloat, kFloat}, "2 x 2");
}

}  // namespace
}  // namespace neurun::core::ops
