#include "ops/cases.h"
#include "ops/nn/attention.h"
#include "ops/nn/linear_attention.h"
#include "ops/nn/normalize.h"
#include "ops/nn/pooling.h"
#include "ops/nn/resize.h"
#include "ops/nn/rope.h"
#include "ops/nn/token_cache.h"
#include "ops/nn/unpooling.h"
#include "ops/tensor/blocks.h"

namespace neurun::core::ops {

std::vector<Case> image_cases() {
  const auto same = [](int stride_y, int stride_x) {
    return Window2D{{stride_y, 1, Padding::kSame}, {stride_x, 1, Padding::kSame}};
  };
  const Resize bilinear;
  const Resize half_pixel{.half_pixel = true};
  const Resize nearest{ResizeKind::kNearest};
  // clang-format off
  return {
      {"17x17 of 255", Pool2D{PoolKind::kAverage, 17, 17}, {"u8[1,17,17,1]{1,0} 255"},
       {"u8[1,1,1,1]{1,0} 255"}},
      {"same padding does not count", Pool2D{PoolKind::kAverage, 2, 2, same(1, 1)},
       {"f32[1,2,2,1] 1 2 3 4"}, {"f32[1,2,2,1] 2.5 3 3.5 4"}},
      {"halves to even", Pool2D{PoolKind::kAverage, 1, 2}, {"i8[1,1,3,1]{1,0} 0 1 2"},
       {"i8[1,1,2,1]{1,0} 0 2"}},
      {"negative maxima", Pool2D{PoolKind::kMax, 1, 3, same(1, 1)}, {"f32[1,1,2,2] -1 -4 -3 -2"},
       {"f32[1,1,2,2] -1 -2 -1 -2"}},
      {"NaN", Pool2D{PoolKind::kMax, 1, 2}, {"f32[1,1,4,1] 1 nan 2 3"}, {"f32[1,1,3,1] nan nan 3"}},
      {"rescaled maximum", Pool2D{PoolKind::kMax, 1, 2}, {"u8[1,1,2,1]{1,10} 2 4"},
       {"u8[1,1,1,1]{2,100} 97"}},
      {"l2", Pool2D{PoolKind::kL2, 1, 2}, {"f32[1,1,2,1] 1 7"}, {"f32[1,1,1,1] 5"}},
      {"a huge window is cheap", Pool2D{PoolKind::kAverage, INT32_MAX, INT32_MAX, same(1, 1)},
       {"f32[1,2,2,1]"}, {"f32[1,2,2,1] 1.5"}},
      {"a window of padding", Pool2D{.window = {.x = {.before = 1}}}, {"f32[1,1,1,1] -5"},
       {"f32[1,1,2,1] 0 -5"}},
      {"negative padding", Pool2D{.window = {.x = {.before = -1}}}, {"f32[1,1,2,1]"}, {"f32[]"},
       "negative"},
      {"no window", Pool2D{.height = 0}, {"f32[1,1,1,1]"}, {"f32[]"}, "window size 0"},
      {"first of equals", MaxPoolWithArgmax{2, 2, same(2, 2)}, {"f32[1,2,4,1] 1 2 7 7 9 3 7 0"},
       {"f32[1,1,2,1] 9 7", "f32[1,1,2,1] 2 0"}},
      {"the first NaN", MaxPoolWithArgmax{2, 2, same(2, 2)}, {"f32[1,2,2,1] 1 nan nan 9"},
       {"f32[1,1,1,1] nan", "f32[1,1,1,1] 1"}},
      {"truncates positions", MaxUnpool{2, 2, same(2, 2)},
       {"f32[1,1,2,1] 9 7", "f32[1,1,2,1] 2.1 1.1"}, {"f32[1,2,4,1] 0 0 0 7 9 0 0 0"}},
      {"position", MaxUnpool{2, 2, same(2, 2)}, {"f32[1,1,1,1]", "f32[1,1,1,1] 4"}, {"f32[]"},
       "outside a window"},

      {"half pixel", half_pixel, {"f32[1,1,2,1] 5 1", "i32[2] 1 10"},
       {"f32[1,1,10,1] 5 5 5 4.2 3.4 2.6 1.8 1 1 1"}},
      {"half pixel, both axes", half_pixel, {"f32[1,2,2,1] 5 1 1 5", "i32[2] 4 4"},
       {"f32[1,4,4,1] 5 4 2 1 4 3.5 2.5 2 2 2.5 3.5 4 1 2 4 5"}},
      {"plain", bilinear, {"f32[2,2,1,1] 0 4 8 16", "i32[2] 4 1"},
       {"f32[2,4,1,1] 0 2 4 4 8 12 16 16"}},
      {"corners", Resize{.align_corners = true}, {"f32[1,1,2,2] 0 1 4 3", "i32[2] 1 3"},
       {"f32[1,1,3,2] 0 1 2 2 4 3"}},
      {"quantized", bilinear, {"u8[1,1,2,1]{1,10} 10 15", "i32[2] 1 4"},
       {"u8[1,1,4,1]{1,0} 0 2 5 5"}},
      {"coarse ratio", Resize{.coarse_ratio = true}, {"i16[1,1,2,1]{1,0} 0 3072", "i32[2] 1 3"},
       {"i16[1,1,3,1]{1,0} 0 2049 3072"}},
      {"nearest", nearest, {"i32[1,1,3,1]", "i32[2] 1 5"}, {"i32[1,1,5,1] 0 0 1 1 2"}},
      {"nearest, corners", Resize{ResizeKind::kNearest, true}, {"i32[1,1,3,1]", "i32[2] 1 5"},
       {"i32[1,1,5,1] 0 1 1 2 2"}},
      {"nearest, half pixel", Resize{ResizeKind::kNearest, false, true},
       {"i32[1,1,4,1]", "i32[2] 1 2"}, {"i32[1,1,2,1] 1 3"}},
      {"factors", nearest, {"f32[1,1,2,1]", "f32[2] 2.9 1.5"}, {"f32[1,2,3,1] 0 0 1"}},
      {"size", bilinear, {"f32[1,1,1,1]", "f32[2] nan 1"}, {"f32[]"}, "not positive"},
      {"no pixels", nearest, {"f32[1,0,1,1]", "i32[2] 1 1"}, {"f32[]"}, "no pixels"},

      {"two blocks", SpaceToDepth{2}, {"i8[1,2,4,1]"}, {"i8[1,1,2,4] 0 1 4 5 2 3 6 7"}},
      {"two blocks", DepthToSpace{2}, {"i8[1,1,2,4] 0 1 4 5 2 3 6 7"}, {"i8[1,2,4,1]"}},
      {"extent", SpaceToDepth{2}, {"i8[1,2,3,1]"}, {"i8[]"}, "does not divide"},
      {"block", DepthToSpace{0}, {"i8[1,1,1,1]"}, {"i8[]"}, "below 1"},
      {"two batches", SpaceToBatch{}, {"f32[2,2,2,1]", "i32[2] 2 2"},
       {"f32[8,1,1,1] 0 4 1 5 2 6 3 7"}},
      {"pads with the zero point", SpaceToBatch{},
       {"u8[1,3,1]{1,9} 1 2 3", "i32[1] 2", "i32[1,2] 1 0"}, {"u8[2,2,1]{1,9} 9 2 1 3"}},
      {"two batches", BatchToSpace{}, {"f32[8,1,1,1] 0 4 1 5 2 6 3 7", "i32[2] 2 2"},
       {"f32[2,2,2,1]"}},
      {"crops", BatchToSpace{}, {"u8[2,2,1] 9 2 1 3", "i32[1] 2", "i32[1,2] 1 0"},
       {"u8[1,3,1] 1 2 3"}},
      {"crops", BatchToSpace{}, {"u8[2,1,1]", "i32[1] 2", "i32[1,2] 2 1"}, {"u8[]"}, "do not fit"},

      {"first axis, and zeros", L2Normalize{0}, {"f32[2,2] 3 0 -4 0"}, {"f32[2,2] 0.6 0 -0.8 0"}},
      {"NaN fills its row", L2Normalize{}, {"f32[2,2] 3 nan 3 4"}, {"f32[2,2] nan nan 0.6 0.8"}},
      {"quantized", L2Normalize{}, {"u8[2]{1,10} 13 6"}, {"u8[2]{0.0078125,128} 205 26"}},
      {"radius 1", LocalResponseNorm{1, 2, 0.5F, 1}, {"f32[3] 2 0 4"}, {"f32[3] 0.5 0 0.4"}},
      {"a huge radius is cheap", LocalResponseNorm{INT32_MAX, 0}, {"f32[2] 3 4"},
       {"f32[2] 0.6 0.8"}},
      {"by batch and channel", InstanceNorm{0},
       {"f32[2,2,1,2] 1 10 3 0 5 0 1 8", "f32[2] 1 2", "f32[] 10"},
       {"f32[2,2,1,2] 9 12 11 8 11 8 9 12"}},
      {"groups", InstanceNorm{.epsilon = 0, .groups = 2}, {"f32[1,2,4] 1 3 0 0 3 1 8 8", "f32[4] 1 2 3 4"},
       {"f32[1,2,4] -1 2 -3 -4 1 -2 3 4"}},
      {"uneven groups", InstanceNorm{.groups = 2}, {"f32[1,2,3]"}, {"f32[]"}, "do not form 2 groups"},
      {"one state that decays", LinearAttention{1},
       {"f32[1,2,1,1] 1 2", "f32[1,2,1,1] 3 1", "f32[1,2,1,2] 1 2 3 4", "-", "f32[1,2,1,1] 0 -0.69314718"},
       {"f32[1,2,1,2] 3 6 9 14", "f32[1,1,1,2] 4.5 7"}},
      {"the delta rule replaces what a key held", LinearAttention{1},
       {"f32[1,1,1,2] 1 1", "f32[1,1,1,2] 0 1", "f32[1,1,1,1] 9", "f32[1,1,2,1] 2 5", "-", "f32[1,1,1] 1"},
       {"f32[1,1,1,1] 11", "f32[1,1,2,1] 2 9"}},
      {"gamma", InstanceNorm{}, {"f32[1,1,3]", "f32[2]"}, {"f32[]"}, "must have 3 elements"},
      {"gamma and beta", LayerNorm{0}, {"f32[2,2] 1 7 4 2", "f32[2] 5 10", "f32[2] 1 2"}, {"f32[2,2] -4 12 6 -8"}},
      {"two keys, of which a mask hides one from the second query", Attention{}, {"f32[2,1] 0 1", "f32[2,1] 3 4", "f32[2,2] 1 2 5 8", "f32[2,2] 0 0 -1000 0"}, {"f32[2,2] 3 5 5 8"}},
      {"causal, from a start", Attention{.after = 0}, {"f32[2,1] 0", "f32[4,1] 1", "f32[4,1] 1 3 8 100", "-", "i64[] 1"}, {"f32[2,1] 2 4"}},
      {"a window and a length", Attention{.before = 0}, {"f32[2,1] 0", "f32[4,1] 1", "f32[4,1] 1 3 5 100", "-", "-", "i64[] 3"}, {"f32[2,1] 3 4"}},
      {"too long", Attention{}, {"f32[1,1] 0", "f32[2,1] 1", "f32[2,1] 1", "-", "-", "i64[] 3"}, {"f32[1,1]"}, "3 keys are said to be in use"},
      {"a sink", Attention{}, {"f32[1,1] 0", "f32[1,1] 1", "f32[1,1] 6", "-", "-", "-", "f32[] 0"}, {"f32[1,1] 3"}},
      {"heads that share", Attention{}, {"f32[4,1,1] 0", "f32[2,1,1] 1", "f32[2,1,1] 5 7"}, {"f32[4,1,1] 5 5 7 7"}},
      {"hidden keys hold anything", Attention{.zeroed = ZeroedQueries::kBlind}, {"f32[2,1] 1", "f32[2,1] 1 nan", "f32[2,1] 4 nan", "f32[2,2] 0 -1e9 -inf -inf"}, {"f32[2,1] 4 0"}},
      {"a mask that is huge everywhere", Attention{}, {"f32[1,1] 1", "f32[2,1] 1 2", "f32[2,1] 4 8", "f32[2] -1e30"}, {"f32[1,1] 6"}},
      {"a cache that grows", WriteTokens{}, {"f32[1,2,1,1] 1 2", "f32[1,1,2,1] 3 4", "i64[1] 1", "i64[] 3"}, {"f32[1,2,3,1] 1 3 0 2 4 0"}},
      {"a full cache", WriteTokens{}, {"f32[1,1,2,1] 1 2", "f32[1,1,1,1] 3", "i64[1] 2", "i64[] 2"}, {"f32[1,1,2,1]"}, "do not fit a cache of 2"},
      {"a part, with an entry for each pair", Rope{false, 4}, {"f32[5] 1 2 3 4 5", "f32[2] 1 2", "f32[2] 10 0"}, {"f32[5] 7 -8 31 4 5"}},
      {"gamma", RmsNorm{0}, {"f32[2,2] 1 7 2 2", "f32[2] 5 10"}, {"f32[2,2] 1 14 5 10"}},
      {"both results", NormOfSum{false, 0}, {"f32[2] 0 3", "f32[2] 1 4", "f32[2] 5 10"}, {"f32[2] 1 14", "f32[2] 1 7"}},
      {"halves", Rope{}, {"f32[4] 1 2 3 4", "f32[4] 1", "f32[1] 10"}, {"f32[4] 7 16 31 42"}},
      {"interleaved", Rope{true}, {"f32[4] 1 2 3 4", "f32[4] 1", "f32[1] 10"},
       {"f32[4] 8 21 26 43"}},
      {"odd", Rope{}, {"f32[3]", "f32[3]", "f32[3]"}, {"f32[]"}, "must be even"},
  };
  // clang-format on
}

}  // namespace neurun::core::ops
