#include "ops/cases.h"
#include "ops/math/accumulate.h"
#include "ops/math/determinant.h"
#include "ops/math/order.h"
#include "ops/math/reduce.h"
#include "ops/math/sliding.h"
#include "ops/nn/softmax.h"

namespace neurun::core::ops {

std::vector<Case> reduction_cases() {
  using enum ReduceKind;
  // clang-format off
  return {
      {"padded", SlidingReduce{ReduceKind::kMax, 0, 2, {.stride = 2, .before = 1, .after = 3}},
       {"f32[3,2] 1 -9 3 4 nan 2", "f32[] -5"}, {"f32[3,2] 1 -5 nan 4 -5 -5"}},
      {"cumulative", SlidingReduce{ReduceKind::kSum, -1, 3, {.before = 2}}, {"i32[2,3]", "i32[] 10"},
       {"i32[2,3] 10 11 13 13 17 22"}},
      {"mostly padding",
       SlidingReduce{ReduceKind::kSum, 0, INT32_MAX, {INT32_MAX, 1, {}, INT32_MAX - 1, INT32_MAX}},
       {"i32[2] 3 4", "i32[] 0"}, {"i32[2] 3 4"}},
      {"no room", SlidingReduce{ReduceKind::kMin, 0, 9}, {"u8[2]", "u8[]"}, {"u8[0]"}},
      {"mean", SlidingReduce{ReduceKind::kMean}, {"f32[2]", "f32[]"}, {"f32[]"}, "no mean"},
      {"int8 over channels", Reduce{kMean}, {"i8[1,1,2,2]{1,0} 1 3 -10 -20", "i32[] 3"},
       {"i8[1,1,2]{0.5,1} 5 -29"}},
      {"int8 over batches and columns", Reduce{kMean, true}, {"i8[2,2,2]{1,1}", "i32[2] 0 -1"},
       {"i8[1,2,1]{0.5,0} 3 7"}},
      {"repeated axes", Reduce{}, {"f32[2,3]", "i32[2] 0 -2"}, {"f32[3] 3 5 7"}},
      {"no axes", Reduce{}, {"f32[2]", "i32[0]"}, {"f32[2]"}},
      {"quantized sum", Reduce{}, {"u8[3]{1,10} 11 12 13", "i32[] 0"}, {"u8[]{2,5} 8"}},
      {"integer means truncate", Reduce{kMean}, {"i32[2] -3 0", "i32[] 0"}, {"i32[] -1"}},
      {"product", Reduce{kProduct}, {"i64[2] 3037000499", "i32[] 0"},
       {"i64[] 9223372030926249001"}},
      {"quantized product", Reduce{kProduct}, {"i8[2]{0.5,0} 4 6", "i32[] 0"}, {"i8[]{2,0} 3"}},
      {"maximum", Reduce{kMax}, {"f32[2,2] -inf -inf -2 -3", "i32[] 1"}, {"f32[2] -inf -2"}},
      {"minimum", Reduce{kMin}, {"i32[2,2] 4 1 2 3", "i32[] 0"}, {"i32[2] 2 1"}},
      {"NaN anywhere", Reduce{kMax}, {"f32[3,3] nan 1 2 1 nan 2 1 inf nan", "i32[] 1"},
       {"f32[3] nan"}},
      {"NaN anywhere", Reduce{kMin}, {"f16[3,3] nan 1 2 2 nan 1 1 -inf nan", "i32[] 1"},
       {"f16[3] nan"}},
      {"any", Reduce{kAny}, {"bool[2,2] 0 0 0 1", "i32[] 1"}, {"bool[2] 0 1"}},
      {"all", Reduce{kAll}, {"bool[2,2] 1 1 0 1", "i32[] 1"}, {"bool[2] 1 0"}},
      {"mean of nothing", Reduce{kMean}, {"f32[0,1]", "i32[] 0"}, {"f32[1] nan"}},
      {"product of nothing", Reduce{kProduct}, {"f32[0,1]", "i32[] 0"}, {"f32[1] 1"}},
      {"minimum of nothing", Reduce{kMin}, {"i64[0]", "i32[] 0"}, {"i64[] 9223372036854775807"}},
      {"axis", Reduce{}, {"f32[2]", "i32[] 1"}, {"f32[]"}, "out of range"},

      {"the first of equals", ArgReduce{}, {"f32[2,4] 1 7 7 2 3 3 3 3", "i32[] -1"},
       {"i32[2] 1 0"}},
      {"the first of equals, smallest", ArgReduce{false}, {"u8[3,2]{1,0} 5 2 1 2 1 2", "i64[1] 0"},
       {"i64[2] 1 0"}},
      {"the first NaN", ArgReduce{}, {"f32[2,4] inf nan 7 nan nan 1 nan 9", "i32[] 1"},
       {"i32[2] 1 0"}},
      {"the first NaN, smallest", ArgReduce{false}, {"f16[4] 1 -inf nan nan", "i32[] 0"},
       {"i32[] 2"}},
      {"int64 is exact", ArgReduce{}, {"i64[2] 9007199254740992 9007199254740993", "i32[] 0"},
       {"i32[] 1"}},
      {"nothing", ArgReduce{}, {"f32[0]", "i32[] 0"}, {"i32[]"}, "no element"},
      {"the earlier of equals", TopK{}, {"f32[2,4] 1 7 7 2 -3 -3 -3 -3", "i32[] 3"},
       {"f32[2,3] 7 7 2 -3 -3 -3", "i32[2,3] 1 2 3 0 1 2"}},
      {"the later of equals", TopK{true}, {"u8[4]{1,3} 1 7 7 2", "i32[] 2"},
       {"u8[2]{1,3} 7 7", "i16[2] 2 1"}},
      {"NaN is largest, zeros are equal", TopK{}, {"f32[4] inf -0 0 nan", "i32[] 4"},
       {"f32[4] nan inf 0 0", "i32[4] 3 0 1 2"}},
      {"k", TopK{}, {"f32[2]", "i32[] 3"}, {"f32[]", "i32[]"}, "k is 3"},
      {"narrow indexes", TopK{}, {"f32[200]", "i32[] 1"}, {"f32[]", "i8[]"}, "cannot hold 199"},
      {"in order of appearance", Unique{}, {"f32[5] 4 -1 4 0 -1"},
       {"f32[3] 4 -1 0", "i32[5] 0 1 0 2 1"}},
      {"the smallest", TopK{.smallest = true}, {"f32[4] nan 2 -1 2", "i32[] 3"},
       {"f32[3] -1 2 2", "i32[3] 2 1 3"}},
      {"sorted rows", Unique{true}, {"i32[3,2] 1 5 1 2 1 5"},
       {"i32[2,2] 1 2 1 5", "i64[3] 1 0 1", "i64[2] 1 0", "i64[2] 1 2"}},
      {"a zero pivot, and singular", Determinant{}, {"f32[2,2,2] 0 2 3 4 1 2 2 4"}, {"f32[2] -6 0"}},
      {"not square", Determinant{}, {"f32[2,3]"}, {"f32[]"}, "not square"},
      {"on and between", Bucketize{{0, 10}}, {"i32[4] -1 0 9 10"}, {"i32[4] 0 1 1 2"}},
      {"order", Bucketize{{1, 0}}, {"f32[1]"}, {"i32[]"}, "not sorted"},

      {"large inputs", Softmax{}, {"f32[3] 1000 1001 -inf"}, {"f32[3] 0.2689414 0.7310586 0"}},
      {"NaN fills its row", Softmax{}, {"f32[3,2] nan 1 1 nan 3 3"},
       {"f32[3,2] nan nan nan nan 0.5 0.5"}},
      {"beta and axis", Softmax{2, 0}, {"f32[2,2] 0 3 0.5 3"},
       {"f32[2,2] 0.2689414 0.5 0.7310586 0.5"}},
      {"log", Softmax{.log = true}, {"f32[2] 0 1000"}, {"f32[2] -1000 0"}},
      {"8-bit", Softmax{}, {"u8[2,2]{0.5,0} 0 2 0 255"}, {"u8[2,2]{0.00390625,0} 69 187 0 255"}},
      {"8-bit to 16", Softmax{}, {"i8[4]{1,0} -7"}, {"i16[4]{0.0000152587890625,-32768} -16384"}},
      {"8-bit log", Softmax{.log = true}, {"i8[2]{1,0} 3"}, {"i8[2]{0.0625,127} 116"}},
      {"scalar", Softmax{}, {"f32[]"}, {"f32[]"}, "out of range"},

      {"sorted, with a gap", SegmentReduce{}, {"f32[3,2]", "i32[3] 0 0 2"},
       {"f32[3,2] 2 4 0 0 4 5"}},
      {"unsorted", SegmentReduce{kMax}, {"i32[2,2] -5 6 -7 8", "i32[2,2] 1 -1 1 0", "i32[] 3"},
       {"i32[3] 8 -5 -2147483648"}},
      {"NaN", SegmentReduce{kMax}, {"f32[5] nan 1 1 nan 2", "i32[5] 0 0 1 1 2"},
       {"f32[3] nan nan 2"}},
      {"an empty minimum", SegmentReduce{kMin}, {"f32[1] 2", "i32[1] 0", "i32[] 2"},
       {"f32[2] 2 3.402823e38"}},
      {"order", SegmentReduce{}, {"f32[2]", "i32[2] 1 0"}, {"f32[]"}, "not sorted"},
      {"id", SegmentReduce{}, {"f32[1]", "i32[1] 2", "i32[] 2"}, {"f32[]"}, "not below"},
      {"products", Cumulative{CumulativeKind::kProduct}, {"i32[3] 2 3 4", "i32[] 0"},
       {"i32[3] 2 6 24"}},
      {"large exponents", Cumulative{CumulativeKind::kLogSumExp}, {"f32[3] -inf 900 900", "i32[] 0"},
       {"f32[3] -inf 900 900.69315"}},
      {"first axis", Cumulative{}, {"i32[3,2]", "i32[] 0"}, {"i32[3,2] 0 1 2 4 6 9"}},
      {"exclusive and reverse", Cumulative{.exclusive = true, .reverse = true},
       {"f32[3] 1 2 4", "i32[] -1"}, {"f32[3] 6 4 0"}},
      {"NaN", ReduceWindow{kMin},
       {"f32[4] 1 nan 2 3", "f32[] inf", "i64[1] 2", "i64[1] 1", "i64[1] 1"}, {"f32[3] nan nan 2"}},
      {"strided and dilated", ReduceWindow{},
       {"i32[2,5]", "i32[] 100", "i64[2] 2 2", "i64[2] 1 2", "i64[2] 1 2"}, {"i32[1,2] 114 122"}},
  };
  // clang-format on
}

}  // namespace neurun::core::ops
