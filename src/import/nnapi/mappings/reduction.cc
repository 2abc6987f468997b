// Operations that reduce, rank or normalize along axes.
#include "import/nnapi/mappings/mappings.h"
#include "ops/math/order.h"
#include "ops/math/reduce.h"
#include "ops/nn/normalize.h"
#include "ops/nn/softmax.h"

namespace neurun::nnapi {
namespace {

using ops::ReduceKind;

template <ReduceKind kKind>
void reduce(Translation& t) {
  t.expect_same_quantization();
  const bool keep_dims = kKind == ReduceKind::kMean ? t.integer(2) > 0 : t.flag(2);
  t.add(ops::Reduce{.kind = kKind, .keep_dims = keep_dims}, {t.as_float32(t.input(0)), t.input(1)},
        {t.float32_for(keep_dims ? t.output() : t.at_least_1d_output())});
}

void extreme_index(Translation& t) {
  t.add(ops::ArgReduce{.largest = t.code() == ANEURALNETWORKS_ARGMAX}, t.inputs(0, 2),
        {t.at_least_1d_output()});
}

void top_k(Translation& t) {
  t.expect_same_quantization();
  t.add(ops::TopK{.later_first = true}, t.inputs(0, 2));
}

void softmax(Translation& t) {
  const ops::Softmax op{.beta = t.real(1),
                        .axis = t.integer_or(2, -1),
                        .log = t.code() == ANEURALNETWORKS_LOG_SOFTMAX};
  require(op.log || op.beta > 0, "beta is {} but must be positive", op.beta);
  t.expect_output_quantization(1.0F / 256, 0);
  t.add_in_float32(op, {t.input(0)});
}

void l2_normalization(Translation& t) {
  t.expect_output_quantization(1.0F / 128, 128);
  t.add_in_float32(ops::L2Normalize{.axis = t.integer_or(1, -1)}, {t.input(0)});
}

void local_response_normalization(Translation& t) {
  const ops::LocalResponseNorm op{.radius = t.integer(1),
                                  .bias = t.real(2),
                                  .alpha = t.real(3),
                                  .beta = t.real(4),
                                  .axis = t.integer_or(5, -1)};
  t.add_in_float32(op, {t.input(0)});
}

}  // namespace

void add_reduction_mappings(OperationTable& table) {
  const Slot tensor = kT.up_to(4);
  const auto reduction = [&](std::int32_t code, Types types, Mapping::Translate translate) {
    table.add(code, types, {tensor, kI32, code == ANEURALNETWORKS_MEAN ? kInt : kFlag}, {kT},
              translate);
  };
  reduction(ANEURALNETWORKS_MEAN, kFloats | kQ8, reduce<ReduceKind::kMean>);
  reduction(ANEURALNETWORKS_REDUCE_ALL, kBool8, reduce<ReduceKind::kAll>);
  reduction(ANEURALNETWORKS_REDUCE_ANY, kBool8, reduce<ReduceKind::kAny>);
  reduction(ANEURALNETWORKS_REDUCE_MAX, kFloats | kQ8, reduce<ReduceKind::kMax>);
  reduction(ANEURALNETWORKS_REDUCE_MIN, kFloats | kQ8, reduce<ReduceKind::kMin>);
  reduction(ANEURALNETWORKS_REDUCE_PROD, kFloats, reduce<ReduceKind::kProduct>);
  reduction(ANEURALNETWORKS_REDUCE_SUM, kFloats, reduce<ReduceKind::kSum>);

  constexpr Types kOrdered = kFloats | kQ8 | kI32;
  table.add(ANEURALNETWORKS_ARGMAX, kOrdered, {kT, kInt}, {kI32}, extreme_index);
  table.add(ANEURALNETWORKS_ARGMIN, kOrdered, {kT, kInt}, {kI32}, extreme_index);
  table.add(ANEURALNETWORKS_TOPK_V2, kOrdered, {kT, kInt}, {kT, kI32}, top_k);

  table.add(ANEURALNETWORKS_SOFTMAX, kFloats | kQ8, {tensor, kReal, kMayEnd, kInt}, {kT}, softmax);
  table.add(ANEURALNETWORKS_LOG_SOFTMAX, kFloats, {kT, kReal, kInt}, {kT}, softmax);
  table.add(ANEURALNETWORKS_L2_NORMALIZATION, kFloats | kQ8, {tensor, kMayEnd, kInt}, {kT},
            l2_normalization);
  table.add(ANEURALNETWORKS_LOCAL_RESPONSE_NORMALIZATION, kFloats,
            {tensor, kInt, kReal * 3, kMayEnd, kInt}, {kT}, local_response_normalization);
}

}  // namespace neurun::nnapi
