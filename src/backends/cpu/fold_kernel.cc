#include "backends/cpu/fold_kernel.h"

#include <algorithm>
#include <functional>

#include "backends/cpu/elementwise/fused_steps.h"
#include "backends/cpu/layers/layer.h"
#include "backends/cpu/numbers.h"
#include "base/error.h"
#include "base/rounding.h"
#include "base/thread_pool.h"
#include "ops/math/reduce.h"
#include "tensor/values.h"

namespace neurun::core::cpu {
namespace {

using ops::ReduceKind;

bool adds_up(ReduceKind kind) { return kind == ReduceKind::kSum || kind == ReduceKind::kMean; }

/// Neighbouring axes that are all reduced, or all kept.
struct AxisSpan {
  Index extent;
  bool is_reduced;
};

std::vector<AxisSpan> axis_spans(const Graph& graph, const Node& node) {
  const Shape& shape = graph.type(node.inputs[0]).shape;
  std::array<bool, Shape::kMaxRank> is_reduced{};
  for (const Index axis : read_integers(constant_input(graph, node, 1)->view())) {
    if (shape.rank() > 0) is_reduced.at(resolve_axis(axis, shape.rank())) = true;
  }
  std::vector<AxisSpan> spans{{1, true}};
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] == 1) continue;
    if (spans.back().is_reduced != is_reduced.at(axis)) spans.push_back({1, is_reduced.at(axis)});
    spans.back().extent *= shape[axis];
  }
  return spans;
}

std::vector<AxisSpan>::iterator longest_reduced(std::vector<AxisSpan>& spans) {
  return std::ranges::max_element(
      spans, {}, [](const AxisSpan& span) { return span.is_reduced ? span.extent : 0; });
}

Index elements_of(std::span<const AxisSpan> spans) {
  Index elements = 1;
  for (const AxisSpan& span : spans) elements *= span.extent;
  return elements;
}

DType total_type(DType dtype, ReduceKind kind) {
  if (!adds_up(kind) || is_float(dtype)) return dtype;
  return is_8_bit(dtype) ? DType::kInt32 : DType::kInt64;
}

/// Bools are folded as bytes.
const simd::FoldLoops::Kinds& fold_loops(const Lowering& lowering, DType dtype) {
  return lowering.kernels.widest().fold->by_number.at(
      *number_of(dtype == DType::kBool ? DType::kUInt8 : dtype));
}

simd::FoldLoop fold_loop(const simd::FoldLoops::Kinds& loops, ReduceKind kind) {
  if (adds_up(kind)) return loops.sum;
  if (kind == ReduceKind::kProduct) return loops.product;
  return kind == ReduceKind::kMax || kind == ReduceKind::kAny ? loops.max : loops.min;
}

/// Makes results of so many totals.
using FoldFinisher = std::function<void(const std::byte* totals, Index count, std::byte* out)>;

template <class Total, class Result>
FoldFinisher each_total(auto function) {
  return [function](const std::byte* totals, Index count, std::byte* out) {
    const auto* first = reinterpret_cast<const Total*>(totals);
    std::transform(first, first + count, reinterpret_cast<Result*>(out),
                   [function](Total total) { return static_cast<Result>(function(total)); });
  };
}

/// From the integer sums of `terms` elements. A result is stored as unsigned, so that it wraps.
template <class Total, class Result>
FoldFinisher integer_finisher(const TensorType& in, const TensorType& out, Index terms,
                              Index divisor) {
  if (!in.is_quantized()) {
    if (divisor == 1) return each_total<Total, Result>(std::identity());
    return each_total<Total, Result>([divisor](Total total) { return total / divisor; });
  }
  const Requantizer rule(out);
  return each_total<Total, Result>(
      [zero = static_cast<Total>(terms * in.quant.zero_point),
       factor = rescale_factor(in.quant.scale, out.quant.scale * static_cast<double>(divisor)),
       lowest = static_cast<float>(rule.min - rule.zero_point),
       highest = static_cast<float>(rule.max - rule.zero_point),
       zero_point = rule.zero_point](Total total) {
        constexpr float kShifter = 0x1.8p23F;  // Adding it rounds half to even.
        const float steps =
            std::min(std::max(static_cast<float>(total - zero) * factor, lowest), highest);
        return static_cast<std::int32_t>(steps + kShifter - kShifter) + zero_point;
      });
}

/// Empty if the totals are the results.
FoldFinisher fold_finisher(const TensorType& in, const TensorType& out, ReduceKind kind,
                           DType totals) {
  const Index terms = in.shape.elements() / out.shape.elements();
  const Index divisor = kind == ReduceKind::kMean ? terms : 1;
  if (totals == out.dtype && divisor == 1) return {};
  if (totals == DType::kFloat32) {
    return each_total<float, float>(
        [by = static_cast<float>(divisor)](float total) { return total / by; });
  }
  if (totals == DType::kInt32)
    return integer_finisher<std::int32_t, std::uint8_t>(in, out, terms, divisor);
  switch (element_size(out)) {
    case 1:
      return integer_finisher<std::int64_t, std::uint8_t>(in, out, terms, divisor);
    case 2:
      return integer_finisher<std::int64_t, std::uint16_t>(in, out, terms, divisor);
    case 4:
      return integer_finisher<std::int64_t, std::uint32_t>(in, out, terms, divisor);
    default:
      return integer_finisher<std::int64_t, std::uint64_t>(in, out, terms, divisor);
  }
}

/// One pass for each span of reduced axes, the longest first. The node may follow a widening.
class FoldKernel final : public Kernel {
 public:
  FoldKernel(const Lowering& lowering, const Node& node)
      : kind_(node.op.as<ops::Reduce>()->kind),
        results_(lowering.type(node.outputs[0]).shape.elements()) {
    const TensorType& in = lowering.type(node.inputs[0]);
    std::vector<AxisSpan> spans = axis_spans(lowering.graph(), node);
    DType dtype = in.dtype;
    for (Index left = in.shape.elements(); passes_.empty() || left > results_;) {
      const auto span = longest_reduced(spans);
      const DType totals = total_type(dtype, kind_);
      passes_.push_back({fold_loop(fold_loops(lowering, dtype), kind_),
                         elements_of({spans.begin(), span}), span->extent,
                         elements_of({span + 1, spans.end()}), static_cast<Index>(size_of(dtype)),
                         static_cast<Index>(size_of(totals)),
                         lowering.threads_for(0.2 * static_cast<double>(left)), scratch_bytes_});
      left /= std::exchange(span->extent, 1);
      dtype = totals;
      scratch_bytes_ += round_up(left * passes_.back().total_size, 64);
    }
    if (&node != &lowering.first_node()) {
      const simd::HalfLoops& loops = *lowering.kernels.widest().cast->halves;
      passes_[0].loop = fold_loop({loops.sum, nullptr, loops.max, loops.min, nullptr}, kind_);
      passes_[0].size = 2;
    }
    finish_ = fold_finisher(in, lowering.type(node.outputs[0]), kind_, dtype);
    if (!finish_) scratch_bytes_ = passes_.back().offset;
  }

  [[nodiscard]] std::string name() const override { return fmt::format("fold {}", kind_); }
  [[nodiscard]] std::size_t scratch_bytes() const override { return scratch_bytes_; }

  void run(const RunContext& context) const override {
    const std::byte* in = context.addresses.front();
    for (const Pass& pass : passes_) {
      const bool ends = &pass == &passes_.back() && !finish_;
      std::byte* out = ends ? context.addresses.back() : context.scratch + pass.offset;
      pass.run(context.pool, in, out);
      in = out;
    }
    if (finish_) finish_(in, results_, context.addresses.back());
  }

 private:
  /// From [outer][length][inner] to [outer][inner].
  struct Pass {
    simd::FoldLoop loop;
    Index outer;
    Index length;
    Index inner;
    Index size;
    Index total_size;
    Index threads;
    /// Of its totals in the scratch.
    Index offset;

    void run(ThreadPool& pool, const std::byte* in, std::byte* out) const {
      const Index widths = inner / simd::FoldBlock::kLeastPart;
      const bool cuts_columns = outer < threads && outer < widths;
      const Index parts = std::min(threads, cuts_columns ? widths : outer);
      pool.for_each(parts, [&](std::size_t index, int /*thread*/) {
        const auto part = static_cast<Index>(index);
        const Range rows = cuts_columns ? Range{0, outer} : share_of(outer, part, parts);
        const Range columns = cuts_columns ? share_of(inner, part, parts) : Range{0, inner};
        loop({in + (rows.begin * length * inner + columns.begin) * size,
              out + (rows.begin * inner + columns.begin) * total_size, rows.size(), length, inner,
              columns.size()});
      });
    }
  };

  ReduceKind kind_;
  Index results_;
  std::vector<Pass> passes_;
  Index scratch_bytes_ = 0;
  FoldFinisher finish_;
};

class ArgFoldKernel final : public Kernel {
 public:
  ArgFoldKernel(const Lowering& lowering, const Node& node)
      : loop_(fold_loops(lowering, lowering.type(node.inputs[0]).dtype).arg),
        axes_(*reduced_axes(lowering.graph(), node)),
        largest_(node.op.as<ops::ArgReduce>()->largest),
        wide_(lowering.type(node.outputs[0]).dtype == DType::kInt64) {}

  [[nodiscard]] std::string name() const override {
    return largest_ ? "fold argmax" : "fold argmin";
  }

  void run(const RunContext& context) const override {
    loop_({{context.addresses.front(), context.addresses.back(), axes_.outer, axes_.columns},
           axes_.inner,
           largest_,
           wide_});
  }

 private:
  void (*loop_)(const simd::ArgBlock&);
  ReducedAxes axes_;
  bool largest_;
  bool wide_;
};

}  // namespace

bool is_fold(const Graph& graph, const Node& node) {
  const auto* reduce = node.op.as<ops::Reduce>();
  if (reduce == nullptr && !node.op.is<ops::ArgReduce>()) return false;
  constexpr Index kFewestLanes = 4;
  const TensorType& in = graph.type(node.inputs[0]);
  const std::optional<ReducedAxes> axes = reduced_axes(graph, node);
  if (!axes || (axes->inner > 1 && axes->inner < kFewestLanes)) return true;
  if (reduce == nullptr)
    return axes->columns == 1 || (in.dtype != DType::kFloat32 && !is_8_bit(in.dtype));
  const bool is_by_row = axes->inner == 1;
  if (!element_of(in) || (is_by_row && axes->rows * axes->columns <= kFewestLanes)) return true;
  if (reduce->kind == ReduceKind::kMin) return !is_by_row || in.is_quantized();
  return reduce->kind == ReduceKind::kProduct;
}

Refusal fold_refusal(const Graph& graph, const Node& node) {
  using enum DType;
  if (constant_input(graph, node, 1) == nullptr) return "its axes are not constant";
  const TensorType& in = graph.type(node.inputs[0]);
  const TensorType& out = graph.type(node.outputs[0]);
  const auto* reduce = node.op.as<ops::Reduce>();
  const bool multiplies = reduce != nullptr && reduce->kind == ReduceKind::kProduct;
  const bool is_wide = in.dtype == kFloat32 || in.dtype == kInt32 || in.dtype == kInt64;
  // True may be any byte, so the first largest byte need not be the first true.
  const bool is_narrow =
      is_8_bit(in.dtype) || in.dtype == kInt16 || (in.dtype == kBool && reduce != nullptr);
  if (!keeps_order(in) || (!is_wide && (!is_narrow || multiplies)))
    return fmt::format("it has no kernel of this kind for {}", in.dtype);
  if (reduce == nullptr || (in.same_encoding(out) && !in.is_quantized() && is_wide))
    return std::nullopt;
  if (!adds_up(reduce->kind))
    return in.same_encoding(out) ? Refusal() : "its output has another scale";
  if (out.quant.per_axis) return "its output has several scales";
  const Index terms = in.shape.elements() / out.shape.elements();
  return terms > 1 << 22 ? "its sums could overflow" : Refusal();
}

NodeId fold_of_halves(const Graph& graph, const Node& cast) {
  constexpr Index kShortestRun = 16;
  const NodeId next = widens_halves(graph, cast) ? graph.sole_user(cast.outputs[0]) : kNoNode;
  if (next == kNoNode) return kNoNode;
  const Node& node = graph.node(next);
  const auto* reduce = node.op.as<ops::Reduce>();
  if (reduce == nullptr || reduce->kind == ReduceKind::kProduct || fold_refusal(graph, node) ||
      graph.type(node.outputs[0]).dtype != DType::kFloat32) {
    return kNoNode;
  }
  std::vector<AxisSpan> spans = axis_spans(graph, node);
  const auto span = longest_reduced(spans);
  const Index inner = elements_of({span + 1, spans.end()});
  return (inner > 1 ? inner : span->extent) >= kShortestRun ? next : kNoNode;
}

std::unique_ptr<const Kernel> make_fold_kernel(const Lowering& lowering) {
  const Node& node = lowering.graph().node(lowering.request.group.nodes.back());
  if (node.op.is<ops::ArgReduce>()) return std::make_unique<ArgFoldKernel>(lowering, node);
  return std::make_unique<FoldKernel>(lowering, node);
}

}  // namespace neurun::core::cpu
