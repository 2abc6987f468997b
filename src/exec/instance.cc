#include "exec/instance.h"

#include <algorithm>
#include <array>
#include <tuple>

#include "base/error.h"
#include "base/mutex.h"
#include "base/thread_pool.h"
#include "exec/device_bindings.h"
#include "exec/runner.h"
#include "weights/weight_store.h"

namespace neurun::core {

const PlanReport& Preparation::report() const {
  static const std::array<PlanReport, 2> kWithoutSteps = [] {
    std::array<PlanReport, 2> reports;
    reports[1].is_partial = true;
    return reports;
  }();
  return plan ? plan->report() : kWithoutSteps[has_nodes ? 1 : 0];
}

/// One use of a graph. Its changes of state are rolled back unless it is committed.
class Instance::Turn {
 public:
  Turn(Instance& instance, std::uint32_t graph) : instance_(instance) {
    instance.recover_from_fork();
    instance.resources_->begin();
    instance.busy_in_ = process_generation();
    if (graph < instance.has_outputs_.size()) instance.has_outputs_[graph] = false;
  }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() {
    if (!is_committed_) instance_.resources_->roll_back();
    instance_.busy_in_.store(0, std::memory_order_release);
  }

  void commit() { is_committed_ = true; }

 private:
  Instance& instance_;
  bool is_committed_ = false;
};

Instance::Instance(std::shared_ptr<const CompiledModel> model)
    : model_(std::move(model)),
      resources_(std::make_unique<Resources>(model_->budget(), model_->draws())),
      runner_(std::make_unique<Runner>(model_, *resources_)),
      has_outputs_(model_->model().graphs.size()) {}

Instance::~Instance() {
  if (busy_in_ != 0) std::ignore = runner_.release();  // As in recover_from_fork().
}

void Instance::recover_from_fork() {
  if (const std::uint32_t process = busy_in_; process == 0 || process == process_generation())
    return;
  resources_->roll_back();
  has_outputs_.assign(has_outputs_.size(), false);
  // The old one can be in any state, so it is not even destroyed.
  std::ignore = std::exchange(runner_, std::make_unique<Runner>(model_, *resources_)).release();
  busy_in_ = 0;
}

Preparation Instance::prepare(std::uint32_t graph, std::span<const Shape> input_shapes) {
  Turn turn(*this, graph);
  turn.commit();  // Planning changes no state.
  Frame& frame = runner_->frame(graph);
  const Graph& source = frame.graph();
  std::vector<Argument> inputs;
  for (const Shape& shape : input_shapes) inputs.push_back({.shape = shape});
  frame.bind_inputs(inputs);
  for (const ValueId id : source.outputs()) {
    if (source.producer(id) != kNoNode) frame.slot(id).refer_to({.shape = source.type(id).shape});
  }

  std::shared_ptr<const Plan> plan = runner_->prepare(graph);
  if (plan != nullptr) {
    const Segment& segment = plan->segment();
    for (std::size_t i = 0; i < segment.source_outputs.size(); ++i) {
      frame.slot(segment.source_outputs[i]).refer_to({.shape = plan->outputs()[i].type.shape});
    }
  }
  std::vector<Shape> shapes;
  shapes.reserve(source.outputs().size());
  for (const ValueId id : source.outputs()) shapes.push_back(frame.slot(id).type.shape);
  return {std::move(shapes), std::move(plan), source.node_limit() > 0};
}

void Instance::run(std::uint32_t graph, std::span<const Argument> inputs,
                   std::span<const std::span<std::byte>> destinations, const RunControl& control) {
  Turn turn(*this, graph);
  resources_->start_texts(graph);
  const Graph& source = runner_->frame(graph).graph();
  if (!destinations.empty() && destinations.size() != source.outputs().size()) {
    fail(ErrorCode::kInvalidArgument, "{} outputs are given, but the model has {}",
         destinations.size(), source.outputs().size());
  }
  const ThreadPool::Run under_way(model_->pool());
  if (!control.on_device.empty()) {
    Frame& bound = runner_->frame(graph);
    bound.bind_inputs(inputs);
    bound.set_destinations(destinations);
    check_device_bindings(bound, runner_->prepare(graph).get(), control.on_device);
  }
  Frame& frame = runner_->run(graph, inputs, destinations, control);

  // A result that is just an input must outlast the caller's buffer.
  for (const ValueId id : source.outputs()) {
    Slot& result = frame.slot(id);
    const std::byte* data = result.data;
    if (std::ranges::any_of(inputs, [&](const Argument& in) { return in.data == data; }) &&
        data != result.own.data()) {
      std::copy_n(data, result.type.bytes(), result.make_room(model_->budget()));
    }
  }
  control.check_at_end();
  turn.commit();
  has_outputs_[graph] = true;
  model_->weights().save_soon();
}

TensorView Instance::output(std::uint32_t graph, std::size_t index) const {
  const Slot& result = runner_->frame(graph).output(index);
  return {result.type, result.data};
}

Resources& Instance::resources() {
  recover_from_fork();
  return *resources_;
}

}  // namespace neurun::core
