#include "replay.h"

#include <algorithm>
#include <array>
#include <map>
#include <vector>

#include "base/error.h"
#include "ops/math/binary.h"
#include "ops/math/reduce.h"
#include "ops/nn/convolution.h"
#include "ops/nn/pooling.h"
#include "ops/nn/softmax.h"
#include "ops/tensor/reshape.h"

namespace neurun::bench {
namespace {

namespace ops = core::ops;
using core::ValueId;
using Indexes = std::vector<std::uint32_t>;

std::int32_t operand_code(const core::TensorType& type) {
  if (type.dtype == DType::kFloat32) return ANEURALNETWORKS_TENSOR_FLOAT32;
  if (type.dtype == DType::kInt32) return ANEURALNETWORKS_TENSOR_INT32;
  if (type.dtype == DType::kUInt8) return ANEURALNETWORKS_TENSOR_QUANT8_ASYMM;
  core::require(type.dtype == DType::kInt8, "cannot replay a {} tensor", type);
  return type.quant.per_axis ? ANEURALNETWORKS_TENSOR_QUANT8_SYMM_PER_CHANNEL
                             : ANEURALNETWORKS_TENSOR_QUANT8_ASYMM_SIGNED;
}

std::int32_t fuse_code(core::Clamp clamp) {
  using core::Clamp;
  constexpr std::array kClamps = {Clamp{}, Clamp::relu(), Clamp::relu1(), Clamp::relu6()};
  return static_cast<std::int32_t>(std::ranges::find(kClamps, clamp) - kClamps.begin());
}

std::int32_t padding_code(const ops::Window2D& window) {
  return window.x.padding == ops::Padding::kSame ? ANEURALNETWORKS_PADDING_SAME
                                                 : ANEURALNETWORKS_PADDING_VALID;
}

class Replay {
 public:
  Replay(const core::Graph& graph, ANeuralNetworksModel* model) : graph_(graph), model_(model) {}

  void add(const core::Node& node);

  Indexes operands(const std::vector<ValueId>& values) {
    Indexes indexes;
    for (const ValueId value : values) {
      core::require(value != core::kOmitted, "cannot replay an omitted input");
      if (!operands_.contains(value)) operands_[value] = tensor(graph_.value(value));
      indexes.push_back(operands_[value]);
    }
    return indexes;
  }

 private:
  std::uint32_t operand(const ANeuralNetworksOperandType& type, std::span<const std::byte> bytes) {
    check(ANeuralNetworksModel_addOperand(model_, &type));
    if (!bytes.empty()) {
      check(ANeuralNetworksModel_setOperandValue(model_, count_, bytes.data(), bytes.size()));
    }
    return count_++;
  }

  std::uint32_t scalar(std::int32_t code, auto value) {
    return operand({code, 0, nullptr, 0, 0}, std::as_bytes(std::span(&value, 1)));
  }

  std::uint32_t tensor(const core::Value& value);
  std::uint32_t reshaped(std::uint32_t source, std::uint32_t target, const core::Shape& shape);
  void operation(std::int32_t code, Indexes inputs, const std::vector<std::int32_t>& integers,
                 std::uint32_t output);
  std::uint32_t bias_of(const core::Node& layer);
  void add_as_convolution(const core::Node& node, core::Clamp clamp);

  const core::Graph& graph_;
  ANeuralNetworksModel* model_;
  std::map<ValueId, std::uint32_t> operands_;
  std::uint32_t count_ = 0;
};

std::uint32_t Replay::tensor(const core::Value& value) {
  const core::TensorType& type = value.type;
  Indexes dimensions;
  for (const std::int64_t extent : value.default_shape.value_or(type.shape)) {
    dimensions.push_back(static_cast<std::uint32_t>(std::max<std::int64_t>(extent, 0)));
  }
  const std::uint32_t index = operand(
      {operand_code(type), static_cast<std::uint32_t>(dimensions.size()),
       dimensions.empty() ? nullptr : dimensions.data(), type.quant.scale, type.quant.zero_point},
      value.constant.value_or(core::SharedBytes()).span());
  if (const auto& per_axis = type.quant.per_axis; per_axis && type.dtype == DType::kInt8) {
    const ANeuralNetworksSymmPerChannelQuantParams scales{
        static_cast<std::uint32_t>(per_axis->axis),
        static_cast<std::uint32_t>(per_axis->scales.size()), per_axis->scales.data()};
    check(ANeuralNetworksModel_setOperandSymmPerChannelQuantParams(model_, index, &scales));
  }
  return index;
}

void Replay::operation(std::int32_t code, Indexes inputs, const std::vector<std::int32_t>& integers,
                       std::uint32_t output) {
  for (const std::int32_t value : integers) inputs.push_back(scalar(ANEURALNETWORKS_INT32, value));
  check(ANeuralNetworksModel_addOperation(model_, code, static_cast<std::uint32_t>(inputs.size()),
                                          inputs.data(), 1, &output));
}

std::uint32_t Replay::reshaped(std::uint32_t source, std::uint32_t target,
                               const core::Shape& shape) {
  const std::vector<std::int32_t> extents(shape.begin(), shape.end());
  const core::TensorType type{DType::kInt32, {shape.rank()}};
  const std::uint32_t constant =
      tensor({.type = type, .constant = core::SharedBytes::copy_of(std::span(extents))});
  operation(ANEURALNETWORKS_RESHAPE, {source, constant}, {}, target);
  return target;
}

/// NNAPI wants a bias, with the scale of the products, where a file may have none.
std::uint32_t Replay::bias_of(const core::Node& layer) {
  const core::TensorType& input = graph_.type(layer.inputs[0]);
  const core::TensorType& weights = graph_.type(layer.inputs[1]);
  core::Value bias;
  bias.type.dtype = input.is_quantized() ? DType::kInt32 : input.dtype;
  bias.type.shape = {weights.shape[layer.op.is<ops::DepthwiseConv2D>() ? 3 : 0]};
  bias.type.quant.scale = input.quant.scale * weights.quant.scale;
  // The model only refers to large constants.
  static const std::vector<std::byte> zeros(std::size_t{1} << 20U);
  core::require(bias.type.bytes() <= zeros.size(), "cannot replay a bias of {}", bias.type);
  bias.constant = layer.inputs[2] != core::kOmitted
                      ? graph_.value(layer.inputs[2]).constant
                      : core::SharedBytes(std::span(zeros).first(bias.type.bytes()), nullptr);
  return tensor(bias);
}

/// FULLY_CONNECTED takes no weights that are quantized per channel.
void Replay::add_as_convolution(const core::Node& node, core::Clamp clamp) {
  core::Value weights = graph_.value(node.inputs[1]);
  const std::int64_t units = weights.type.shape[0];
  const std::int64_t depth = weights.type.shape[1];
  weights.type.shape = {units, 1, 1, depth};
  weights.default_shape.reset();
  const auto unshaped = [&](ValueId like) { return tensor({graph_.type(like).with_shape({})}); };
  const std::uint32_t pixel =
      reshaped(operands({node.inputs[0]})[0], unshaped(node.inputs[0]), {-1, 1, 1, depth});
  const std::uint32_t result = unshaped(node.outputs[0]);
  operation(ANEURALNETWORKS_CONV_2D, {pixel, tensor(weights), bias_of(node)},
            {ANEURALNETWORKS_PADDING_VALID, 1, 1, fuse_code(clamp)}, result);
  reshaped(result, operands(node.outputs)[0], {-1, units});
}

void Replay::add(const core::Node& node) {
  const auto emit = [&](std::int32_t code, const std::vector<std::int32_t>& integers) {
    operation(code, operands(node.inputs), integers, operands(node.outputs)[0]);
  };
  const auto emit_layer = [&](std::int32_t code, const std::vector<std::int32_t>& integers) {
    Indexes inputs = operands({node.inputs[0], node.inputs[1]});
    inputs.push_back(bias_of(node));
    operation(code, inputs, integers, operands(node.outputs)[0]);
  };
  const core::Op& op = node.op;
  if (const auto* conv = op.as<ops::Conv2D>()) {
    const ops::Window2D& w = conv->window;
    emit_layer(ANEURALNETWORKS_CONV_2D,
               {padding_code(w), w.x.stride, w.y.stride, fuse_code(conv->clamp)});
  } else if (const auto* depthwise = op.as<ops::DepthwiseConv2D>()) {
    const ops::Window2D& w = depthwise->window;
    emit_layer(ANEURALNETWORKS_DEPTHWISE_CONV_2D,
               {padding_code(w), w.x.stride, w.y.stride, 1, fuse_code(depthwise->clamp)});
  } else if (const auto* dense = op.as<ops::FullyConnected>()) {
    if (graph_.type(node.inputs[1]).quant.per_axis) {
      add_as_convolution(node, dense->clamp);
    } else {
      emit_layer(ANEURALNETWORKS_FULLY_CONNECTED, {fuse_code(dense->clamp)});
    }
  } else if (const auto* sum = op.as<ops::Binary>();
             sum != nullptr && sum->kind == ops::BinaryKind::kAdd) {
    emit(ANEURALNETWORKS_ADD, {fuse_code(sum->clamp)});
  } else if (const auto* pool = op.as<ops::Pool2D>();
             pool != nullptr && pool->kind == ops::PoolKind::kAverage) {
    const ops::Window2D& w = pool->window;
    emit(ANEURALNETWORKS_AVERAGE_POOL_2D, {padding_code(w), w.x.stride, w.y.stride, pool->width,
                                           pool->height, fuse_code(pool->clamp)});
  } else if (const auto* mean = op.as<ops::Reduce>();
             mean != nullptr && mean->kind == ops::ReduceKind::kMean) {
    emit(ANEURALNETWORKS_MEAN, {mean->keep_dims ? 1 : 0});
  } else if (const auto* softmax = op.as<ops::Softmax>()) {
    const std::uint32_t beta = scalar(ANEURALNETWORKS_FLOAT32, softmax->beta);
    operation(ANEURALNETWORKS_SOFTMAX, {operands(node.inputs)[0], beta}, {},
              operands(node.outputs)[0]);
  } else {
    core::require(op.is<ops::Reshape>(), "cannot replay {}", core::describe(graph_, node));
    emit(ANEURALNETWORKS_RESHAPE, {});
  }
}

}  // namespace

void check(int result) {
  core::require(result == ANEURALNETWORKS_NO_ERROR, "NNAPI error {}; NEURUN_LOG=1 tells why",
                result);
}

NnapiModel replay(const core::Graph& graph) {
  ANeuralNetworksModel* handle = nullptr;
  check(ANeuralNetworksModel_create(&handle));
  NnapiModel model(handle, ANeuralNetworksModel_free);
  Replay replay(graph, handle);
  for (const core::NodeId node : graph.node_ids()) replay.add(graph.node(node));
  core::require(graph.inputs().size() == 1 && graph.outputs().size() == 1,
                "the model must have one input and one output");
  check(ANeuralNetworksModel_identifyInputsAndOutputs(handle, 1,
                                                      replay.operands(graph.inputs()).data(), 1,
                                                      replay.operands(graph.outputs()).data()));
  check(ANeuralNetworksModel_finish(handle));
  return model;
}

}  // namespace neurun::bench
