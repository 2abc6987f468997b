// Operators that make, reshape, rearrange, index or reduce whole tensors.
#include <array>

#include "base/error.h"
#include "import/tflite/mappings/mappings.h"
#include "ops/math/accumulate.h"
#include "ops/math/compare.h"
#include "ops/math/order.h"
#include "ops/math/reduce.h"
#include "ops/tensor/blocks.h"
#include "ops/tensor/diagonal.h"
#include "ops/tensor/gather.h"
#include "ops/tensor/generate.h"
#include "ops/tensor/join.h"
#include "ops/tensor/pad.h"
#include "ops/tensor/rearrange.h"
#include "ops/tensor/reshape.h"
#include "ops/tensor/slice.h"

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
  const bool has_shape_option = options.has(0);
  if (const ValueId shape = op.optional_input(1); shape != kOmitted) {
    const Value& value = op.graph().value(shape);
    const bool is_vector = !value.constant || value.type.shape.rank() == 1;
    if (!has_shape_option || (is_vector && is_integer(value.type.dtype))) {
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

template <class T, Options kOptions>
void import_packing(OperatorImport& op) {
  enum Slot : std::uint8_t { kCount, kAxis };
  const Table options = op.options(kOptions);
  options.pass_over({kCount});  // The tensors tell it.
  op.emit(T{options.integer(kAxis)});
}

/// As in LiteRT, the type that the options give to indexes counts for more than the tensor's.
void read_index_type(OperatorImport& op, Options kind, std::size_t output = 0) {
  enum Type : std::uint8_t { kInt32 = 2, kInt64 = 4 };
  const std::uint8_t type = op.options(kind).choice(0);
  if (type == kInt32 || type == kInt64) {
    static_cast<void>(op.output_as(output, type == kInt32 ? DType::kInt32 : DType::kInt64));
  }
}

template <Options kOptions>
void import_arg_reduce(OperatorImport& op) {
  read_index_type(op, kOptions);
  op.emit(ops::ArgReduce{.largest = kOptions == Options::kArgMax});
}

void import_shape(OperatorImport& op) {
  read_index_type(op, Options::kShape);
  op.emit(ops::ShapeOf{});
}

void import_unique(OperatorImport& op) {
  read_index_type(op, Options::kUnique, 1);
  op.emit(ops::Unique{});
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
  op.emit(
      ops::Cumulative{.exclusive = options.flag(kExclusive), .reverse = options.flag(kReverse)});
}

void import_reduce_window(OperatorImport& op) {
  constexpr std::array kKinds = {ReduceKind::kSum, ReduceKind::kProduct, ReduceKind::kMin,
                                 ReduceKind::kMax, ReduceKind::kAll,     ReduceKind::kAny};
  const auto function = op.options(Options::kReduceWindow).scalar<std::uint32_t>(0);
  require(function >= 1 && function <= kKinds.size(), "its function, {}, is unknown", function);
  op.emit(ops::ReduceWindow{kKinds.at(function - 1)});
}

constexpr std::array kTensorMappings = {
    Mapping{"ARG_MAX", import_arg_reduce<Options::kArgMax>},
    Mapping{"ARG_MIN", import_arg_reduce<Options::kArgMin>},
    Mapping{"BATCH_TO_SPACE_ND", as_is<ops::BatchToSpace>},
    Mapping{"BROADCAST_ARGS", as_is<ops::BroadcastArgs>},
    Mapping{"BROADCAST_TO", as_is<ops::BroadcastTo>},
    Mapping{"CONCATENATION", import_concatenation},
    Mapping{"CUMSUM", import_cumsum},
    // A sparse constant is decoded wherever it is used, so nothing is left to do here.
    Mapping{"DENSIFY", [](OperatorImport& op) { op.emit_copy(op.input(0)); }},
    Mapping{"DEPTH_TO_SPACE", with_integers<ops::DepthToSpace, Options::kDepthToSpace, 0>},
    Mapping{"DILATE", as_is<ops::Dilate>},
    Mapping{"DYNAMIC_UPDATE_SLICE", as_is<ops::DynamicUpdateSlice>},
    Mapping{"EXPAND_DIMS", as_is<ops::ExpandDims>},
    Mapping{"FILL", as_is<ops::Fill>},
    Mapping{"GATHER", with_integers<ops::Gather, Options::kGather, 0, 1>},
    Mapping{"GATHER_ND", as_is<ops::GatherNd>},
    Mapping{"MATRIX_DIAG", as_is<ops::MatrixDiag>},
    Mapping{"MATRIX_SET_DIAG", as_is<ops::MatrixSetDiag>},
    Mapping{"MEAN", reduction<ReduceKind::kMean>},
    Mapping{"MIRROR_PAD", import_mirror_pad},
    Mapping{"ONE_HOT", with_integers<ops::OneHot, Options::kOneHot, 0>},
    Mapping{"PACK", import_packing<ops::Pack, Options::kPack>},
    Mapping{"PAD", as_is<ops::Pad>},
    Mapping{"PADV2", as_is<ops::Pad>},
    Mapping{"RANGE", as_is<ops::Range>},
    Mapping{"RANK", as_is<ops::Rank>},
    Mapping{"REDUCE_ALL", reduction<ReduceKind::kAll>},
    Mapping{"REDUCE_ANY", reduction<ReduceKind::kAny>},
    Mapping{"REDUCE_MAX", reduction<ReduceKind::kMax>},
    Mapping{"REDUCE_MIN", reduction<ReduceKind::kMin>},
    Mapping{"REDUCE_PROD", reduction<ReduceKind::kProduct>},
    Mapping{"REDUCE_WINDOW", import_reduce_window},
    Mapping{"RESHAPE", import_reshape},
    Mapping{"REVERSE_SEQUENCE",
            with_integers<ops::ReverseSequence, Options::kReverseSequence, 0, 1>},
    Mapping{"REVERSE_V2", as_is<ops::Reverse>},
    Mapping{"SCATTER_ND", as_is<ops::ScatterNd>},
    Mapping{"SEGMENT_SUM", segment_reduction<ReduceKind::kSum>},
    Mapping{"SHAPE", import_shape},
    Mapping{"SLICE", as_is<ops::Slice>},
    Mapping{"SPACE_TO_BATCH_ND", as_is<ops::SpaceToBatch>},
    Mapping{"SPACE_TO_DEPTH", with_integers<ops::SpaceToDepth, Options::kSpaceToDepth, 0>},
    Mapping{"SPARSE_TO_DENSE", as_is<ops::SparseToDense>},
    Mapping{"SPLIT", import_split},
    Mapping{"SPLIT_V", import_split_v},
    Mapping{"SQUEEZE", import_squeeze},
    Mapping{"STRIDED_SLICE", import_strided_slice},
    Mapping{"SUM", reduction<ReduceKind::kSum>},
    Mapping{"TILE", as_is<ops::Tile>},
    Mapping{"TOPK_V2", as_is<ops::TopK>},
    Mapping{"TRANSPOSE", as_is<ops::Transpose>},
    Mapping{"UNIQUE", import_unique},
    Mapping{"UNPACK", import_packing<ops::Unpack, Options::kUnpack>},
    Mapping{"UNSORTED_SEGMENT_MAX", segment_reduction<ReduceKind::kMax>},
    Mapping{"UNSORTED_SEGMENT_MIN", segment_reduction<ReduceKind::kMin>},
    Mapping{"UNSORTED_SEGMENT_PROD", segment_reduction<ReduceKind::kProduct>},
    Mapping{"UNSORTED_SEGMENT_SUM", segment_reduction<ReduceKind::kSum>},
    Mapping{"WHERE", as_is<ops::Where>},
    Mapping{"ZEROS_LIKE", as_is<ops::ZerosLike>},
};

}  // namespace

std::span<const Mapping> tensor_mappings() { return kTensorMappings; }

}  // namespace neurun::core::tflite
