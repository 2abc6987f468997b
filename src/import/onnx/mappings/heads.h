// Attention, for the operators that are built on it. Tensors are [batch,heads,tokens,depth].
#pragma once

#include <cmath>
#include <optional>

#include "import/onnx/operator.h"

namespace neurun::core::onnx {

/// From [batch,tokens,heads*depth], and back.
Tensor split_heads(const Tensor& x, std::int64_t heads);
Tensor join_heads(const Tensor& x);

/// The queries may have several heads for each of the keys'.
class Attending {
 public:
  Attending(const Tensor& query, const Tensor& key, const Tensor& value);

  /// Puts earlier keys and values before the new ones, where the queries then start.
  void recall(const Tensor& past_key, const Tensor& past_value);
  [[nodiscard]] const Tensor& key() const { return key_; }
  [[nodiscard]] const Tensor& value() const { return value_; }
  /// [keys], in int64.
  [[nodiscard]] Tensor key_places() const;

  /// Each broadcasts to [batch,heads,queries,keys].
  void add_bias(const Tensor& bias);
  /// A bias, or booleans for the keys that count. If it is too short, it hides the last keys.
  void add_mask(const Tensor& mask);
  void allow(const Tensor& condition, double penalty = -HUGE_VAL);

  /// With `may_hide_all`, a query that sees no key gets zeros instead of NaN.
  [[nodiscard]] Tensor result(bool may_hide_all) const;
  /// The steps on the way.
  [[nodiscard]] Tensor scores() const;
  [[nodiscard]] Tensor capped_scores() const;
  [[nodiscard]] Tensor biased_scores() const;
  [[nodiscard]] Tensor weights(bool may_hide_all) const;

  /// By default 1 / sqrt(depth).
  std::optional<float> scale{};
  /// If it is above zero, scores become cap * tanh(score / cap).
  float cap = 0;
  /// As in ops::Attention. The tensors may be omitted, and are scalars or lists: the first two for
  /// each batch, and the sinks for each head.
  std::optional<std::int64_t> before{};
  std::optional<std::int64_t> after{};
  Tensor starts{};
  Tensor lengths{};
  Tensor sinks{};

 private:
  /// A scale that only a run can tell is in the query.
  [[nodiscard]] std::pair<Tensor, float> query_and_scale() const;
  [[nodiscard]] Tensor for_each_query_head(const Tensor& shared) const;
  /// The bias, with minus infinity outside the limits. It may be empty.
  [[nodiscard]] Tensor whole_bias() const;
  /// Empty if ops::Attention cannot do it.
  [[nodiscard]] Tensor fused(bool may_hide_all) const;

  Tensor query_;
  Tensor key_;
  Tensor value_;
  Tensor bias_;
};

/// Those of a rotary table [positions,pairs] for some positions, of which none is negative.
Tensor table_rows(const Tensor& table, const Tensor& positions);

/// Rotary position embedding of the first `width` elements of each head, or of all if that is 0.
/// The tables are [batch,tokens,width/2].
Tensor rotate_heads(const Tensor& x, const Tensor& cosines, const Tensor& sines, std::int64_t width,
                    bool is_interleaved);

}  // namespace neurun::core::onnx
