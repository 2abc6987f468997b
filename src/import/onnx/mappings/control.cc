#include <algorithm>
#include <array>

#include "base/checked.h"
#include "import/onnx/mappings/mappings.h"
#include "import/onnx/scope.h"
#include "ops/control/control_flow.h"

namespace neurun::core::onnx {
namespace {

/// A graph that a node runs.
struct Body {
  explicit Body(Operator& op) : builder(op.scope().import().values), scope(op.scope(), builder) {}

  Builder builder;
  Scope scope;
  std::vector<ValueId> inputs;
};

Tensor with_types_of(Tensor tensor, const Tensor& like) {
  tensor.nominal = like.nominal;
  tensor.sequence_of = like.sequence_of;
  return tensor;
}

void map_if(Operator& op) {
  const Tensor condition = op.input();
  const std::array graphs{&op.graph("then_branch"), &op.graph("else_branch")};
  if (const std::optional<double> known = condition.number()) {
    const Tensors results = Scope(op.scope(), op.builder()).run(*graphs[known != 0 ? 0 : 1]);
    for (std::size_t i = 0; i < results.size(); ++i) op.give(i, results[i]);
    return;
  }
  std::array<Body, 2> bodies{Body(op), Body(op)};
  const std::array results{bodies[0].scope.run(*graphs[0]), bodies[1].scope.run(*graphs[1])};
  require(results[0].size() == results[1].size(), "its branches give {} and {} outputs",
          results[0].size(), results[1].size());

  // Both branches take all that either reads.
  Tensors arguments{condition};
  for (const Builder::Capture& each : bodies[1].builder.captures())
    bodies[0].builder.capture(each.outer);
  for (const Builder::Capture& each : bodies[0].builder.captures()) {
    arguments.push_back(each.outer);
    bodies[0].inputs.push_back(each.inner);
    bodies[1].inputs.push_back(bodies[1].builder.capture(each.outer).id());
  }
  std::vector<Result> outputs;
  outputs.reserve(results[0].size());
  for (std::size_t i = 0; i < results[0].size(); ++i) {
    outputs.push_back(
        {either_shape(results[0][i].shape(), results[1][i].shape()), results[0][i].encoding()});
  }
  ops::If choice;
  Import& import = op.scope().import();
  choice.then_graph = import.add_graph(bodies[0].builder, bodies[0].inputs, results[0]);
  choice.else_graph = import.add_graph(bodies[1].builder, bodies[1].inputs, results[1]);
  const Tensors chosen = op.builder().emit_all(choice, arguments, std::move(outputs));
  for (std::size_t i = 0; i < chosen.size(); ++i) {
    Tensor result = with_types_of(chosen[i], results[0][i]);
    result.sequence_of = either_sequence(results[0][i].sequence_of, results[1][i].sequence_of);
    op.give(i, result);
  }
}

/// Gets the turn's number, the condition and the carried values. Gives the next condition, the next
/// carried values, and those to be stacked.
using LoopTurn = FunctionRef<Tensors(Body& body, const Tensor& turn, const Tensors& state)>;

/// Builds a loop's body as often as it takes to learn what its turns leave alone.
class LoopMaker {
 public:
  /// `state` starts with the condition.
  LoopMaker(Operator& op, const Tensors& state) : op_(op) {
    for (Tensor each : state) {
      each.sequence_of = either_sequence(each.sequence_of, each.sequence_of);
      state_.push_back({each, seen_from_outside(each.shape())});
    }
  }

  /// The last carried values, and then the stacks.
  Tensors emit(const Tensor& turns, LoopTurn make_turn) && {
    while (true) {
      Body body(op_);
      Tensors own;
      for (const Carried& each : state_) {
        if (each.is_fixed) {
          own.push_back(body.builder.capture(each.start));
        } else {
          own.push_back(
              with_types_of(body.builder.input(each.start.encoding(), each.shape), each.start));
          body.inputs.push_back(own.back().id());
        }
      }
      Tensor turn = body.builder.input({DType::kInt64}, Extents{});
      turn.nominal = ElementType::kInt64;
      body.inputs.push_back(turn.id());
      const Tensors results = make_turn(body, turn, own);
      require(results.size() >= own.size(), "its body gives {} outputs, but must give at least {}",
              results.size(), own.size());
      if (!learns_from(own, results)) return finish(body, turns, results);
    }
  }

 private:
  struct Carried {
    Tensor start;
    KnownShape shape;
    /// TensorFlow carries even the weights, which kernels can pack only as constants.
    bool is_fixed = false;
  };

  bool learns_from(const Tensors& own, const Tensors& results) {
    const auto count_known = [](const KnownShape& shape) {
      return shape ? std::ranges::count_if(*shape, &Extent::is_known) : -1;
    };
    const auto count_known_of_items = [&](const std::optional<Sequence>& list) {
      return list && list->item_shape ? count_known(*list->item_shape) : -2;
    };
    bool learns = false;
    for (std::size_t i = 0; i < state_.size(); ++i) {
      Carried& each = state_[i];
      if (each.is_fixed) continue;
      const KnownShape both = either_shape(each.shape, results[i].shape());
      each.is_fixed = i > 0 && results[i].id() == own[i].id() && results[i].is_plain();
      learns = learns || each.is_fixed || count_known(both) != count_known(each.shape);
      each.shape = both;
      const std::optional<Sequence> list =
          either_sequence(each.start.sequence_of, results[i].sequence_of);
      learns = learns || count_known_of_items(list) != count_known_of_items(each.start.sequence_of);
      each.start.sequence_of = list;
    }
    return learns;
  }

  Tensors finish(Body& body, const Tensor& turns, const Tensors& results) {
    Tensors arguments;
    Tensors given;
    std::vector<Result> outputs;
    for (std::size_t i = 0; i < results.size(); ++i) {
      const bool is_carried = i < state_.size();
      if (is_carried && state_[i].is_fixed) continue;
      if (is_carried) arguments.push_back(state_[i].start);
      require(is_carried || !results[i].sequence_of, "sequences cannot be stacked");
      given.push_back(results[i]);
      KnownShape shape = is_carried ? state_[i].shape : seen_from_outside(results[i].shape());
      if (shape && !is_carried) shape->insert(shape->begin(), Extent::open());
      if (i > 0) outputs.push_back({shape, results[i].encoding()});
    }
    ops::Loop loop;
    loop.carried = static_cast<std::uint32_t>(arguments.size());
    arguments.push_back(turns);
    for (const Builder::Capture& each : body.builder.captures()) {
      arguments.push_back(each.outer);
      body.inputs.push_back(each.inner);
    }
    loop.body_graph = op_.scope().import().add_graph(body.builder, body.inputs, given);
    const Tensors computed = op_.builder().emit_all(loop, arguments, std::move(outputs));
    Tensors ends;
    auto next = computed.begin();
    for (std::size_t i = 1; i < results.size(); ++i) {
      const bool is_fixed = i < state_.size() && state_[i].is_fixed;
      ends.push_back(is_fixed ? state_[i].start : with_types_of(*next++, results[i]));
      if (i < state_.size()) ends.back().sequence_of = state_[i].start.sequence_of;
    }
    return ends;
  }

  Operator& op_;
  std::vector<Carried> state_;
};

Tensors run_with(Body& body, const GraphProto& graph, const Tensors& arguments) {
  require(graph.inputs.size() == arguments.size(), "its body takes {} inputs, but is given {}",
          graph.inputs.size(), arguments.size());
  for (std::size_t i = 0; i < arguments.size(); ++i)
    body.scope.bind(graph.inputs[i].name, arguments[i]);
  return body.scope.run(graph);
}

/// After no turn at all, only the file can say what extents a stack's items would have had.
void suggest_shape(const Tensor& item, const TypeProto& declared) {
  if (!declared.shape || !item.has_rank() || std::ssize(*declared.shape) != item.rank()) return;
  Value& value = item.builder().graph().value(item.id());
  Shape shape = value.type.shape;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] < 0)
      shape[axis] = std::max<std::int64_t>((*declared.shape)[axis].value.value_or(0), 0);
  }
  value.default_shape = shape;
}

void map_loop(Operator& op) {
  Builder& builder = op.builder();
  const GraphProto& graph = op.graph("body");
  const Tensor turns = op.has(0) ? op.input(0) : builder.integer(INT64_MAX);
  Tensors state{op.has(1) ? op.input(1) : builder.number(1, DType::kBool)};
  state[0].nominal = ElementType::kBool;
  for (std::size_t i = 2; i < op.input_count(); ++i) {
    require(op.has(i), "input {} is missing", i);
    state.push_back(op.any_input(i));
  }
  const Tensors ends =
      LoopMaker(op, state).emit(turns, [&](Body& body, const Tensor& turn, Tensors carried) {
        carried.insert(carried.begin(), turn);
        Tensors results = run_with(body, graph, carried);
        for (std::size_t i = state.size(); i < results.size(); ++i) {
          suggest_shape(results[i] = results[i].plain(), graph.outputs[i].type);
        }
        return results;
      });
  for (std::size_t i = 0; i < ends.size(); ++i) op.give(i, ends[i]);
}

void map_scan(Operator& op) {
  if (op.opset() < 9) fail(ErrorCode::kUnsupported, "it is supported from opset 9 on");
  const GraphProto& graph = op.graph("body");
  const Tensors inputs = op.inputs();
  const std::int64_t scanned = op.integer("num_scan_inputs");
  require(scanned > 0 && scanned <= std::ssize(inputs), "it scans {} of {} inputs", scanned,
          inputs.size());
  const std::size_t carried = inputs.size() - scanned;
  const auto entry = [&](std::string_view name, std::size_t index) {
    const Integers list = op.integers(name).value_or(Integers());
    require(list.empty() || index < list.size(), "the attribute {} is too short", name);
    return list.empty() ? 0 : list[index];
  };

  Tensors lengths;
  for (std::size_t i = carried; i < inputs.size(); ++i) {
    lengths.push_back(extent_of(inputs[i], entry("scan_input_axes", i - carried)));
  }
  const Tensor turns = op.builder().from_integers(lengths, 1, [](auto of) {
    for (const Integers& length : of)
      require(length == of[0], "the scanned inputs differ in length");
    return of[0];
  });
  Tensors state{op.builder().number(1, DType::kBool)};
  state.insert(state.end(), inputs.begin(), inputs.end() - scanned);
  const Tensors ends = LoopMaker(op, state).emit(turns, [&](Body& body, const Tensor& turn,
                                                            const Tensors& own) {
    Tensors arguments(own.begin() + 1, own.end());
    for (std::size_t i = 0; i < inputs.size() - carried; ++i) {
      const Tensor whole = body.builder.capture(inputs[carried + i]);
      const Tensor index = entry("scan_input_directions", i) != 0 ? -1 - turn : turn;
      arguments.push_back(with_types_of(gather(whole, index, entry("scan_input_axes", i)), whole));
    }
    Tensors results = run_with(body, graph, arguments);
    results.insert(results.begin(), own[0]);
    return results;
  });

  op.pass_over("scan_output_axes");
  op.pass_over("scan_output_directions");
  for (std::size_t i = 0; i < ends.size(); ++i) {
    Tensor end = ends[i];
    if (i >= carried && entry("scan_output_directions", i - carried) != 0) end = reverse(end, {0});
    if (const std::int64_t axis = i >= carried ? entry("scan_output_axes", i - carried) : 0) {
      const AxisOrder axes = plain_order(end.rank());
      Integers permutation(axes.begin(), axes.end());
      std::rotate(permutation.begin(), permutation.begin() + 1,
                  permutation.begin() + end.axis(axis) + 1);
      end = transpose(end, permutation);
    }
    op.give(i, with_types_of(end, ends[i]));
  }
}

constexpr std::array kControlMappings{
    Mapping{"If", map_if},
    Mapping{"Loop", map_loop},
    Mapping{"Scan", map_scan},
};

}  // namespace

std::span<const Mapping> control_mappings() { return kControlMappings; }

}  // namespace neurun::core::onnx
