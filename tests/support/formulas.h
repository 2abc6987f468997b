// Norms, GELU, rotary embeddings and attention, as the arithmetic that converters write for them.
#pragma once

#include "ops/math/binary.h"
#include "ops/math/unary.h"
#include "support/random_graph.h"

namespace neurun::test {

class Formulas {
 public:
  using ValueId = core::ValueId;
  static constexpr int kLayerNorms = 5;
  static constexpr int kRmsNorms = 5;
  static constexpr int kRopes = 6;
  static constexpr int kDecoderAttentions = 4;
  static constexpr int kGelus = 3;

  explicit Formulas(RandomGraph& graph) : g_(graph) {}

  /// Each in one of so many forms. The norms go along the last axis.
  ValueId layer_norm(ValueId x, int form);
  ValueId rms_norm(ValueId x, int form);
  ValueId gelu(ValueId x, int form);
  /// With new inputs as its tables, for the last two axes.
  ValueId rope(ValueId x, int form);

  /// Of new inputs, with random layouts, scales and masks.
  ValueId attention(std::int64_t batch, std::int64_t queries, std::int64_t keys);
  /// The same for heads that share keys, with caps and with masks that select.
  ValueId decoder_attention(std::int64_t batch, std::int64_t queries, std::int64_t keys, int form);

 private:
  using Binary = core::ops::BinaryKind;
  using Unary = core::ops::UnaryKind;

  ValueId number(double value) { return g_.constant(floats({}), {value}); }
  ValueId unary(Unary kind, ValueId x) { return g_.add(core::ops::Unary{kind}, {x}); }
  ValueId binary(Binary kind, ValueId a, ValueId b) {
    return g_.add(core::ops::Binary{kind}, {a, b});
  }
  /// In either order.
  ValueId sum(ValueId a, ValueId b);
  ValueId product(ValueId a, ValueId b);
  ValueId mean(ValueId x);
  ValueId transposed(ValueId x, const std::vector<std::int64_t>& order);
  ValueId reshaped(ValueId x, const std::vector<std::int64_t>& shape);
  /// A slice of the last axis.
  ValueId columns(ValueId x, std::int64_t start, std::int64_t end, std::int64_t step);
  /// The weights of [..., queries, keys] scores.
  ValueId masked_softmax(ValueId scores);

  RandomGraph& g_;
};

}  // namespace neurun::test
