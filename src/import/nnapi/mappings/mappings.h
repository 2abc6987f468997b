// The families of operations. Each has a file here, and a line in OperationTable's constructor.
#pragma once

#include "import/nnapi/operation_table.h"
#include "import/nnapi/translation.h"

namespace neurun::nnapi {

void add_elementwise_mappings(OperationTable& table);
void add_image_mappings(OperationTable& table);
void add_layer_mappings(OperationTable& table);
void add_movement_mappings(OperationTable& table);
void add_reduction_mappings(OperationTable& table);
void add_control_flow_mappings(OperationTable& table);
void add_detection_mappings(OperationTable& table);
void add_lookup_mappings(OperationTable& table);
void add_recurrent_mappings(OperationTable& table);

}  // namespace neurun::nnapi
