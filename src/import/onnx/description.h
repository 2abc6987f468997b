// What an ONNX file says of itself, for tools.
#pragma once

#include <vector>

#include "graph/model.h"
#include "neurun/contents.h"

namespace neurun::core::onnx {

void read_metadata(const Model& model, Metadata& about);

/// The file's nodes behind an imported graph, at their indexes, with the values that pass between
/// them. A node that became a constant, or only another order of axes, has none.
std::vector<OperationInfo> list_nodes(const SharedBytes& file, const Graph& graph, bool is_main);

}  // namespace neurun::core::onnx
