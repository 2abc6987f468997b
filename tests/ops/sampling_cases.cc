#include "ops/audio/fourier.h"
#include "ops/cases.h"
#include "ops/detection/regions.h"
#include "ops/detection/suppression.h"
#include "ops/nn/grid_sample.h"
#include "ops/nn/resample.h"

namespace neurun::core::ops {

std::vector<Case> sampling_cases() {
  using enum Interpolation;
  const Spacing asymmetric{Coordinates::kAsymmetric, NearestRule::kDown};
  // clang-format off
  return {
      {"a scale that is not the ratio", Resample{{0}, kLinear, asymmetric}, {"f32[2] 0 10", "f32[1] 1.25"},
       {"f32[2] 0 8"}},
      {"any element type", Resample{{1}, kNearest, asymmetric}, {"i64[2,2] 1 2 3 4", "-", "i64[1] 3"},
       {"i64[2,3] 1 1 2 3 3 4"}},
      {"cubic overshoots", Resample{{0}, kCubic, asymmetric}, {"f32[2] 0 32", "f32[1] 2"},
       {"f32[4] 0 16 32 35"}},
      {"antialias", Resample{.axes = {0}, .interpolation = kLinear, .antialias = true},
       {"f32[4] 0 8 16 32", "f32[1] 0.5"}, {"f32[2] 5 23"}},
      {"a crop that leaves the input",
       Resample{.axes = {0}, .interpolation = kLinear, .spacing = {Coordinates::kCrop}, .outside = 7},
       {"f32[2] 0 4", "-", "i64[1] 3", "f32[2] 0.5 1.5"}, {"f32[3] 2 4 7"}},
      {"one scale within the sizes", Resample{.axes = {0, 1}, .fit = Fit::kWithin},
       {"f32[1,2] 1 2", "-", "i64[2] 9 4"}, {"f32[2,4] 1 1 2 2 1 1 2 2"}},
      {"nothing to enlarge", Resample{{0}}, {"f32[0]", "-", "i64[1] 2"}, {"f32[]"}, "cannot become"},
      {"zeros around", GridSample{}, {"f32[1,2,1] 2 4", "f32[1,4,1] -1 0 1 nan"}, {"f32[1,4,1] 1 3 2 0"}},
      {"x comes first", GridSample{.units = GridUnits::kPixels},
       {"f32[1,2,2,1] 1 2 3 inf", "f32[1,2,2] 1 0 0 0.5"}, {"f32[1,2,1] 2 2"}},
      {"reflection", GridSample{kNearest, Surround::kReflection, GridUnits::kCentres},
       {"f32[1,3,1] 1 2 3", "f32[1,3,1] -2 3 5"}, {"f32[1,3,1] 2 1 3"}},
      {"a grid for other images", GridSample{}, {"f32[2,1,1]", "f32[1,1,1]"}, {"f32[]"}, "does not fit"},
      {"half of a region is outside", RoiAlign{.grid = {.allows_outside = true}, .samples_y = 1, .samples_x = 2},
       {"f32[1,1,1,1] 6", "f32[1,4] -3 0 1 1", "i32[1] 0"}, {"f32[1,1,1,1] 3"}},
      {"by class", ChooseBoxes{},
       {"f32[1,3,4] 0 0 2 2 2 2 0 0.5 5 5 6 6", "f32[1,2,3] 1 2 0 3 1 2", "i64[] 2", "f32[] 0.5", "f32[] 0"},
       {"i64[4,3] 0 0 1 0 1 0 0 1 2 0 0 0", "i64[1] 3"}},
      {"a length of 3", Dft{}, {"f32[3,2] 1 1 2 0 4 0", "i64[] 0"},
       {"f32[3,2] 7 1 -2 2.7320508 -2 -0.7320508"}},
      {"back to a real signal", Dft{true, true}, {"f32[3,2] 10 0 -2 2 -2 0", "i64[] 0"}, {"f32[4,1] 1 2 3 4"}},
      {"along the parts", Dft{}, {"f32[3,2]", "i64[] -1"}, {"f32[]"}, "parts of a number"},
      {"frames that overlap", Stft{}, {"f32[1,3,1] 1 2 4", "i64[] 1", "i64[] 2", "f32[2] 1 10"},
       {"f32[1,2,2,2] 21 0 -19 0 42 0 -38 0"}},
      {"a short signal", Stft{}, {"f32[1,1,1]", "i64[] 1", "i64[] 2"}, {"f32[]"}, "cannot move"},
  };
  // clang-format on
}

}  // namespace neurun::core::ops
