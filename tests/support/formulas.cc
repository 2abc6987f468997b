#include "support/formulas.h"

#include "ops/math/reduce.h"
#include "ops/nn/matmul.h"
#include "ops/nn/softmax.h"
#include "ops/tensor/rearrange.h"

namespace neurun::test {

using core::ValueId;

ValueId Formulas::sum(ValueId a, ValueId b) {
  return g_.chance(50) ? binary(Binary::kAdd, a, b) : binary(Binary::kAdd, b, a);
}

ValueId Formulas::product(ValueId a, ValueId b) {
  return g_.chance(50) ? binary(Binary::kMul, a, b) : binary(Binary::kMul, b, a);
}

ValueId Formulas::mean(ValueId x) {
  const std::int64_t axis = g_.chance(50) ? -1 : g_.shape(x).rank() - 1;
  return g_.add(core::ops::Reduce{core::ops::ReduceKind::kMean, true}, {x, g_.integers({axis})});
}

ValueId Formulas::transposed(ValueId x, const std::vector<std::int64_t>& order) {
  return g_.add(core::ops::Transpose{}, {x, g_.integers(order)});
}

ValueId Formulas::layer_norm(ValueId x, int form) {
  const ValueId scale = g_.any_constant(floats({g_.shape(x).last()}));
  const ValueId shift = g_.any_constant(floats({1, g_.shape(x).last()}));
  const ValueId centre = mean(x);
  const ValueId centred = binary(Binary::kSub, x, centre);
  const auto squares = [&] {
    if (form < 2) return binary(Binary::kSquaredDifference, x, centre);
    if (form == 2) return binary(Binary::kPow, centred, number(2));
    return binary(Binary::kMul, centred, centred);
  };
  ValueId variance = mean(squares());
  if (form == 1) {
    const core::Clamp floor = g_.chance(50) ? core::Clamp::relu() : core::Clamp{};
    variance = g_.add(core::ops::Binary{Binary::kSub, floor},
                      {variance, unary(Unary::kSquare, mean(centred))});
  }
  const ValueId padded = sum(variance, number(0.01));
  if (form < 2) {
    const ValueId factor = product(unary(Unary::kRsqrt, padded), scale);
    const ValueId scaled = product(x, factor);
    return sum(scaled, binary(Binary::kSub, shift, product(centre, factor)));
  }
  const ValueId plain = form == 2 ? binary(Binary::kDiv, centred, unary(Unary::kSqrt, padded))
                                  : product(centred, unary(Unary::kRsqrt, padded));
  return form == 4 ? plain : sum(product(plain, scale), shift);
}

ValueId Formulas::rms_norm(ValueId x, int form) {
  const ValueId scale = g_.any_constant(floats({g_.shape(x).last()}));
  const ValueId power = mean(form == 0 ? unary(Unary::kSquare, x) : binary(Binary::kMul, x, x));
  const ValueId padded = sum(power, number(0.01));
  if (form == 0) return product(product(x, unary(Unary::kRsqrt, padded)), scale);
  const ValueId root = unary(Unary::kSqrt, padded);
  if (form == 1) return binary(Binary::kDiv, x, root);
  return product(x, product(binary(Binary::kDiv, number(1), root), scale));
}

ValueId Formulas::gelu(ValueId x, int form) {
  const ValueId root = number(0.7978845608);
  const ValueId cubic = number(0.044715);
  const ValueId one = number(1);
  const ValueId half = number(0.5);
  ValueId inner = 0;
  if (form == 0) {
    const ValueId scaled = product(root, x);
    inner = product(scaled, sum(one, product(product(cubic, x), x)));
  } else {
    const ValueId cube =
        form == 1 ? binary(Binary::kPow, x, number(3)) : product(unary(Unary::kSquare, x), x);
    inner = product(root, sum(x, product(cubic, cube)));
  }
  const ValueId gate = sum(one, unary(Unary::kTanh, inner));
  return form == 1 ? product(product(half, x), gate) : product(x, product(half, gate));
}

ValueId Formulas::attention(std::int64_t batch, std::int64_t queries, std::int64_t keys) {
  const std::int64_t heads = g_.between(1, 4);
  const std::int64_t shared_heads = g_.chance(20) ? 1 : heads;
  const std::int64_t depth = g_.one_of({1, 3, 8, 20, 32});
  const std::int64_t width = g_.one_of({1, 5, 16, 40});
  // As [batch, heads, tokens, size], or with its last two axes swapped.
  const auto operand = [&](std::int64_t count, std::int64_t tokens, std::int64_t size,
                           bool swapped) {
    if (g_.chance(40)) {
      return g_.any_input({batch, count, swapped ? size : tokens, swapped ? tokens : size});
    }
    return transposed(g_.any_input({batch, tokens, count, size}),
                      {0, 2, swapped ? 3 : 1, swapped ? 1 : 3});
  };
  const core::ops::BatchMatMul first{.transpose_b = g_.chance(50)};
  const core::ops::BatchMatMul second{.transpose_b = g_.chance(20)};
  const ValueId query = operand(heads, queries, depth, false);
  const ValueId key = operand(shared_heads, keys, depth, !first.transpose_b);
  const ValueId value = operand(shared_heads, keys, width, second.transpose_b);
  ValueId scores = g_.add(first, {query, key});
  scores = g_.chance(50) ? product(scores, number(0.25)) : binary(Binary::kDiv, scores, number(3));
  if (const int mask = g_.between(0, 4); mask > 0) {
    const std::array<core::Shape, 4> shapes{
        {{batch, 1, 1, keys}, {queries, keys}, {batch, heads, queries, keys}, {queries, 1}}};
    scores = sum(scores, g_.any_input(shapes.at(mask - 1)));
  }
  const ValueId result = g_.add(second, {g_.add(core::ops::Softmax{}, {scores}), value});
  return g_.chance(60) ? transposed(result, {0, 2, 1, 3}) : result;
}

}  // namespace neurun::test
