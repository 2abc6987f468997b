// The conversions, and the operators from quantized tensors to a quantized one.
#include <algorithm>
#include <array>
#include <iterator>

#include "import/onnx/constants.h"
#include "import/onnx/mappings/mappings.h"
#include "import/onnx/mappings/scaling.h"
#include "import/onnx/mappings/windows.h"
#include "ops/convert/stored_weights.h"

namespace neurun::core::onnx {
namespace {

Scaling scaling_of_conversion(Operator& op) {
  return {op.input(1), op.optional(2), op.integer("axis", 1), op.integer("block_size", 0)};
}

/// Zero stands for none.
ElementType type_attribute(Operator& op, std::string_view name, ElementType fallback) {
  const ElementType given = op.element_type(name).value_or(ElementType::kUndefined);
  return given != ElementType::kUndefined ? given : fallback;
}

void map_quantize_linear(Operator& op) {
  op.pass_over("saturate");  // It matters only to floats of 8 bits.
  const Scaling scaling = scaling_of_conversion(op);
  const ElementType usual = scaling.zero_point ? *scaling.zero_point.nominal : ElementType::kUInt8;
  op.give(quantize(op.input(), scaling, type_attribute(op, "output_dtype", usual),
                   type_attribute(op, "precision", ElementType::kFloat)));
}

/// As everywhere, 16-bit floats are computed in float32.
void give_reals(Operator& op, const Tensor& reals, ElementType usual) {
  const ElementType type = type_attribute(op, "output_dtype", usual);
  require(is_float(dtype_of(type)), "the output cannot be {}", type);
  Tensor result = cast(reals, computed_dtype(type));
  result.nominal = type;
  op.give(result);
}

void map_dequantize_linear(Operator& op) {
  const Scaling scaling = scaling_of_conversion(op);
  give_reals(op, dequantize(op.input(), scaling), *scaling.scale.nominal);
}

void map_dequantize_packed(Operator& op) {
  const Integers extents = op.integers("shape").value_or(Integers());
  const Shape shape(extents);
  shape.check_limits();
  require(shape.rank() > 0 && shape.is_concrete(), "it has the shape {}", shape);
  constexpr std::string_view kFamily = "gguf:";
  const std::string_view format = op.text("format");
  if (!format.starts_with(kFamily)) {
    fail(ErrorCode::kUnsupported, "the format {} is not supported", quote(format));
  }
  const ops::DequantizeGgml decoding{std::string(format.substr(kFamily.size())), shape};
  const Tensor bytes = op.input().with_rank(1);
  const std::int64_t needed = decoding.stored_bytes();
  require(!bytes.extent(0).is_known() || bytes.extent(0).is(needed),
          "it needs {} bytes, but has {}", needed, bytes.extent(0).number);
  give_reals(op,
             op.builder().emit(decoding, {bytes},
                               {Extents(shape.begin(), shape.end()), TensorType{DType::kFloat32}}),
             ElementType::kFloat);
}

/// Of an input that is followed by its scale and its zero point.
Tensor real_input(Operator& op, std::size_t index, std::int64_t axis = 1) {
  return dequantize(op.input(index), Scaling::of(op, index + 1, axis));
}

/// Without a zero point, it has the type of input 0.
void give_quantized(Operator& op, const Tensor& reals, std::size_t scale_input,
                    std::int64_t axis = 1) {
  const Scaling scaling = Scaling::of(op, scale_input, axis);
  const DType dtype = (scaling.zero_point ? scaling.zero_point : op.input()).dtype();
  op.give(quantize(reals, scaling, element_type_of(dtype)));
}

/// For an operator whose images may have their channels last.
Tensor with_channels_first(Operator& op, const Tensor& x, FunctionRef<Tensor(const Tensor&)> work) {
  if (!op.flag("channels_last")) return work(x);
  require(x.rank() >= 3, "an image has rank {}", x.rank());
  Integers forth{0, x.rank() - 1};
  Integers back{0};
  for (int axis = 1; axis < x.rank() - 1; ++axis) {
    forth.push_back(axis);
    back.push_back(axis + 1);
  }
  back.push_back(1);
  return transpose(work(transpose(x, forth)), back);
}

/// A layer's bias counts in the steps of its products. Empty if it is omitted.
Tensor real_bias(Operator& op, std::size_t index) {
  if (!op.has(index)) return {};
  const auto list = [](const Tensor& x) { return reshape(x, {Extent::open()}); };
  return cast(op.input(index), DType::kFloat32) * (list(op.input(1)) * list(op.input(4)));
}

template <bool kTransposed>
void map_qlinear_conv(Operator& op) {
  const Tensor weights = real_input(op, 3, kTransposed ? 1 : 0);
  const Tensor bias = real_bias(op, 8);
  const auto layer = [&](const Tensor& x) {
    return kTransposed ? convolve_transposed(op, x, weights, bias)
                       : convolve(op, x, weights, bias, x.encoding());
  };
  give_quantized(op, with_channels_first(op, real_input(op, 0), layer), 6);
}

void map_qlinear_matmul(Operator& op) {
  give_quantized(op, matmul(real_input(op, 0, -2), real_input(op, 3, -1)), 6, -2);
}

void map_qgemm(Operator& op) {
  const auto operand = [&](std::size_t index, std::string_view transposes) {
    const Tensor stored = op.input(index).with_rank(2);
    return dequantize(op.flag(transposes) ? swap_axes(stored, 0, 1) : stored,
                      Scaling::of(op, index + 1));
  };
  const Tensor a = operand(0, "transA");
  Tensor result = matmul(a, operand(3, "transB"));
  if (const Tensor bias = real_bias(op, 6)) result = result + bias;
  result = result * op.number("alpha", 1);
  if (op.has(7)) {
    give_quantized(op, result, 7);
  } else {
    op.give(result);
  }
}

template <BinaryKind kKind>
void map_qlinear_binary(Operator& op) {
  const Tensor a = real_input(op, 0);
  give_quantized(op, binary(kKind, a, real_input(op, 3)), 6);
}

void map_qlinear_concat(Operator& op) {
  Tensors parts{real_input(op, 2)};
  for (std::size_t i = 5; i < op.input_count(); i += 3) parts.push_back(real_input(op, i));
  give_quantized(op, concat(parts, op.integer("axis")), 0);
}

void map_qlinear_softmax(Operator& op) {
  const Tensor x = real_input(op, 0);
  const std::int64_t axis = op.integer("axis", -1);
  const bool has_one_axis = op.integer("opset") >= 13 || x.axis(axis) == x.rank() - 1;
  give_quantized(
      op, has_one_axis ? softmax(x, axis) : reshape(softmax(flatten(x, axis), 1), shape_of(x)), 3);
}

void map_qlinear_reduce_mean(Operator& op) {
  const Tensor x = real_input(op, 0);
  Integers axes = op.integers("axes").value_or(Integers());
  if (axes.empty()) std::ranges::copy(plain_order(x.rank()), std::back_inserter(axes));
  give_quantized(op, reduce(ReduceKind::kMean, x, axes, op.flag("keepdims", true)), 3);
}

void map_qlinear_average_pool(Operator& op) {
  const auto pool = [&](const Tensor& x) { return average_pool(op, x); };
  give_quantized(op, with_channels_first(op, real_input(op, 0), pool), 3);
}

void map_qlinear_global_average_pool(Operator& op) {
  const auto pool = [](const Tensor& x) { return pool_globally(ReduceKind::kMean, x); };
  give_quantized(op, with_channels_first(op, real_input(op, 0), pool), 3);
}

void map_qlinear_leaky_relu(Operator& op) {
  give_quantized(op, unary(UnaryKind::kLeakyRelu, real_input(op, 0), op.number("alpha", 0.01F)), 3);
}

void map_qlinear_sigmoid(Operator& op) {
  give_quantized(op, unary(UnaryKind::kLogistic, real_input(op, 0)), 3);
}

void map_qlinear_where(Operator& op) {
  const Tensor a = real_input(op, 1);
  give_quantized(op, select(op.input(0), a, real_input(op, 4)), 7);
}

constexpr std::array kQuantizationMappings{
    Mapping{"DequantizeLinear", map_dequantize_linear},
    Mapping{"DequantizeLinear", map_dequantize_linear, kMicrosoft},
    Mapping{"DequantizePacked", map_dequantize_packed},
    Mapping{"QGemm", map_qgemm, kMicrosoft},
    Mapping{"QLinearAdd", map_qlinear_binary<BinaryKind::kAdd>, kMicrosoft},
    Mapping{"QLinearAveragePool", map_qlinear_average_pool, kMicrosoft},
    Mapping{"QLinearConcat", map_qlinear_concat, kMicrosoft},
    Mapping{"QLinearConv", map_qlinear_conv<false>},
    Mapping{"QLinearConv", map_qlinear_conv<false>, kMicrosoft},
    Mapping{"QLinearConvTranspose", map_qlinear_conv<true>, kMicrosoft},
    Mapping{"QLinearGlobalAveragePool", map_qlinear_global_average_pool, kMicrosoft},
    Mapping{"QLinearLeakyRelu", map_qlinear_leaky_relu, kMicrosoft},
    Mapping{"QLinearMatMul", map_qlinear_matmul},
    Mapping{"QLinearMul", map_qlinear_binary<BinaryKind::kMul>, kMicrosoft},
    Mapping{"QLinearReduceMean", map_qlinear_reduce_mean, kMicrosoft},
    Mapping{"QLinearSigmoid", map_qlinear_sigmoid, kMicrosoft},
    Mapping{"QLinearSoftmax", map_qlinear_softmax, kMicrosoft},
    Mapping{"QLinearWhere", map_qlinear_where, kMicrosoft},
    Mapping{"QuantizeLinear", map_quantize_linear},
    Mapping{"QuantizeLinear", map_quantize_linear, kMicrosoft},
};

}  // namespace

std::span<const Mapping> quantization_mappings() { return kQuantizationMappings; }

}  // namespace neurun::core::onnx
