// Tables, hashes and random draws.
#include <array>

#include "import/nnapi/mappings/mappings.h"
#include "ops/lookup/embedding.h"
#include "ops/lookup/text_features.h"
#include "ops/math/random.h"

namespace neurun::nnapi {
namespace {

void embedding_lookup(Translation& t) {
  t.expect_same_quantization(1);
  t.add(ops::Embedding{}, t.inputs(0, 2));
}

void hashtable_lookup(Translation& t) {
  t.expect_same_quantization(2);
  t.add(ops::SortedLookup{}, t.inputs(0, 3));
}

void lsh_projection(Translation& t) {
  static constexpr std::array kKinds = {ops::LshKind::kBuckets, ops::LshKind::kBits,
                                        ops::LshKind::kOffsetBuckets};
  const std::int32_t number = t.integer(3);
  require(number >= 1 && number <= std::ssize(kKinds), "input 3 is {}, which is no projection",
          number);
  t.add(ops::LshProjection{kKinds[number - 1]}, {t.input(0), t.input(1), t.optional_input(2)});
}

void random_multinomial(Translation& t) {
  t.add(ops::Multinomial{}, {t.input(2), core::kOmitted, t.input(0), t.input(1)},
        {t.output(), t.temporary(DType::kInt64)});
}

}  // namespace

void add_lookup_mappings(OperationTable& table) {
  table.add(ANEURALNETWORKS_EMBEDDING_LOOKUP, kFloats | kI32 | kQ8, {Slot(kI32).rank(1), kT}, {kT},
            embedding_lookup);
  table.add(ANEURALNETWORKS_HASHTABLE_LOOKUP, kF32 | kI32 | kQ8Unsigned,
            {Slot(kI32).rank(1) * 2, kT}, {kT, kQ8Unsigned}, hashtable_lookup);
  table.add(ANEURALNETWORKS_LSH_PROJECTION, kFloats,
            {kT.rank(2), kFloats | kI32 | kQ8Unsigned, kT, kInt}, {kI32}, lsh_projection);
  table.add(ANEURALNETWORKS_RANDOM_MULTINOMIAL, kFloats, {kT.rank(2), kInt, kI32}, {kI32},
            random_multinomial);
}

}  // namespace neurun::nnapi
