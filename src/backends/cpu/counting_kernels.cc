#include "backends/cpu/counting_kernels.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "ops/math/accumulate.h"
#include "ops/math/compare.h"
#include "ops/tensor/generate.h"
#include "tensor/values.h"

namespace neurun::core::cpu {
namespace {

/// Floats add up in double, so that a long sum does not drift. Integers are unsigned, to wrap.
template <class T>
using RunningTotal = std::conditional_t<std::is_floating_point_v<T>, double, T>;

template <class T>
class RunningSumKernel final : public Kernel {
 public:
  RunningSumKernel(const Lowering& lowering, const Node& node)
      : op_(*node.op.as<ops::Cumulative>()) {
    const Shape& shape = lowering.type(node.inputs[0]).shape;
    const Value* given = constant_input(lowering.graph(), node, 1);
    const int axis = resolve_axis(read_integers(given->view())[0], shape.rank());
    outer_ = shape.product(0, axis);
    length_ = shape[axis];
    inner_ = shape.product(axis + 1, shape.rank());
  }

  [[nodiscard]] std::string name() const override { return "running_sum"; }

  void run(const RunContext& context) const override {
    constexpr Index kWide = 16;
    for (Index outer = 0; outer < outer_; ++outer) {
      const Index start = (outer * length_ + (op_.reverse ? length_ - 1 : 0)) * inner_;
      const T* in = context.at<const T>(0) + start;
      T* out = context.at<T>(2) + start;
      if (inner_ == 1 && !op_.reverse && !op_.exclusive) {
        const bool has_four = std::is_floating_point_v<T> && outer + 4 <= outer_;
        has_four ? add_up_rows<4>(in, out) : add_up_rows<1>(in, out);
        outer += has_four ? 3 : 0;
        continue;
      }
      Index line = 0;
      for (; line + kWide <= inner_; line += kWide) add_up<kWide>(in + line, out + line);
      for (; line + 4 <= inner_; line += 4) add_up<4>(in + line, out + line);
      for (; line < inner_; ++line) add_up<1>(in + line, out + line);
    }
  }

 private:
  /// So many rows at once, since each sum of floats waits long for the one before.
  template <Index kRows>
  void add_up_rows(const T* __restrict in, T* __restrict out) const {
    std::array<RunningTotal<T>, kRows> totals{};
    const Index length = length_;
#pragma GCC unroll 2
    for (Index i = 0; i < length; ++i) {
#pragma GCC unroll 4
      for (Index row = 0; row < kRows; ++row) {
        totals[row] += in[row * length + i];
        out[row * length + i] = static_cast<T>(totals[row]);
      }
    }
  }

  /// So many neighbouring lines at once.
  template <Index kLines>
  void add_up(const T* __restrict in, T* __restrict out) const {
    const Index step = op_.reverse ? -inner_ : inner_;
    const Index lag = op_.exclusive ? 1 : 0;
    std::array<RunningTotal<T>, kLines> totals{};
    std::fill_n(out, kLines, T{});
    for (Index i = lag; i < length_; ++i) {
      for (Index line = 0; line < kLines; ++line) {
        totals[line] += in[(i - lag) * step + line];
        out[i * step + line] = static_cast<T>(totals[line]);
      }
    }
  }

  ops::Cumulative op_;
  Index outer_;
  Index length_;
  Index inner_;
};

template <class T>
class RangeKernel final : public Kernel {
 public:
  RangeKernel(const Lowering& lowering, const Node& node)
      : count_(lowering.type(node.outputs[0]).shape.elements()) {}

  [[nodiscard]] std::string name() const override { return "range"; }

  void run(const RunContext& context) const override {
    const RunningTotal<T> start = *context.at<const T>(0);
    const RunningTotal<T> step = *context.at<const T>(2);
    T* out = context.at<T>(3);
    if constexpr (std::is_floating_point_v<T>) {
      constexpr Index kPiece = 1 << 20;  // There are vectors only from int32 to double.
      for (Index first = 0; first < count_; first += kPiece) {
        const auto count = static_cast<std::int32_t>(std::min(kPiece, count_ - first));
        for (std::int32_t i = 0; i < count; ++i)
          out[first + i] = static_cast<T>(start + (static_cast<double>(first) + i) * step);
      }
    } else {
      T next = start;
      for (T& element : std::span(out, count_)) element = std::exchange(next, next + step);
    }
  }

 private:
  Index count_;
};

/// An element is zero if it has none of `kBits`. As a float, a subnormal would be one too.
template <class T, T kBits = static_cast<T>(-1)>
class NonZeroKernel final : public Kernel {
 public:
  NonZeroKernel(const Lowering& lowering, const Node& node)
      : shape_(lowering.type(node.inputs[0]).shape),
        count_(lowering.type(node.outputs[0]).shape[0]) {}

  [[nodiscard]] std::string name() const override { return "non_zero"; }

  void run(const RunContext& context) const override {
    const int last = shape_.rank() - 1;
    const Index length = shape_.last();
    const T* row = context.at<const T>(0);
    auto* out = context.at<std::int64_t>(1);
    const std::int64_t* end = out + count_ * shape_.rank();
    std::array<std::int64_t, Shape::kMaxRank> at{};
    constexpr Index kPiece = 256;
    std::array<Index, kPiece> found{};
    for (Index rows = shape_.product(0, last); rows > 0; --rows, row += length) {
      for (Index first = 0; first < length; first += kPiece) {
        // Without a branch, which would be guessed wrong at each find.
        Index count = 0;
        for (Index i = first; i < std::min(first + kPiece, length); ++i) {
          found[count] = i;
          count += (row[i] & kBits) != 0 ? 1 : 0;
        }
        for (const Index i : std::span(found).first(count)) {
          if (out == end) return;
          for (int axis = 0; axis < last; ++axis) *out++ = at[axis];
          *out++ = i;
        }
      }
      for (int axis = last - 1; axis >= 0 && ++at[axis] == shape_[axis]; --axis) at[axis] = 0;
    }
  }

 private:
  Shape shape_;
  Index count_;
};

template <template <class> class Of>
std::unique_ptr<const Kernel> counting_kernel_for(DType dtype, const Lowering& lowering) {
  const Node& node = lowering.first_node();
  if (dtype == DType::kInt32) return std::make_unique<Of<std::uint32_t>>(lowering, node);
  if (dtype == DType::kInt64) return std::make_unique<Of<std::uint64_t>>(lowering, node);
  return std::make_unique<Of<float>>(lowering, node);
}

}  // namespace

bool is_counting(const Graph& /*graph*/, const Node& node) {
  return node.op.is<ops::Cumulative>() || node.op.is<ops::Range>() || node.op.is<ops::Where>();
}

Refusal counting_refusal(const Graph& graph, const Node& node) {
  const TensorType& input = graph.type(node.inputs[0]);
  const TensorType& output = graph.type(node.outputs[0]);
  if (const auto* totals = node.op.as<ops::Cumulative>()) {
    if (totals->kind != ops::CumulativeKind::kSum) return "it has a kernel only for sums";
    const Value* axis = constant_input(graph, node, 1);
    if (axis == nullptr) return "its axis is not constant";
  }
  const bool finds = node.op.is<ops::Where>();
  const bool is_known = input.dtype == DType::kFloat32 || input.dtype == DType::kInt32 ||
                        input.dtype == DType::kInt64 || (finds && input.dtype == DType::kBool);
  if (is_known && !input.is_quantized() && !output.is_quantized() &&
      (!finds || output.dtype == DType::kInt64)) {
    return std::nullopt;
  }
  return fmt::format("it has no kernel from {} to {}", input.dtype, output.dtype);
}

std::unique_ptr<const Kernel> make_counting_kernel(const Lowering& lowering) {
  const Node& node = lowering.first_node();
  const DType dtype = lowering.type(node.inputs[0]).dtype;
  if (node.op.is<ops::Cumulative>()) return counting_kernel_for<RunningSumKernel>(dtype, lowering);
  if (node.op.is<ops::Range>()) return counting_kernel_for<RangeKernel>(dtype, lowering);
  if (dtype == DType::kBool) return std::make_unique<NonZeroKernel<std::uint8_t>>(lowering, node);
  if (dtype == DType::kInt32) return std::make_unique<NonZeroKernel<std::uint32_t>>(lowering, node);
  if (dtype == DType::kInt64) return std::make_unique<NonZeroKernel<std::uint64_t>>(lowering, node);
  return std::make_unique<NonZeroKernel<std::uint32_t, INT32_MAX>>(lowering, node);
}

}  // namespace neurun::core::cpu
