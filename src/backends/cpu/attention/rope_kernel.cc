#include "backends/cpu/attention/rope_kernel.h"

#include <algorithm>

#include "backends/cpu/simd/attention.h"
#include "base/thread_pool.h"
#include "ops/nn/attention.h"
#include "ops/nn/rope.h"

namespace neurun::core::cpu {
namespace {

/// With at least two axes, and with no more of one element before the last than it takes for that.
/// So one call of the loop takes as many rows as it can.
std::pair<Shape, Shape> without_single_axes(Shape input, Shape table) {
  while (input.rank() < 2) input.insert(0, 1);
  while (table.rank() < input.rank()) table.insert(0, 1);
  for (int axis = input.rank() - 2; axis >= 0 && input.rank() > 2; --axis) {
    if (input[axis] != 1) continue;
    input.erase(axis);
    table.erase(axis);
  }
  return {input, table};
}

class RopeKernel final : public Kernel {
 public:
  RopeKernel(const Lowering& lowering, const ops::Rope& op, const Shape& input, const Shape& table)
      : shape_(input),
        table_(table, ops::HeadAxes::kHeadsFirst, input.rank()),
        matrices_(input.product(0, input.rank() - 2)),
        parts_(
            std::min(matrices_, lowering.parts_for(0.15 * static_cast<double>(input.elements())))),
        loop_(lowering.kernels.for_channels(op.width_in(input) / (op.interleaved ? 1 : 2))
                  .attention->rope) {
    rows_.rows = input[input.rank() - 2];
    rows_.columns = input.last();
    rows_.width = op.width_in(input);
    rows_.table_stride = table_.row();
    rows_.has_entry_per_pair = table.last() != rows_.width;
    rows_.is_interleaved = op.interleaved;
  }

  [[nodiscard]] std::string name() const override { return "rope"; }

  void run(const RunContext& context) const override {
    context.pool.for_each(parts_, [&](std::size_t part, int /*thread*/) {
      const Range share = share_of(matrices_, static_cast<Index>(part), parts_);
      simd::RopeRows rows = rows_;
      for (Index matrix = share.begin; matrix < share.end; ++matrix) {
        const Index start = matrix * rows.rows * rows.columns;
        const Index entry = table_.start(shape_, matrix);
        rows.in = context.at<const float>(0) + start;
        rows.sines = context.at<const float>(1) + entry;
        rows.cosines = context.at<const float>(2) + entry;
        rows.out = context.at<float>(3) + start;
        loop_(rows);
      }
    });
  }

 private:
  Shape shape_;
  ops::HeadStrides table_;
  Index matrices_;
  Index parts_;
  void (*loop_)(const simd::RopeRows&);
  simd::RopeRows rows_{};
};

}  // namespace

Refusal rope_refusal(const Graph& graph, const Node& node) {
  for (const ValueId id : node.inputs) {
    if (graph.type(id).dtype != DType::kFloat32) return "it has a kernel only for float32";
  }
  const Shape& table = graph.type(node.inputs[1]).shape;
  if (table != graph.type(node.inputs[2]).shape) return "its tables differ in shape";
  if (2 * table.last() < node.op.as<ops::Rope>()->width_in(graph.type(node.inputs[0]).shape)) {
    return "one angle stands for a whole row";
  }
  return unless_same_element(graph, node);
}

std::unique_ptr<const Kernel> make_rope_kernel(const Lowering& lowering) {
  const Node& node = lowering.first_node();
  const auto [input, table] =
      without_single_axes(lowering.type(node.inputs[0]).shape, lowering.type(node.inputs[1]).shape);
  return std::make_unique<RopeKernel>(lowering, *node.op.as<ops::Rope>(), input, table);
}

}  // namespace neurun::core::cpu
