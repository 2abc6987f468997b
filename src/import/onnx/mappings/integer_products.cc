// Dynamic quantization, and the products that give exact sums.
#include <array>

#include "import/onnx/mappings/mappings.h"
#include "import/onnx/mappings/scaling.h"
#include "import/onnx/mappings/windows.h"
#include "ops/convert/convert.h"
#include "ops/nn/convolution.h"

namespace neurun::core::onnx {
namespace {

/// 8-bit numbers, and their zero point, which may be omitted.
struct IntegerOperand {
  IntegerOperand(Tensor stored, const Tensor& zero_point, std::int64_t axis)
      : steps(std::move(stored)), scaling{{}, zero_point, axis} {
    require(is_8_bit(steps.dtype()), "an operand is {}, but must have 8 bits", steps.dtype());
  }

  [[nodiscard]] Tensor centred_in(DType dtype) const { return centred(steps, scaling, dtype); }

  Tensor steps;
  Scaling scaling;
};

/// What a layer that keeps its sums takes.
struct LayerOperands {
  /// Nothing unless the weights are constant and the input has one zero point.
  static std::optional<LayerOperands> of(const IntegerOperand& x, const IntegerOperand& weights) {
    const Tensor& zero_point = x.scaling.zero_point;
    if (!weights.steps.is_constant() || (zero_point && !is_single(zero_point))) return std::nullopt;
    const std::optional<Tensor> filters = labelled(weights.steps, weights.scaling);
    if (!filters) return std::nullopt;
    if (const auto fixed = labelled(x.steps, x.scaling)) return LayerOperands{*fixed, *filters, {}};
    return LayerOperands{*labelled(x.steps, {}), *filters, zero_point};
  }

  Tensor x;
  Tensor weights;
  Tensor zero_point;
};

/// The fastest type whose sums are exact, where each runs over these extents.
DType exact_type_for(const Extents& depth) {
  double largest = 255 * 255;
  for (const Extent extent : depth) {
    largest *= extent.is_known() ? static_cast<double>(extent.number) : 0x1p24;
  }
  return largest <= 0x1p24 ? DType::kFloat32 : DType::kInt32;
}

/// The steps, the scale and the zero point.
Tensors quantize_dynamically(const Tensor& x) {
  require(x.dtype() == DType::kFloat32, "the input is {}, but must be float32", x.dtype());
  Tensors results = x.builder().emit_all(ops::DynamicQuantize{}, {x.stored()},
                                         {{x.stored().shape(), TensorType{DType::kUInt8, {}, {1}}},
                                          {Extents{}, TensorType{DType::kFloat32}},
                                          {Extents{}, TensorType{DType::kUInt8}}});
  results[0] = unlabelled(results[0]).seen_like(x);
  return results;
}

Tensor multiply_integers(const IntegerOperand& a, const IntegerOperand& b) {
  const bool may_be_layer = a.steps.has_rank() && a.steps.rank() > 0 && b.steps.has_rank() &&
                            b.steps.rank() == 2 && !b.steps.extent(0).is(0) &&
                            (!b.scaling.zero_point || b.scaling.zero_point.rank() < 2);
  if (may_be_layer) {
    const IntegerOperand columns(swap_axes(b.steps, 0, 1), b.scaling.zero_point, 0);
    if (const auto layer = LayerOperands::of(a, columns)) {
      const Tensor rows = layer->x.with_last(-1);
      Extents shape = rows.stored().extents();
      shape.back() = b.steps.extent(1);
      return rows.builder()
          .emit(ops::FullyConnected{.keep_dims = true},
                {rows.stored(), layer->weights, {}, layer->zero_point},
                {shape, TensorType{DType::kInt32}})
          .seen_like(rows);
    }
  }
  const DType dtype = exact_type_for({a.steps.has_rank() ? a.steps.extent(-1) : Extent::open()});
  const Tensor left = a.centred_in(dtype);
  return cast(matmul(left, b.centred_in(dtype)), DType::kInt32);
}

/// The weights are input 1, and the bias follows their zero point.
void give_scaled_product(Operator& op, const Tensor& a, const Scaling& of_a,
                         std::size_t scale_input, std::size_t zero_point_input) {
  const Tensor product =
      scaled_product(a, of_a, op.input(1), {op.input(scale_input), op.optional(zero_point_input)});
  const Tensor bias = op.optional(zero_point_input + 1);
  op.give(bias ? product + bias : product);
}

void map_conv_integer(Operator& op) {
  const IntegerOperand x(op.input(0), op.optional(2), 1);
  const IntegerOperand weights(op.input(1), op.optional(3), 0);
  Extents filter = weights.steps.extents();
  require(filter.size() >= 3, "the weights have rank {}", filter.size());
  const bool is_depthwise = op.integer("group", 1) > 1 && filter[1].is(1);
  const auto layer =
      filter.size() <= 4 && !is_depthwise ? LayerOperands::of(x, weights) : std::nullopt;
  if (layer) {
    op.give(convolve(op, layer->x, layer->weights, {}, {DType::kInt32}, layer->zero_point));
    return;
  }
  filter.erase(filter.begin());
  const DType dtype = exact_type_for(filter);
  const Tensor image = x.centred_in(dtype);
  op.give(cast(convolve(op, image, weights.centred_in(dtype), {}, {dtype}), DType::kInt32));
}

constexpr std::array kIntegerProductMappings{
    Mapping{"ConvInteger", map_conv_integer},
    Mapping{"DynamicQuantizeLinear",
            [](Operator& op) {
              const Tensors results = quantize_dynamically(op.input());
              for (std::size_t i = 0; i < results.size(); ++i) op.give(i, results[i]);
            }},
    Mapping{"DynamicQuantizeMatMul",
            [](Operator& op) {
              const Tensors a = quantize_dynamically(op.input());
              give_scaled_product(op, a[0], {a[1], a[2]}, 2, 3);
            },
            kMicrosoft},
    Mapping{"MatMulInteger",
            [](Operator& op) {
              op.give(multiply_integers({op.input(0), op.optional(2), -2},
                                        {op.input(1), op.optional(3), -1}));
            }},
    Mapping{"MatMulIntegerToFloat",
            [](Operator& op) {
              give_scaled_product(op, op.input(0), {op.input(2), op.optional(4)}, 3, 5);
            },
            kMicrosoft},
};

}  // namespace

Tensor scaled_product(const Tensor& a, const Scaling& of_a, const Tensor& b, const Scaling& of_b) {
  const Tensor sums = multiply_integers({a, of_a.zero_point, -2}, {b, of_b.zero_point, -1});
  const Tensor scales = of_a.scale * of_b.scale;
  return cast(sums, DType::kFloat32) * scales;
}

std::span<const Mapping> integer_product_mappings() { return kIntegerProductMappings; }

}  // namespace neurun::core::onnx
