#include "ops/math/compare.h"

#include <algorithm>
#include <array>
#include <vector>

#include "ops/support/checks.h"
#include "ops/support/encoding.h"
#include "ops/support/numbers.h"
#include "tensor/values.h"

namespace neurun::core::ops {
namespace {

template <class T>
bool comparison_holds(CompareKind kind, const T& a, const T& b) {
  switch (kind) {
    case CompareKind::kEqual:
      return a == b;
    case CompareKind::kNotEqual:
      return a != b;
    case CompareKind::kLess:
      return a < b;
    case CompareKind::kLessEqual:
      return a <= b;
    case CompareKind::kGreater:
      return a > b;
    default:
      return a >= b;
  }
}

template <class T>
void compare_all(CompareKind kind, const std::vector<T>& a, const std::vector<T>& b,
                 MutableView output) {
  const auto results = output.as<std::uint8_t>();
  for (std::size_t i = 0; i < results.size(); ++i)
    results[i] = comparison_holds(kind, a[i], b[i]) ? 1 : 0;
}

std::vector<std::string_view> broadcast_strings(TensorView tensor, const Shape& shape) {
  const auto strings = tensor.as<std::string_view>();
  return Layout(tensor.shape())
      .broadcast_to(shape)
      .pick(std::vector(strings.begin(), strings.end()));
}

/// The condition's shape as it broadcasts.
Shape condition_shape(const Select& op, Shape condition, const Shape& a, const Shape& b) {
  if (op.rows && condition.rank() == 1) {
    while (condition.rank() < std::max(a.rank(), b.rank())) condition.push_back(1);
  }
  return condition;
}

std::vector<std::int64_t> nonzero_positions(TensorView tensor) {
  const std::vector<double> values = read_reals(tensor);
  std::vector<std::int64_t> positions;
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (values[i] != 0) positions.push_back(static_cast<std::int64_t>(i));
  }
  return positions;
}

/// Blocks of a fixed length become vector instructions even at -O2.
template <class T>
std::int64_t count_nonzero(std::span<const T> elements) {
  constexpr std::size_t kBlock = 128;
  std::int64_t count = 0;
  for (; elements.size() >= kBlock; elements = elements.subspan(kBlock)) {
    std::conditional_t<sizeof(T) == 1, std::uint8_t, std::uint32_t> in_block = 0;
    for (std::size_t i = 0; i < kBlock; ++i) in_block += elements[i] != 0 ? 1 : 0;
    count += in_block;
  }
  return count + std::ssize(elements) - std::ranges::count(elements, T{});
}

/// Every run asks this, to learn a shape.
std::int64_t count_nonzero(TensorView tensor) {
  if (tensor.dtype() == DType::kBool) return count_nonzero(tensor.as<std::uint8_t>());
  if (tensor.dtype() == DType::kFloat32) return count_nonzero(tensor.as<float>());
  return std::ssize(nonzero_positions(tensor));
}

}  // namespace

std::string_view to_string(CompareKind kind) {
  constexpr std::array kNames{"equal",      "not_equal", "less",
                              "less_equal", "greater",   "greater_equal"};
  return kNames.at(static_cast<std::size_t>(kind));
}

void Compare::infer(InferContext& context) const {
  expect_arity(context, 2);
  if (context.dtype(0) != DType::kString) expect_numeric_or_bool(context, 0);
  expect_like_first(context, 1);
  context.expect_output_dtype(0, {DType::kBool});
  context.set_shape(0, broadcast(context.shape(0), context.shape(1)));
}

void Compare::eval(const EvalContext& context) const {
  const TensorView a = context.input(0);
  const TensorView b = context.input(1);
  const MutableView output = context.output();
  if (a.dtype() == DType::kString) {
    compare_all(kind, broadcast_strings(a, output.shape()), broadcast_strings(b, output.shape()),
                output);
    return;
  }
  with_number_type(is_exact(a.type()) ? b.type() : a.type(), [&]<class T>(T) {
    compare_all(kind, read_broadcast<T>(a, output.shape()), read_broadcast<T>(b, output.shape()),
                output);
  });
}

void Select::infer(InferContext& context) const {
  expect_arity(context, 3);
  context.expect_dtype(0, {DType::kBool});
  expect_recodable(context, 1);
  expect_recodable(context, 2);
  const Shape& a = context.shape(1);
  const Shape& b = context.shape(2);
  context.set_shape(0, broadcast(condition_shape(*this, context.shape(0), a, b), broadcast(a, b)));
}

void Select::eval(const EvalContext& context) const {
  const MutableView output = context.output();
  const auto spread = [&](const Shape& shape) {
    return Layout(shape).broadcast_to(output.shape());
  };
  const Shape& a_shape = context.input(1).shape();
  const Shape& b_shape = context.input(2).shape();
  const std::vector<std::int64_t> holds =
      spread(condition_shape(*this, context.input(0).shape(), a_shape, b_shape))
          .pick(read_integers(context.input(0)));
  Recoded a(context.input(1), output.type());
  Recoded b(context.input(2), output.type());
  copy_elements(b.view(), spread(b_shape), output);
  const std::vector<std::size_t> from_a = spread(a_shape).offsets();
  for (std::size_t i = 0; i < holds.size(); ++i) {
    if (holds[i] != 0)
      copy_run(a.view(), static_cast<std::int64_t>(from_a[i]), output,
               static_cast<std::int64_t>(i));
  }
}

void Where::infer(InferContext& context) const {
  expect_arity(context, 1);
  expect_numeric_or_bool(context, 0);
  expect_index_output(context, 0, context.shape(0).elements() - 1);
  context.set_shape(0, {count_nonzero(context.data(0)), context.shape(0).rank()});
}

void Where::eval(const EvalContext& context) const {
  const Shape& shape = context.input(0).shape();
  std::vector<std::int64_t> coordinates;
  for (const std::int64_t position : nonzero_positions(context.input(0))) {
    for (int axis = 0; axis < shape.rank(); ++axis)
      coordinates.push_back(position / shape.product(axis + 1, shape.rank()) % shape[axis]);
  }
  coordinates.resize(context.output().size());
  write_integers(context.output(), coordinates);
}

}  // namespace neurun::core::ops
