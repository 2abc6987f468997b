#pragma once

#include <cstdint>
#include <vector>

#include "import/onnx/proto.h"

namespace neurun::core::onnx {

/// The nodes that the graph's outputs depend on, each after those that it reads. That is the file's
/// order if the file is sorted, as it should be. Throws for a cycle.
std::vector<std::uint32_t> needed_nodes(const GraphProto& graph);

}  // namespace neurun::core::onnx
