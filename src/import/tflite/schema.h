// The slots of the tables that give a file its structure. Options are with the mappings that read
// them. A field from a table's kKnown on is of a later schema, and is refused. Those below it that
// have no name here change no result: descriptions, debugging data, measured ranges, hints, and
// what only a refused type or a refused kind of storage refers to.
#pragma once

namespace neurun::core::tflite::slot {

namespace model {
inline constexpr int kVersion = 0, kOperatorCodes = 1, kSubgraphs = 2, kBuffers = 4, kMetadata = 6,
                     kSignatures = 7, kKnown = 10;
}
namespace operator_code {
inline constexpr int kOldCode = 0, kCustomName = 1, kVersion = 2, kCode = 3, kKnown = 4;
}
namespace buffer {
inline constexpr int kData = 0, kOffset = 1, kKnown = 3;
}
namespace metadata {
inline constexpr int kName = 0, kBuffer = 1;
}
namespace signature {
inline constexpr int kInputs = 0, kOutputs = 1, kName = 2, kSubgraph = 4;
}
namespace port {
inline constexpr int kName = 0, kTensor = 1;
}
namespace subgraph {
inline constexpr int kTensors = 0, kInputs = 1, kOutputs = 2, kOperators = 3, kName = 4;
inline constexpr int kCircleDataFormat = 5, kKnown = 6, kCircleKnown = 7;
}  // namespace subgraph
namespace op {
inline constexpr int kCode = 0, kInputs = 1, kOutputs = 2, kOptionsType = 3, kCustomOptions = 5,
                     kIntermediates = 8, kCustomOptionsOffset = 9, kSecondOptionsType = 11,
                     kKnown = 14;
}
namespace tensor {
inline constexpr int kShape = 0, kType = 1, kBuffer = 2, kName = 3, kQuantization = 4,
                     kIsVariable = 5, kSparsity = 6, kShapeSignature = 7, kHasRank = 8;
inline constexpr int kExternalBuffer = 10, kCircleCompression = 10, kKnown = 11;
}  // namespace tensor
namespace quantization {
inline constexpr int kScales = 2, kZeroPoints = 3, kDetailsType = 4, kDetails = 5, kAxis = 6,
                     kKnown = 7;
}
namespace blocks {
inline constexpr int kScales = 0, kZeroPoints = 1, kSize = 2, kShape = 3, kKnown = 4;
}
namespace sparsity {
inline constexpr int kTraversalOrder = 0, kBlockMap = 1, kLevels = 2, kKnown = 3;
}
namespace level {
inline constexpr int kFormat = 0, kDenseSize = 1, kSegmentsType = 2, kIndexesType = 4, kKnown = 6;
}

}  // namespace neurun::core::tflite::slot
