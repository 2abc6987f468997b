#include "import/tflite/operator_codes.h"

#include <algorithm>

#include "base/error.h"
#include "import/tflite/mappings/mappings.h"
#include "import/tflite/operator_names.h"
#include "import/tflite/schema.h"

namespace neurun::core::tflite {
namespace {

constexpr std::int32_t kCustomCode = 32;

// The old field has one byte, and holds 127 where the code does not fit. Old files lack the new
// one.
std::int32_t builtin_code(const Table& table, bool circle) {
  // NOLINTNEXTLINE(bugprone-signed-char-misuse): circle's own codes are negative.
  const std::int32_t old_code = table.scalar<std::int8_t>(slot::operator_code::kOldCode);
  const std::int32_t code = table.integer(slot::operator_code::kCode);
  if (circle && (old_code < 0 || code < 0)) return std::min(old_code, code);
  return old_code < 0 && code == 0 ? old_code : std::max(old_code, code);
}

OperatorCodes::Code resolve_code(const Table& table, bool circle, const CustomOps& custom_ops) {
  const std::int32_t number = builtin_code(table, circle);
  const bool custom = number == kCustomCode;
  OperatorCodes::Code code{.name = custom
                                       ? std::string(table.string(slot::operator_code::kCustomName))
                                       : builtin_name(number, circle),
                           .custom = custom,
                           .version = table.integer(slot::operator_code::kVersion, 1)};
  table.refuse_later_fields(slot::operator_code::kKnown, "OperatorCode");
  if (const auto users = custom_ops.find(code.name); custom && users != custom_ops.end()) {
    code.import = [make = &users->second](OperatorImport& op) {
      op.emit((*make)(op.custom_options().span()));
    };
  } else if (const Mapping* mapping = find_mapping(code.name, custom)) {
    code.import = mapping->import;
  }
  return code;
}

}  // namespace

OperatorCodes::OperatorCodes(std::span<const Table> tables, bool circle,
                             const CustomOps& custom_ops) {
  for (const Table& table : tables) codes_.push_back(resolve_code(table, circle, custom_ops));
}

const OperatorCodes::Code& OperatorCodes::of(const Table& op) const {
  const auto index = op.scalar<std::uint32_t>(slot::op::kCode);
  require(index < codes_.size(), "operator code {} does not exist; there are {}", index,
          codes_.size());
  return codes_[index];
}

std::string to_string(const OperatorCodes::Code& code) {
  return code.custom ? "custom " + quote(code.name) : code.name;
}

}  // namespace neurun::core::tflite
