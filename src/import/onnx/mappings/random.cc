#include "ops/math/random.h"

#include <array>
#include <bit>
#include <random>

#include "import/onnx/constants.h"
#include "import/onnx/mappings/mappings.h"

namespace neurun::core::onnx {
namespace {

/// Runs one of the operations that take seeds, with new ones each time.
Tensor draw(Operator& op, const Op& drawing, const Tensors& operands, Result result) {
  const auto any_seed = [] {
    std::random_device device;
    return std::uint64_t{device()} << 32U | device();
  };
  const std::optional<float> given = op.optional_number("seed");
  const ops::NewSeeds seeds{given ? std::bit_cast<std::uint32_t>(*given) : any_seed(), !given};
  const TensorType integers{DType::kInt64};
  Tensors inputs{op.builder().emit(seeds, {}, {Extents{2}, integers}), Tensor()};
  inputs.insert(inputs.end(), operands.begin(), operands.end());
  return op.builder().emit_all(drawing, inputs, {std::move(result), {Extents{}, integers}})[0];
}

Tensor draw_floats(Operator& op, bool is_normal, const Tensor& shape) {
  return draw(op, ops::Random{is_normal}, {shape},
              {shape_given_by(shape), TensorType{DType::kFloat32}});
}

/// No order of the axes is more random than another, so that of `x` is kept.
Tensor draw_floats_like(Operator& op, bool is_normal, const Tensor& x) {
  return draw_floats(op, is_normal, shape_of(x.stored())).seen_like(x);
}

/// From the standard distribution to the node's.
Tensor fit_distribution(Operator& op, bool is_normal, const Tensor& standard,
                        ElementType fallback) {
  const ElementType type = op.element_type("dtype").value_or(fallback);
  require(is_float(dtype_of(type)), "it draws floats, and not {}", to_string(type));
  const double offset = op.number(is_normal ? "mean" : "low", 0);
  const double scale = is_normal ? op.number("scale", 1) : op.number("high", 1) - offset;
  return cast(cast(standard, computed_dtype(type)) * scale + offset, type);
}

template <bool kIsNormal>
void map_random(Operator& op) {
  const std::optional<Integers> shape = op.integers("shape");
  require(shape.has_value(), "the attribute shape is missing");
  const Tensor standard = draw_floats(op, kIsNormal, op.builder().integers(*shape));
  op.give(fit_distribution(op, kIsNormal, standard, ElementType::kFloat));
}

template <bool kIsNormal>
void map_random_like(Operator& op) {
  const Tensor x = op.input();
  op.give(fit_distribution(op, kIsNormal, draw_floats_like(op, kIsNormal, x), *x.nominal));
}

void map_bernoulli(Operator& op) {
  const Tensor chances = op.input();
  const Tensor uniform = cast(draw_floats_like(op, false, chances), chances.dtype());
  op.give(cast(compare(CompareKind::kLess, uniform, chances),
               op.element_type("dtype").value_or(*chances.nominal)));
}

void map_multinomial(Operator& op) {
  const Tensor logits = cast(op.input(), DType::kFloat32).with_rank(2);
  const std::int64_t count = op.integer("sample_size", 1);
  const ElementType type = op.element_type("dtype").value_or(ElementType::kInt32);
  op.give(draw(op, ops::Multinomial{}, {logits, op.builder().integer(count)},
               {Extents{logits.extent(0), count}, TensorType{dtype_of(type)}}));
}

constexpr std::array kRandomMappings{
    Mapping{"Bernoulli", map_bernoulli},
    Mapping{"Multinomial", map_multinomial},
    Mapping{"RandomNormal", map_random<true>},
    Mapping{"RandomNormalLike", map_random_like<true>},
    Mapping{"RandomUniform", map_random<false>},
    Mapping{"RandomUniformLike", map_random_like<false>},
};

}  // namespace

std::span<const Mapping> random_mappings() { return kRandomMappings; }

}  // namespace neurun::core::onnx
