#include "support/formulas.h"

#include "ops/math/compare.h"
#include "ops/math/reduce.h"
#include "ops/nn/matmul.h"
#include "ops/nn/softmax.h"
#include "ops/tensor/join.h"
#include "ops/tensor/rearrange.h"
#include "ops/tensor/reshape.h"
#include "ops/tensor/slice.h"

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

ValueId Formulas::reshaped(ValueId x, const std::vector<std::int64_t>& shape) {
  return g_.add(core::ops::Reshape{}, {x, g_.integers(shape)});
}

ValueId Formulas::columns(ValueId x, std::int64_t start, std::int64_t end, std::int64_t step) {
  return g_.add(core::ops::StridedSlice{.ellipsis_mask = 1},
                {x, g_.integers({0, start}), g_.integers({0, end}), g_.integers({1, step})});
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
  if (form >= 3) {
    // As litert-torch writes it, with the axis dropped and given back.
    const auto kind = form == 3 ? core::ops::ReduceKind::kMean : core::ops::ReduceKind::kSum;
    ValueId power =
        g_.add(core::ops::Reduce{kind}, {binary(Binary::kMul, x, x), g_.integers({-1})});
    if (form == 4) power = product(power, number(1.0 / static_cast<double>(g_.shape(x).last())));
    const ValueId padded = g_.add(core::ops::ExpandDims{},
                                  {binary(Binary::kAdd, power, number(0.01)), g_.integers({-1})});
    return product(product(x, unary(Unary::kRsqrt, padded)), scale);
  }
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

ValueId Formulas::rope(ValueId x, int form) {
  const core::Shape shape = g_.shape(x);
  const std::int64_t half = shape.last() / 2;
  const bool is_sum = form % 2 == 0;
  const core::Shape table{shape[shape.rank() - 2], is_sum ? 2 * half : half};
  const ValueId cosines = g_.any_input(table);
  const ValueId sines = g_.any_input(table);
  std::vector<std::int64_t> extents(shape.begin(), shape.end());
  std::vector<ValueId> members;
  if (form < 2 && g_.chance(50)) {
    members = g_.add_many(core::ops::Split{}, {x, g_.integers({-1})}, {floats({}), floats({})});
  } else if (form < 2) {
    members = {columns(x, 0, half, 1), columns(x, half, 2 * half, 1)};
  } else if (form < 4) {
    members = {columns(x, 0, 2 * half, 2), columns(x, 1, 2 * half, 2)};
  } else {
    std::vector<std::int64_t> pairs = extents;
    pairs.at(pairs.size() - 1) = half;
    pairs.push_back(2);
    members = g_.add_many(core::ops::Unpack{-1}, {reshaped(x, pairs)}, {floats({}), floats({})});
  }
  const auto joined = [&](ValueId first, ValueId second) {
    if (form < 2) return g_.add(core::ops::Concat{-1}, {first, second});
    if (g_.chance(50)) return reshaped(g_.add(core::ops::Pack{-1}, {first, second}), extents);
    const auto column = [&](ValueId part) {
      return g_.add(core::ops::ExpandDims{}, {part, g_.integers({-1})});
    };
    return reshaped(g_.add(core::ops::Concat{-1}, {column(first), column(second)}), extents);
  };
  const ValueId p = members[0];
  const ValueId q = members[1];
  if (is_sum) {
    const ValueId negated = g_.chance(50) ? unary(Unary::kNeg, q) : product(q, number(-1));
    const ValueId turned = product(joined(negated, p), sines);
    return sum(product(x, cosines), turned);
  }
  const ValueId first = binary(Binary::kSub, product(p, cosines), product(q, sines));
  return joined(first, sum(product(q, cosines), product(p, sines)));
}

ValueId Formulas::masked_softmax(ValueId scores) {
  const core::Shape shape = g_.shape(scores);
  const core::Shape square{shape[shape.rank() - 2], shape.last()};
  if (g_.chance(30)) {
    scores = product(unary(Unary::kTanh, binary(Binary::kDiv, scores, number(3))), number(3));
  }
  if (g_.chance(50)) {
    const ValueId marks = g_.input({DType::kBool, square});
    const bool hides_if = g_.chance(50);
    const auto hidden = [&](ValueId x, double fill) {
      const ValueId other = number(fill);
      return g_.add(core::ops::Select{}, {marks, hides_if ? other : x, hides_if ? x : other},
                    floats({}));
    };
    const ValueId weights =
        g_.add(core::ops::Softmax{}, {hidden(scores, g_.one_of({-1e9, -3e38}))});
    return g_.chance(50) ? weights : hidden(weights, 0);
  }
  scores = sum(scores, g_.any_input(square));
  if (g_.chance(30)) scores = sum(scores, g_.any_input({shape.last()}));
  return g_.add(core::ops::Softmax{}, {scores});
}

ValueId Formulas::decoder_attention(std::int64_t batch, std::int64_t queries, std::int64_t keys,
                                    int form) {
  const std::int64_t shared = g_.between(1, 3);
  const std::int64_t sharers = g_.between(2, 3);
  const std::int64_t heads = shared * sharers;
  const std::int64_t depth = g_.one_of({3, 8, 32});
  const auto by_head = [&](std::int64_t count, std::int64_t tokens) {
    return g_.chance(50) ? g_.any_input({batch, count, tokens, depth})
                         : transposed(g_.any_input({batch, tokens, count, depth}), {0, 2, 1, 3});
  };
  const auto repeated = [&](ValueId x) {
    const ValueId once = reshaped(x, {batch, shared, 1, keys, depth});
    const ValueId copies =
        g_.chance(50) ? g_.add(core::ops::Tile{}, {once, g_.integers({1, 1, sharers, 1, 1})})
                      : g_.add(core::ops::BroadcastTo{},
                               {once, g_.integers({batch, shared, sharers, keys, depth})});
    return reshaped(copies, {batch, heads, keys, depth});
  };
  ValueId query = product(by_head(heads, queries), number(0.5));
  ValueId key = by_head(shared, keys);
  ValueId value = by_head(shared, keys);
  // Keys and values are repeated, or the queries that share them become one matrix.
  const bool repeats = form < 2;
  if (repeats) {
    key = repeated(key);
    value = repeated(value);
  }
  key = transposed(product(key, number(0.5)), {0, 1, 3, 2});
  const std::int64_t matrices = batch * (repeats ? heads : shared);
  if (form > 0) {
    query = reshaped(query, {matrices, -1, depth});
    key = reshaped(key, {matrices, depth, keys});
    value = reshaped(value, {matrices, keys, depth});
  }
  ValueId scores = g_.add(core::ops::BatchMatMul{}, {query, key});
  if (form == 0 && g_.chance(50)) {
    // Keras has the keys on the left.
    const std::vector<std::int64_t> turn{0, 1, 3, 2};
    scores = transposed(
        g_.add(core::ops::BatchMatMul{}, {transposed(key, turn), transposed(query, turn)}), turn);
  }
  if (form == 3) scores = reshaped(scores, {batch, shared, sharers, queries, keys});
  if (form == 1 || form == 2) scores = reshaped(scores, {batch, heads, queries, keys});
  ValueId weights = masked_softmax(scores);
  if (form > 0) weights = reshaped(weights, {matrices, -1, keys});
  const ValueId result =
      reshaped(g_.add(core::ops::BatchMatMul{}, {weights, value}), {batch, heads, queries, depth});
  return transposed(result, {0, 2, 1, 3});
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
