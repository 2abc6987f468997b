// Operations that move, select or make elements without computing.
#include <array>
#include <cstring>
#include <utility>

#include "import/nnapi/mappings/mappings.h"
#include "ops/convert/convert.h"
#include "ops/tensor/gather.h"
#include "ops/tensor/generate.h"
#include "ops/tensor/join.h"
#include "ops/tensor/pad.h"
#include "ops/tensor/rearrange.h"
#include "ops/tensor/reshape.h"
#include "ops/tensor/slice.h"

namespace neurun::nnapi {
namespace {

constexpr Types kRealTypes = kFloats | kQ8;
constexpr Types kMovableTypes = kRealTypes | kI32;

/// For an operation whose inputs are those of its IR operation.
template <class Op>
void as_it_is(Translation& t) {
  t.expect_same_quantization();
  t.add(Op{}, t.inputs(0, t.input_count()));
}

void check_same_encoding(const OperationView& operation, std::size_t input) {
  const OperandType& output = operation.output_type();
  require(!kQ8.has(output.code) || output.same_encoding(operation.input_type(input)),
          "input {} must have the scale and zero point of the output", input);
}

void check_keeps_rank(const OperationView& operation) {
  check_same_encoding(operation, 0);
  const Dimensions unknown(operation.input_type(0).rank());
  require(merge(unknown, operation.output_type().dimensions).has_value(),
          "the output must have the rank of the input");
}

void check_dimensions(const OperationView& operation, std::size_t input, const Dimensions& wanted) {
  require(merge(operation.input_type(input).dimensions, wanted).has_value(),
          "input {} cannot be {}", input, operation.input_type(input));
}

void concatenation(Translation& t) {
  const std::size_t parts = t.input_count() - 1;
  t.add_in_float32(ops::Concat{.axis = t.integer(parts)}, t.inputs(0, parts));
}

void split(Translation& t) {
  require(std::cmp_equal(t.integer(2), t.output_count()), "it splits into {} but has {} outputs",
          t.integer(2), t.output_count());
  for (std::size_t i = 0; i < t.output_count(); ++i) t.expect_same_quantization(0, i);
  t.add(ops::Split{}, t.inputs(0, 2));
}

void pack(Translation& t) {
  require(t.integer(0) >= 0, "the axis is negative");
  t.add(ops::Pack{.axis = t.integer(0)}, t.inputs(1, t.input_count()));
}

void check_pack(const OperationView& pack) {
  std::size_t output_rank = pack.output_type().rank();
  for (std::size_t i = 1; i < pack.input_count(); ++i) {
    check_same_encoding(pack, i);
    const std::size_t rank = pack.input_type(i).rank();
    if (rank == 0) continue;
    require(output_rank == 0 || output_rank == rank + 1, "input {} cannot have rank {}", i, rank);
    output_rank = rank + 1;
  }
}

void squeeze(Translation& t) {
  t.expect_same_quantization();
  t.add(ops::Squeeze{}, {t.input(0), t.optional_input(1)}, {t.at_least_1d_output()});
}

void transpose(Translation& t) {
  t.expect_same_quantization();
  t.add(ops::Transpose{}, {t.input(0), t.optional_input(1)});
}

void channel_shuffle(Translation& t) {
  t.expect_same_quantization();
  t.add(ops::ChannelShuffle{.groups = t.integer(1), .axis = t.integer(2)}, {t.input(0)});
}

void gather(Translation& t) {
  t.expect_same_quantization();
  t.add(ops::Gather{.axis = t.integer(1)}, {t.input(0), t.input(2)});
}

void pad(Translation& t) {
  t.expect_same_quantization();
  std::vector<ValueId> inputs = t.inputs(0, t.input_count());
  if (inputs.size() == 3 && kQ8.has(t.input_type(0).code)) {
    const ValueId stored = t.temporary_like(inputs[0]);
    t.add(ops::Cast{}, {std::exchange(inputs[2], stored)}, {stored});
  }
  t.add_in_float32(ops::Pad{}, std::move(inputs));
}

void mirror_pad(Translation& t) {
  const std::int32_t mode = t.integer(2);
  require(mode == 0 || mode == 1, "the mode is {} but must be 0 or 1", mode);
  t.add(ops::Pad{.mode = mode == 0 ? ops::PadMode::kReflect : ops::PadMode::kSymmetric},
        t.inputs(0, 2));
}

void check_mirror_pad(const OperationView& pad) {
  check_keeps_rank(pad);
  check_dimensions(pad, 1, {static_cast<std::uint32_t>(pad.input_type(0).rank()), 2});
}

void check_reverse(const OperationView& reverse) {
  check_keeps_rank(reverse);
  check_dimensions(reverse, 1, {1});
}

std::vector<std::int64_t> shrunk_axes(const Translation& t) {
  const auto mask = static_cast<std::uint32_t>(t.integer(6));
  const std::size_t rank = t.input_type(0).rank();
  const auto& strides = t.fact(3).value;
  std::vector<std::int64_t> axes;
  for (std::size_t axis = 0; axis < (rank != 0 ? rank : 4); ++axis) {
    if ((mask >> axis & 1U) == 0) continue;
    axes.push_back(static_cast<std::int64_t>(axis));
    if (!strides) continue;
    std::int32_t stride = 0;
    std::memcpy(&stride, strides->slice(axis * sizeof stride, sizeof stride).data(), sizeof stride);
    require(stride > 0, "axis {} is shrunk, so its stride must be positive", axis);
  }
  return axes;
}

/// A shrunk axis must be sliced to one element, which Squeeze checks and the IR's own mask does
/// not.
void strided_slice(Translation& t) {
  t.expect_same_quantization();
  const ops::StridedSlice op{.begin_mask = static_cast<std::uint32_t>(t.integer(4)),
                             .end_mask = static_cast<std::uint32_t>(t.integer(5))};
  ValueId result = t.output();
  if (const auto axes = shrunk_axes(t); !axes.empty()) {
    result = t.followed_by(ops::Squeeze{}, t.temporary_like(result), {t.graph().add_integers(axes)},
                           t.at_least_1d_output());
  }
  t.add(op, t.inputs(0, 4), {result});
}

void rank(Translation& t) {
  t.add(ops::Rank{}, {t.input(0)});
  const std::array known = {static_cast<std::int32_t>(t.input_type(0).rank())};
  if (known[0] != 0) t.settle_output(core::SharedBytes::copy_of<std::int32_t>(known));
}

void add_shape_mappings(OperationTable& table) {
  table.add(ANEURALNETWORKS_RESHAPE, kMovableTypes, {kT.up_to(4), kI32}, {kT},
            as_it_is<ops::Reshape>);
  table.add(ANEURALNETWORKS_SQUEEZE, kRealTypes, {kT.up_to(4), kI32}, {kT}, squeeze);
  table.add(ANEURALNETWORKS_EXPAND_DIMS, kMovableTypes, {kT, kInt}, {kT},
            as_it_is<ops::ExpandDims>);
  table.add(ANEURALNETWORKS_RANK, kAnyTensor, {kT}, {kInt}, rank);
  const Slot shape = Slot(kI32).rank(1);
  const auto fill = [](Translation& t) { t.add(ops::Fill{}, t.inputs(0, 2)); };
  table.add(ANEURALNETWORKS_FILL, kF32, {shape, kFloat}, {kT}, fill);
  table.add(ANEURALNETWORKS_FILL, kF16, {shape, kHalf}, {kT}, fill);
  table.add(ANEURALNETWORKS_FILL, kI32, {shape, kInt}, {kT}, fill);
}

}  // namespace

void add_movement_mappings(OperationTable& table) {
  add_shape_mappings(table);
  const Slot small = kT.up_to(4);
  table.add(ANEURALNETWORKS_CONCATENATION, kRealTypes, {small * Slot::kMany, kInt}, {kT},
            concatenation);
  table.add(ANEURALNETWORKS_SPLIT, kMovableTypes, {kT, kInt, kInt}, {kT * Slot::kMany}, split);
  table.add(ANEURALNETWORKS_PACK, kMovableTypes, {kInt, kT * Slot::kMany}, {kT}, pack, check_pack);
  table.add(ANEURALNETWORKS_TRANSPOSE, kRealTypes, {small, kI32}, {kT}, transpose);
  table.add(ANEURALNETWORKS_CHANNEL_SHUFFLE, kRealTypes, {small, kInt, kInt}, {kT},
            channel_shuffle);
  table.add(ANEURALNETWORKS_REVERSE, kMovableTypes, {kT, kI32}, {kT}, as_it_is<ops::Reverse>,
            check_reverse);
  table.add(ANEURALNETWORKS_TILE, kMovableTypes, {kT, kI32}, {kT}, as_it_is<ops::Tile>);
  table.add(ANEURALNETWORKS_GATHER, kMovableTypes, {kT, kInt, kI32}, {kT}, gather);
  table.add(ANEURALNETWORKS_SLICE, kMovableTypes, {kT, kI32, kI32}, {kT}, as_it_is<ops::Slice>);
  table.add(ANEURALNETWORKS_STRIDED_SLICE, kRealTypes, {small, Slot(kI32) * 3, Slot(kInt) * 3},
            {kT}, strided_slice);
  table.add(ANEURALNETWORKS_PAD, kRealTypes, {small, kI32}, {kT}, pad);
  table.add(ANEURALNETWORKS_PAD_V2, kFloats, {small, kI32, kReal}, {kT}, pad);
  table.add(ANEURALNETWORKS_PAD_V2, kQ8, {small, kI32, kInt}, {kT}, pad);
  table.add(ANEURALNETWORKS_MIRROR_PAD, kMovableTypes, {kT, kI32, kInt}, {kT}, mirror_pad,
            check_mirror_pad);
}

}  // namespace neurun::nnapi
