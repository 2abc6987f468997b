#include "backends/cpu/choice_kernel.h"

#include <algorithm>
#include <array>
#include <functional>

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

/// For the last axis, along which an operand is dense or repeats.
using ChoiceLoop = void (*)(const Operands& in, const ChoiceAxis& axis, std::byte* out);

/// Gives `loop` a reader of each kind, so that the compiler makes vectors of both.
template <class T>
void with_reader(const std::byte* data, Index stride, auto loop) {
  const auto* elements = reinterpret_cast<const T*>(data);
  if (stride == 0) {
    loop([value = *elements](Index) { return value; });
  } else {
    loop([elements](Index i) { return elements[i]; });
  }
}

template <class T, class Holds>
void compare_run(const Operands& in, const ChoiceAxis& axis, std::byte* out) {
  with_reader<T>(in[0], axis.strides[0], [&](auto a) {
    with_reader<T>(in[1], axis.strides[1], [a, out, count = axis.extent](auto b) {
      for (Index i = 0; i < count; ++i) out[i] = static_cast<std::byte>(Holds()(a(i), b(i)));
    });
  });
}

template <class T>
void select_run(const Operands& in, const ChoiceAxis& axis, std::byte* out) {
  with_reader<std::uint8_t>(in[0], axis.strides[0], [&](auto holds) {
    with_reader<T>(in[1], axis.strides[1], [&](auto a) {
      with_reader<T>(in[2], axis.strides[2], [holds, a, out, count = axis.extent](auto b) {
        for (Index i = 0; i < count; ++i) {
          const T if_so = a(i);
          const T if_not = b(i);
          reinterpret_cast<T*>(out)[i] = holds(i) != 0 ? if_so : if_not;
        }
      });
    });
  });
}

/// By ops::CompareKind.
template <class T>
constexpr std::array<ChoiceLoop, 6> kComparisons{
    compare_run<T, std::equal_to<>>, compare_run<T, std::not_equal_to<>>,
    compare_run<T, std::less<>>,     compare_run<T, std::less_equal<>>,
    compare_run<T, std::greater<>>,  compare_run<T, std::greater_equal<>>};

/// Null if there is none.
ChoiceLoop choice_loop(const Graph& graph, const Node& node) {
  const TensorType& type = graph.type(node.inputs[1]);
  if (const auto* compare = node.op.as<ops::Compare>()) {
    const auto kind = static_cast<std::size_t>(compare->kind);
    if (type.is_quantized() || graph.type(node.inputs[0]).is_quantized()) return nullptr;
    if (type.dtype == DType::kFloat32) return kComparisons<float>.at(kind);
    if (type.dtype == DType::kInt64) return kComparisons<std::int64_t>.at(kind);
    return type.dtype == DType::kInt32 ? kComparisons<std::int32_t>.at(kind) : nullptr;
  }
  const TensorType& out = graph.type(node.outputs[0]);
  if (!out.same_encoding(type) || !out.same_encoding(graph.type(node.inputs[2]))) return nullptr;
  if (element_size(out) == 1) return select_run<std::uint8_t>;
  if (element_size(out) == 8) return select_run<std::uint64_t>;
  return element_size(out) == 4 ? select_run<std::uint32_t> : nullptr;
}

class ChoiceKernel final : public Kernel {
 public:
  ChoiceKernel(const Lowering& lowering, const Node& node)
      : name_(node.op.is<ops::Select>() ? "select" : "compare"),
        loop_(choice_loop(lowering.graph(), node)),
        operands_(node.inputs.size()),
        out_size_(element_size(lowering.type(node.outputs[0]))) {
    const Shape& out = lowering.type(node.outputs[0]).shape;
    for (int back = 1; back <= out.rank(); ++back) {
      ChoiceAxis axis{out[out.rank() - back], {}};
      for (std::size_t i = 0; i < operands_; ++i) {
        const TensorType& type = lowering.type(node.inputs[i]);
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
      loop_(in, axis, out);
      return out + axis.extent * out_size_;
    }
    for (Index i = 0; i < axis.extent; ++i) {
      out = walk(index - 1, in, out);
      for (std::size_t k = 0; k < operands_; ++k) in[k] += axis.strides[k];
    }
    return out;
  }

  const char* name_;
  ChoiceLoop loop_;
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
  if (choice_loop(graph, node) != nullptr) return std::nullopt;
  return fmt::format("it has no kernel for {}", graph.type(node.inputs[1]).with_shape({}));
}

std::unique_ptr<const Kernel> make_choice_kernel(const Lowering& lowering) {
  return std::make_unique<ChoiceKernel>(lowering, lowering.first_node());
}

}  // namespace neurun::core::cpu
