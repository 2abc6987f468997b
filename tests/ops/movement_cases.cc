#include "ops/cases.h"
#include "ops/tensor/join.h"
#include "ops/tensor/pad.h"
#include "ops/tensor/rearrange.h"
#include "ops/tensor/reshape.h"
#include "ops/tensor/slice.h"

namespace neurun::core::ops {

std::vector<Case> movement_cases() {
  // clang-format off
  return {
      {"the rest", Reshape{}, {"i8[2,3]", "i32[2] 3 -1"}, {"i8[3,2]"}},
      {"to a scalar", Reshape{}, {"str[1] a", "i32[0]"}, {"str[] a"}},
      {"empty", Reshape{}, {"f32[0,6]", "i32[3] 0 -1 2"}, {"f32[0,3,2]"}},
      {"empty rest", Reshape{}, {"f32[0,6]", "i32[2] -1 2"}, {"f32[0,2]"}},
      {"count", Reshape{}, {"f32[6]", "i32[2] 4 -1"}, {"f32[]"}, "cannot become"},
      {"two unknowns", Reshape{}, {"f32[1]", "i32[2] -1 -1"}, {"f32[]"}, "more than one"},
      {"overflow", Reshape{}, {"f32[0]", "i64[2] 4294967296"}, {"f32[]"}, "over the limit"},
      {"all", Squeeze{}, {"f32[1,2,1]"}, {"f32[2]"}},
      {"chosen", Squeeze{}, {"f32[1,2,1]", "i32[1] -1"}, {"f32[1,2]"}},
      {"extent", Squeeze{}, {"f32[1,2]", "i32[1] 1"}, {"f32[]"}, "cannot be squeezed"},
      {"last", ExpandDims{}, {"f32[2]", "i32[] -1"}, {"f32[2,1]"}},

      {"with an empty part", Concat{-1}, {"i16[2,1] 8 9", "i16[2,0]", "i16[2,2]"},
       {"i16[2,3] 8 0 1 9 2 3"}},
      {"by real value", Concat{}, {"u8[1]{1,0} 10", "u8[2]{4,2} 7 255"}, {"u8[3]{2,0} 5 10 255"}},
      {"shapes", Concat{}, {"f32[1,2]", "f32[1,3]"}, {"f32[]"}, "must have"},
      {"middle", Pack{1}, {"c64[2] 1 2 3 4", "c64[2] 5 6 7 8"}, {"c64[2,2] 1 2 5 6 3 4 7 8"}},
      {"equal", Split{}, {"f32[2,2]", "i32[] 1"}, {"f32[2,1] 0 2", "f32[2,1] 1 3"}},
      {"sizes", Split{}, {"f32[3]", "i32[] 0", "i32[3] 1 -1 0"},
       {"f32[1] 0", "f32[2] 1 2", "f32[0]"}},
      {"unequal", Split{}, {"f32[3]", "i32[] 0"}, {"f32[]", "f32[]"}, "equal parts"},
      {"sizes", Split{}, {"f32[3]", "i32[] 0", "i32[2] 1 1"}, {"f32[]", "f32[]"}, "leave 1"},
      {"last", Unpack{-1}, {"str[2,2] a b c d"}, {"str[2] a c", "str[2] b d"}},
      {"count", Unpack{}, {"f32[3]"}, {"f32[]"}, "must have 3"},

      {"the zero point", Pad{}, {"i8[1,2]{1,-5} 1 2", "i32[2,2] 1 0 0 1"},
       {"i8[2,3]{1,-5} -5 -5 -5 1 2 -5"}},
      {"a value round nothing", Pad{}, {"f32[0]", "i64[1,2] 1 1", "f32[] 7"}, {"f32[2] 7 7"}},
      {"reflect, with corners", Pad{PadMode::kReflect}, {"i32[2,3]", "i32[2,2] 1 0 2 1"},
       {"i32[3,6] 5 4 3 4 5 4 2 1 0 1 2 1 5 4 3 4 5 4"}},
      {"symmetric", Pad{PadMode::kSymmetric}, {"i32[2]", "i32[1,2] 2 1"}, {"i32[5] 1 0 0 1 1"}},
      {"too wide", Pad{PadMode::kReflect}, {"i32[2]", "i32[1,2] 2 0"}, {"i32[]"}, "too short"},
      {"negative", Pad{}, {"i32[2]", "i32[1,2] -1 0"}, {"i32[]"}, "negative"},

      {"to the end", Slice{}, {"i32[3,3]", "i32[2] 1 1", "i64[2] -1 1"}, {"i32[2,1] 4 7"}},
      {"past the end", Slice{}, {"i32[3]", "i64[1] 1", "i64[1] 9223372036854775807"}, {"i32[]"},
       "do not fit"},
      {"shrinking from the end", StridedSlice{.shrink_mask = 1},
       {"i32[3]", "i32[1] -1", "i32[1] 0", "i32[1] 1"}, {"i32[] 2"}},
      {"shrinking the second axis", StridedSlice{1, 1, 0, 0, 2},
       {"i32[2,3]", "i32[2] 0 -2", "i32[2] 0 0", "i32[2] 1"}, {"i32[2] 1 4"}},
      {"backwards, clamped", StridedSlice{}, {"i32[5]", "i32[1] 100", "i32[1] -100", "i32[1] -2"},
       {"i32[3] 4 2 0"}},
      {"backwards, masked", StridedSlice{1, 1}, {"i32[2,2]", "i32[1] 0", "i32[1] 0", "i32[1] -1"},
       {"i32[2,2] 2 3 0 1"}},
      {"ellipsis and new axis", StridedSlice{0, 0, 2, 1},
       {"i32[2,1,2]", "i32[3] 0 0 1", "i32[3] 0 0 2", "i32[3] 1"}, {"i32[1,2,1,1] 1 3"}},
      {"offset", StridedSlice{.end_is_offset = true},
       {"i32[5]", "i32[1] -3", "i32[1] 2", "i32[1] 1"}, {"i32[2] 2 3"}},
      {"empty", StridedSlice{}, {"i32[5]", "i32[1] 3", "i32[1] 1", "i32[1] 1"}, {"i32[0]"}},
      {"an extreme stride", StridedSlice{1, 1},
       {"i32[3,2]", "i64[1] 0", "i64[1] 0", "i64[1] -9223372036854775808"}, {"i32[1,2] 4 5"}},
      {"stride", StridedSlice{}, {"i32[5]", "i32[1] 0", "i32[1] 1", "i32[1] 0"}, {"i32[]"},
       "is zero"},
      {"shrunk index", StridedSlice{.shrink_mask = 1},
       {"i32[3]", "i32[1] 3", "i32[1] 4", "i32[1] 1"}, {"i32[]"}, "out of range"},
      {"entries", StridedSlice{}, {"i32[3]", "i32[2] 0", "i32[2] 1", "i32[2] 1"}, {"i32[]"},
       "too many"},
      {"clamped", DynamicUpdateSlice{}, {"i32[2,3]", "i32[1,2] 8 9", "i32[2] -4 7"},
       {"i32[2,3] 0 8 9 3 4 5"}},
      {"size", DynamicUpdateSlice{}, {"i32[2]", "i32[3]", "i32[1] 0"}, {"i32[]"}, "does not fit"},

      {"rotation", Transpose{}, {"i8[2,2,3]", "i32[3] -1 0 1"},
       {"i8[3,2,2] 0 3 6 9 1 4 7 10 2 5 8 11"}},
      {"reversed", Transpose{}, {"f64[2,3]"}, {"f64[3,2] 0 3 1 4 2 5"}},
      {"repeated axis", Transpose{}, {"i8[2,2]", "i32[2] 1 -1"}, {"i8[]"}, "named twice"},
      {"two axes", Reverse{}, {"i8[2,2,2]", "i32[2] 0 -1"}, {"i8[2,2,2] 5 4 7 6 1 0 3 2"}},
      {"steps first", ReverseSequence{0, 1}, {"i32[3,2]", "i64[2] 3 2"}, {"i32[3,2] 4 3 2 1 0 5"}},
      {"length", ReverseSequence{}, {"i32[1,2]", "i32[1] 3"}, {"i32[]"}, "does not fit"},
      {"both axes", Tile{}, {"i8[2,1]", "i32[2] 2 2"}, {"i8[4,2] 0 0 1 1 0 0 1 1"}},
      {"zero times", Tile{}, {"i8[2]", "i32[1] 0"}, {"i8[0]"}},
      {"overflow", Tile{}, {"i8[4]", "i64[1] 4611686018427387904"}, {"i8[]"}, "overflows"},
      {"a new axis", BroadcastTo{}, {"i8[2,1]", "i32[3] 2 2 2"}, {"i8[2,2,2] 0 0 1 1 0 0 1 1"}},
      {"shrinking", BroadcastTo{}, {"i8[2]", "i32[1] 1"}, {"i8[]"}, "does not broadcast"},
      {"both axes", Dilate{}, {"i8[2,2]", "i32[2] 2 2", "i8[] 9"}, {"i8[3,3] 0 9 1 9 9 9 2 9 3"}},
      {"two groups", ChannelShuffle{2}, {"i8[1,6]"}, {"i8[1,6] 0 3 1 4 2 5"}},
      {"groups", ChannelShuffle{4}, {"i8[6]"}, {"i8[]"}, "do not make"},
  };
  // clang-format on
}

}  // namespace neurun::core::ops
