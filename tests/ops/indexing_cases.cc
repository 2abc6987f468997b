#include "ops/cases.h"
#include "ops/tensor/diagonal.h"
#include "ops/tensor/gather.h"
#include "ops/tensor/generate.h"
#include "ops/tensor/indexed_slices.h"
#include "ops/tensor/sequence.h"
#include "ops/tensor/update.h"

namespace neurun::core::ops {

std::vector<Case> indexing_cases() {
  const SliceAxes rows{.within = {1}, .dropped = {0}, .indexed = {0}, .vector_axis = 1};
  const SliceAxes runs{.within = {1}, .indexed = {0}, .vector_axis = 1};
  // A list of one scalar of uint8, which is 7.
  const std::string_view seven = "u8[24] 5 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 7 0 0 0 0 0 0 0";
  // clang-format off
  return {
      {"columns", Gather{-1}, {"i32[2,3]", "i64[2] 2 0"}, {"i32[2,2] 2 0 5 3"}},
      {"a scalar index", Gather{}, {"str[2,2] a b c d", "i16[] 1"}, {"str[2] c d"}},
      {"batches", Gather{2, 1}, {"i32[2,2,2]", "i32[2,1] 1 0"}, {"i32[2,2,1] 1 3 4 6"}},
      {"negative batch_dims", Gather{1, -1}, {"i32[2,2]", "i32[2,1] 1 0"}, {"i32[2,1] 1 2"}},
      {"past the end", Gather{}, {"i32[2]", "i32[] 2"}, {"i32[]"}, "index 2 is out of range"},
      {"negative", Gather{}, {"i32[2]", "i32[] -1"}, {"i32[]"}, "index -1 is out of range"},
      {"batches", Gather{1, 1}, {"i32[2,2]", "i32[3,1] 0"}, {"i32[]"}, "do not share"},
      {"rows", GatherNd{}, {"i32[2,2,2]", "i32[2,2] 1 0 0 1"}, {"i32[2,2] 4 5 2 3"}},
      {"no indexes in a row", GatherNd{}, {"i32[2]", "i32[2,0]"}, {"i32[2,2] 0 1 0 1"}},
      {"each axis is checked", GatherNd{}, {"i32[2,2]", "i32[2] 0 2"}, {"i32[]"}, "out of range"},
      {"batches, from the end", GatherNd{1, true}, {"i32[2,3]", "i64[2,1] -1 0"}, {"i32[2] 2 3"}},
      {"batches", GatherNd{1}, {"i32[2,3]", "i64[3,1] 0"}, {"i32[]"}, "do not fit"},
      {"fewer rows", GatherElements{1}, {"i32[3,3]", "i64[2,2] 2 -3 1 1"}, {"i32[2,2] 2 0 4 4"}},
      {"more rows", GatherElements{1}, {"i32[1,3]", "i64[2,1] 0"}, {"i32[]"}, "do not fit"},
      {"the last row stays", UpdateNd{}, {"f32[3,2] 9", "i64[2,1] -1 2", "f32[2,2]"},
       {"f32[3,2] 9 9 9 9 2 3"}},
      {"no updates", UpdateNd{}, {"str[2] a b", "i64[0,1]", "str[0]"}, {"str[2] a b"}},
      {"a mean has the old element", UpdateNd{ReduceKind::kMean},
       {"i32[2] -4 5", "i64[2,1] 0 0", "i32[2] 1 2"}, {"i32[2] -1 5"}},
      {"products", UpdateElements{0, ReduceKind::kProduct},
       {"f32[2,2] 2", "i32[2,2] 1 0 1 1", "f32[2,2] 3 4 5 6"}, {"f32[2,2] 2 8 30 12"}},
      {"index", UpdateElements{}, {"f32[2]", "i32[1] 2", "f32[1]"}, {"f32[]"}, "out of range"},
      {"one item", SequenceOf{}, {"u8[] 7"}, {seven}},
      {"one item", SequenceSplit{0, true}, {"u8[1] 7"}, {seven}},
      {"sizes", SequenceSplit{}, {"u8[3]", "i64[2] 1 1"}, {"u8[]"}, "add up to 2"},
      {"into an empty list", SequenceInsert{}, {"u8[0]", "i32[] 0", "u8[] 7"}, {seven}},
      {"type", SequenceInsert{}, {seven, "-", "f32[] 7"}, {"u8[]"}, "holds uint8"},
      {"the only item", SequenceErase{}, {seven, "i64[] -1"}, {"u8[0]"}},
      {"the last item", SequenceAt{}, {seven, "i64[] -1"}, {"u8[] 7"}},
      {"position", SequenceAt{}, {seven, "i64[] 1"}, {"u8[]"}, "out of range"},
      {"one item", SequenceLength{}, {seven}, {"i64[] 1"}},
      {"other bytes", SequenceLength{}, {"u8[16] 9"}, {"i64[]"}, "holds no list"},
      {"a new axis", SequenceJoin{0, true}, {seven}, {"u8[1] 7"}},
      {"repeats add up", ScatterNd{}, {"i32[3,1] 2 0 2", "f32[3,2]", "i32[2] 3 2"},
       {"f32[3,2] 2 3 0 0 4 6"}},
      {"index", ScatterNd{}, {"i32[1,1] 3", "f32[1]", "i32[1] 3"}, {"f32[]"}, "out of range"},
      {"updates", ScatterNd{}, {"i32[1,1] 0", "f32[2]", "i32[1] 3"}, {"f32[]"}, "must have [1]"},
      {"starts are clamped", GatherSlices{rows, {1, 2}}, {"i32[3,2]", "i32[3] 1 -4 9"},
       {"i32[3,2] 2 3 0 1 4 5"}},
      {"overlapping", GatherSlices{runs, {2}}, {"str[3] a b c", "i64[2,1] 1 0"},
       {"str[2,2] b c a b"}},
      {"extents", GatherSlices{rows, {1, 3}}, {"i32[3,2]", "i32[1] 0"}, {"i32[]"}, "do not fit"},
      {"components", GatherSlices{rows, {1, 2}}, {"i32[3,2]", "i32[1,2]"}, {"i32[]"}, "1 axes"},
      {"the last row stays", ScatterSlices{rows}, {"f32[3,2] 9", "i32[3] 2 5 2", "f32[3,2]"},
       {"f32[3,2] 9 9 9 9 4 5"}},
      {"parts outside are dropped", ScatterSlices{runs, ReduceKind::kSum},
       {"i32[4] 10", "i32[2,1] -1 2", "i32[2,3]"}, {"i32[4] 11 12 13 14"}},
      {"NaN", ScatterSlices{runs, ReduceKind::kMax},
       {"f32[5] 1 nan 1 1 1", "i32[1,1] 0", "f32[1,5] nan 2 2 0 nan"}, {"f32[5] nan nan 2 1 nan"}},
      {"stack", ScatterSlices{rows}, {"f32[3,2]", "i32[3]", "f32[2,2]"}, {"f32[]"}, "have [3,2]"},
      {"a matrix", SparseToDense{}, {"i32[2,2] 0 1 1 0", "i32[2] 2 2", "f32[2] 5 6", "f32[] -1"},
       {"f32[2,2] -1 5 6 -1"}},
      {"one value", SparseToDense{}, {"i64[2] 0 2", "i32[1] 3", "i8[] 5", "i8[] 0"},
       {"i8[3] 5 0 5"}},
      {"index", SparseToDense{}, {"i32[] 3", "i32[1] 3", "i8[]", "i8[]"}, {"i8[]"}, "out of range"},
      {"batches", MatrixDiag{}, {"i32[2,2] 1 2 3 4"}, {"i32[2,2,2] 1 0 0 2 3 0 0 4"}},
      {"wide", MatrixSetDiag{}, {"i32[2,3]", "i32[2] 8 9"}, {"i32[2,3] 8 1 2 3 9 5"}},
      {"tall", MatrixSetDiag{}, {"i32[3,2]", "i32[2] 8 9"}, {"i32[3,2] 8 1 2 9 4 5"}},

      {"empty", ShapeOf{}, {"f32[2,0]"}, {"i64[2] 2 0"}},
      {"too large", ShapeOf{}, {"f32[4294967296,0]"}, {"i32[]"}, "cannot hold"},
      {"matrix", Rank{}, {"f32[2,3]"}, {"i32[] 2"}},
      {"quantized", ZerosLike{}, {"u8[2]{1,7}"}, {"u8[2]{1,7} 7 7"}},
      {"ranks differ", BroadcastArgs{}, {"i32[3] 2 1 3", "i32[2] 4 1"}, {"i32[3] 2 4 3"}},
      {"strings", Fill{}, {"i32[1] 2", "str[] a"}, {"str[2] a a"}},
      {"negative", Fill{}, {"i32[1] -1", "f32[]"}, {"f32[]"}, "negative extent"},
      {"downwards", Range{}, {"i32[] 5", "i32[] 0", "i32[] -2"}, {"i32[3] 5 3 1"}},
      {"floats", Range{}, {"f32[] 0", "f32[] 0.3", "f32[] 0.1"}, {"f32[3] 0 0.1 0.2"}},
      {"the widest", Range{},
       {"i64[] -9223372036854775808", "i64[] 9223372036854775807", "i64[] 9223372036854775807"},
       {"i64[3] -9223372036854775808 -1 9223372036854775806"}},
      {"away from the limit", Range{true}, {"i32[] 5", "i32[] 0", "i32[] 1"}, {"i32[0]"}},
      {"no step", Range{}, {"i32[] 0", "i32[] 1", "i32[] 0"}, {"i32[]"}, "do not lead"},
      {"no end", Range{}, {"f32[] 0", "f32[] inf", "f32[] 1"}, {"f32[]"}, "no end"},
      {"last axis", OneHot{}, {"i32[3] 1 -1 2", "i32[] 2", "f32[] 5", "f32[] 0"},
       {"f32[3,2] 0 5 0 0 0 0"}},
      {"first axis", OneHot{0}, {"i64[3] 1 0 1", "i32[] 2", "bool[] 1", "bool[] 0"},
       {"bool[2,3] 0 1 0 1 0 1"}},
  };
  // clang-format on
}

}  // namespace neurun::core::ops
