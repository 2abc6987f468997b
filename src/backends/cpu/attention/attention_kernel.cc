#include "backends/cpu/attention/attention_kernel.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "backends/cpu/elementwise/short_rows.h"
#include "backends/cpu/layers/panels.h"
#include "base/checked.h"
#include "base/rounding.h"
#include "base/thread_pool.h"
#include "ops/nn/attention.h"

namespace neurun::core::cpu {
namespace {

constexpr Index kScoreSize = sizeof(float);

/// The right side of one of the two products, which each head packs anew.
class HeadPanels {
 public:
  /// The strides are in elements, along the depth and from one column to the next.
  HeadPanels(const KernelSets& kernels, Index depth, Index columns, Index depth_stride,
             Index column_stride)
      : kernels_(kernels.for_products(columns)),
        depth_(depth),
        lies_by_column_(column_stride > 1),
        stride_((lies_by_column_ ? column_stride : depth_stride) * kScoreSize),
        panels_(cut_into_panels(kernels_, columns)) {}

  [[nodiscard]] Index bytes() const { return round_up(total_vectors(panels_) * vector_size(), 64); }

  void pack(const std::byte* matrix, std::byte* packed) const {
    for (const Panel& panel : panels_) {
      (lies_by_column_ ? pack_float_columns : pack_float_rows)(
          kernels_, panel, matrix, stride_, depth_, packed + panel.vectors_before * vector_size());
    }
  }

  void multiply(simd::Operand left, Index rows, const std::byte* packed, std::byte* out,
                Index out_stride) const {
    for (const Panel& panel : panels_) {
      kernels_.gemm({.rows = plain_rows(left.data, rows, left.stride, depth_),
                     .panel = {packed + panel.vectors_before * vector_size(), panel.width, nullptr},
                     .bias = nullptr,
                     .out = out + panel.first * kScoreSize,
                     .out_stride = out_stride,
                     .finish = kNoClamp});
    }
  }

 private:
  [[nodiscard]] Index vector_size() const { return depth_ * kernels_.lanes * kScoreSize; }

  const simd::Kernels& kernels_;
  Index depth_;
  bool lies_by_column_;
  Index stride_;
  std::vector<Panel> panels_;
};

class AttentionKernel final : public Kernel {
 public:
  AttentionKernel(const Lowering& lowering, const Node& node, const ops::Attention& op)
      : kernels_(lowering.kernels.widest()),
        scale_(op.scale),
        zeroes_nan_(op.zeroed != ops::ZeroedQueries::kNone),
        shape_(ops::swap_head_axes(op.output, lowering.type(node.outputs[0]).shape)),
        query_(strides_of(lowering, node.inputs[0], op.query)),
        key_(strides_of(lowering, node.inputs[1], op.key)),
        value_(strides_of(lowering, node.inputs[2], op.value)),
        out_(strides_of(lowering, node.outputs[0], op.output)),
        heads_(shape_.product(0, shape_.rank() - 2)),
        rows_(shape_[shape_.rank() - 2]),
        depth_(lowering.type(node.inputs[0]).shape.last()),
        tokens_(
            ops::swap_head_axes(op.key, lowering.type(node.inputs[1]).shape)[shape_.rank() - 2]),
        // Too few rows to pay for packing the keys, so those are read in place, as dot products.
        takes_dots_(rows_ <= 4 && key_.column() == 1 && depth_ >= kernels_.lanes),
        keys_(lowering.kernels, depth_, takes_dots_ ? 1 : tokens_, key_.column(), key_.row()),
        values_(lowering.kernels, tokens_, shape_.last(), value_.row(), value_.column()),
        threads_(lowering.request.threads) {
    if (node.inputs.size() > 3 && node.inputs[3] != kOmitted) {
      mask_ = strides_of(lowering, node.inputs[3], ops::HeadAxes::kHeadsFirst);
    }
    constexpr Index kRowsInTiles = 12;
    constexpr Index kScoresInCache = 16 << 10;
    block_rows_ =
        std::min(rows_, std::max<Index>(kScoresInCache / kScoreSize / tokens_ / kRowsInTiles, 2) *
                            kRowsInTiles);
    const Index threads = lowering.threads_for(
        static_cast<double>(heads_ * tokens_) * static_cast<double>(rows_ + 8) *
        static_cast<double>(depth_ + shape_.last() + 24) / static_cast<double>(2 * kernels_.lanes));
    // Each band of a head packs its keys and values again.
    bands_ = heads_ % threads == 0 || heads_ >= 4 * threads ? 1 : std::min(threads, rows_);
    is_parallel_ = threads > 1;
    thread_scratch_ =
        keys_.bytes() + values_.bytes() + round_up(block_rows_ * tokens_ * kScoreSize, 64);
  }

  [[nodiscard]] std::string name() const override { return "attention"; }
  [[nodiscard]] std::size_t scratch_bytes() const override {
    return checked_mul(thread_scratch_, is_parallel_ ? threads_ : 1);
  }

  void run(const RunContext& context) const override {
    const auto task = [&](std::size_t index, int thread) {
      const auto number = static_cast<Index>(index);
      attend(context, number / bands_, share_of(rows_, number % bands_, bands_),
             context.scratch + thread * thread_scratch_);
    };
    if (is_parallel_) return context.pool.for_each(heads_ * bands_, task);
    for (Index head = 0; head < heads_; ++head) task(head, 0);
  }

 private:
  [[nodiscard]] ops::HeadStrides strides_of(const Lowering& lowering, ValueId id,
                                            ops::HeadAxes axes) const {
    return {lowering.type(id).shape, axes, shape_.rank()};
  }

  void attend(const RunContext& context, Index head, Range rows, std::byte* scratch) const {
    const auto at = [&](std::size_t port, const ops::HeadStrides& strides, Index row) {
      return context.addresses[port] +
             (strides.start(shape_, head) + row * strides.row()) * kScoreSize;
    };
    std::byte* packed_values = scratch + keys_.bytes();
    std::byte* scores = packed_values + values_.bytes();
    const Index scores_stride = tokens_ * kScoreSize;
    if (!takes_dots_) keys_.pack(at(1, key_, 0), scratch);
    values_.pack(at(2, value_, 0), packed_values);

    for (Index row = rows.begin; row < rows.end; row += block_rows_) {
      const Index count = std::min(block_rows_, rows.end - row);
      const simd::Operand queries{at(0, query_, row), query_.row() * kScoreSize};
      if (takes_dots_) {
        take_dots(queries, count, at(1, key_, 0), scratch, scores);
      } else {
        keys_.multiply(queries, count, scratch, scores, scores_stride);
      }
      if (mask_) {
        add_mask({at(3, *mask_, row), mask_->row() * kScoreSize, mask_->column() == 0}, count,
                 scores);
      }
      kernels_.row.softmax({scores, scores, count, tokens_}, mask_ ? 1 : scale_);
      for (Index i = 0; zeroes_nan_ && i < count; ++i) {
        float* weights = reinterpret_cast<float*>(scores) + i * tokens_;
        if (std::isnan(*weights)) std::fill_n(weights, tokens_, 0.0F);
      }
      values_.multiply({scores, scores_stride}, count, packed_values,
                       at(context.addresses.size() - 1, out_, row), out_.row() * kScoreSize);
    }
  }

  void take_dots(simd::Operand queries, Index count, const std::byte* keys, std::byte* scratch,
                 std::byte* scores) const {
    for (Index row = 0; row < count; ++row) {
      pack_narrow_runs(kernels_, queries.data + row * queries.stride, 1, depth_, scratch);
      kernels_.narrow_gemm({.rows = plain_rows(keys, tokens_, key_.row() * kScoreSize, depth_),
                            .panel = {scratch, 1, nullptr},
                            .bias = nullptr,
                            .out = scores + row * tokens_ * kScoreSize,
                            .out_stride = kScoreSize,
                            .finish = kNoClamp});
    }
  }

  void add_mask(simd::Operand mask, Index count, std::byte* scores) const {
    const Index stride = tokens_ * kScoreSize;
    const simd::ElementwiseParams params{.a = {}, .b = {}, .finish = kNoClamp};
    const auto apply = [&](simd::ElementwiseLoop loop, simd::Operand other) {
      run_on_any_rows({loop, params, kScoreSize, kScoreSize, kernels_.lanes},
                      {{scores, stride}, other, scores, stride, count, tokens_});
    };
    if (scale_ != 1)
      apply(kernels_.binary.mul, {reinterpret_cast<const std::byte*>(&scale_), 0, true});
    apply(kernels_.binary.add, mask);
  }

  const simd::Kernels& kernels_;
  float scale_;
  bool zeroes_nan_;
  /// Of the output, with its heads first.
  Shape shape_;
  ops::HeadStrides query_;
  ops::HeadStrides key_;
  ops::HeadStrides value_;
  ops::HeadStrides out_;
  std::optional<ops::HeadStrides> mask_;
  Index heads_;
  Index rows_;
  Index depth_;
  Index tokens_;
  bool takes_dots_;
  HeadPanels keys_;
  HeadPanels values_;
  Index threads_;
  Index block_rows_;
  Index bands_;
  bool is_parallel_;
  Index thread_scratch_;
};

}  // namespace

Refusal attention_refusal(const Graph& graph, const Node& node) {
  const ops::Attention& op = *node.op.as<ops::Attention>();
  if (op.cap > 0 || op.before || op.after || op.zeroed == ops::ZeroedQueries::kBlind ||
      std::ranges::any_of(node.inputs | std::views::drop(4),
                          [](ValueId id) { return id != kOmitted; })) {
    return "it has no kernel for limits on the keys";
  }
  for (const ValueId id : std::span(node.inputs).first(3)) {
    const Shape& shape = graph.type(id).shape;
    if (shape.elements() == 0) return "one of its tensors is empty";
    if (std::ranges::max(shape) > 1 << 22) return "its matrices are too large";
  }
  return std::nullopt;
}

std::unique_ptr<const Kernel> make_attention_kernel(const Lowering& lowering) {
  const Node& node = lowering.first_node();
  return std::make_unique<AttentionKernel>(lowering, node, *node.op.as<ops::Attention>());
}

}  // namespace neurun::core::cpu
