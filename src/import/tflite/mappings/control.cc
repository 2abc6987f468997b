// Operators that run other subgraphs, and the handles of variables.
#include <array>

#include "base/error.h"
#include "import/tflite/mappings/mappings.h"
#include "ops/control/control_flow.h"

namespace neurun::core::tflite {
namespace {

void import_if(OperatorImport& op) {
  enum Slot : std::uint8_t { kThen, kElse };
  const Table options = op.options(Options::kIf);
  op.emit(ops::If{{}, op.subgraph(options, kThen), op.subgraph(options, kElse)});
}

void import_while(OperatorImport& op) {
  enum Slot : std::uint8_t { kCondition, kBody };
  const Table options = op.options(Options::kWhile);
  op.emit(ops::While{{}, op.subgraph(options, kCondition), op.subgraph(options, kBody)});
}

template <Options kOptions, bool kOnce = false>
void import_call(OperatorImport& op) {
  op.emit(ops::Call{{}, op.subgraph(op.options(kOptions), 0), kOnce});
}

void import_case(OperatorImport& op) {
  ops::Switch choice;
  for (const std::int32_t branch : op.options(Options::kCase).vector<std::int32_t>(0)) {
    choice.graphs.push_back(op.subgraph(branch));
  }
  op.emit(choice);
}

// A composite names and describes an operation, and carries a subgraph that computes it.
void import_composite(OperatorImport& op) {
  enum Slot : std::uint8_t { kName, kSubgraph, kAttributes, kAttributesFormat, kVersion };
  const Table options = op.options(Options::kComposite);
  options.pass_over({kName, kAttributes, kAttributesFormat, kVersion});
  op.emit(ops::Call{{}, op.subgraph(options, kSubgraph), false, /*may_inline=*/true});
}

void import_var_handle(OperatorImport& op) {
  enum Slot : std::uint8_t { kContainer, kSharedName };
  const Table options = op.options(Options::kVarHandle);
  const std::string name = quote(options.string(kContainer)) + quote(options.string(kSharedName));
  op.define_handle(op.output(), op.resource_key(ResourceKind::kVariable, name));
}

constexpr std::array kControlMappings = {
    Mapping{"CALL", import_call<Options::kCall>},
    Mapping{"CALL_ONCE", import_call<Options::kCallOnce, /*kOnce=*/true>},
    Mapping{"IF", import_if},
    Mapping{"STABLEHLO_CASE", import_case},
    Mapping{"STABLEHLO_COMPOSITE", import_composite},
    Mapping{"VAR_HANDLE", import_var_handle},
    Mapping{"WHILE", import_while},
};

}  // namespace

std::span<const Mapping> control_mappings() { return kControlMappings; }

}  // namespace neurun::core::tflite
