#include "import/tflite/options.h"

namespace neurun::core::tflite {

// No mapping asks for four of these. The options of CAST, SPLIT and SPLIT_V repeat what the tensors
// say, and SPARSE_TO_DENSE's only asks for a check.
int known_fields(Options kind) {
  using enum Options;
  switch (kind) {
    case kArgMax:
    case kArgMin:
    case kBucketize:
    case kCall:
    case kCallOnce:
    case kCase:
    case kDepthToSpace:
    case kDiv:
    case kEmbeddingLookupSparse:
    case kGelu:
    case kL2Norm:
    case kLeakyRelu:
    case kLshProjection:
    case kMirrorPad:
    case kMul:
    case kOneHot:
    case kReducer:
    case kReduceWindow:
    case kReshape:
    case kRmsNorm:
    case kRngBitGenerator:
    case kRope:
    case kShape:
    case kSoftmax:
    case kSpaceToDepth:
    case kSparseToDense:
    case kSplit:
    case kSplitV:
    case kSqueeze:
    case kUnique:
      return 1;
    case kAdd:
    case kCast:
    case kConcatenation:
    case kCumsum:
    case kGather:
    case kIf:
    case kInstanceNorm:
    case kPack:
    case kRandom:
    case kResizeNearestNeighbor:
    case kReverseSequence:
    case kRnn:
    case kSub:
    case kUnpack:
    case kVarHandle:
    case kWhile:
      return 2;
    case kBatchMatMul:
    case kConcatEmbeddings:
    case kGru:
    case kHashtable:
    case kSequenceRnn:
    case kSkipGram:
    case kStablehloPad:
    case kSvdf:
      return 3;
    case kBidirectionalSequenceRnn:
    case kFakeQuant:
    case kLocalResponseNormalization:
    case kResizeBilinear:
      return 4;
    case kComposite:
    case kLstm:
    case kTransposeConv:
      return 5;
    case kBidirectionalSequenceLstm:
    case kFullyConnected:
    case kPool2D:
    case kStablehloGather:
    case kStablehloReduceWindow:
    case kStridedSlice:
    case kUnidirectionalSequenceLstm:
      return 6;
    case kConv2D:
    case kDepthwiseConv2D:
    case kScatter:
      return 7;
    case kConv3D:
      return 8;
    default:
      return 0;
  }
}

}  // namespace neurun::core::tflite
