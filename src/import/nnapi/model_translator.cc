#include "import/nnapi/model_translator.h"

#include <functional>
#include <queue>

#include "import/nnapi/operation_table.h"

namespace neurun::nnapi {
namespace {

std::vector<Fact> facts_of(const Definition& model, std::span<const Fact> arguments) {
  std::vector<Fact> facts;
  facts.reserve(model.operands.size());
  for (const Operand& operand : model.operands) {
    facts.push_back({.omitted = operand.lifetime == Lifetime::kOmitted});
    if (operand.lifetime != Lifetime::kConstant) continue;
    facts.back() = {.value = operand.constant, .shape = operand.type.shape()};
  }
  for (std::size_t i = 0; i < arguments.size(); ++i) facts[model.inputs[i]] = arguments[i];
  return facts;
}

void add_operands(Translation::Scope& scope) {
  for (std::size_t i = 0; i < scope.facts.size(); ++i) {
    const OperandType& type = scope.model.operands[i].type;
    core::Value value{.type = type.tensor_type()};
    if (const Fact& fact = scope.facts[i]; fact.value && type.code != kOemScalar) {
      require(value.type.shape.admits(fact.shape), "operand {} is {} but is given the shape {}", i,
              type, fact.shape);
      value.type.shape = fact.shape;
      value.constant = fact.value->aligned(type.element_bytes());
    }
    scope.graph.add_value(std::move(value));
  }
  std::vector<ValueId> inputs = scope.model.inputs;
  std::erase_if(inputs, [&](ValueId input) { return scope.facts[input].is_settled(); });
  scope.graph.set_inputs(std::move(inputs));
  scope.graph.set_outputs(scope.model.outputs);
}

bool is_computed(const Operand& operand) {
  return operand.lifetime == Lifetime::kTemporary || operand.lifetime == Lifetime::kOutput;
}

void check_writers(const Definition& model) {
  std::vector<bool> written(model.operands.size());
  for (std::size_t i = 0; i < model.operations.size(); ++i) {
    for (const std::uint32_t output : model.operations[i].outputs) {
      require(is_computed(model.operands[output]) && !written[output],
              "operation {} writes operand {}, which has a value already", i, output);
      written[output] = true;
    }
  }
  for (std::size_t i = 0; i < written.size(); ++i) {
    require(written[i] || !is_computed(model.operands[i]), "operand {} never gets a value", i);
  }
}

}  // namespace

core::Model ModelTranslator::translate(const Definition& model, std::vector<Fact> inputs) {
  for (std::uint32_t i = 0; i < inputs.size(); ++i) inputs[i].model_input = i;
  add_graph(model, inputs);
  return std::move(result_);
}

std::uint32_t ModelTranslator::add_graph(const Definition& model, std::span<const Fact> arguments) {
  std::vector<FactKey> key;
  for (const Fact& fact : arguments) {
    const auto address =
        reinterpret_cast<std::uintptr_t>(fact.value ? fact.value->data() : nullptr);
    key.emplace_back(fact.omitted, address, dimensions_of(fact.shape), fact.model_input);
  }
  if (const auto found = translated_.find({&model, key}); found != translated_.end()) {
    return found->second;
  }
  const auto index = static_cast<std::uint32_t>(result_.graphs.size());
  require(index < kMaxGraphs, "control flow needs more than {} graphs", kMaxGraphs);
  result_.graphs.emplace_back();

  Translation::Scope scope{.model = model, .facts = facts_of(model, arguments), .graph = {}};
  scope.graph.declared_shapes_bind = true;
  add_operands(scope);
  for (const std::uint32_t operation : running_order(model)) {
    try {
      core::with_context([&] { return describe_operation(model, operation); },
                         [&] { add_operation(scope, operation); });
    } catch (const Error& error) {
      if (index != 0) throw;
      refusals_.emplace(operation, error);
    }
  }
  result_.graphs[index] = std::move(scope.graph);
  kept_.insert(kept_.end(), arguments.begin(), arguments.end());
  translated_[{&model, std::move(key)}] = index;
  return index;
}

void ModelTranslator::add_operation(Translation::Scope& scope, std::uint32_t index) {
  Translation translation(*this, scope, index);
  if (translation.code() == kOemOperation) {
    core::fail(ErrorCode::kUnsupported, "no device supports it");
  }
  try {
    operation_table().match(translation).translate(translation);
    translation.finish();
  } catch (const Translation::NeedsInputs&) {
    // Which other parameters the mapping would have read is unknown, so all its scalars count.
    for (std::size_t i = 0; i < translation.input_count(); ++i) {
      const auto& input = translation.fact(i).model_input;
      if (input && !translation.input_type(i).is_tensor()) needed_inputs_.insert(*input);
    }
  }
}

std::string describe_operation(const Definition& model, std::size_t index) {
  return fmt::format("operation {} ({})", index, operation_name(model.operations[index].code));
}

std::vector<std::uint32_t> running_order(const Definition& model) {
  check_writers(model);
  std::vector<std::vector<std::uint32_t>> readers(model.operands.size());
  std::vector<std::size_t> missing(model.operations.size());
  std::priority_queue<std::uint32_t, std::vector<std::uint32_t>, std::greater<>> ready;
  for (std::uint32_t i = 0; i < missing.size(); ++i) {
    for (const std::uint32_t input : model.operations[i].inputs) {
      if (!is_computed(model.operands[input])) continue;
      readers[input].push_back(i);
      ++missing[i];
    }
    if (missing[i] == 0) ready.push(i);
  }
  std::vector<std::uint32_t> order;
  while (!ready.empty()) {
    order.push_back(ready.top());
    ready.pop();
    for (const std::uint32_t output : model.operations[order.back()].outputs) {
      for (const std::uint32_t reader : readers[output]) {
        if (--missing[reader] == 0) ready.push(reader);
      }
    }
  }
  require(order.size() == missing.size(), "the operations form a cycle");
  return order;
}

}  // namespace neurun::nnapi
