// STABLEHLO_REDUCE_WINDOW, which is how converters write the pools and running totals that TFLite
// has no operator for.
#include <algorithm>
#include <array>
#include <limits>
#include <numeric>

#include "base/error.h"
#include "import/tflite/mappings/stablehlo.h"
#include "ops/math/accumulate.h"
#include "ops/math/binary.h"
#include "ops/math/sliding.h"
#include "ops/nn/pooling.h"
#include "ops/support/combine.h"
#include "ops/tensor/gather.h"
#include "ops/tensor/join.h"
#include "ops/tensor/rearrange.h"
#include "ops/tensor/reshape.h"
#include "tensor/values.h"

namespace neurun::core::tflite {
namespace {

/// The ways to reduce, from the fastest to the most general.
class WindowImport {
 public:
  WindowImport(OperatorImport& op, const Table& options, ops::ReduceKind kind)
      : op_(&op),
        chain_(op),
        kind_(kind),
        rank_(options.count(kSizes)),
        sizes_(read_amounts(options, kSizes, rank_, 1)),
        strides_(read_amounts(options, kStrides, rank_, 1)),
        dilations_(read_amounts(options, kDilations, rank_, 1)),
        margins_(read_amounts(options, kMargins, 2 * rank_, 0)),
        ones_(rank_, 1) {
    const Value& initial = op.graph().value(op.input(1));
    const DType dtype = initial.type.dtype;
    if (initial.constant && initial.type.shape.elements() == 1 &&
        (is_float(dtype) || is_integer(dtype))) {
      initial_ = read_reals(initial.view()).front();
    }
    // The windows do their own padding, but they neither spread the input nor cut it.
    std::vector<std::int64_t> cuts = margins_;
    for (std::size_t i = 0; i < cuts.size(); ++i) {
      cuts[i] = std::min<std::int64_t>(cuts[i], 0);
      margins_[i] -= cuts[i];
    }
    const std::vector<std::int64_t> spread = read_amounts(options, kSpread, rank_, 1);
    const bool cuts_any = std::ranges::any_of(cuts, [](std::int64_t cut) { return cut < 0; });
    for (std::size_t i = 0; cuts_any && i < cuts.size(); ++i) {
      cuts[i] += std::exchange(margins_[i], 0);
    }
    add_padding(op, chain_, spread, cuts);
  }

  void run() {
    if (is_pool()) {
      add_pool();
    } else if (is_separable()) {
      add_sliding();
    } else {
      add_margins();
      chain_.then(ops::ReduceWindow{kind_}, {op_->input(1), op_->integers(sizes_),
                                             op_->integers(strides_), op_->integers(dilations_)});
    }
    chain_.finish();
  }

 private:
  enum Slot : std::uint8_t { kSizes, kStrides, kSpread, kDilations, kMargins };

  [[nodiscard]] std::int32_t taps(std::size_t axis) const {
    return static_cast<std::int32_t>(sizes_[axis]);
  }
  [[nodiscard]] ops::WindowAxis window(std::size_t axis) const {
    return {.stride = static_cast<std::int32_t>(strides_[axis]),
            .dilation = static_cast<std::int32_t>(dilations_[axis]),
            .before = static_cast<std::int32_t>(margins_[2 * axis]),
            .after = static_cast<std::int32_t>(margins_[2 * axis + 1])};
  }
  [[nodiscard]] bool leaves_alone(std::size_t axis) const {
    return sizes_[axis] == 1 && strides_[axis] == 1 && margins_[2 * axis] == 0 &&
           margins_[2 * axis + 1] == 0;
  }

  void add_margins() {
    add_padding(*op_, chain_, ones_, margins_);
    std::ranges::fill(margins_, 0);
  }

  /// Whether it does not matter how often the initial value is folded in.
  [[nodiscard]] bool is_separable() const {
    if (ops::combine_loop(op_->input_type(0), kind_) == nullptr ||
        !op_->input_type(0).same_encoding(op_->output_type())) {
      return false;
    }
    if (kind_ == ops::ReduceKind::kSum) return initial_ == 0;
    return kind_ != ops::ReduceKind::kProduct || initial_ == 1;
  }

  // Outer axes come first: their loops run over whole rows, and leave less for the last one.
  void add_sliding() {
    bool is_folded = false;
    for (std::size_t axis = 0; axis < rank_; ++axis) {
      if (leaves_alone(axis) && (is_folded || axis + 1 < rank_)) continue;
      chain_.then(
          ops::SlidingReduce{kind_, static_cast<std::int32_t>(axis), taps(axis), window(axis)},
          {op_->input(1)});
      is_folded = true;
    }
  }

  /// Of floats with one to three axes between the batch and the channels, or after them. A pool
  /// makes nothing of the initial value, so every window has to reach the input.
  [[nodiscard]] bool is_pool() const {
    constexpr std::int64_t kMostTaps = 64;
    const bool folds_as_pool = kind_ == ops::ReduceKind::kMax
                                   ? initial_ && *initial_ < std::numeric_limits<double>::infinity()
                                   : kind_ == ops::ReduceKind::kSum && initial_ == 0;
    if (!folds_as_pool || op_->input_type(0).dtype != DType::kFloat32 || rank_ < 3 || rank_ > 5 ||
        !leaves_alone(0) || !(leaves_alone(1) || leaves_alone(rank_ - 1))) {
      return false;
    }
    for (std::size_t axis = 0; axis < rank_; ++axis) {
      const ops::WindowAxis along = window(axis);
      const bool is_cumulative = taps(axis) > 2 && along.before == taps(axis) - 1;
      if (along.dilation != 1 || std::max(along.before, along.after) >= taps(axis) ||
          taps(axis) > kMostTaps || is_cumulative) {
        return false;
      }
    }
    return true;
  }

  // Converters put the opposite transpositions around convolutions, so these mostly cancel.
  void add_pool() {
    if (kind_ == ops::ReduceKind::kSum) add_margins();  // An average would leave them out.
    const bool has_channels_first = !leaves_alone(rank_ - 1);
    std::vector<std::int64_t> to_last(rank_);
    std::iota(to_last.begin(), to_last.end(), 0);
    std::vector<std::int64_t> to_first = to_last;
    std::rotate(to_last.begin() + 1, to_last.begin() + 2, to_last.end());
    std::rotate(to_first.begin() + 1, to_first.end() - 1, to_first.end());

    if (has_channels_first) chain_.then(ops::Transpose{}, {op_->integers(to_last)});
    pool_channels_last(has_channels_first ? 2 : 1);
    if (kind_ == ops::ReduceKind::kSum) {
      const std::array count{std::accumulate(
          sizes_.begin(), sizes_.end(), 1.0F,
          [](float product, std::int64_t size) { return product * static_cast<float>(size); })};
      chain_.then(ops::Binary{ops::BinaryKind::kMul},
                  {op_->constant<float>({DType::kFloat32}, count)});
    }
    if (has_channels_first) chain_.then(ops::Transpose{}, {op_->integers(to_first)});
  }

  /// `first` is the operator's first pooled axis. Axis 0, which is left alone, stands for none.
  void pool_channels_last(std::size_t first) {
    if (rank_ == 4) return pool(first, first + 1);
    if (rank_ == 3) {
      chain_.then(ops::ExpandDims{}, {op_->integers({2})});
      pool(first, 0);
      chain_.then(ops::Squeeze{}, {op_->integers({2})});
      return;
    }
    // Each plane is pooled as an image, and then the planes as the rows of one.
    const ValueId volume = chain_.shape();
    const ValueId rest = op_->integers({Shape::kUnknown});
    reshape({rest, extents(volume, {2, 3, 4})});
    pool(first + 1, first + 2);
    const ValueId planes = chain_.shape();
    reshape({extents(volume, {0, 1}), rest, extents(volume, {4})});
    pool(first, 0);
    reshape({extents(chain_.shape(), {0, 1}), extents(planes, {1, 2, 3})});
  }

  void pool(std::size_t y, std::size_t x) {
    ops::Pool2D pool{ops::PoolKind::kAverage, taps(y), taps(x), {window(y), window(x)}};
    if (kind_ == ops::ReduceKind::kMax) {
      pool.kind = ops::PoolKind::kMax;
      pool.clamp.min = static_cast<float>(*initial_);
    }
    chain_.then(pool);
  }

  ValueId extents(ValueId shape, std::initializer_list<std::int64_t> axes) {
    return op_->compute(ops::Gather{}, {shape, op_->integers(axes)}, {DType::kInt64});
  }

  void reshape(std::vector<ValueId> parts) {
    chain_.then(ops::Reshape{}, {op_->compute(ops::Concat{}, std::move(parts), {DType::kInt64})});
  }

  OperatorImport* op_;
  Chain chain_;
  ops::ReduceKind kind_;
  std::size_t rank_;
  std::vector<std::int64_t> sizes_;
  std::vector<std::int64_t> strides_;
  std::vector<std::int64_t> dilations_;
  std::vector<std::int64_t> margins_;  ///< Those that have not been added yet.
  std::vector<std::int64_t> ones_;
  std::optional<double> initial_;  ///< If it is a constant.
};

}  // namespace

void import_stablehlo_reduce_window(OperatorImport& op) {
  enum Slot : std::uint8_t { kSizes = 0, kCombiner = 5 };
  if (op.input_count() != 2) {
    fail(ErrorCode::kUnsupported, "only one tensor can be reduced, with one initial value");
  }
  const Table options = op.options(Options::kStablehloReduceWindow);
  require(options.count(kSizes) > 0, "its window has no size");
  const std::optional<ops::ReduceKind> kind = read_combiner(op, options, kCombiner);
  if (!kind) fail(ErrorCode::kUnsupported, "its subgraph combines nothing");
  WindowImport(op, options, *kind).run();
}

}  // namespace neurun::core::tflite
