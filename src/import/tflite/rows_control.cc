// Operators that run other subgraphs, and the handles of variables.
#include <array>

#include "base/error.h"
#include "import/tflite/rows.h"
#include "ops/control_flow.h"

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

template <Options kOptions, int kSubgraphSlot, bool kOnce = false>
void import_call(OperatorImport& op) {
  op.emit(ops::Call{{}, op.subgraph(op.options(kOptions), kSubgraphSlot), kOnce});
}

void import_var_handle(OperatorImport& op) {
  enum Slot : std::uint8_t { kContainer, kSharedName };
  const Table options = op.options(Options::kVarHandle);
  const std::string name = quote(options.string(kContainer)) + quote(options.string(kSharedName));
  op.define_handle(op.output(), op.resource_key(ResourceKind::kVariable, name));
}

constexpr std::array kControlRows = {
    Row{"CALL", import_call<Options::kCall, 0>},
    Row{"CALL_ONCE", import_call<Options::kCallOnce, 0, /*kOnce=*/true>},
    Row{"IF", import_if},
    // A composite names an operation, and carries a subgraph of ordinary operators that computes
    // it.
    Row{"STABLEHLO_COMPOSITE", import_call<Options::kComposite, 1>},
    Row{"VAR_HANDLE", import_var_handle},
    Row{"WHILE", import_while},
};

}  // namespace

std::span<const Row> control_rows() { return kControlRows; }

}  // namespace neurun::core::tflite
