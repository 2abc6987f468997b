#include "ops/recurrent/svdf.h"

#include <algorithm>

#include "base/error.h"
#include "ops/recurrent/fixed_point.h"
#include "ops/recurrent/real_math.h"
#include "tensor/values.h"

namespace neurun::core::ops {
namespace {

enum SvdfInput : std::uint8_t { kSvdfInput, kSvdfFeature, kSvdfTime, kSvdfBias, kSvdfState };

struct SvdfSizes {
  explicit SvdfSizes(const EvalContext& context)
      : batches(context.input(kSvdfInput).shape()[0]),
        width(context.input(kSvdfInput).shape()[1]),
        filters(context.input(kSvdfTime).shape()[0]),
        memory(context.input(kSvdfTime).shape()[1]),
        units(context.output().shape()[1]) {}

  std::size_t batches;
  std::size_t width;
  std::size_t filters;
  std::size_t memory;
  std::size_t units;
};

/// Adds `feature` to one filter's memory, and returns the weighted sum of that memory.
template <class Sum, class T>
Sum remember(const Svdf& op, std::span<T> memory, T feature, std::span<const T> weights) {
  const auto drop_oldest = [&] { *std::shift_left(memory.begin(), memory.end(), 1) = 0; };
  if (!op.state_has_gap) drop_oldest();
  memory.back() = feature;
  Sum sum = 0;
  for (std::size_t i = 0; i < memory.size(); ++i) sum += static_cast<Sum>(memory[i]) * weights[i];
  if (op.state_has_gap) drop_oldest();
  return sum;
}

void real_svdf(const Svdf& op, const EvalContext& context) {
  const auto [batches, width, filters, memory, units] = SvdfSizes(context);
  const Floats input(context.input(kSvdfInput));
  const Floats time_weights(context.input(kSvdfTime));
  const Floats bias = optional_floats(context, kSvdfBias);
  const Weights feature_weights(context, kSvdfFeature, op.hybrid);
  Signal signal(width, op.hybrid);
  std::vector<float> state = Floats(context.input(kSvdfState)).copy();
  std::vector<float> features(filters);
  std::vector<float> result(batches * units);
  for (std::size_t batch = 0; batch < batches; ++batch) {
    signal.set(input.row(batch, width));
    std::ranges::fill(features, 0.0F);
    feature_weights.add_product(signal, features);
    const std::span<float> sums = row_of(result, batch, units);
    start_from_bias(bias, sums);
    for (std::size_t filter = 0; filter < filters; ++filter) {
      sums[filter / op.rank] += remember<float>(op, row_of(state, batch * filters + filter, memory),
                                                features[filter], time_weights.row(filter, memory));
    }
  }
  activate(op.activation, result);
  write_floats(context.output(0), result);
  write_floats(context.output(1), state);
}

std::int16_t clamp_centred(std::int64_t value, const TensorType& type) {
  const IntegerRange range = range_of(type.dtype);
  const std::int32_t zero_point = type.quant.zero_point;
  return static_cast<std::int16_t>(
      std::clamp(value, range.min - zero_point, range.max - zero_point));
}

void integer_svdf(const Svdf& op, const EvalContext& context) {
  const auto [batches, width, filters, memory, units] = SvdfSizes(context);
  const auto scale_of = [&](SvdfInput input) { return context.input(input).quant().scale; };
  const TensorType& state_type = context.input(kSvdfState).type();
  const TensorType& output_type = context.output().type();
  const Multiplier to_state(scale_of(kSvdfInput) * scale_of(kSvdfFeature) / scale_of(kSvdfState));
  const Multiplier to_output(scale_of(kSvdfState) * scale_of(kSvdfTime) / output_type.quant.scale);
  const std::int8_t* feature_weights = context.input(kSvdfFeature).as<std::int8_t>().data();
  std::vector<std::int16_t> time_weights = read_centred(context.input(kSvdfTime));
  std::vector<std::int16_t> input = read_centred(context.input(kSvdfInput));
  std::vector<std::int16_t> state = read_centred(context.input(kSvdfState));
  std::vector<std::int16_t> result(batches * units);
  for (std::size_t i = 0; i < result.size(); ++i) {
    const std::size_t batch = i / units;
    const std::size_t unit = i % units;
    std::int64_t sum =
        context.has(kSvdfBias) ? context.input(kSvdfBias).as<std::int32_t>()[unit] : 0;
    for (std::size_t filter = unit * op.rank; filter < (unit + 1) * op.rank; ++filter) {
      const std::int32_t feature =
          to_state(dot(row_of(input, batch, width), feature_weights + filter * width));
      sum += remember<std::int64_t, std::int16_t>(
          op, row_of(state, batch * filters + filter, memory), clamp_centred(feature, state_type),
          row_of(time_weights, filter, memory));
    }
    result[i] = clamp_centred(to_output(sum), output_type);
  }
  write_centred(context.output(0), result, output_type.quant.zero_point);
  write_centred(context.output(1), state, state_type.quant.zero_point);
}

void check_integer_svdf(const InferContext& context) {
  context.expect_dtype(kSvdfFeature, {DType::kInt8});
  context.expect_dtype(kSvdfTime, {DType::kInt16, DType::kInt8});
  context.expect_dtype(kSvdfState, {context.dtype(kSvdfTime)});
  if (context.has(kSvdfBias)) context.expect_dtype(kSvdfBias, {DType::kInt32});
  context.expect_output_dtype(0, {DType::kInt8});
  for (const SvdfInput input : {kSvdfInput, kSvdfFeature, kSvdfTime, kSvdfState}) {
    expect_one_scale(context.type(input), input);
  }
}

}  // namespace

void Svdf::infer(InferContext& context) const {
  context.expect_inputs(kSvdfBias, kSvdfState + 1);
  context.expect_outputs(2);
  context.offer_type(1, context.type(kSvdfState));
  if (context.dtype(kSvdfInput) == DType::kInt8) {
    check_integer_svdf(context);
  } else {
    expect_real_or_hybrid(context);
  }
  context.expect_rank(kSvdfInput, 2);
  context.expect_rank(kSvdfTime, 2);
  const std::int64_t batches = context.shape(kSvdfInput)[0];
  const std::int64_t filters = context.shape(kSvdfTime)[0];
  require(rank > 0 && filters % rank == 0, "the rank {} does not divide the {} filters", rank,
          filters);
  context.expect_shape(kSvdfFeature, {filters, context.shape(kSvdfInput)[1]});
  if (context.has(kSvdfBias)) context.expect_shape(kSvdfBias, {filters / rank});
  context.set_shape(0, {batches, filters / rank});
  carry_state(context, kSvdfState, 1, batches, context.shape(kSvdfTime).elements());
}

void Svdf::eval(const EvalContext& context) const {
  if (context.input(kSvdfInput).dtype() == DType::kInt8) {
    integer_svdf(*this, context);
  } else {
    real_svdf(*this, context);
  }
}

}  // namespace neurun::core::ops
