// Operations on images, in either layout, that have no weights.
#include "import/nnapi/mappings/mappings.h"
#include "import/nnapi/mappings/window_parameters.h"
#include "ops/nn/normalize.h"
#include "ops/nn/pooling.h"
#include "ops/nn/resize.h"
#include "ops/tensor/blocks.h"
#include "ops/tensor/join.h"

namespace neurun::nnapi {
namespace {

constexpr Slot kImage = kT.rank(4);

template <ops::PoolKind kKind, PaddingForm kForm>
void pool(Translation& t) {
  t.expect_same_quantization();
  const auto [window, next] = WindowParameters(t, 1, kForm);
  const ops::Pool2D op{.kind = kKind,
                       .height = t.integer(next + 1),
                       .width = t.integer(next),
                       .window = window,
                       .clamp = t.clamp(next + 2)};
  t.add_on_image(op, {t.input(0)}, t.flag(next + 3));
}

template <ops::PoolKind kKind>
void add_pool_mappings(OperationTable& table, std::int32_t code, Types types) {
  table.add(code, types, {kImage, Slot(kInt) * 9, kMayEnd, kFlag}, {kT},
            pool<kKind, PaddingForm::kExplicit>);
  table.add(code, types, {kImage, Slot(kInt) * 6, kMayEnd, kFlag}, {kT},
            pool<kKind, PaddingForm::kImplicit>);
}

/// Scalar inputs as one tensor. They stay data, so a new value needs no new compilation.
ValueId packed(Translation& t, std::vector<ValueId> scalars) {
  for (ValueId& scalar : scalars) scalar = t.as_float32(scalar);
  const ValueId tensor = t.temporary_like(scalars[0]);
  t.add(ops::Pack{}, std::move(scalars), {tensor});
  return tensor;
}

void resize(Translation& t) {
  t.expect_same_quantization();
  const bool is_bilinear = t.code() == ANEURALNETWORKS_RESIZE_BILINEAR;
  const ops::Resize op{.kind = is_bilinear ? ops::ResizeKind::kBilinear : ops::ResizeKind::kNearest,
                       .align_corners = t.flag(4),
                       .half_pixel = t.flag(5)};
  require(!op.align_corners || !op.half_pixel, "corners cannot be aligned with half-pixel centers");
  t.add_on_image(op, {t.input(0), packed(t, {t.input(2), t.input(1)})}, t.flag(3));
}

template <class Op>
void depth_blocks(Translation& t) {
  t.expect_same_quantization();
  t.add_on_image(Op{.block = t.integer(1)}, {t.input(0)}, t.flag(2));
}

template <class Op, std::size_t kTensors>
void batch_blocks(Translation& t) {
  t.expect_same_quantization();
  t.add_on_image(Op{}, t.inputs(0, kTensors), t.flag(kTensors));
}

void instance_normalization(Translation& t) {
  t.add_on_image(ops::InstanceNorm{.epsilon = t.real(3)}, t.inputs(0, 3), t.flag(4));
}

}  // namespace

void add_image_mappings(OperationTable& table) {
  constexpr Types kPixels = kFloats | kQ8;
  add_pool_mappings<ops::PoolKind::kAverage>(table, ANEURALNETWORKS_AVERAGE_POOL_2D, kPixels);
  add_pool_mappings<ops::PoolKind::kMax>(table, ANEURALNETWORKS_MAX_POOL_2D, kPixels);
  add_pool_mappings<ops::PoolKind::kL2>(table, ANEURALNETWORKS_L2_POOL_2D, kFloats);
  for (const Slot size : {Slot(kInt), kReal}) {
    table.add(ANEURALNETWORKS_RESIZE_BILINEAR, kPixels,
              {kImage, size * 2, kMayEnd, kFlag, kMayEnd, kFlag, kMayEnd, kFlag}, {kT}, resize);
    table.add(ANEURALNETWORKS_RESIZE_NEAREST_NEIGHBOR, kPixels,
              {kImage, size * 2, kFlag, kMayEnd, kFlag, kMayEnd, kFlag}, {kT}, resize);
  }
  table.add(ANEURALNETWORKS_DEPTH_TO_SPACE, kPixels, {kImage, kInt, kMayEnd, kFlag}, {kT},
            depth_blocks<ops::DepthToSpace>);
  table.add(ANEURALNETWORKS_SPACE_TO_DEPTH, kPixels, {kImage, kInt, kMayEnd, kFlag}, {kT},
            depth_blocks<ops::SpaceToDepth>);
  table.add(ANEURALNETWORKS_BATCH_TO_SPACE_ND, kPixels, {kImage, kI32, kMayEnd, kFlag}, {kT},
            batch_blocks<ops::BatchToSpace, 2>);
  table.add(ANEURALNETWORKS_SPACE_TO_BATCH_ND, kPixels, {kImage, kI32, kI32, kMayEnd, kFlag}, {kT},
            batch_blocks<ops::SpaceToBatch, 3>);
  table.add(ANEURALNETWORKS_INSTANCE_NORMALIZATION, kFloats, {kImage, kReal * 3, kFlag}, {kT},
            instance_normalization);
}

}  // namespace neurun::nnapi
