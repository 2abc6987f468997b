// Operators that make, reshape, rearrange, index or reduce whole tensors.
#include <array>

#include "base/error.h"
#include "import/tflite/rows.h"
#include "ops/accumulate.h"
#include "ops/blocks.h"
#include "ops/compare.h"
#include "ops/diagonal.h"
#include "ops/gather.h"
#include "ops/generate.h"
#include "ops/join.h"
#include "ops/order.h"
#include "ops/pad.h"
#include "ops/rearrange.h"
#include "ops/reduce.h"
#include "ops/reshape.h"
#include "ops/slice.h"

namespace neurun::core::tflite {
namespace {

using ops::ReduceKind;

std::vector<std::int64_t> read_list(const Table& options, int slot) {
  const auto stored = options.vector<std::int32_t>(slot);
  return {stored.begin(), stored.end()};
}

// Old files give the shape as an option, and may have a second input that means nothing.
void import_reshape(OperatorImport& op) {
  const Table options = op.options(Options::kReshape);
  if (const ValueId shape = op.optional_input(1); shape != kOmitted) {
    const Value& value = op.graph().value(shape);
    const bool is_vector = !value.constant || value.type.shape.rank() == 1;
    if (!options.has(0) || (is_vector && is_integer(value.type.dtype))) {
      op.emit(ops::Reshape{});
      return;
    }
  }
  std::vector<std::int64_t> shape = read_list(options, 0);
  if (shape == std::vector<std::int64_t>{0}) shape.clear();  // How they wrote a scalar's shape.
  op.emit(ops::Reshape{}, {op.input(0), op.integers(shape)});
}

void import_squeeze(OperatorImport& op) {
  op.emit(ops::Squeeze{}, {op.input(0), op.integers(read_list(op.options(Options::kSqueeze), 0))});
}

void import_concatenation(OperatorImport& op) {
  enum Slot : std::uint8_t { kAxis, kActivation };
  const Table options = op.options(Options::kConcatenation);
  op.emit_clamped(ops::Concat{options.integer(kAxis)}, read_clamp(options, kActivation));
}

void import_split(OperatorImport& op) { op.emit(ops::Split{}, {op.input(1), op.input(0)}); }

void import_split_v(OperatorImport& op) {
  op.emit(ops::Split{}, {op.input(0), op.input(2), op.input(1)});
}

void import_mirror_pad(OperatorImport& op) {
  enum Mode : std::uint8_t { kReflect, kSymmetric };
  const std::uint8_t mode = op.options(Options::kMirrorPad).choice(0);
  require(mode <= kSymmetric, "its mode, {}, is unknown", mode);
  op.emit(ops::Pad{mode == kReflect ? ops::PadMode::kReflect : ops::PadMode::kSymmetric});
}

void import_strided_slice(OperatorImport& op) {
  enum Slot : std::uint8_t { kBegin, kEnd, kEllipsis, kNewAxis, kShrink, kOffset };
  const Table options = op.options(Options::kStridedSlice);
  const auto mask = [&](int slot) { return options.scalar<std::uint32_t>(slot); };
  op.emit(ops::StridedSlice{mask(kBegin), mask(kEnd), mask(kEllipsis), mask(kNewAxis),
                            mask(kShrink), options.flag(kOffset)});
}

/// An operation whose attributes are the integers in these slots of the operator's options.
template <class T, Options kOptions, int... kSlots>
void with_integers(OperatorImport& op) {
  const Table options = op.options(kOptions);
  op.emit(T{options.integer(kSlots)...});
}

template <ReduceKind kKind>
void reduction(OperatorImport& op) {
  op.emit(ops::Reduce{.kind = kKind, .keep_dims = op.options(Options::kReducer).flag(0)});
}

template <ReduceKind kKind>
void segment_reduction(OperatorImport& op) {
  op.emit(ops::SegmentReduce{kKind});
}

void import_cumsum(OperatorImport& op) {
  enum Slot : std::uint8_t { kExclusive, kReverse };
  const Table options = op.options(Options::kCumsum);
  op.emit(ops::Cumsum{options.flag(kExclusive), options.flag(kReverse)});
}

void import_reduce_window(OperatorImport& op) {
  constexpr std::array kKinds = {ReduceKind::kSum, ReduceKind::kProduct, ReduceKind::kMin,
                                 ReduceKind::kMax, ReduceKind::kAll,     ReduceKind::kAny};
  const auto function = op.options(Options::kReduceWindow).scalar<std::uint32_t>(0);
  require(function >= 1 && function <= kKinds.size(), "its function, {}, is unknown", function);
  op.emit(ops::ReduceWindow{kKinds.at(function - 1)});
}

constexpr std::array kTensorRows = {
    Row{"ARG_MAX", [](OperatorImport& op) { op.emit(ops::ArgReduce{.largest = true}); }},
    Row{"ARG_MIN", [](OperatorImport& op) { op.emit(ops::ArgReduce{.largest = false}); }},
    Row{"BATCH_TO_SPACE_ND", as_is<ops::BatchToSpace>},
    Row{"BROADCAST_ARGS", as_is<ops::BroadcastArgs>},
    Row{"BROADCAST_TO", as_is<ops::BroadcastTo>},
    Row{"CONCATENATION", import_concatenation},
    Row{"CUMSUM", import_cumsum},
    // A sparse constant is decoded wherever it is used, so nothing is left to do here.
    Row{"DENSIFY", [](OperatorImport& op) { op.emit_copy(); }},
    Row{"DEPTH_TO_SPACE", with_integers<ops::DepthToSpace, Options::kDepthToSpace, 0>},
    Row{"DILATE", as_is<ops::Dilate>},
    Row{"DYNAMIC_UPDATE_SLICE", as_is<ops::DynamicUpdateSlice>},
    Row{"EXPAND_DIMS", as_is<ops::ExpandDims>},
    Row{"FILL", as_is<ops::Fill>},
    Row{"GATHER", with_integers<ops::Gather, Options::kGather, 0, 1>},
    Row{"GATHER_ND", as_is<ops::GatherNd>},
    Row{"MATRIX_DIAG", as_is<ops::MatrixDiag>},
    Row{"MATRIX_SET_DIAG", as_is<ops::MatrixSetDiag>},
    Row{"MEAN", reduction<ReduceKind::kMean>},
    Row{"MIRROR_PAD", import_mirror_pad},
    Row{"ONE_HOT", with_integers<ops::OneHot, Options::kOneHot, 0>},
    Row{"PACK", with_integers<ops::Pack, Options::kPack, 1>},
    Row{"PAD", as_is<ops::Pad>},
    Row{"PADV2", as_is<ops::Pad>},
    Row{"RANGE", as_is<ops::Range>},
    Row{"RANK", as_is<ops::Rank>},
    Row{"REDUCE_ALL", reduction<ReduceKind::kAll>},
    Row{"REDUCE_ANY", reduction<ReduceKind::kAny>},
    Row{"REDUCE_MAX", reduction<ReduceKind::kMax>},
    Row{"REDUCE_MIN", reduction<ReduceKind::kMin>},
    Row{"REDUCE_PROD", reduction<ReduceKind::kProduct>},
    Row{"REDUCE_WINDOW", import_reduce_window},
    Row{"RESHAPE", import_reshape},
    Row{"REVERSE_SEQUENCE", with_integers<ops::ReverseSequence, Options::kReverseSequence, 0, 1>},
    Row{"REVERSE_V2", as_is<ops::Reverse>},
    Row{"SCATTER_ND", as_is<ops::ScatterNd>},
    Row{"SEGMENT_SUM", segment_reduction<ReduceKind::kSum>},
    Row{"SHAPE", as_is<ops::ShapeOf>},
    Row{"SLICE", as_is<ops::Slice>},
    Row{"SPACE_TO_BATCH_ND", as_is<ops::SpaceToBatch>},
    Row{"SPACE_TO_DEPTH", with_integers<ops::SpaceToDepth, Options::kSpaceToDepth, 0>},
    Row{"SPARSE_TO_DENSE", as_is<ops::SparseToDense>},
    Row{"SPLIT", import_split},
    Row{"SPLIT_V", import_split_v},
    Row{"SQUEEZE", import_squeeze},
    Row{"STRIDED_SLICE", import_strided_slice},
    Row{"SUM", reduction<ReduceKind::kSum>},
    Row{"TILE", as_is<ops::Tile>},
    Row{"TOPK_V2", as_is<ops::TopK>},
    Row{"TRANSPOSE", as_is<ops::Transpose>},
    Row{"UNIQUE", as_is<ops::Unique>},
    Row{"UNPACK", with_integers<ops::Unpack, Options::kUnpack, 1>},
    Row{"UNSORTED_SEGMENT_MAX", segment_reduction<ReduceKind::kMax>},
    Row{"UNSORTED_SEGMENT_MIN", segment_reduction<ReduceKind::kMin>},
    Row{"UNSORTED_SEGMENT_PROD", segment_reduction<ReduceKind::kProduct>},
    Row{"UNSORTED_SEGMENT_SUM", segment_reduction<ReduceKind::kSum>},
    Row{"WHERE", as_is<ops::Where>},
    Row{"ZEROS_LIKE", as_is<ops::ZerosLike>},
};

}  // namespace

std::span<const Row> tensor_rows() { return kTensorRows; }

}  // namespace neurun::core::tflite
