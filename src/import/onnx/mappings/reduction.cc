#include <array>
#include <cmath>
#include <limits>

#include "import/onnx/mappings/mappings.h"
#include "ops/math/determinant.h"
#include "tensor/dtype.h"

namespace neurun::core::onnx {
namespace {

/// The axes of a Reduce... node, for as many reductions as its formula has.
class Reduction {
 public:
  explicit Reduction(Operator& op)
      : x(op.input()),
        axes_(op.input_or_attribute(1, "axes")),
        keeps_axes_(op.flag("keepdims", true)) {
    Builder& builder = op.builder();
    const std::optional<Extents> listed = axes_ ? axes_.elements() : Extents();
    if (op.flag("noop_with_empty_axes")) {
      if (!axes_) axes_ = builder.integers({});
    } else if (listed && listed->empty() && x.has_rank()) {
      const AxisOrder all = plain_order(x.rank());
      axes_ = builder.integers({all.begin(), all.end()});
    } else if (!listed || listed->empty()) {
      const Tensor rank = shape_of(shape_of(x));
      axes_ = builder.from_integers({axes_, rank}, std::nullopt, [](auto of) {
        const AxisOrder all = plain_order(static_cast<int>(of[1][0]));
        return of[0].empty() ? Integers(all.begin(), all.end()) : of[0];
      });
    }
  }

  [[nodiscard]] Tensor of(ReduceKind kind, const Tensor& terms) const {
    return reduce(kind, terms, axes_, keeps_axes_);
  }
  [[nodiscard]] Tensor kept(ReduceKind kind, const Tensor& terms) const {
    return reduce(kind, terms, axes_, true);
  }
  [[nodiscard]] Tensor real() const { return is_float(x.dtype()) ? x : cast(x, DType::kFloat64); }

  Tensor x;

 private:
  Tensor axes_;
  bool keeps_axes_;
};

template <ReduceKind kKind>
void map_reduce(Operator& op) {
  const Reduction reduction(op);
  const bool is_logical = reduction.x.dtype() == DType::kBool;
  const ReduceKind logical = kKind == ReduceKind::kMax ? ReduceKind::kAny : ReduceKind::kAll;
  op.give(reduction.of(is_logical ? logical : kKind, reduction.x));
}

template <UnaryKind kOfEach>
void map_sum_of(Operator& op) {
  const Reduction reduction(op);
  op.give(reduction.of(ReduceKind::kSum, unary(kOfEach, reduction.x)));
}

void map_reduce_l2(Operator& op) {
  const Reduction reduction(op);
  const Tensor sum = reduction.of(ReduceKind::kSum, unary(UnaryKind::kSquare, reduction.real()));
  op.give(cast(unary(UnaryKind::kSqrt, sum), reduction.x.dtype()));
}

void map_reduce_log_sum(Operator& op) {
  const Reduction reduction(op);
  op.give(cast(unary(UnaryKind::kLog, reduction.of(ReduceKind::kSum, reduction.real())),
               reduction.x.dtype()));
}

void map_reduce_log_sum_exp(Operator& op) {
  const Reduction reduction(op);
  const Tensor x = reduction.real();
  // Subtracting the largest keeps the exponentials in range, unless it is infinite.
  const Tensor largest = reduction.kept(ReduceKind::kMax, x);
  const Tensor is_finite = compare(CompareKind::kLess, unary(UnaryKind::kAbs, largest),
                                   std::numeric_limits<double>::infinity());
  const Tensor shift = select(is_finite, largest, number_like(0, x));
  const Tensor sum = reduction.of(ReduceKind::kSum, unary(UnaryKind::kExp, x - shift));
  op.give(cast(unary(UnaryKind::kLog, sum) + reduction.of(ReduceKind::kMax, shift),
               reduction.x.dtype()));
}

template <bool kLargest>
void map_arg_reduce(Operator& op) {
  Builder& builder = op.builder();
  const std::int64_t axis = op.integer("axis", 0);
  const bool takes_last = op.flag("select_last_index");
  const Tensor x = takes_last ? reverse(op.input(), {axis}) : op.input();
  const std::int64_t place = x.place_of(axis);
  KnownShape shape = x.stored().shape();
  if (shape) shape->erase(shape->begin() + place);
  Tensor indexes = builder.emit(ops::ArgReduce{kLargest}, {x.stored(), builder.integer(place)},
                                {shape, TensorType{DType::kInt64}});
  indexes = unsqueeze(indexes, {place}).seen_like(x);
  if (takes_last) indexes = extent_of(x, axis) - 1 - indexes;
  op.give(op.flag("keepdims", true) ? indexes : squeeze(indexes, {axis}));
}

template <bool kLog>
void map_softmax(Operator& op) {
  const Tensor x = op.input();
  const std::int64_t axis = op.integer("axis", op.opset() >= 13 ? -1 : 1);
  const bool is_last = axis == -1 || (x.has_rank() && x.axis(axis) == x.rank() - 1);
  // Before opset 13, all the axes from this one on were one.
  op.give(op.opset() >= 13 || is_last ? softmax(x, axis, kLog)
                                      : reshape(softmax(flatten(x, axis), 1, kLog), shape_of(x)));
}

void map_det(Operator& op) {
  const Tensor x = op.input();
  KnownShape shape = x.shape();
  require(!shape || shape->size() >= 2, "the input is no matrix");
  if (shape) shape->erase(shape->end() - 2, shape->end());
  op.give(op.builder().emit(ops::Determinant{}, {x}, {shape, x.encoding()}));
}

constexpr std::array kReductionMappings{
    Mapping{"ArgMax", map_arg_reduce<true>},
    Mapping{"ArgMin", map_arg_reduce<false>},
    Mapping{"Det", map_det},
    Mapping{"Gemm", [](Operator& op) { op.give(gemm(op)); }},
    Mapping{"LogSoftmax", map_softmax<true>},
    Mapping{"MatMul", [](Operator& op) { op.give(matmul(op.input(0), op.input(1))); }},
    Mapping{"ReduceL1", map_sum_of<UnaryKind::kAbs>},
    Mapping{"ReduceL2", map_reduce_l2},
    Mapping{"ReduceLogSum", map_reduce_log_sum},
    Mapping{"ReduceLogSumExp", map_reduce_log_sum_exp},
    Mapping{"ReduceMax", map_reduce<ReduceKind::kMax>},
    Mapping{"ReduceMean", map_reduce<ReduceKind::kMean>},
    Mapping{"ReduceMin", map_reduce<ReduceKind::kMin>},
    Mapping{"ReduceProd", map_reduce<ReduceKind::kProduct>},
    Mapping{"ReduceSum", map_reduce<ReduceKind::kSum>},
    Mapping{"ReduceSumSquare", map_sum_of<UnaryKind::kSquare>},
    Mapping{"Softmax", map_softmax<false>},
};

}  // namespace

Tensor gemm(Operator& op) {
  const auto operand = [&](const Tensor& x, std::string_view transposes) {
    return op.flag(transposes) && x.rank() > 1 ? swap_axes(x, -1, -2) : x;
  };
  const Tensor a = operand(op.opset() >= 29 ? op.input(0) : op.input(0).with_rank(2), "transA");
  const Tensor b = operand(op.input(1).with_rank(2), "transB");
  const float alpha = op.number("alpha", 1);
  const float beta = op.number("beta", 1);
  const bool leaves_integers =
      is_integer(a.dtype()) && (alpha != std::trunc(alpha) || beta != std::trunc(beta));
  const DType scaled = leaves_integers ? DType::kFloat64 : a.dtype();
  const Tensor product = cast(matmul(a, b), scaled) * alpha;
  const Tensor addend = op.optional(2);
  return cast(addend && beta != 0 ? product + cast(addend, scaled) * beta : product, a.dtype());
}

std::span<const Mapping> reduction_mappings() { return kReductionMappings; }

}  // namespace neurun::core::onnx
