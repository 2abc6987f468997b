// The families of operations. Each has a file here, and a line in OperationTable's constructor.
#pragma once

#include "api/nnapi/operation_table.h"
#include "api/nnapi/translation.h"

namespace neurun::nnapi {

void add_elementwise_rows(OperationTable& table);
void add_image_rows(OperationTable& table);
void add_layer_rows(OperationTable& table);
void add_movement_rows(OperationTable& table);
void add_reduction_rows(OperationTable& table);
void add_control_flow_rows(OperationTable& table);
void add_detection_rows(OperationTable& table);
void add_lookup_rows(OperationTable& table);
void add_recurrent_rows(OperationTable& table);

}  // namespace neurun::nnapi
