#pragma once

#include <array>
#include <optional>

#include "backends/cpu/lowering.h"
#include "backends/cpu/simd/attention.h"
#include "ops/nn/attention.h"

namespace neurun::core::cpu {

/// Where the operands of an ops::Attention lie. Its queries come in groups, each of which reads one
/// head of the keys and of the values. A group's rows go token by token, through all its heads.
class QueryGroups {
 public:
  /// Room for a block's queries.
  using Queries = std::array<simd::Query, simd::QueryBlock::kMostQueries>;

  QueryGroups(const Lowering& lowering, const Node& node);

  [[nodiscard]] Index count() const { return count_; }
  [[nodiscard]] Index rows() const { return tokens() * members_; }
  [[nodiscard]] Index tokens() const { return shape_[shape_.rank() - 2]; }
  [[nodiscard]] Index keys() const { return keys_; }
  [[nodiscard]] Index key_depth() const { return key_depth_; }
  [[nodiscard]] Index value_depth() const { return shape_.last(); }

  /// Of the scratch's start, where look() notes what each query sees.
  [[nodiscard]] Index sights_size() const;
  /// Comes first in a run. Throws for a length that is out of range. Returns the keys from the
  /// first that any query sees to the last.
  [[nodiscard]] Range look(const RunContext& context, const simd::AttentionLoops& loops) const;

  [[nodiscard]] simd::QueryBlock block(const RunContext& context, Index group, Range rows,
                                       Queries& queries) const;
  /// Port 1 for the keys, and 2 for the values.
  [[nodiscard]] simd::TokenMatrix matrix(const RunContext& context, std::size_t port,
                                         Index group) const;

 private:
  ops::Attention op_;
  /// Of the output, with its heads first.
  Shape shape_;
  /// Without the axes along which all queries see the same.
  Shape sights_shape_;
  ops::HeadStrides sights_;
  ops::HeadStrides out_;
  std::array<std::optional<ops::HeadStrides>, ops::Attention::kSinks + 1> inputs_;
  Index keys_;
  Index key_depth_;
  Index members_ = 1;
  Index count_;
};

}  // namespace neurun::core::cpu
