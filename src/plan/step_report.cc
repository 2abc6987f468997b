#include "plan/step_report.h"

#include <array>

#include "base/error.h"
#include "ops/nn/attention.h"
#include "ops/nn/block_weights.h"
#include "ops/nn/convolution.h"
#include "ops/nn/matmul.h"
#include "ops/tensor/join.h"

namespace neurun::core {
namespace {

std::size_t concat_copy_bytes(const Draft& draft, const DraftStep& step) {
  if (!draft.graph.node(step.placed->group.nodes.back()).op.is<ops::Concat>()) return 0;
  std::size_t bytes = draft.bytes(step.replicas.back());
  for (std::size_t i = 0; i < step.input_count; ++i) {
    if (step.ports[i].in_place) bytes -= draft.bytes(step.replicas[i]);
  }
  return bytes;
}

void describe_transfer(const Draft& draft, const DraftStep& step, StepReport& report) {
  static constexpr std::array kNames{"Upload", "Download", "Conversion"};
  report.backend = step.device->name();
  report.operations = {kNames.at(static_cast<std::size_t>(*step.transfer))};
  const std::vector<NodeId>& nodes = step.placed->group.nodes;
  if (draft.graph.producer(step.ports[0].value) == nodes.back()) {
    report.reason = "the result is needed on the host";
  } else {
    report.reason =
        fmt::format("operation {} reads it on {}{}", draft.graph.node(nodes.front()).origin,
                    step.placed->choice->backend->name(),
                    step.transfer == TransferKind::kConversion ? " in another layout" : "");
  }
}

void describe_group(const Graph& graph, const PlacedGroup& placed, StepReport& report) {
  report.backend = placed.choice->backend->name();
  report.reason = placed.choice->reason;
  report.refusals = placed.choice->refusals;
  for (const NodeId id : placed.group.nodes) {
    report.origins.push_back(graph.node(id).origin);
    report.operations.emplace_back(graph.node(id).op.name());
  }
}

}  // namespace

std::uint64_t macs_of(const Graph& graph, const Node& node) {
  const auto input = [&](std::size_t index) -> const Shape& {
    return graph.type(node.inputs[index]).shape;
  };
  const auto each_output = [&](std::int64_t macs) {
    return static_cast<std::uint64_t>(graph.type(node.outputs[0]).shape.elements()) *
           static_cast<std::uint64_t>(macs);
  };
  if (node.op.is<ops::Conv2D>() || node.op.is<ops::FullyConnected>()) {
    return each_output(input(1).product(1, input(1).rank()));
  }
  if (node.op.is<ops::DepthwiseConv2D>()) return each_output(input(1).product(0, 3));
  if (const auto* product = node.op.as<ops::BlockMatMul>())
    return each_output(product->format.depth);
  if (const auto* product = node.op.as<ops::BatchMatMul>()) {
    return each_output(input(0)[input(0).rank() - (product->transpose_a ? 2 : 1)]);
  }
  if (const auto* attention = node.op.as<ops::Attention>()) {
    const Shape keys = ops::swap_head_axes(attention->key, input(1));
    const std::int64_t depth = graph.type(node.outputs[0]).shape.last();
    return depth == 0 ? 0
                      : each_output(keys[keys.rank() - 2]) / static_cast<std::uint64_t>(depth) *
                            static_cast<std::uint64_t>(depth + keys.last());
  }
  return 0;
}

std::uint64_t macs_of(const Draft& draft, const DraftStep& step) {
  std::uint64_t macs = 0;
  if (step.transfer) return macs;
  for (const NodeId id : step.placed->group.nodes)
    macs += macs_of(draft.graph, draft.graph.node(id));
  return macs;
}

std::uint64_t bytes_of(const Draft& draft, const DraftStep& step) {
  std::uint64_t bytes = 0;
  for (const ReplicaId id : step.replicas) bytes += id != kOmitted ? draft.bytes(id) : 0;
  return bytes;
}

void report_step(const Draft& draft, const Lowered& kernel, PlanReport& report) {
  const auto index = static_cast<StepId>(report.steps.size());
  const DraftStep& step = draft.steps[index];
  StepReport& told = report.steps.emplace_back();
  told.index = index;
  told.kernel = kernel.name();
  told.dependencies = step.after;
  if (step.device != nullptr) told.device = step.device->device_name();
  if (!step.outputs().empty()) told.output = to_string(draft.type(step.outputs().front()));
  told.macs = macs_of(draft, step);
  told.bytes = bytes_of(draft, step);
  if (step.transfer) {
    describe_transfer(draft, step, told);
  } else {
    describe_group(draft.graph, *step.placed, told);
    report.concat_copy_bytes += concat_copy_bytes(draft, step);
  }
}

}  // namespace neurun::core
