#include "backends/cpu/elementwise/elementwise_kernel.h"

#include <algorithm>

#include "backends/cpu/elementwise/chain.h"
#include "base/error.h"
#include "base/thread_pool.h"

namespace neurun::core::cpu {
namespace {

/// The first of as many last axes as every operand is whole along, or repeats along.
int widest_column_axis(const Lowering& lowering, const Shape& output) {
  const int rank = output.rank();
  const auto allows = [&](int axis) {
    return std::all_of(lowering.request.ports.begin(), lowering.request.ports.end(),
                       [&](const Port& port) {
                         const Shape& shape = lowering.type(port.value).shape;
                         const Index columns =
                             shape.product(std::max(shape.rank() - rank + axis, 0), shape.rank());
                         return port.pitch == shape.last() &&
                                (columns == 1 || columns == output.product(axis, rank));
                       });
  };
  int axis = std::max(rank - 1, 0);
  while (axis > 0 && allows(axis - 1)) --axis;
  return axis;
}

class ElementwiseKernel final : public Kernel {
 public:
  explicit ElementwiseKernel(const Lowering& lowering) {
    const ValueId output = lowering.request.ports.back().value;
    const Shape& shape = lowering.type(output).shape;
    const int axis = widest_column_axis(lowering, shape);
    chain_ = ElementwiseChain(lowering, lowering.request.group.nodes, axis, kOmitted);
    rows_ = shape.product(0, axis);
    columns_ = shape.product(axis, shape.rank());
    stride_ = lowering.pitch(output) * shape.product(axis, shape.rank() - 1);
    parts_ = lowering.parts_for(0.4 * static_cast<double>(shape.elements() * chain_.steps()));
  }

  [[nodiscard]] std::string name() const override { return chain_.name().substr(1); }

  void run(const RunContext& context) const override {
    context.pool.for_each(parts_, [&](std::size_t index, int /*thread*/) {
      ElementwiseChain::Block block{context.addresses.back(), stride_, {0, rows_}, {0, columns_}};
      if (rows_ >= 4 * parts_ || parts_ == 1) {
        block.rows = share_of(rows_, static_cast<Index>(index), parts_);
        block.data += block.rows.begin * stride_;
      } else {
        block.columns = share_of(columns_, static_cast<Index>(index), parts_);
      }
      if (block.columns.size() > 0) chain_.run(context.addresses, block);
    });
  }

 private:
  ElementwiseChain chain_;
  Index rows_;
  Index columns_;
  Index stride_;
  Index parts_;
};

/// Looks at the divisors, and then divides.
template <class Stored>
class CheckedDivision final : public Kernel {
 public:
  explicit CheckedDivision(const Lowering& lowering)
      : division_(lowering),
        count_(lowering.type(lowering.first_node().inputs[1]).shape.elements()) {}

  [[nodiscard]] std::string name() const override { return division_.name(); }

  void run(const RunContext& context) const override {
    Stored has_zero = 0;
    for (const Stored divisor : std::span(context.at<const Stored>(1), count_))
      has_zero |= divisor == 0 ? 1 : 0;
    require(has_zero == 0, "an integer is divided by zero");
    division_.run(context);
  }

 private:
  ElementwiseKernel division_;
  Index count_;
};

}  // namespace

std::unique_ptr<const Kernel> make_elementwise_kernel(const Lowering& lowering) {
  return std::make_unique<ElementwiseKernel>(lowering);
}

std::unique_ptr<const Kernel> make_checked_division(const Lowering& lowering) {
  const Index size = element_size(lowering.type(lowering.first_node().inputs[1]));
  if (size == 1) return std::make_unique<CheckedDivision<std::uint8_t>>(lowering);
  if (size == 2) return std::make_unique<CheckedDivision<std::uint16_t>>(lowering);
  if (size == 4) return std::make_unique<CheckedDivision<std::uint32_t>>(lowering);
  return std::make_unique<CheckedDivision<std::uint64_t>>(lowering);
}

}  // namespace neurun::core::cpu
