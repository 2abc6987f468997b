#include "import/nnapi/operation_table.h"

#include "import/nnapi/mappings/mappings.h"

namespace neurun::nnapi {

OperationTable::OperationTable() {
  add_elementwise_mappings(*this);
  add_image_mappings(*this);
  add_layer_mappings(*this);
  add_movement_mappings(*this);
  add_reduction_mappings(*this);
  add_control_flow_mappings(*this);
  add_detection_mappings(*this);
  add_lookup_mappings(*this);
  add_recurrent_mappings(*this);
}

void OperationTable::add(std::int32_t code, Types main_types, std::initializer_list<Slot> inputs,
                         std::initializer_list<Slot> outputs, Mapping::Translate translate,
                         Mapping::Check check) {
  mappings_.at(static_cast<std::size_t>(code))
      .push_back({{main_types, inputs, outputs}, translate, check});
}

const std::vector<Mapping>& OperationTable::mappings(std::int32_t code) const {
  require(code >= 0 && code < kOperationCount, "{} is not an operation", code);
  return mappings_[static_cast<std::size_t>(code)];
}

const Mapping& OperationTable::match(const OperationView& operation) const {
  std::string reasons;
  for (const Mapping& mapping : mappings(operation.code())) {
    const auto reason = mapping.signature.mismatch(operation);
    if (!reason) {
      if (mapping.check != nullptr) mapping.check(operation);
      return mapping;
    }
    if (reasons.find(*reason) != std::string::npos) continue;
    reasons += (reasons.empty() ? "" : "; in another form, ") + *reason;
  }
  core::fail(ErrorCode::kInvalidModel, "{}", reasons);
}

const OperationTable& operation_table() {
  static const OperationTable table;
  return table;
}

}  // namespace neurun::nnapi
