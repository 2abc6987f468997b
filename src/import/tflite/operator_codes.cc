#include "import/tflite/operator_codes.h"

#include <algorithm>
#include <set>
#include <string_view>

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
                           .custom = custom};
  if (const auto users = custom_ops.find(code.name); custom && users != custom_ops.end()) {
    code.import = [make = &users->second](OperatorImport& op) {
      op.emit((*make)(op.custom_options().span()));
    };
  } else if (const Mapping* mapping = find_mapping(code.name, custom)) {
    code.import = mapping->import;
  }
  return code;
}

std::string_view advice_for(const OperatorCodes::Code& code) {
  if (!code.custom) {
    if (!code.name.starts_with("STABLEHLO_")) return {};
    return "STABLEHLO operators are experimental: convert the model to TFLite builtins.";
  }
  if (code.name.starts_with("Flex")) {
    return "Flex operators are TensorFlow's own and need its runtime: convert the model again with "
           "only tf.lite.OpsSet.TFLITE_BUILTINS in target_spec.supported_ops.";
  }
  if (code.name == "edgetpu-custom-op") {
    return "This model was compiled for a Coral Edge TPU: use the file from before the Edge TPU "
           "compiler, usually the one without _edgetpu in its name.";
  }
  return "A custom operator can be registered through the C++ API.";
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

void OperatorCodes::require_support(std::span<const Table> subgraphs) const {
  std::set<const Code*> missing;
  for (const Table& subgraph : subgraphs) {
    for (const Table& op : subgraph.tables(slot::subgraph::kOperators)) {
      if (const Code& code = of(op); !code.import) missing.insert(&code);
    }
  }
  if (missing.empty()) return;

  std::set<std::string> names;
  std::set<std::string_view> advice;
  for (const Code* code : missing) {
    names.insert(to_string(*code));
    advice.insert(advice_for(*code));
  }
  std::string text;
  for (const std::string& name : names) text += (text.empty() ? "" : ", ") + name;
  text += '.';
  for (const std::string_view sentence : advice) {
    if (!sentence.empty()) text += fmt::format(" {}", sentence);
  }
  fail(ErrorCode::kUnsupported, "the model has unsupported operators: {}", text);
}

std::string to_string(const OperatorCodes::Code& code) {
  return code.custom ? "custom " + quote(code.name) : code.name;
}

}  // namespace neurun::core::tflite
