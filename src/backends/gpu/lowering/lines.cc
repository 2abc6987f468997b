#include "backends/gpu/lowering/lines.h"

#include <kernel_library.h>

#include <algorithm>
#include <bit>
#include <bitset>

#include "backends/gpu/lowering/elementwise.h"
#include "backends/gpu/lowering/indexing.h"
#include "base/rounding.h"
#include "ops/math/reduce.h"
#include "ops/nn/normalize.h"
#include "ops/nn/pooling.h"
#include "ops/nn/softmax.h"

namespace neurun::core::gpu {
namespace {

using Axes = std::bitset<Shape::kMaxRank>;

/// Sums of 8-bit values along a longer one could pass 32 bits.
constexpr Index kLongestQuantizedLine = Index{1} << 23;

Axes axes_along(const Graph& graph, const Node& node) {
  const int rank = graph.type(node.inputs[0]).shape.rank();
  std::vector<Index> listed{-1};
  if (node.op.is<ops::Reduce>() || node.op.is<ops::ArgReduce>())
    listed = integers_of(graph, node, 1);
  if (node.op.is<ops::Pool2D>()) listed = {1, 2};
  if (const auto* softmax = node.op.as<ops::Softmax>()) listed = {softmax->axis};
  if (const auto* normalize = node.op.as<ops::L2Normalize>()) listed = {normalize->axis};
  Axes axes;
  if (node.op.is<ops::InstanceNorm>()) {
    for (int axis = 1; axis + 1 < rank; ++axis) axes.set(axis);
  } else if (rank > 0) {
    for (const Index axis : listed) axes.set(resolve_axis(axis, rank));
  }
  return axes;
}

Refusal reduction_refusal(ops::ReduceKind kind, const TensorType& in, const TensorType& out) {
  using enum ops::ReduceKind;
  const bool adds = kind == kSum || kind == kMean;
  if (is_float(in.dtype) || (is_quantized_8(in) && adds)) return std::nullopt;
  if (kind != kProduct && kind != kMean && in.same_encoding(out) &&
      (size_of(in.dtype) == 1 ? !adds : size_of(in.dtype) >= 4 && !in.is_quantized())) {
    return std::nullopt;
  }
  return fmt::format("it has no {} from {} to {}", kind, in, out);
}

class LinesWriter {
 public:
  explicit LinesWriter(const Lowering& lowering)
      : lowering_(lowering),
        node_(lowering.head()),
        in_(lowering.type(node_.inputs[0])),
        out_(lowering.type(node_.outputs[0])),
        source_(lowering.source()) {
    const Axes along = axes_along(lowering.graph(), node_);
    const OpenShape shape = lowering.shape(node_.inputs[0]);
    for (int axis = 0; axis < shape.rank(); ++axis) {
      (along[axis] ? within_ : across_).then(shape[axis], shape.stride(axis));
    }
  }

  Recipe write() && {
    const Tensor input = lowering_.tensor(node_.inputs[0]);
    const Epilogue epilogue = epilogue_of(lowering_);
    source_.define("VALUE", input.element.computed);
    source_.add_reader("read_input", input, 1, in_.quant.zero_point);
    add_finish(source_, lowering_, epilogue, lowering_.output(), 1);
    const std::string name = add_operation() + epilogue.name(lowering_.graph());

    // Neighbouring threads read neighbouring elements, be those of one line or of several.
    const Abilities& abilities = lowering_.target.abilities;
    const bool is_contiguous = within_.is_consecutive();
    const Index threads = std::bit_floor<std::uint64_t>(
        std::min<Index>(abilities.most_threads, abilities.is_gpu ? 256 : 8));
    // An open length is taken to be short if there are many lines.
    const Index lines = across_.count().fixed_or(256);
    const Index length = within_.count().fixed_or(lines >= 256 ? 128 : 1024);
    const Index least_slots =
        is_contiguous ? 1 : std::min<Index>(std::bit_floor<std::uint64_t>(lines), 8);
    const Index lanes = std::min<Index>(std::bit_ceil<std::uint64_t>(ceil_div<Index>(length, 4)),
                                        std::max<Index>(threads / least_slots, 1));
    const Index turns = ceil_div(length, lanes);
    const bool fits_registers = abilities.is_gpu && !within_.count().is_open && turns <= 8;
    source_.define("LINES", across_.count());
    source_.define("LENGTH", within_.count());
    source_.define("LANES", lanes);
    source_.define("KEPT", fits_registers ? turns : 0);
    source_.define("IS_CONTIGUOUS", is_contiguous);
    source_.define("LINE_START", across_.at("line"));
    source_.define("LINE_OFFSET", within_.at("r"));
    source_.include(library::combine);
    source_.include(library::lines);
    const Grid grid{ceil_div(across_.count().value, threads / lanes), threads,
                    2 * threads * Index{sizeof(std::int64_t)}};
    return {name, {std::move(source_).launch(grid)}};
  }

 private:
  /// Returns its name.
  std::string add_operation() {
    const Op& op = node_.op;
    if (const auto* reduce = op.as<ops::Reduce>()) return add_reduction(reduce->kind, {});
    if (const auto* pool = op.as<ops::Pool2D>())
      return add_reduction(ops::ReduceKind::kMean, pool->clamp);
    if (const auto* softmax = op.as<ops::Softmax>()) return add_softmax(*softmax);
    if (const auto* arg = op.as<ops::ArgReduce>()) {
      add_fold(arg->largest ? "LARGER_OF" : "SMALLER_OF", "value_at(ARGUMENTS, start)", true);
      return arg->largest ? "argmax" : "argmin";
    }
    if (const auto* l2 = op.as<ops::L2Normalize>()) {
      return add_normalization(
          false, fmt::format("LARGER_OF(sqrt(squares), {})", literal(l2->epsilon)), {});
    }
    const auto standardize = [&](bool centers, float epsilon, Clamp clamp = {}) {
      return add_normalization(centers,
                               fmt::format("sqrt(squares / LENGTH + {})", literal(epsilon)), clamp);
    };
    if (const auto* rms = op.as<ops::RmsNorm>()) return standardize(false, rms->epsilon);
    if (const auto* layer = op.as<ops::LayerNorm>()) return standardize(true, layer->epsilon);
    const ops::InstanceNorm& instance = *op.as<ops::InstanceNorm>();
    return standardize(true, instance.epsilon, instance.clamp);
  }

  void add_fold(std::string_view fold, std::string_view first, bool finds_index) {
    source_.define("FOLD", fold);
    source_.define("FIRST", first);
    source_.define("FINDS_INDEX", finds_index);
  }

  std::string add_reduction(ops::ReduceKind kind, Clamp clamp) {
    using enum ops::ReduceKind;
    std::string settled = "total + " + passed(in_.quant.zero_point);
    if (kind == kSum && !is_float(in_.dtype) && !in_.is_quantized()) {
      add_fold("WRAPPING_PLUS", "0", false);
    } else if (kind == kSum || kind == kMean) {
      add_fold("PLUS", "0", false);
      const auto count = static_cast<double>(kind == kMean ? within_.count().value : 1);
      settled = clamped(fmt::format("total / {}", passed(static_cast<float>(count))), clamp);
      if (in_.is_quantized()) {
        const float factor = rescale_factor(in_.quant.scale, out_.quant.scale * count);
        settled = requantized("(float)total * " + passed(factor), out_, clamp);
      }
    } else if (kind == kProduct) {
      add_fold("TIMES", "1", false);
    } else {
      add_fold(kind == kMax || kind == kAny ? "LARGER_OF" : "SMALLER_OF",
               "value_at(ARGUMENTS, start)", false);
    }
    source_.define("SETTLE(total)", settled);
    return std::string(to_string(kind));
  }

  std::string add_softmax(const ops::Softmax& op) {
    if (in_.is_quantized()) {
      const Tensor table = lowering_.table(node_, 0, kI32, [&] {
        const auto weights = ops::softmax_weights(op.beta, in_.quant.scale);
        return lowering_.upload(std::vector(weights.begin(), weights.end()));
      });
      source_.define("SOFTMAX_WEIGHTS", source_.buffer(table.argument));
      source_.define("OUTPUT_SCALE", literal(out_.quant.scale));
      source_.define("SETTLE(scaled)", requantized("scaled", out_));
    } else {
      source_.define("BETA", literal(op.beta));
      source_.define("PEAK_OF", op.beta < 0 ? "SMALLER_OF" : "LARGER_OF");
      source_.define("IS_LOG", op.log);
    }
    return op.log ? "log softmax" : "softmax";
  }

  std::string add_normalization(bool centers, const std::string& divisor, Clamp clamp) {
    std::array<std::string, 2> terms{"1", "-0.0f"};
    for (std::size_t input = 1; input < node_.inputs.size(); ++input) {
      const ValueId id = node_.inputs[input];
      if (id == kOmitted) continue;
      const std::string channel = "i % " + to_string(lowering_.shape(id).elements());
      terms.at(input - 1) = source_.lookup(lowering_.precise(id), channel);
    }
    source_.define("GAIN", terms[0]);
    source_.define("SHIFT", terms[1]);
    source_.define("HAS_CONSTANT_TERMS", !unless_constant_from(lowering_.graph(), node_, 1));
    source_.define("SETTLE(x)", clamped("x", clamp));
    source_.define("CENTERS", centers);
    source_.define("DIVISOR(squares)", divisor);
    return "normalize";
  }

  const Lowering& lowering_;
  const Node& node_;
  const TensorType& in_;
  const TensorType& out_;
  Source source_;
  Strides across_;
  Strides within_;
};

}  // namespace

bool is_line_operation(const Graph& graph, const Node& node) {
  const Op& op = node.op;
  if (const auto* pool = op.as<ops::Pool2D>()) {
    const auto covers = [&](const ops::WindowAxis& moves, int axis, Index taps) {
      const ops::Sweep sweep = moves.sweep(graph.type(node.inputs[0]).shape[axis], taps);
      return sweep.output == 1 && sweep.dilation == 1 && taps - sweep.before >= sweep.input;
    };
    return pool->kind == ops::PoolKind::kAverage && covers(pool->window.y, 1, pool->height) &&
           covers(pool->window.x, 2, pool->width);
  }
  return op.is<ops::Reduce>() || op.is<ops::ArgReduce>() || op.is<ops::Softmax>() ||
         op.is<ops::L2Normalize>() || op.is<ops::InstanceNorm>() || op.is<ops::RmsNorm>() ||
         op.is<ops::LayerNorm>();
}

Refusal line_refusal(const Graph& graph, const Node& node, const Target& target) {
  const TensorType& in = graph.type(node.inputs[0]);
  const TensorType& out = graph.type(node.outputs[0]);
  const Op& op = node.op;
  if (op.is<ops::Reduce>() || op.is<ops::ArgReduce>()) {
    if (Refusal refusal = unless_constant_from(graph, node, 1)) return refusal;
  }
  if (in.quant.per_axis || (in.is_quantized() && !is_8_bit(in.dtype))) {
    return fmt::format("it has no kernel for {}", in);
  }
  if (const auto* norm = op.as<ops::InstanceNorm>(); norm != nullptr && norm->groups != 0) {
    return "it has no kernel for groups of channels";
  }
  if (op.is<ops::ArgReduce>()) return std::nullopt;
  if (in.is_quantized() && in.shape.elements() / out.shape.elements() > kLongestQuantizedLine) {
    return "its sums could wrap around";
  }
  if (op.is<ops::Pool2D>()) return std::nullopt;
  if (const auto* reduce = op.as<ops::Reduce>()) return reduction_refusal(reduce->kind, in, out);
  if (const auto* softmax = op.as<ops::Softmax>(); softmax != nullptr && in.is_quantized()) {
    if (!target.abilities.has_double)
      return "its rule needs double precision, which the device lacks";
    if (softmax->beta >= 0 && !softmax->log && size_of(out.dtype) <= 2) return std::nullopt;
  }
  const bool are_floats = std::ranges::all_of(
      node.inputs, [&](ValueId id) { return id == kOmitted || is_float(graph.type(id).dtype); });
  return are_floats ? Refusal() : "it has a kernel only for floats";
}

Recipe lower_lines(const Lowering& lowering) { return LinesWriter(lowering).write(); }

}  // namespace neurun::core::gpu
