#include "import/nnapi/signature.h"

#include <algorithm>

namespace neurun::nnapi {
namespace {

std::string list_of(Types types) {
  std::string text;
  for (std::int32_t code = 0; code <= ANEURALNETWORKS_MODEL; ++code) {
    if (!types.has(code)) continue;
    text += text.empty() ? "" : " or ";
    text += operand_code_name(code);
  }
  return text;
}

/// What `type` should have been. The first main slot narrows `main` to its own type.
std::optional<std::string> expectation(const Slot& slot, const OperandType& type, Types& main) {
  const Types allowed = types_of(slot, main);
  if (!allowed.has(type.code)) return list_of(allowed);
  if (slot.kind == Slot::Kind::kMain) main = Types::of(type.code);
  if (type.rank() == 0 || (type.rank() >= slot.min_rank && type.rank() <= slot.max_rank)) return {};
  if (slot.min_rank == slot.max_rank) return fmt::format("of rank {}", slot.min_rank);
  return fmt::format("of rank {} to {}", slot.min_rank, slot.max_rank);
}

}  // namespace

Types types_of(const Slot& slot, Types main) {
  if (slot.kind == Slot::Kind::kMain) return main;
  if (slot.kind == Slot::Kind::kMainReal) return main.bits == kF16.bits ? kHalf : kFloat;
  return slot.types;
}

std::optional<std::vector<Slot>> expand(const std::vector<Slot>& slots, std::size_t count) {
  std::size_t least = 0;
  for (const Slot& slot : slots) {
    if (slot.kind != Slot::Kind::kMayEnd)
      least += static_cast<std::size_t>(std::max(slot.count, 1));
  }
  const std::size_t many = 1 + count - std::min(count, least);
  std::vector<Slot> expanded;
  for (const Slot& slot : slots) {
    if (slot.kind != Slot::Kind::kMayEnd) {
      const auto times = slot.count == Slot::kMany ? many : static_cast<std::size_t>(slot.count);
      expanded.insert(expanded.end(), times, slot);
    } else if (expanded.size() == count) {
      break;
    }
  }
  if (expanded.size() != count) return std::nullopt;
  return expanded;
}

std::optional<std::string> Signature::mismatch(const OperationView& operation) const {
  const auto input_slots = expand(inputs, operation.input_count());
  if (!input_slots) return fmt::format("it cannot have {} inputs", operation.input_count());
  const auto output_slots = expand(outputs, operation.output_count());
  if (!output_slots) return fmt::format("it cannot have {} outputs", operation.output_count());

  Types main = main_types;
  for (std::size_t i = 0; i < input_slots->size(); ++i) {
    if (const auto wanted = expectation((*input_slots)[i], operation.input_type(i), main)) {
      return fmt::format("input {} is {} but must be {}", i, operation.input_type(i), *wanted);
    }
  }
  for (std::size_t i = 0; i < output_slots->size(); ++i) {
    if (const auto wanted = expectation((*output_slots)[i], operation.output_type(i), main)) {
      return fmt::format("output {} is {} but must be {}", i, operation.output_type(i), *wanted);
    }
  }
  return std::nullopt;
}

}  // namespace neurun::nnapi
