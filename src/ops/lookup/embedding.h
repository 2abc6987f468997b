// Rows of a table by number or by key.
#pragma once

#include <cstdint>
#include <string_view>

#include "ops/context.h"

namespace neurun::core::ops {

/// (ids, table [R,...]) -> the shape of the ids + [...]. A float output of a quantized table gets
/// the rows dequantized. An id out of range is an error.
struct Embedding {
  static constexpr std::string_view kName = "Embedding";
  static void infer(InferContext& context);
  static void eval(const EvalContext& context);
};

/// What a weighted sum is divided by.
enum class Combiner : std::uint8_t {
  kSum,    ///< Nothing.
  kMean,   ///< The sum of the weights.
  kSqrtN,  ///< The root of the sum of their squares.
};
std::string_view to_string(Combiner combiner);

/// (ids [N], places [N,K], dense shape [K], weights [N], table [R,...]) -> dense shape[:-1] +
/// [...]. The ids are a sparse tensor, whose rows of the table are combined along its last axis.
struct SparseEmbedding {
  static constexpr std::string_view kName = "SparseEmbedding";
  Combiner combiner = Combiner::kSum;

  void fields(auto&& f) const { f("combiner", combiner); }
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

/// (int32 queries [N], int32 keys [R] in ascending order, table [R,...]) -> (rows [N,...], uint8
/// hits [N]). A query that is no key gets zero bytes, and a hit of 0 rather than 1.
struct SortedLookup {
  static constexpr std::string_view kName = "SortedLookup";
  static void infer(InferContext& context);
  static void eval(const EvalContext& context);
};

}  // namespace neurun::core::ops
