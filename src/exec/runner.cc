#include "exec/runner.h"

#include <algorithm>

#include "base/error.h"
#include "exec/plan_cache.h"
#include "ops/control/control_flow.h"
#include "ops/control/state.h"

namespace neurun::core {
namespace {

template <class T>
T only_element(const Argument& argument, std::string_view role) {
  require(argument.shape.elements() == 1, "the {} has the shape {}, not one element", role,
          argument.shape);
  return *reinterpret_cast<const T*>(argument.data);
}

bool is_true(const Argument& condition) {
  return only_element<std::uint8_t>(condition, "condition") != 0;
}

RunControl within_loop(RunControl control) {
  if (control.loop_timeout) {
    const auto end = RunControl::Clock::now() + *control.loop_timeout;
    control.deadline = std::min(end, control.deadline.value_or(end));
  }
  return control;
}

void push(CallState::Stack& stack, std::int64_t count, const Argument& item, DType dtype,
          const std::shared_ptr<MemoryBudget>& budget) {
  if (count == 0) stack.item = item.shape;
  require(item.shape == stack.item, "one turn gives the shape {}, and a later one {}", stack.item,
          item.shape);
  const std::size_t size = TensorType{dtype, item.shape}.bytes();
  const std::size_t used = count * size;
  if (used + size > stack.bytes.size()) {
    Buffer larger(2 * used + size, budget);
    std::copy_n(stack.bytes.data(), used, larger.data());
    stack.bytes = std::move(larger);
  }
  std::copy_n(item.data, size, stack.bytes.data() + used);
}

bool passes_through(const Graph& body, std::size_t index) {
  return body.outputs()[index] == body.inputs()[index];
}

}  // namespace

Runner::Runner(std::shared_ptr<const CompiledModel> model, Resources& resources)
    : model_(std::move(model)), frames_(model_->model().graphs.size()), resources_(resources) {}

Frame& Runner::frame(std::uint32_t graph) {
  if (graph >= frames_.size()) fail(ErrorCode::kInvalidArgument, "graph {} does not exist", graph);
  if (!frames_[graph]) frames_[graph] = std::make_unique<Frame>(model_->model().graphs[graph]);
  return *frames_[graph];
}

std::shared_ptr<const Plan> Runner::plan_from(std::uint32_t graph, NodeId start, bool has_data) {
  Frame& values = frame(graph);
  const auto value = [&](ValueId id) {
    const Slot& slot = values.slot(id);
    return KnownInput{&slot.type, slot.data, has_data};
  };
  Stop& stop = values.stop_at(start);
  std::shared_ptr<const Plan> plan = stop.plan.lock();
  if (model_->plans().update(plan, graph, start, {value, has_data ? &resources_ : nullptr})) {
    stop.plan = plan;
    stop.last_time.reset();
  }
  return plan;
}

std::shared_ptr<const Plan> Runner::prepare(std::uint32_t graph) {
  const Graph& source = frame(graph).graph();
  NodeId start = 0;
  while (start < source.node_limit() && source.node(start).op.is<ops::Call>() &&
         source.node(start).outputs.empty()) {
    ++start;
  }
  if (start == source.node_limit()) return nullptr;
  try {
    std::shared_ptr<const Plan> plan = plan_from(graph, start, false);
    const Arena::Lease reserved(*arena_, plan->arena_bytes());
    executor_.prepare(plan);
    return plan;
  } catch (const NeedsData&) {
    return nullptr;
  }
}

Frame& Runner::run(std::uint32_t graph, std::span<const Argument> inputs,
                   std::span<const std::span<std::byte>> destinations, const RunControl& control) {
  Frame& values = frame(graph);
  const Graph& source = values.graph();
  control.check();
  values.bind_inputs(inputs);
  values.set_destinations(destinations);
  for (NodeId id = 0; id < source.node_limit();) {
    if (ops::is_control_flow(source.node(id).op)) {
      with_context([&] { return describe(source, source.node(id)); },
                   [&] { run_control_flow(values, id, control); });
      ++id;
    } else {
      const std::shared_ptr<const Plan> plan = plan_from(graph, id, true);
      run_plan(values, id, plan, control);
      id = plan->segment().end;
    }
  }
  for (std::size_t i = 0; i < destinations.size(); ++i) {
    const Slot& result = values.output(i);
    if (result.data != destinations[i].data() && result.type.bytes() <= destinations[i].size()) {
      std::copy_n(result.data, result.type.bytes(), destinations[i].data());
    }
  }
  return values;
}

void Runner::run_plan(Frame& frame, NodeId start, const std::shared_ptr<const Plan>& plan,
                      const RunControl& control) {
  const Segment& segment = plan->segment();
  bases_.assign(1, {nullptr});
  for (const ValueId id : segment.source_inputs) {
    bases_.push_back(
        {const_cast<std::byte*>(frame.slot(id).data)});  // No kernel writes to an input.
  }
  for (std::size_t i = 0; i < segment.source_outputs.size(); ++i) {
    Slot& slot = frame.slot(segment.source_outputs[i]);
    slot.data = nullptr;
    slot.own.drop_if_oversized(plan->outputs()[i].type.bytes());
  }
  for (std::size_t i = 0; i < segment.source_outputs.size(); ++i) {
    const PlannedOutput& planned = plan->outputs()[i];
    Slot& slot = frame.slot(segment.source_outputs[i]);
    if (planned.constant) slot.held = *planned.constant;
    slot.refer_to({planned.type.shape, planned.constant ? slot.held.data() : nullptr});
    bases_.push_back({planned.constant ? nullptr : slot.make_room(model_->budget())});
  }
  const Arena::Lease arena(*arena_, plan->arena_bytes());
  bases_[Location::kArena].data = arena.data();
  for (const std::byte* bound : control.on_device) {
    for (Endpoint& base : bases_) base.is_on_device |= base.data == bound;
  }
  if ((control.resident_memory != nullptr) != (plan->outline().residence().device != nullptr)) {
    fail(ErrorCode::kUnsupported, "its state can stay on the device for only some shapes");
  }
  for (Endpoint& base : std::span(bases_).first(control.resident_memory ? bases_.size() : 0)) {
    base.memory = control.resident_memory;
    base.offset = reinterpret_cast<std::uintptr_t>(base.data) -
                  reinterpret_cast<std::uintptr_t>(control.resident_origin);
  }
  execute(plan, frame.stop_at(start), control);
}

void Runner::execute(const std::shared_ptr<const Plan>& plan, Stop& stop, RunControl control) {
  // Within a plan that is known to be brief, asking the interrupter would only slow each step.
  constexpr std::chrono::milliseconds kBrief{5};
  if (stop.last_time && *stop.last_time < kBrief) control.interrupter = nullptr;
  const bool is_timed = control.interrupter != nullptr;
  const auto start = is_timed ? RunControl::Clock::now() : RunControl::Clock::time_point();
  executor_.run({plan, bases_, model_->pool(), resources_, control, stop.last_time});
  if (is_timed) stop.last_time = RunControl::Clock::now() - start;
}

void Runner::run_control_flow(Frame& frame, NodeId id, const RunControl& control) {
  const Node& node = frame.graph().node(id);
  const auto* branch = node.op.as<ops::If>();
  const auto* choice = node.op.as<ops::Switch>();
  CallState& state = frame.stop_at(id).call;
  state.arguments.clear();
  for (const ValueId input :
       std::span(node.inputs).subspan(branch != nullptr || choice != nullptr ? 1 : 0)) {
    state.arguments.push_back(frame.slot(input).argument());
  }
  if (branch != nullptr || choice != nullptr) {
    const Argument chooser = frame.slot(node.inputs[0]).argument();
    const std::uint32_t graph =
        choice != nullptr ? choice->graph_for(only_element<std::int32_t>(chooser, "index"))
                          : branch->graph_for(is_true(chooser));
    zero_state_tensors(graph);
    state.wanted.clear();
    for (const ValueId output : node.outputs)
      state.wanted.push_back(frame.slot(output).destination);
    call(graph, state, state.results[0], control);
  } else if (const auto* loop = node.op.as<ops::While>()) {
    zero_state_tensors(loop->condition_graph);
    zero_state_tensors(loop->body_graph);
    run_loop(*loop, state, control);
  } else if (const auto* counted = node.op.as<ops::Loop>()) {
    run_loop(*counted, state, control);
  } else if (const auto& callee = *node.op.as<ops::Call>();
             !callee.once || !resources_.is_initialised_by(callee.graph)) {
    call(callee.graph, state, state.results[0], control);
    if (callee.once) resources_.note_initialiser(callee.graph);
  }
  for (std::size_t i = 0; i < node.outputs.size(); ++i) {
    Slot& result = frame.slot(node.outputs[i]);
    result.refer_to(state.arguments[i]);
    result.type.check();
  }
}

/// As in LiteRT, a recurrent layer in a branch or a loop starts afresh each time that is entered.
void Runner::zero_state_tensors(std::uint32_t graph) {
  auto known = state_keys_.find(graph);
  if (known == state_keys_.end()) {
    const Graph& source = frame(graph).graph();
    std::vector<std::int32_t> keys;
    for (const NodeId id : source.node_ids()) {
      const auto* read = source.node(id).op.as<ops::ReadVariable>();
      if (read == nullptr || !read->tensor) continue;
      keys.push_back(source.value(source.node(id).inputs[0]).view().as<std::int32_t>()[0]);
    }
    known = state_keys_.emplace(graph, std::move(keys)).first;
  }
  for (const std::int32_t key : known->second) resources_.assign_zeros(key);
}

void Runner::run_loop(const ops::While& loop, CallState& state, const RunControl& control) {
  const RunControl limited = within_loop(control);
  for (std::size_t turn = 0;
       is_true(run(loop.condition_graph, state.arguments, {}, limited).output(0).argument());
       ++turn) {
    call(loop.body_graph, state, state.results[turn % 2], limited);
  }
}

void Runner::run_loop(const ops::Loop& loop, CallState& state, const RunControl& control) {
  const RunControl limited = within_loop(control);
  const Graph& body = frame(loop.body_graph).graph();
  const auto item = [&](std::size_t i) -> const Value& {
    return body.value(body.outputs()[loop.carried + i]);
  };
  std::vector<Argument>& arguments = state.arguments;
  const auto most = only_element<std::int64_t>(arguments[loop.carried], "count");
  state.fixed.assign(arguments.begin() + loop.carried, arguments.end());
  state.fixed[0] = {Shape(), reinterpret_cast<const std::byte*>(&state.turn)};
  state.stacks.resize(body.outputs().size() - loop.carried);
  for (state.turn = 0; state.turn < most && is_true(arguments[0]); ++state.turn) {
    arguments.resize(loop.carried);
    arguments.insert(arguments.end(), state.fixed.begin(), state.fixed.end());
    call(loop.body_graph, state, state.results[state.turn % 2], limited);
    for (std::size_t i = 0; i < state.stacks.size(); ++i) {
      push(state.stacks[i], state.turn, arguments[loop.carried + i], item(i).type.dtype,
           model_->budget());
    }
  }
  arguments.resize(loop.carried);
  arguments.erase(arguments.begin());
  for (std::size_t i = 0; i < state.stacks.size(); ++i) {
    Shape shape{state.turn};
    if (state.turn == 0) state.stacks[i].item = item(i).default_shape.value_or(item(i).type.shape);
    for (const std::int64_t extent : state.stacks[i].item) {
      shape.push_back(std::max<std::int64_t>(extent, 0));
    }
    arguments.push_back({shape, state.stacks[i].bytes.data()});
  }
}

/// Runs a graph on state.arguments, and makes its results the first of them.
void Runner::call(std::uint32_t graph, CallState& state, std::vector<Buffer>& results,
                  const RunControl& control) {
  const Graph& callee = frame(graph).graph();
  const std::size_t count = callee.outputs().size();
  const auto stays = [&](std::size_t i) {
    return i < callee.inputs().size() && passes_through(callee, i);
  };
  const auto is_wanted = [&](std::size_t i) {
    return i < state.wanted.size() && !state.wanted[i].empty();
  };
  results.resize(count);
  state.destinations.assign(count, {});
  for (std::size_t i = 0; i < count; ++i) {
    if (stays(i)) continue;
    state.destinations[i] =
        is_wanted(i) ? state.wanted[i] : std::span(results[i].data(), results[i].size());
  }
  Frame& values = run(graph, state.arguments, state.destinations, control);
  state.arguments.resize(std::max(state.arguments.size(), count));
  for (std::size_t i = 0; i < count; ++i) {
    if (stays(i)) continue;
    const Slot& result = values.output(i);
    std::byte* place = state.destinations[i].data();
    if (result.type.bytes() > state.destinations[i].size()) {
      results[i].reserve(result.type.bytes(), model_->budget());
      place = results[i].data();
      std::copy_n(result.data, result.type.bytes(), place);
    }
    state.arguments[i] = {result.type.shape, place};
  }
}

}  // namespace neurun::core
