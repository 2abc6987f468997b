// IF and WHILE. Constant arguments are built into the graphs that they run, where the tuned kernels
// can take them as weights.
#include "ops/control/control_flow.h"
#include "import/nnapi/mappings/mappings.h"

namespace neurun::nnapi {
namespace {

constexpr std::size_t kFirstIfArgument = 3;
constexpr std::size_t kFirstWhileArgument = 2;

void check_agree(const OperandType& a, const OperandType& b) {
  require(a.same_encoding(b) && merge(a.dimensions, b.dimensions),
          "{} and {} differ in type, quantization or shape", a, b);
}

void check_condition(const OperandType& type) {
  require(kBool8.has(type.code) && type.dimensions == Dimensions{1},
          "the condition is {} but must be TENSOR_BOOL8[1]", type);
}

/// The model of an input, which must take the operation's inputs from `first_argument` on.
const Definition& callee(const OperationView& call, std::size_t input, std::size_t first_argument) {
  require(call.operand(input).lifetime == Lifetime::kModel, "input {} has no model yet", input);
  const Definition& model = *call.operand(input).model;
  const std::size_t count = call.input_count() - first_argument;
  require(model.inputs.size() == count, "the model in input {} takes {} inputs, not {}", input,
          model.inputs.size(), count);
  for (std::size_t i = 0; i < count; ++i) {
    check_agree(model.input_type(i), call.input_type(first_argument + i));
  }
  return model;
}

void check_results(const OperationView& call, const Definition& model, std::size_t most) {
  const std::size_t count = model.outputs.size();
  require(count >= call.output_count() && count <= most, "a model with {} outputs does not fit",
          count);
  for (std::size_t i = 0; i < call.output_count(); ++i) {
    check_agree(model.output_type(i), call.output_type(i));
  }
}

void check_if(const OperationView& branch) {
  check_condition(branch.input_type(0));
  check_results(branch, callee(branch, 1, kFirstIfArgument), branch.output_count());
  check_results(branch, callee(branch, 2, kFirstIfArgument), branch.output_count());
}

void check_while(const OperationView& loop) {
  const Definition& condition = callee(loop, 0, kFirstWhileArgument);
  require(condition.outputs.size() == 1, "the condition model must have one output");
  check_condition(condition.output_type(0));
  const Definition& body = callee(loop, 1, kFirstWhileArgument);
  check_results(loop, body, body.inputs.size());
  for (std::size_t i = 0; i < body.outputs.size(); ++i) {
    check_agree(body.input_type(i), body.output_type(i));
  }
}

struct CallArguments {
  /// The first `changing` arguments are passed whatever is known of them.
  CallArguments(const Translation& t, std::size_t first, std::size_t changing) {
    for (std::size_t i = first; i < t.input_count(); ++i) {
      facts.push_back(i - first < changing ? Fact{} : t.fact(i));
      if (!facts.back().is_settled()) passed.push_back(t.input(i));
    }
  }
  std::vector<Fact> facts;
  std::vector<ValueId> passed;
};

void translate_if(Translation& t) {
  auto [facts, passed] = CallArguments(t, kFirstIfArgument, 0);
  passed.insert(passed.begin(), t.input(0));
  t.add(ops::If{{}, t.subgraph(1, facts), t.subgraph(2, facts)}, passed);
}

void translate_while(Translation& t) {
  const auto [facts, passed] =
      CallArguments(t, kFirstWhileArgument, t.operand(1).model->outputs.size());
  t.add(ops::While{{}, t.subgraph(0, facts), t.subgraph(1, facts)}, passed);
}

}  // namespace

void add_control_flow_mappings(OperationTable& table) {
  const Slot values = Slot(kAnyValue) * Slot::kMany;
  table.add(ANEURALNETWORKS_IF, {}, {kBool8, kModel, kModel, kMayEnd, values}, {values},
            translate_if, check_if);
  table.add(ANEURALNETWORKS_WHILE, {}, {kModel, kModel, values}, {values}, translate_while,
            check_while);
}

}  // namespace neurun::nnapi
