#include "backends/cpu/choice_kernel.h"

#include <algorithm>
#include <array>
#include <bit>

#include "backends/cpu/numbers.h"
#include "base/error.h"
#include "ops/math/compare.h"

namespace neurun::core::cpu {
namespace {

constexpr std::size_t kMostOperands = 3;
using Operands = std::array<const std::byte*, kMostOperands>;

/// An axis of the output, and the bytes that each operand moves along it.
struct ChoiceAxis {
  Index extent;
  std::array<Index, kMostOperands> strides;
};

bool has_choice_loop(const Graph& graph, const Node& node) {
  const TensorType& type = graph.type(node.inputs[1]);
  if (node.op.is<ops::Compare>()) {
    return (number_of(type.dtype) || type.dtype == DType::kFloat16) && keeps_order(type) &&
           type.same_encoding(graph.type(node.inputs[0]));
  }
  const TensorType& out = graph.type(node.outputs[0]);
  return out.same_encoding(type) && out.same_encoding(graph.type(node.inputs[2])) &&
         element_size(out) <= 8;
}

/// Those have the loops of the other two, with the operands swapped.
bool is_greater(const Op& op) {
  const auto* compare = op.as<ops::Compare>();
  return compare != nullptr && (compare->kind == ops::CompareKind::kGreater ||
                                compare->kind == ops::CompareKind::kGreaterEqual);
}

simd::ChoiceLoop choice_loop(const Lowering& lowering, const Node& node) {
  using enum ops::CompareKind;
  const simd::ChoiceLoops& loops = *lowering.kernels.widest().choice;
  const DType dtype = lowering.type(node.inputs[1]).dtype;
  const auto* compare = node.op.as<ops::Compare>();
  if (compare == nullptr) return loops.select.at(std::countr_zero(size_of(dtype)));
  const simd::CompareLoops& of_type =
      dtype == DType::kFloat16 ? loops.compare_halves : loops.compare.at(*number_of(dtype));
  if (compare->kind == kEqual) return of_type.equal;
  if (compare->kind == kNotEqual) return of_type.not_equal;
  return compare->kind == kLess || compare->kind == kGreater ? of_type.less : of_type.less_equal;
}

class ChoiceKernel final : public Kernel {
 public:
  ChoiceKernel(const Lowering& lowering, const Node& node)
      : name_(node.op.is<ops::Select>() ? "select" : "compare"),
        loop_(choice_loop(lowering, node)),
        swaps_(is_greater(node.op)),
        operands_(node.inputs.size()),
        out_size_(element_size(lowering.type(node.outputs[0]))) {
    const Shape& out = lowering.type(node.outputs[0]).shape;
    for (int back = 1; back <= out.rank(); ++back) {
      ChoiceAxis axis{out[out.rank() - back], {}};
      for (std::size_t i = 0; i < operands_; ++i) {
        const TensorType& type = lowering.type(node.inputs[swaps_ ? 1 - i : i]);
        const int own = type.shape.rank() - back;
        if (own < 0 || type.shape[own] == 1) continue;
        axis.strides.at(i) = type.shape.product(own + 1, type.shape.rank()) * element_size(type);
      }
      if (axis.extent != 1) add_outer_axis(axis);
    }
    if (axes_.empty()) axes_.push_back({1, {}});
  }

  [[nodiscard]] std::string name() const override { return name_; }

  void run(const RunContext& context) const override {
    Operands in{};
    std::copy_n(context.addresses.begin(), operands_, in.begin());
    if (swaps_) std::swap(in[0], in[1]);
    walk(axes_.size() - 1, in, context.addresses.back());
  }

 private:
  void add_outer_axis(const ChoiceAxis& axis) {
    const auto continues = [&](Index inner, Index outer) {
      return outer == inner * axes_.back().extent;
    };
    if (!axes_.empty() && std::ranges::equal(axes_.back().strides, axis.strides, continues)) {
      axes_.back().extent *= axis.extent;
    } else {
      axes_.push_back(axis);
    }
  }

  /// Returns the end of what it wrote.
  std::byte* walk(std::size_t index, Operands in, std::byte* out) const {
    const ChoiceAxis& axis = axes_[index];
    if (index == 0) {
      loop_({in, axis.strides, axis.extent, out});
      return out + axis.extent * out_size_;
    }
    for (Index i = 0; i < axis.extent; ++i) {
      out = walk(index - 1, in, out);
      for (std::size_t k = 0; k < operands_; ++k) in[k] += axis.strides[k];
    }
    return out;
  }

  const char* name_;
  simd::ChoiceLoop loop_;
  bool swaps_;
  std::size_t operands_;
  Index out_size_;
  /// Innermost first.
  std::vector<ChoiceAxis> axes_;
};

}  // namespace

Refusal choice_refusal(const Graph& graph, const Node& node) {
  const auto* select = node.op.as<ops::Select>();
  if (select != nullptr && select->rows && graph.type(node.inputs[0]).shape.rank() == 1 &&
      graph.type(node.outputs[0]).shape.rank() > 1) {
    return "its condition runs along the first axis";
  }
  if (has_choice_loop(graph, node)) return std::nullopt;
  return fmt::format("it has no kernel for {}", graph.type(node.inputs[1]).with_shape({}));
}

std::unique_ptr<const Kernel> make_choice_kernel(const Lowering& lowering) {
  return std::make_unique<ChoiceKernel>(lowering, lowering.first_node());
}

}  // namespace neurun::core::cpu
