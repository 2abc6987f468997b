// Convolutions, matrix products, pools, normalizations and resizing.
#include <algorithm>
#include <array>
#include <cstring>
#include <functional>

#include "base/error.h"
#include "graph/block_matrix.h"
#include "import/tflite/encodings.h"
#include "import/tflite/mappings/mappings.h"
#include "ops/convert/convert.h"
#include "ops/convert/stored_weights.h"
#include "ops/math/binary.h"
#include "ops/nn/convolution.h"
#include "ops/nn/convolution_3d.h"
#include "ops/nn/matmul.h"
#include "ops/nn/normalize.h"
#include "ops/nn/pooling.h"
#include "ops/nn/resize.h"
#include "ops/nn/rope.h"
#include "ops/nn/softmax.h"
#include "ops/nn/transpose_conv.h"
#include "ops/nn/unpooling.h"

namespace neurun::core::tflite {
namespace {

using ops::InputQuantization;

ops::Padding to_padding(std::int32_t number) {
  enum Number : std::uint8_t { kSame, kValid };
  require(number == kSame || number == kValid, "its kind of padding is unknown");
  return number == kSame ? ops::Padding::kSame : ops::Padding::kExplicit;
}

/// Every table of options for a window in two dimensions starts with the same three fields.
ops::Window2D read_window(const Table& options) {
  enum Slot : std::uint8_t { kPadding, kStrideX, kStrideY };
  const ops::Padding padding = to_padding(options.choice(kPadding));
  return {.y = {.stride = options.integer(kStrideY), .padding = padding},
          .x = {.stride = options.integer(kStrideX), .padding = padding}};
}

ops::Window2D read_dilated_window(const Table& options, int dilation_x_slot) {
  ops::Window2D window = read_window(options);
  window.x.dilation = options.integer(dilation_x_slot, 1);
  window.y.dilation = options.integer(dilation_x_slot + 1, 1);
  return window;
}

struct Weights {
  ValueId value;
  InputQuantization hybrid = InputQuantization::kNone;
};

/// The weights are input 1. A hybrid layer treats its float input as LiteRT does for that operator.
Weights layer_weights(OperatorImport& op, bool asymmetric, std::size_t data_input = 0) {
  if (op.input_type(data_input).dtype != DType::kFloat32 || !op.input_type(1).is_quantized()) {
    return {op.input(1)};
  }
  const ValueId value = op.hybrid_weights(1);
  if (op.graph().type(value).dtype != DType::kInt8) return {value};
  return {value, asymmetric ? InputQuantization::kAsymmetric : InputQuantization::kSymmetric};
}

bool has_different_scales(const Quantization& quant) {
  if (!quant.per_axis) return false;
  const std::vector<float>& scales = quant.per_axis->scales;
  return std::ranges::adjacent_find(scales, std::not_equal_to()) != scales.end();
}

bool is_grouped(const OperatorImport& op) {
  const Shape& input = op.input_type(0).shape;
  return input.rank() == 4 && input.last() > op.input_type(1).shape.last();
}

/// quantized_bias_type only says how wide the sums have to be. Ours always hold them.
void pass_over_sum_type(const Table& options, int slot) { options.pass_over({slot}); }

void import_conv_2d(OperatorImport& op) {
  enum Slot : std::uint8_t { kActivation = 3, kDilationX = 4, kSumType = 6 };
  const Table options = op.options(Options::kConv2D);
  pass_over_sum_type(options, kSumType);
  const bool asymmetric = op.input_type(0).dtype == DType::kFloat32 &&
                          (has_different_scales(op.input_type(1).quant) || is_grouped(op));
  const auto [weights, hybrid] = layer_weights(op, asymmetric);
  op.emit(ops::Conv2D{read_dilated_window(options, kDilationX), read_clamp(options, kActivation),
                      hybrid},
          {op.input(0), weights, op.optional_input(2)});
}

void import_depthwise_conv_2d(OperatorImport& op) {
  enum Slot : std::uint8_t { kMultiplier = 3, kActivation, kDilationX };
  const Table options = op.options(Options::kDepthwiseConv2D);
  options.pass_over({kMultiplier});  // Some files have it wrong, and the shapes tell it.
  const auto [weights, hybrid] = layer_weights(op, /*asymmetric=*/true);
  op.emit(ops::DepthwiseConv2D{read_dilated_window(options, kDilationX),
                               read_clamp(options, kActivation), hybrid},
          {op.input(0), weights, op.optional_input(2)});
}

void import_transpose_conv(OperatorImport& op) {
  enum Slot : std::uint8_t { kActivation = 3, kSumType };
  enum Input : std::uint8_t { kOutputShape, kWeights, kData, kBias };
  const Table options = op.options(Options::kTransposeConv);
  pass_over_sum_type(options, kSumType);
  const auto [weights, hybrid] = layer_weights(op, /*asymmetric=*/true, kData);
  op.emit(ops::TransposeConv2D{read_window(options), read_clamp(options, kActivation), hybrid},
          {op.input(kData), weights, op.input(kOutputShape), op.optional_input(kBias)});
}

template <class Convolution>
Convolution read_conv_3d(const OperatorImport& op) {
  enum Slot : std::uint8_t { kPadding, kStrideZ, kStrideX, kStrideY, kActivation, kDilationZ };
  const Table options = op.options(Options::kConv3D);
  const auto axis = [&](int stride_slot) {
    return ops::WindowAxis{.stride = options.integer(stride_slot),
                           .dilation = options.integer(stride_slot - kStrideZ + kDilationZ, 1),
                           .padding = to_padding(options.choice(kPadding))};
  };
  return {{axis(kStrideZ), axis(kStrideY), axis(kStrideX)}, read_clamp(options, kActivation)};
}

void import_conv_3d(OperatorImport& op) { op.emit(read_conv_3d<ops::Conv3D>(op)); }

void import_conv_3d_transpose(OperatorImport& op) {
  op.emit(read_conv_3d<ops::TransposeConv3D>(op),
          {op.input(2), op.input(1), op.input(0), op.optional_input(3)});
}

bool has_weights_in_blocks(const OperatorImport& op) {
  const NodeId decoder = op.graph().producer(op.input(1));
  return decoder != kNoNode && op.graph().node(decoder).op.is<ops::DequantizeBlocks>();
}

/// For weights in blocks, and for float16 data with 8 bits. Other data than float32 is converted on
/// the way in and out.
void emit_in_float32(OperatorImport& op, ops::FullyConnected dense, bool asymmetric) {
  const TensorType wide{DType::kFloat32};
  const auto widened = [&](ValueId id) {
    const bool stays = id == kOmitted || op.graph().type(id).dtype == DType::kFloat32;
    return stays ? id : op.compute(ops::Dequantize{}, {id}, wide);
  };
  const ValueId input = widened(op.input(0));
  const ValueId bias = widened(op.optional_input(2));
  const std::optional<BlockMatrix> blocks =
      has_weights_in_blocks(op) ? BlockMatrix::of(op.graph(), op.input(1), false, op.origin())
                                : std::nullopt;
  if (is_float(op.input_type(0).dtype) && (blocks || op.input_type(1).dtype == DType::kInt8)) {
    // LiteRT's kernels for the older blocks do not look at the option.
    asymmetric = asymmetric || has_blocks_without_shape(op.input_quantization(1));
    dense.hybrid = asymmetric ? InputQuantization::kAsymmetric : InputQuantization::kSymmetric;
  }
  const Node product =
      blocks ? blocks->product(dense, input, bias) : Node{dense, {input, op.input(1), bias}, {}};
  if (op.output_type().dtype == DType::kFloat32) return op.emit(product.op, product.inputs);
  const ValueId result = op.compute(product.op, product.inputs, wide);
  op.emit(is_float(op.output_type().dtype) ? Op(ops::Cast{}) : Op(ops::Quantize{}), {result});
}

bool needs_float32(const OperatorImport& op) {
  return has_weights_in_blocks(op) ||
         (op.input_type(0).dtype == DType::kFloat16 && op.input_type(1).is_quantized());
}

void import_fully_connected(OperatorImport& op) {
  enum Slot : std::uint8_t { kActivation, kWeightsFormat, kKeepDims, kAsymmetric, kSumType, kSpec };
  const Table options = op.options(Options::kFullyConnected);
  if (options.choice(kWeightsFormat) != 0) op.refuse_option("weights_format to shuffled weights");
  if (options.count(kSpec) > 0) op.refuse_option("quant_spec");
  pass_over_sum_type(options, kSumType);
  ops::FullyConnected dense{options.flag(kKeepDims), read_clamp(options, kActivation)};
  if (needs_float32(op)) return emit_in_float32(op, dense, options.flag(kAsymmetric));
  const auto [weights, hybrid] = layer_weights(op, options.flag(kAsymmetric));
  dense.hybrid = hybrid;
  op.emit(dense, {op.input(0), weights, op.optional_input(2)});
}

void import_batch_matmul(OperatorImport& op) {
  enum Slot : std::uint8_t { kTransposeA, kTransposeB, kAsymmetric };
  const Table options = op.options(Options::kBatchMatMul);
  const auto [weights, hybrid] = layer_weights(op, options.flag(kAsymmetric));
  op.emit(ops::BatchMatMul{options.flag(kTransposeA), options.flag(kTransposeB), hybrid},
          {op.input(0), weights});
}

template <ops::PoolKind kKind>
void import_pool(OperatorImport& op) {
  enum Slot : std::uint8_t { kWidth = 3, kHeight, kActivation };
  const Table options = op.options(Options::kPool2D);
  op.emit(ops::Pool2D{kKind, options.integer(kHeight), options.integer(kWidth),
                      read_window(options), read_clamp(options, kActivation)});
}

void import_softmax(OperatorImport& op) {
  op.emit(ops::Softmax{.beta = op.options(Options::kSoftmax).real(0)});
}

void import_local_response_norm(OperatorImport& op) {
  enum Slot : std::uint8_t { kRadius, kBias, kAlpha, kBeta };
  const Table options = op.options(Options::kLocalResponseNormalization);
  op.emit(ops::LocalResponseNorm{options.integer(kRadius), options.real(kBias),
                                 options.real(kAlpha), options.real(kBeta)});
}

void import_l2_normalization(OperatorImport& op) {
  op.emit_clamped(ops::L2Normalize{}, read_clamp(op.options(Options::kL2Norm), 0));
}

void import_instance_norm(OperatorImport& op) {
  enum Slot : std::uint8_t { kEpsilon, kActivation };
  const Table options = op.options(Options::kInstanceNorm);
  op.emit(ops::InstanceNorm{options.real(kEpsilon), read_clamp(options, kActivation)});
}

// The operator's first version had a third input, which is added to the result.
void import_rms_norm(OperatorImport& op) {
  const ops::RmsNorm norm{op.options(Options::kRmsNorm).real(0)};
  std::vector<ValueId> inputs = {op.input(0), op.optional_input(1)};
  if (op.optional_input(2) == kOmitted) {
    op.emit(norm, std::move(inputs));
  } else {
    op.emit(ops::Binary{ops::BinaryKind::kAdd},
            {op.compute(norm, std::move(inputs), op.output_type()), op.input(2)});
  }
}

void import_rope(OperatorImport& op) {
  enum Mode : std::uint8_t { kGptNeox, kGptJ };
  const std::int32_t mode = op.options(Options::kRope).integer(0);
  require(mode == kGptNeox || mode == kGptJ, "its mode, {}, is unknown", mode);
  op.emit(ops::Rope{.interleaved = mode == kGptJ});
}

void import_resize_bilinear(OperatorImport& op) {
  enum Slot : std::uint8_t { kOldHeight, kOldWidth, kAlignCorners, kHalfPixel };
  const Table options = op.options(Options::kResizeBilinear);
  options.pass_over({kOldHeight, kOldWidth});  // Deprecated: input 1 has the size.
  const bool align_corners = options.flag(kAlignCorners);
  const DType dtype = op.input_type(0).dtype;
  op.emit(ops::Resize{.kind = ops::ResizeKind::kBilinear,
                      .align_corners = align_corners,
                      // PyTorch's converter sets both for align_corners.
                      .half_pixel = options.flag(kHalfPixel) && !align_corners,
                      // LiteRT blends the signed types in fixed point.
                      .coarse_ratio = dtype == DType::kInt8 || dtype == DType::kInt16});
}

// Here LiteRT applies both flags if both are set.
void import_resize_nearest(OperatorImport& op) {
  enum Slot : std::uint8_t { kAlignCorners, kHalfPixel };
  const Table options = op.options(Options::kResizeNearestNeighbor);
  op.emit(ops::Resize{ops::ResizeKind::kNearest, options.flag(kAlignCorners),
                      options.flag(kHalfPixel)});
}

/// MediaPipe's operators store the C structs of TFLite's pool and transposed convolution as they
/// are in memory. The second has only the first three fields.
struct MediaPipeWindow {
  std::int32_t padding;
  std::int32_t stride_x;
  std::int32_t stride_y;
  std::int32_t width;
  std::int32_t height;
  std::int32_t activation;

  static MediaPipeWindow read(const OperatorImport& op, std::size_t fields) {
    const SharedBytes bytes = op.custom_options();
    const std::size_t size = fields * sizeof(std::int32_t);
    require(bytes.size() >= size, "its options have {} bytes, not {}", bytes.size(), size);
    MediaPipeWindow stored{};
    std::memcpy(&stored, bytes.data(), size);
    return stored;
  }

  // The C enum starts with an entry for "unknown".
  [[nodiscard]] ops::Window2D window() const {
    const ops::Padding kind = to_padding(std::max(padding, 0) - 1);
    return {.y = {.stride = stride_y, .padding = kind}, .x = {.stride = stride_x, .padding = kind}};
  }
};

void import_transpose_conv_bias(OperatorImport& op) {
  op.emit(ops::TransposeConv2D{MediaPipeWindow::read(op, 3).window()},
          {op.input(0), op.input(1), kOmitted, op.optional_input(2)});
}

void import_max_pool_with_argmax(OperatorImport& op) {
  const auto pool = MediaPipeWindow::read(op, 6);
  op.emit(ops::MaxPoolWithArgmax{pool.height, pool.width, pool.window(),
                                 to_clamp(to_activation(pool.activation))});
}

void import_max_unpool(OperatorImport& op) {
  const auto pool = MediaPipeWindow::read(op, 5);
  op.emit(ops::MaxUnpool{pool.height, pool.width, pool.window()});
}

constexpr std::array kLayerMappings = {
    Mapping{"AVERAGE_POOL_2D", import_pool<ops::PoolKind::kAverage>},
    Mapping{"BATCH_MATMUL", import_batch_matmul},
    Mapping{"CONV_2D", import_conv_2d},
    Mapping{"CONV_3D", import_conv_3d},
    Mapping{"CONV_3D_TRANSPOSE", import_conv_3d_transpose},
    Mapping{"DEPTHWISE_CONV_2D", import_depthwise_conv_2d},
    Mapping{"FULLY_CONNECTED", import_fully_connected},
    Mapping{"INSTANCE_NORM", import_instance_norm},
    Mapping{"L2_NORMALIZATION", import_l2_normalization},
    Mapping{"L2_POOL_2D", import_pool<ops::PoolKind::kL2>},
    Mapping{"LOCAL_RESPONSE_NORMALIZATION", import_local_response_norm},
    Mapping{"LOG_SOFTMAX", [](OperatorImport& op) { op.emit(ops::Softmax{.log = true}); }},
    Mapping{"MAX_POOL_2D", import_pool<ops::PoolKind::kMax>},
    Mapping{"RESIZE_BILINEAR", import_resize_bilinear},
    Mapping{"RESIZE_NEAREST_NEIGHBOR", import_resize_nearest},
    Mapping{"RMS_NORM", import_rms_norm},
    Mapping{"ROPE", import_rope},
    Mapping{"SOFTMAX", import_softmax},
    Mapping{"TRANSPOSE_CONV", import_transpose_conv},
    Mapping{"Convolution2DTransposeBias", import_transpose_conv_bias, /*custom=*/true},
    Mapping{"MaxPoolingWithArgmax2D", import_max_pool_with_argmax, /*custom=*/true},
    Mapping{"MaxUnpooling2D", import_max_unpool, /*custom=*/true},
};

}  // namespace

std::span<const Mapping> layer_mappings() { return kLayerMappings; }

}  // namespace neurun::core::tflite
