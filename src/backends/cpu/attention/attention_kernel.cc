// How the work is cut up never depends on the number of threads, so neither do the results.
#include "backends/cpu/attention/attention_kernel.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "backends/cpu/attention/query_groups.h"
#include "base/checked.h"
#include "base/rounding.h"
#include "base/thread_pool.h"

namespace neurun::core::cpu {
namespace {

using simd::KeyChunk;
using simd::QueryBlock;

constexpr Index kSumSize = sizeof(float);

/// The results of a few queries, made from chunks of keys.
class ChunkSums {
 public:
  ChunkSums(const simd::AttentionLoops& loops, Index depth, ops::ZeroedQueries zeroed)
      : loops_(loops), depth_(depth), stride_(round_up(depth, 16) + 16), zeroed_(zeroed) {}

  /// The floats that the sums of so many queries take.
  [[nodiscard]] Index size(Index queries) const { return queries * stride_; }

  void start(const QueryBlock& block, float* whole) const {
    std::fill_n(whole, size(block.count), 0.0F);
    for (Index row = 0; row < block.count; ++row) {
      const float sink = block.queries[row].sink;
      float* end = whole + size(row + 1);
      end[-2] = std::max(sink, std::numeric_limits<float>::lowest());
      end[-1] = sink == -HUGE_VALF ? 0 : std::exp(sink - end[-2]);
    }
  }
  void weigh(const QueryBlock& block, const KeyChunk& chunk, float* part) const {
    loops_.weigh(block, chunk, {part, stride_});
  }
  void absorb(const QueryBlock& block, float* whole, const float* part) const {
    loops_.absorb({whole, stride_}, part, block.count, depth_);
  }
  /// `spare` is as for attend_alone().
  void finish(const QueryBlock& block, const float* whole, float* spare) const {
    for (Index row = 0; row < block.count; ++row) {
      if (!write(whole + size(row), block.queries[row].out)) attend_alone(block, row, spare);
    }
  }

  /// Reads no hidden value, and so mends a result that one has made NaN. The scratch is for two
  /// queries.
  void attend_alone(QueryBlock block, Index row, float* scratch) const {
    block.queries += row;
    block.count = 1;
    const simd::Query& query = *block.queries;
    const auto sees = [&](Index key) {
      if (key >= query.sight.end) return false;
      const float bias = query.sight.is_biased ? query.biases[key * block.bias_stride] : 0;
      return bias > query.sight.hiding || std::isnan(bias);
    };
    start(block, scratch);
    for (Index first = query.sight.first; first < query.sight.end;) {
      Index count = 0;
      while (count < KeyChunk::kMostKeys && sees(first + count)) ++count;
      if (count > 0) {
        weigh(block, {first, count, block.keys.data, block.values.data}, scratch + stride_);
        absorb(block, scratch, scratch + stride_);
      }
      first += std::max<Index>(count, 1);
    }
    write(scratch, query.out);
    const float total = scratch[stride_ - 1];
    if (total == 0 ? zeroed_ != ops::ZeroedQueries::kNone
                   : std::isnan(total) && zeroed_ == ops::ZeroedQueries::kAllNan) {
      std::fill_n(query.out, depth_, 0.0F);
    }
  }

 private:
  /// Whether all are finite.
  bool write(const float* __restrict sums, float* __restrict out) const {
    const float factor = 1 / sums[stride_ - 1];
    unsigned others = 0;
    for (Index i = 0, depth = depth_; i < depth; ++i) {
      out[i] = sums[i] * factor;
      others |= std::abs(out[i]) < HUGE_VALF ? 0U : 1U;
    }
    return others == 0;
  }

  const simd::AttentionLoops& loops_;
  Index depth_;
  Index stride_;
  ops::ZeroedQueries zeroed_;
};

class AttentionKernel : public Kernel {
 public:
  [[nodiscard]] std::string name() const final { return "attention"; }

 protected:
  AttentionKernel(const Lowering& lowering, const simd::Kernels& kernels, const QueryGroups& groups)
      : loops_(*kernels.attention),
        groups_(groups),
        sums_(loops_, groups.value_depth(), lowering.first_node().op.as<ops::Attention>()->zeroed) {
    // A key and its value take about as long to come from memory as eight queries do to use them.
    threads_ = lowering.threads_for(
        static_cast<double>(groups.count()) * static_cast<double>(groups.keys()) *
        static_cast<double>(groups.rows() + 8) *
        static_cast<double>(groups.key_depth() + groups.value_depth() + 24) /
        static_cast<double>(2 * kernels.lanes));
  }

  [[nodiscard]] float* floats(const RunContext& context) const {
    return reinterpret_cast<float*>(context.scratch + groups_.sights_size());
  }
  [[nodiscard]] std::size_t bytes_with(Index floats) const {
    return checked_add(groups_.sights_size(), checked_mul(floats, kSumSize));
  }

  const simd::AttentionLoops& loops_;
  QueryGroups groups_;
  ChunkSums sums_;
  Index threads_;
};

/// A task is a block of a group's rows, with all its keys.
class ManyQueriesKernel final : public AttentionKernel {
 public:
  ManyQueriesKernel(const Lowering& lowering, const simd::Kernels& kernels,
                    const QueryGroups& groups)
      : AttentionKernel(lowering, kernels, groups),
        lanes_(kernels.lanes),
        // A few rows more, such as a class token's, are not worth a vector.
        vectors_(ceil_div(groups.rows() - lanes_ / 8, lanes_)),
        blocks_(ceil_div(vectors_, kernels.most_panel_vectors)),
        slots_(threads_ > 1 ? lowering.request.threads : 1) {
    const Index rows =
        groups.key_depth() + groups.value_depth() + 2 * simd::AttentionLoops::kTileKeys;
    thread_floats_ =
        round_up(std::max(rows * ceil_div(vectors_, blocks_) * lanes_, sums_.size(2)), 16);
  }

  [[nodiscard]] std::size_t scratch_bytes() const override {
    return bytes_with(checked_mul(thread_floats_, slots_));
  }

  void run(const RunContext& context) const override {
    std::ignore = groups_.look(context, loops_);
    const auto task = [&](std::size_t index, int thread) {
      const auto number = static_cast<Index>(index);
      const Range vectors = share_of(vectors_, number % blocks_, blocks_);
      QueryGroups::Queries queries;
      const QueryBlock block = groups_.block(
          context, number / blocks_,
          {vectors.begin * lanes_, std::min(vectors.end * lanes_, groups_.rows())}, queries);
      float* scratch = floats(context) + thread * thread_floats_;
      for (std::uint64_t rest = loops_.attend(block, scratch); rest != 0; rest &= rest - 1) {
        sums_.attend_alone(block, std::countr_zero(rest), scratch);
      }
      const Range odd{vectors_ * lanes_, groups_.rows()};
      if (vectors.end < vectors_ || odd.size() <= 0) return;
      const QueryBlock last = groups_.block(context, number / blocks_, odd, queries);
      for (Index row = 0; row < last.count; ++row) sums_.attend_alone(last, row, scratch);
    };
    const Index tasks = groups_.count() * blocks_;
    if (slots_ > 1) return context.pool.for_each(tasks, task);
    for (Index index = 0; index < tasks; ++index) task(index, 0);
  }

 private:
  Index lanes_;
  Index vectors_;
  Index blocks_;
  Index slots_;
  Index thread_floats_;
};

/// The keys in use are cut into chunks. If there are too few groups to go round, threads share
/// those out, and the chunks' sums are kept to be added in their order.
class FewQueriesKernel final : public AttentionKernel {
 public:
  FewQueriesKernel(const Lowering& lowering, const simd::Kernels& kernels,
                   const QueryGroups& groups)
      : AttentionKernel(lowering, kernels, groups),
        size_(sums_.size(groups.rows())),
        thread_floats_(size_ + std::max(size_, sums_.size(2))),
        shares_chunks_(groups.count() % threads_ != 0 && groups.count() < 8 * threads_) {}

  [[nodiscard]] std::size_t scratch_bytes() const override {
    const Index kept = shares_chunks_ ? groups_.count() * chunks_of(groups_.keys()) : 0;
    return bytes_with(checked_add(checked_mul(kept, size_), threads_ * thread_floats_));
  }

  void run(const RunContext& context) const override {
    const Range keys = groups_.look(context, loops_);
    const Index chunks = chunks_of(keys.size());
    const Index count = shares_chunks_ ? groups_.count() * chunks : groups_.count();
    const Index parts = std::min(threads_, count);
    context.pool.for_each(parts, [&](std::size_t index, int /*thread*/) {
      const auto part = static_cast<Index>(index);
      const Range share = share_of(count, part, parts);
      const Index unit = shares_chunks_ ? 1 : chunks;
      weigh(context, keys, {share.begin * unit, share.end * unit},
            floats(context) + part * thread_floats_);
    });
    for (Index group = 0; shares_chunks_ && group < groups_.count(); ++group) {
      QueryGroups::Queries queries;
      const QueryBlock block = groups_.block(context, group, {0, groups_.rows()}, queries);
      float* whole = floats(context);
      sums_.start(block, whole);
      for (Index chunk = 0; chunk < chunks; ++chunk) {
        sums_.absorb(block, whole, kept(context, group * chunks + chunk));
      }
      sums_.finish(block, whole, whole + size_);
    }
  }

 private:
  static Index chunks_of(Index keys) {
    return std::max<Index>(ceil_div(keys, KeyChunk::kMostKeys), 1);
  }

  [[nodiscard]] float* kept(const RunContext& context, Index chunk) const {
    return floats(context) + threads_ * thread_floats_ + chunk * size_;
  }

  /// Chunks are counted through all the groups.
  void weigh(const RunContext& context, Range keys, Range share, float* whole) const {
    const Index chunks = chunks_of(keys.size());
    // Nearly equal, since each fetches as much of the next as it reads itself.
    const Index length = round_up(ceil_div(keys.size(), chunks), 4);
    for (Index index = share.begin; index < share.end;) {
      const Index group = index / chunks;
      QueryGroups::Queries queries;
      const QueryBlock block = groups_.block(context, group, {0, groups_.rows()}, queries);
      const bool lie_alike = block.keys.token_stride == block.values.token_stride &&
                             block.keys.depth == block.values.depth;
      if (!shares_chunks_) sums_.start(block, whole);
      for (const Index end = std::min(share.end, (group + 1) * chunks); index < end; ++index) {
        const Index first = keys.begin + (index - group * chunks) * length;
        const auto next = [&](std::size_t port, simd::TokenMatrix matrix) {
          if (index + 1 == share.end) return matrix.data + first * matrix.token_stride;
          if (index + 1 < end) return matrix.data + (first + length) * matrix.token_stride;
          return groups_.matrix(context, port, group + 1).data + keys.begin * matrix.token_stride;
        };
        // It is best to fetch what is read next, which stays in the nearest cache.
        const KeyChunk chunk{
            first, std::min(length, keys.end - first),
            lie_alike ? block.values.data + first * block.values.token_stride : next(1, block.keys),
            lie_alike ? next(1, block.keys) : next(2, block.values)};
        float* part = shares_chunks_ ? kept(context, index) : whole + size_;
        sums_.weigh(block, chunk, part);
        if (!shares_chunks_) sums_.absorb(block, whole, part);
      }
      if (!shares_chunks_) sums_.finish(block, whole, whole + size_);
    }
  }

  Index size_;
  Index thread_floats_;
  bool shares_chunks_;
};

}  // namespace

Refusal attention_refusal(const Graph& graph, const Node& node) {
  for (const ValueId id : std::span(node.inputs).first(3)) {
    const Shape& shape = graph.type(id).shape;
    if (shape.elements() == 0) return "one of its tensors is empty";
    if (std::ranges::max(shape) > 1 << 22) return "its matrices are too large";
  }
  return std::nullopt;
}

std::unique_ptr<const Kernel> make_attention_kernel(const Lowering& lowering) {
  const QueryGroups groups(lowering, lowering.first_node());
  const simd::Kernels& kernels = lowering.kernels.widest();
  const Index few = KeyChunk::kMostQueries / (groups.tokens() == 1 ? 1 : 2);
  if (groups.rows() <= few) return std::make_unique<FewQueriesKernel>(lowering, kernels, groups);
  return std::make_unique<ManyQueriesKernel>(lowering, kernels, groups);
}

}  // namespace neurun::core::cpu
