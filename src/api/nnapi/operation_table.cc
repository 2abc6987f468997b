#include "api/nnapi/operation_table.h"

#include "api/nnapi/rows/rows.h"

namespace neurun::nnapi {

OperationTable::OperationTable() {
  add_elementwise_rows(*this);
  add_image_rows(*this);
  add_layer_rows(*this);
  add_movement_rows(*this);
  add_reduction_rows(*this);
  add_control_flow_rows(*this);
  add_detection_rows(*this);
  add_lookup_rows(*this);
  add_recurrent_rows(*this);
}

void OperationTable::add(std::int32_t code, Types main_types, std::initializer_list<Slot> inputs,
                         std::initializer_list<Slot> outputs, Row::Translate translate,
                         Row::Check check) {
  rows_.at(static_cast<std::size_t>(code))
      .push_back({{main_types, inputs, outputs}, translate, check});
}

const std::vector<Row>& OperationTable::rows(std::int32_t code) const {
  require(code >= 0 && code < kOperationCount, "{} is not an operation", code);
  return rows_[static_cast<std::size_t>(code)];
}

const Row& OperationTable::match(const OperationView& operation) const {
  std::string reasons;
  for (const Row& row : rows(operation.code())) {
    const auto reason = row.signature.mismatch(operation);
    if (!reason) {
      if (row.check != nullptr) row.check(operation);
      return row;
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
