#include <gtest/gtest.h>

#include "cpu/differential.h"
#include "ops/tensor/rearrange.h"
#include "support/formulas.h"

namespace neurun::test {
namespace {

core::ValueId any_norm_or_gelu(RandomGraph& g, core::ValueId x) {
  Formulas formulas(g);
  if (g.chance(20)) return formulas.gelu(x, g.between(0, Formulas::kGelus - 1));
  return g.chance(50) ? formulas.layer_norm(x, g.between(0, Formulas::kLayerNorms - 1))
                      : formulas.rms_norm(x, g.between(0, Formulas::kRmsNorms - 1));
}

TEST(Transformers, NormsAndGelu) {
  check_against_reference(
      {60, {"layer norm", "rms norm", "gelu_tanh"}, {DType::kFloat32}}, [](RandomGraph& g) {
        const core::ValueId x = g.any_input({2, g.between(1, 90), g.channels()});
        return std::vector{any_norm_or_gelu(g, x)};
      });
}

TEST(Transformers, NormsOfSums) {
  check_against_reference(
      {40, {"add, layer norm", "add, rms norm"}, {DType::kFloat32}}, [](RandomGraph& g) {
        const core::Shape shape{2, g.between(1, 90), g.channels()};
        const core::ValueId sum = g.add(core::ops::Binary{core::ops::BinaryKind::kAdd},
                                        {g.any_input(shape), g.any_input(shape)});
        return std::vector{g.activation(sum), any_norm_or_gelu(g, sum)};
      });
}

TEST(Transformers, Attention) {
  check_against_reference({120, {"attention"}, {DType::kFloat32}}, [](RandomGraph& g) {
    const int batch = g.between(1, 2);
    const int queries = g.one_of({1, 3, 5, 17, 70});
    return std::vector{Formulas(g).attention(batch, queries, g.one_of({1, 2, 9, 31, 200}))};
  });
}

TEST(Transformers, AttentionOfDecoders) {
  check_against_reference({80, {"attention"}, {DType::kFloat32}}, [](RandomGraph& g) {
    const int batch = g.between(1, 2);
    const int queries = g.one_of({1, 2, 3, 17});
    const int keys = g.one_of({1, 3, 8, 70});
    const int form = g.between(0, Formulas::kDecoderAttentions - 1);
    return std::vector{Formulas(g).decoder_attention(batch, queries, keys, form)};
  });
}

TEST(Transformers, RotaryEmbeddings) {
  check_against_reference({80, {"rope"}, {DType::kFloat32}}, [](RandomGraph& g) {
    const int tokens = g.one_of({1, 3, 30});
    core::ValueId x = g.any_input({g.between(1, 2), tokens, 3, g.one_of({2, 6, 32, 72})});
    if (g.chance(50)) x = g.add(core::ops::Transpose{}, {x, g.integers({0, 2, 1, 3})});
    return std::vector{Formulas(g).rope(x, g.between(0, Formulas::kRopes - 1))};
  });
}

TEST(Transformers, WithChangingLengths) {
  check_changing_shapes({40, {"attention", "layer norm"}, {DType::kFloat32}}, {3, 30, 40},
                        [](RandomGraph& g, const Extents& extents) {
                          const auto [batch, queries, keys] = extents;
                          const core::ValueId x = g.any_input({batch, queries, g.channels()});
                          const core::ValueId normed = any_norm_or_gelu(g, x);
                          return std::vector{normed, Formulas(g).attention(batch, queries, keys)};
                        });
}

}  // namespace
}  // namespace neurun::test
