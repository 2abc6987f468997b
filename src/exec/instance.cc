#include "exec/instance.h"

#include <algorithm>

#include "base/error.h"
#include "base/thread_pool.h"
#include "exec/device_bindings.h"
#include "exec/runner.h"

namespace neurun::core {

Instance::Instance(std::shared_ptr<const CompiledModel> model)
    : runner_(std::make_unique<Runner>(std::move(model))) {}

Instance::~Instance() = default;

Preparation Instance::prepare(std::uint32_t graph, std::span<const Shape> input_shapes) {
  Frame& frame = runner_->frame(graph);
  const Graph& source = frame.graph();
  std::vector<Argument> inputs;
  for (const Shape& shape : input_shapes) inputs.push_back({.shape = shape});
  frame.bind_inputs(inputs);
  for (const ValueId id : source.outputs()) {
    if (source.producer(id) != kNoNode) frame.slot(id).refer_to({.shape = source.type(id).shape});
  }

  const Plan* plan = runner_->prepare(graph);
  if (plan != nullptr) {
    const Segment& segment = plan->segment();
    for (std::size_t i = 0; i < segment.source_outputs.size(); ++i) {
      frame.slot(segment.source_outputs[i])
          .refer_to({.shape = segment.graph.type(segment.graph.outputs()[i]).shape});
    }
  }
  std::vector<Shape> shapes;
  shapes.reserve(source.outputs().size());
  for (const ValueId id : source.outputs()) shapes.push_back(frame.slot(id).type.shape);
  if (plan != nullptr) return {std::move(shapes), plan->shared_report()};
  const auto nothing = std::make_shared<PlanReport>();
  nothing->is_partial = source.node_limit() > 0;
  return {std::move(shapes), nothing};
}

void Instance::run(std::uint32_t graph, std::span<const Argument> inputs,
                   std::span<const std::span<std::byte>> destinations, const RunControl& control) {
  const Graph& source = runner_->frame(graph).graph();
  if (!destinations.empty() && destinations.size() != source.outputs().size()) {
    fail(ErrorCode::kInvalidArgument, "{} outputs are given, but the model has {}",
         destinations.size(), source.outputs().size());
  }
  const ThreadPool::Run under_way(runner_->model().pool());
  if (!control.on_device.empty()) {
    Frame& bound = runner_->frame(graph);
    bound.bind_inputs(inputs);
    bound.set_destinations(destinations);
    check_device_bindings(bound, runner_->prepare(graph), control.on_device);
  }
  Frame& frame = runner_->run(graph, inputs, destinations, control);

  // A result that is just an input must outlast the caller's buffer.
  for (const ValueId id : source.outputs()) {
    Slot& result = frame.slot(id);
    const std::byte* data = result.data;
    if (std::ranges::any_of(inputs, [&](const Argument& in) { return in.data == data; }) &&
        data != result.own.data()) {
      std::copy_n(data, result.type.bytes(), result.make_room(runner_->model().budget()));
    }
  }
}

TensorView Instance::output(std::uint32_t graph, std::size_t index) const {
  const Slot& result = runner_->frame(graph).output(index);
  return {result.type, result.data};
}

void Instance::reset_state() { runner_->reset_state(); }

Resources& Instance::resources() { return runner_->resources(); }

}  // namespace neurun::core
