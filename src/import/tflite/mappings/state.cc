// Variables, hash tables and random numbers: what else remembers something between runs.
#include <array>
#include <random>
#include <string>

#include "import/tflite/mappings/mappings.h"
#include "ops/control/state.h"
#include "ops/math/random.h"

namespace neurun::core::tflite {
namespace {

void import_read_variable(OperatorImport& op) {
  // Converters also write an empty shape where they know none.
  const Shape& shape = op.output_type().shape;
  const bool is_known = shape.is_concrete() && shape.rank() > 0;
  op.emit(ops::ReadVariable{.shape = is_known ? std::optional(shape) : std::nullopt});
}

void import_hashtable(OperatorImport& op) {
  enum Slot : std::uint8_t { kId, kKeyType, kValueType };
  const Table options = op.options(Options::kHashtable);
  options.pass_over({kKeyType, kValueType});  // The tensors tell them.
  const std::string name = std::to_string(options.integer(kId));
  op.define_handle(op.output(), op.resource_key(ResourceKind::kHashtable, name));
}

/// Only the low 32 bits of a seed count. Two zeros ask for seeds that differ with each load.
ValueId read_seeds(OperatorImport& op) {
  enum Slot : std::uint8_t { kFirst, kSecond };
  const Table options = op.options(Options::kRandom);
  const auto first = static_cast<std::int32_t>(options.scalar<std::int64_t>(kFirst));
  const auto second = static_cast<std::int32_t>(options.scalar<std::int64_t>(kSecond));
  if (first != 0 || second != 0) return op.integers({first, second});
  std::random_device device;
  return op.integers({device(), device()});
}

/// Each run goes on in the stream from where the last one stopped.
void emit_draw(OperatorImport& op, Op draw) {
  const TensorType position_type{DType::kInt64};
  const ValueId handle = op.temporary({DType::kInt32});
  op.define_handle(handle, op.private_resource_key());
  const ops::ReadVariable read{.shape = Shape{}, .starts_at_zero = true};
  std::vector<ValueId> inputs = {read_seeds(op), op.compute(read, {handle}, position_type)};
  inputs.insert(inputs.end(), op.inputs().begin(), op.inputs().end());
  const ValueId next = op.temporary(position_type);
  op.emit(std::move(draw), std::move(inputs), {op.output(), next});
  op.emit(ops::AssignVariable{}, {handle, next}, {});
}

constexpr std::array kStateMappings = {
    Mapping{"ASSIGN_VARIABLE", as_is<ops::AssignVariable>},
    Mapping{"HASHTABLE", import_hashtable},
    Mapping{"HASHTABLE_FIND", as_is<ops::TableFind>},
    Mapping{"HASHTABLE_IMPORT", as_is<ops::TableImport>},
    Mapping{"HASHTABLE_SIZE", as_is<ops::TableSize>},
    Mapping{"MULTINOMIAL", [](OperatorImport& op) { emit_draw(op, ops::Multinomial{}); }},
    Mapping{"RANDOM_STANDARD_NORMAL", [](OperatorImport& op) { emit_draw(op, ops::Random{true}); }},
    Mapping{"RANDOM_UNIFORM", [](OperatorImport& op) { emit_draw(op, ops::Random{false}); }},
    Mapping{"READ_VARIABLE", import_read_variable},
};

}  // namespace

std::span<const Mapping> state_mappings() { return kStateMappings; }

}  // namespace neurun::core::tflite
