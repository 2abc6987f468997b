#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "ops/context.h"

namespace neurun::core::ops {

/// The last axes of one of attention's tensors.
enum class HeadAxes : std::uint8_t {
  kHeadsFirst,   ///< [..., tokens, depth]
  kTokensFirst,  ///< [..., tokens, heads, depth]
  kDepthFirst,   ///< [..., depth, tokens]. Only for keys and values.
};
std::string_view to_string(HeadAxes axes);

/// The transposition between such a tensor and kHeadsFirst, in either direction.
std::vector<std::int64_t> head_order(HeadAxes axes, int rank);
/// Applies that to a list of extents or of strides.
Shape swap_head_axes(HeadAxes axes, Shape shape);

/// Which queries get zeros, of those whose softmax is NaN.
enum class ZeroedQueries : std::uint8_t {
  kNone,
  kBlind,  ///< Those that see no key.
  kAllNan,
};
std::string_view to_string(ZeroedQueries queries);

/// (query, key, value, mask, starts, lengths, sinks) -> softmax(query . key * scale + mask) .
/// value, in float32. The first three have one rank, and their leading axes broadcast. Each head of
/// the keys and of the values may also serve several neighbouring heads of the queries.
///
/// The others may be omitted. The mask broadcasts to [..., queries, keys], the rest to [..., 1, 1].
///   starts   int64: the place of the first query among the keys, for `before` and `after`; else 0.
///   lengths  int64: how many keys are in use. The others are hidden.
///   sinks    a further score in the softmax, whose value is zero.
///
/// A mask of minus infinity hides a key too. So does one of kHiding or less, from a query that has
/// a key with more. What a hidden key and its value hold has no effect.
struct Attention {
  static constexpr std::string_view kName = "Attention";
  static constexpr float kHiding = -1e9F;
  static constexpr std::size_t kMask = 3;
  static constexpr std::size_t kStarts = 4;
  static constexpr std::size_t kLengths = 5;
  static constexpr std::size_t kSinks = 6;

  float scale = 1;  ///< Above zero.
  HeadAxes query = HeadAxes::kHeadsFirst;
  HeadAxes key = HeadAxes::kHeadsFirst;
  HeadAxes value = HeadAxes::kHeadsFirst;
  HeadAxes output = HeadAxes::kHeadsFirst;
  ZeroedQueries zeroed = ZeroedQueries::kNone;
  /// If it is above zero, scaled scores become cap * tanh(score / cap) before the mask is added.
  float cap = 0;
  /// How many keys a query sees on each side of its own place.
  std::optional<std::int64_t> before{};
  std::optional<std::int64_t> after{};

  void fields(auto&& f) const {
    f("scale", scale);
    f("query", query);
    f("key", key);
    f("value", value);
    f("output", output);
    if (zeroed != ZeroedQueries::kNone) f("zeroed", zeroed);
    if (cap > 0) f("cap", cap);
    if (before) f("before", before);
    if (after) f("after", after);
  }
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;

  /// Throws unless a start and a length suit so many keys.
  static void check_places(std::int64_t start, std::int64_t length, std::int64_t keys);
};

/// Where the matrices of such a tensor lie, in elements.
struct HeadStrides {
  /// For a mask, `axes` is kHeadsFirst. Axes that it lacks or repeats along have a stride of zero.
  HeadStrides(const Shape& shape, HeadAxes axes, int rank);

  /// Of one of the matrices of a result that has the shape `heads_first`.
  [[nodiscard]] std::int64_t start(const Shape& heads_first, std::int64_t matrix) const;
  [[nodiscard]] std::int64_t row() const { return strides[strides.rank() - 2]; }
  [[nodiscard]] std::int64_t column() const { return strides.last(); }

  Shape strides;
  std::int64_t heads = 1;
};

}  // namespace neurun::core::ops
