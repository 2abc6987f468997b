#include "neurun/builder.h"

#include <algorithm>

#include "api/bridge.h"
#include "api/model_impl.h"
#include "graph/verify.h"
#include "ops/convert/convert.h"
#include "ops/math/binary.h"
#include "ops/math/reduce.h"
#include "ops/math/unary.h"
#include "ops/nn/convolution.h"
#include "ops/nn/pooling.h"
#include "ops/nn/softmax.h"
#include "ops/tensor/join.h"
#include "ops/tensor/pad.h"
#include "ops/tensor/reshape.h"

namespace neurun {
namespace {

namespace ops = core::ops;
using Operands = std::vector<std::optional<GraphBuilder::Value>>;

ops::Window2D window_of(const Window& window) {
  const auto padding =
      window.padding == Window::Padding::kSame ? ops::Padding::kSame : ops::Padding::kExplicit;
  const auto axis = [&](std::size_t i) {
    return ops::WindowAxis{
        .stride = window.stride[i], .dilation = window.dilation[i], .padding = padding};
  };
  return {.y = axis(0), .x = axis(1)};
}

ops::Pool2D pool_of(ops::PoolKind kind, std::array<int, 2> size, const Window& window) {
  return {.kind = kind, .height = size[0], .width = size[1], .window = window_of(window)};
}

ops::Unary unary_of(Activation kind) {
  switch (kind) {
    case Activation::kRelu:
      return {.clamp = core::Clamp::relu()};
    case Activation::kRelu6:
      return {.clamp = core::Clamp::relu6()};
    case Activation::kRelu1:
      return {.clamp = core::Clamp::relu1()};
    case Activation::kSigmoid:
      return {.kind = ops::UnaryKind::kLogistic};
    case Activation::kTanh:
      return {.kind = ops::UnaryKind::kTanh};
    case Activation::kHardSwish:
      return {.kind = ops::UnaryKind::kHardSwish};
  }
  core::fail(ErrorCode::kInvalidArgument, "unknown activation {}", static_cast<int>(kind));
}

}  // namespace

class GraphBuilder::Impl {
 public:
  Value add_value(core::Value value) {
    value.type.check();
    return Value{graph_.add_value(std::move(value))};
  }

  void add_input(Value value) { inputs_.push_back(id_of(value)); }

  void add_output(const std::string& name, Value value) {
    const core::ValueId id = id_of(value);
    outputs_.push_back(id);
    // An input keeps its own name, and a value that is output twice its first.
    if (graph_.value(id).name.empty()) graph_.value(id).name = name;
  }

  /// Without `dtype`, the result is encoded as the first operand is, but for what `result` says.
  Value add_node(const core::Op& op, const Operands& operands, const Quantization& result = {},
                 std::optional<DType> dtype = {}) {
    return blame_caller([&] {
      core::require(!operands.empty(), "{} needs an operand", op.name());
      std::vector<core::ValueId> ids;
      for (const auto& operand : operands)
        ids.push_back(operand ? id_of(*operand) : core::kOmitted);

      core::TensorType type = dtype ? core::TensorType{.dtype = *dtype} : graph_.type(ids[0]);
      if (!result.scales.empty()) type.quant = to_core(result);
      core::with_context([&] { return op.name(); }, [&] { infer_shape(op, ids, type); });
      const Value output = add_value({.type = type});
      graph_.add_node({op, ids, {id_of(output)}, graph_.node_limit()});
      return output;
    });
  }

  [[nodiscard]] core::Model finish() const {
    core::require(!outputs_.empty(), "the graph has no output");
    core::Model model{.graphs = {graph_}};
    model.graphs[0].set_inputs(inputs_);
    model.graphs[0].set_outputs(outputs_);
    core::verify(model);
    return model;
  }

 private:
  [[nodiscard]] core::ValueId id_of(Value value) const {
    const auto id = static_cast<core::ValueId>(value);
    core::require(id < graph_.value_count(), "value {} is not of this builder", id);
    return id;
  }

  /// Past an extent that may vary, shapes are left for the run to work out.
  void infer_shape(const core::Op& op, const std::vector<core::ValueId>& operands,
                   core::TensorType& result) const {
    result.shape = core::Shape::unranked();
    std::vector<core::KnownInput> known(operands.size());
    for (std::size_t i = 0; i < operands.size(); ++i) {
      if (operands[i] == core::kOmitted) continue;
      const core::Value& value = graph_.value(operands[i]);
      if (!value.type.shape.is_concrete()) return;
      known[i] = {&value.type, value.view().data(), value.constant.has_value()};
    }
    core::InferContext context(known, {&result, 1}, nullptr);
    op.infer(context);
  }

  core::Graph graph_;
  std::vector<core::ValueId> inputs_;
  std::vector<core::ValueId> outputs_;
};

GraphBuilder::GraphBuilder() : impl_(std::make_unique<Impl>()) {}
GraphBuilder::GraphBuilder(GraphBuilder&& other) noexcept = default;
GraphBuilder& GraphBuilder::operator=(GraphBuilder&& other) noexcept = default;
GraphBuilder::~GraphBuilder() = default;

auto GraphBuilder::input(const std::string& name, DType dtype, const Dims& shape,
                         const Quantization& quantization) -> Value {
  return blame_caller([&] {
    const Value value = impl_->add_value(
        {.type = {dtype, core::Shape(shape), to_core(quantization)}, .name = name});
    impl_->add_input(value);
    return value;
  });
}

auto GraphBuilder::constant(const TensorRef& tensor, const Quantization& quantization) -> Value {
  return blame_caller([&] {
    core::require(tensor.dtype != DType::kString, "a constant cannot hold strings");
    core::TensorType type = type_of(tensor.dtype, tensor.shape, tensor.bytes.size());
    type.quant = to_core(quantization);
    return impl_->add_value({.type = type, .constant = core::SharedBytes::copy_of(tensor.bytes)});
  });
}

void GraphBuilder::output(const std::string& name, Value value) {
  blame_caller([&] { impl_->add_output(name, value); });
}

Model GraphBuilder::build() const {
  return blame_caller([&] { return ModelMaker::from(impl_->finish()); });
}

auto GraphBuilder::conv2d(Value x, Value weights, std::optional<Value> bias, const Window& window,
                          const Quantization& result) -> Value {
  return impl_->add_node(ops::Conv2D{.window = window_of(window)}, {x, weights, bias}, result);
}

auto GraphBuilder::depthwise_conv2d(Value x, Value weights, std::optional<Value> bias,
                                    const Window& window, const Quantization& result) -> Value {
  return impl_->add_node(ops::DepthwiseConv2D{.window = window_of(window)}, {x, weights, bias},
                         result);
}

auto GraphBuilder::fully_connected(Value x, Value weights, std::optional<Value> bias,
                                   const Quantization& result) -> Value {
  return impl_->add_node(ops::FullyConnected{}, {x, weights, bias}, result);
}

auto GraphBuilder::average_pool2d(Value x, std::array<int, 2> size, const Window& window) -> Value {
  return impl_->add_node(pool_of(ops::PoolKind::kAverage, size, window), {x});
}

auto GraphBuilder::max_pool2d(Value x, std::array<int, 2> size, const Window& window) -> Value {
  return impl_->add_node(pool_of(ops::PoolKind::kMax, size, window), {x});
}

auto GraphBuilder::mean(Value x, const Dims& axes, bool keep_dims, const Quantization& result)
    -> Value {
  return impl_->add_node(ops::Reduce{.kind = ops::ReduceKind::kMean, .keep_dims = keep_dims},
                         {x, constant(tensor_ref(axes, {std::ssize(axes)}))}, result);
}

auto GraphBuilder::add(Value a, Value b, const Quantization& result) -> Value {
  return impl_->add_node(ops::Binary{.kind = ops::BinaryKind::kAdd}, {a, b}, result);
}

auto GraphBuilder::mul(Value a, Value b, const Quantization& result) -> Value {
  return impl_->add_node(ops::Binary{.kind = ops::BinaryKind::kMul}, {a, b}, result);
}

auto GraphBuilder::activation(Value x, Activation kind, const Quantization& result) -> Value {
  return impl_->add_node(unary_of(kind), {x}, result);
}

auto GraphBuilder::softmax(Value x, const Quantization& result) -> Value {
  return impl_->add_node(ops::Softmax{}, {x}, result);
}

auto GraphBuilder::concat(const std::vector<Value>& parts, int axis, const Quantization& result)
    -> Value {
  return impl_->add_node(ops::Concat{.axis = axis}, Operands(parts.begin(), parts.end()), result);
}

auto GraphBuilder::reshape(Value x, const Dims& shape) -> Value {
  return impl_->add_node(ops::Reshape{}, {x, constant(tensor_ref(shape, {std::ssize(shape)}))});
}

auto GraphBuilder::pad(Value x, const std::vector<std::array<int, 2>>& amounts) -> Value {
  const Dims shape{std::ssize(amounts), 2};
  const TensorRef table{
      .dtype = DType::kInt32, .shape = shape, .bytes = std::as_bytes(std::span(amounts))};
  return impl_->add_node(ops::Pad{}, {x, constant(table)});
}

auto GraphBuilder::quantize(Value x, DType dtype, const Quantization& result) -> Value {
  return impl_->add_node(ops::Quantize{}, {x}, result, dtype);
}

auto GraphBuilder::dequantize(Value x) -> Value {
  return impl_->add_node(ops::Dequantize{}, {x}, {}, DType::kFloat32);
}

}  // namespace neurun
