// ONNX Runtime's operators on weights that are quantized in blocks.
#include <array>

#include "base/checked.h"
#include "import/onnx/constants.h"
#include "import/onnx/mappings/mappings.h"
#include "ops/convert/stored_weights.h"
#include "ops/nn/block_weights.h"

namespace neurun::core::onnx {
namespace {

std::int32_t bits_of_codes(Operator& op) {
  const std::int64_t bits = op.integer("bits", 4);
  if (bits != 2 && bits != 4 && bits != 8) {
    fail(ErrorCode::kUnsupported, "codes of {} bits are not supported", bits);
  }
  return static_cast<std::int32_t>(bits);
}

std::int64_t positive_extent(Operator& op, std::string_view name,
                             std::optional<std::int64_t> fallback = {}) {
  const std::int64_t extent = op.integer(name, fallback);
  require(extent > 0 && extent <= Shape::kMaxElements, "its {} is {}", name, extent);
  return extent;
}

/// The codes in some bytes, in a shape whose rows each start a new byte.
Tensor unpacked_rows(const Tensor& bytes, std::int32_t bits, Integers shape) {
  require(bytes.dtype() == DType::kUInt8, "packed codes are uint8, and not {}", bytes.dtype());
  const std::int64_t length = shape.back();
  const auto row_bytes = ceil_div<std::int64_t>(checked_mul(length, bits), 8);
  shape.back() = row_bytes;
  Tensor rows = reshape(bytes, Extents(shape.begin(), shape.end()));
  if (bits == 8) return rows;
  shape.back() = row_bytes * 8 / bits;
  const Tensor codes = bytes.builder().emit(ops::UnpackBits{bits, Shape(shape)}, {rows},
                                            {Extents(shape.begin(), shape.end()), rows.encoding()});
  return shape.back() == length ? codes : slice(codes, -1, 0, length);
}

/// The bytes that a tensor of 4 or 2 bits was unpacked from. Empty for any other.
Tensor packed_source(const Tensor& codes) {
  const Graph& graph = codes.builder().graph();
  const NodeId producer = graph.producer(codes.id());
  if (!codes.is_plain() || producer == kNoNode || !graph.node(producer).op.is<ops::UnpackBits>()) {
    return {};
  }
  return {codes.builder(), graph.node(producer).inputs[0]};
}

/// `shape` with one more axis, last.
Result floats_along(KnownShape shape, std::int64_t extent) {
  if (shape) shape->emplace_back(extent);
  return {std::move(shape), TensorType{DType::kFloat32}};
}

bool lists_plain_blocks(const Tensor& groups, const ops::BlockFormat& format) {
  const std::optional<Integers> listed = groups.integers();
  bool is_plain = listed && std::ssize(*listed) >= format.depth;
  for (std::int64_t i = 0; is_plain && i < format.depth; ++i) {
    is_plain = (*listed)[i] == i / format.block;
  }
  return is_plain;
}

void map_matmul_n_bits(Operator& op) {
  if (op.flag("weight_prepacked")) {
    fail(ErrorCode::kUnsupported, "weights that are packed for a GPU are not supported");
  }
  ops::BlockMatMul product{.format = {.bits = bits_of_codes(op),
                                      .depth = positive_extent(op, "K"),
                                      .block = positive_extent(op, "block_size")}};
  ops::BlockFormat& format = product.format;
  const std::int64_t rows = positive_extent(op, "N");
  require(format.block * format.bits % 8 == 0, "blocks of {} do not fill bytes", format.block);
  const Tensor codes =
      reshape(op.input(1), {rows, format.blocks() * format.block * format.bits / 8});
  Tensor scales = reshape(op.input(2), {rows, format.blocks()});
  Tensor zero_points = op.optional(3);
  if (zero_points) {
    zero_points = is_float(zero_points.dtype())
                      ? reshape(zero_points, {rows, format.blocks()})
                      : unpacked_rows(zero_points, format.bits, {rows, format.blocks()});
  }
  constexpr std::int64_t kInt8Input = 4;
  const bool allows_int8 = op.integer("accuracy_level", 0) == kInt8Input;
  if (op.has(4) && !lists_plain_blocks(op.input(4), format)) {
    // Each weight names its block, and so gets a scale of its own.
    const Tensor groups = slice(op.input(4).with_rank(1), 0, 0, format.depth);
    scales = gather(scales, groups, 1);
    if (zero_points) zero_points = gather(zero_points, groups, 1);
    format.block = 1;
  } else if (allows_int8) {
    product.hybrid = ops::InputQuantization::kSymmetric;
    product.hybrid_by_block = true;
  }
  const Tensor x = op.input();
  KnownShape batches = x.shape();
  require(!batches || !batches->empty(), "a scalar is no matrix");
  if (batches) batches->pop_back();
  op.give(op.builder().emit(product, {x, codes, scales, zero_points, op.optional(5)},
                            floats_along(batches, rows)));
}

Integers stored_extents(const Tensor& x, std::string_view role) {
  std::optional<Integers> extents = numbers_of(x.extents());
  if (!extents) fail(ErrorCode::kUnsupported, "the shape of its {} is open", role);
  require(!extents->empty(), "its {} cannot be a scalar", role);
  return *std::move(extents);
}

void map_gather_block_quantized(Operator& op) {
  const Tensor data = op.input();
  const Tensor indexes = op.input(1);
  const Tensor scales = op.input(2);
  const int gathered = data.axis(op.integer("gather_axis", 0));
  const int blocked = data.axis(op.integer("quantize_axis", 1));
  const int element_bits = data.nominal ? packed_bits(*data.nominal) : 0;
  const bool is_bytes = element_bits == 0;
  const std::int32_t given_bits = bits_of_codes(op);
  const std::int32_t bits = is_bytes ? given_bits : element_bits;
  require(!is_bytes || data.dtype() == DType::kUInt8, "its data cannot be {}", data.dtype());

  Integers shape = stored_extents(data, "data");
  if (is_bytes) shape.back() = checked_mul(shape.back(), 8 / bits);
  const ops::BlockFormat format{bits, data.dtype() == DType::kInt8, shape[blocked],
                                positive_extent(op, "block_size", 128)};
  Tensor zero_points = op.optional(3);
  if (zero_points && is_bytes) {
    zero_points = unpacked_rows(zero_points, bits, stored_extents(scales, "scales"));
  } else if (!zero_points && !is_bytes && !format.is_signed) {
    const Tensor zero = op.builder().number(0, DType::kUInt8);
    zero_points = fill(shape_of(scales), zero);
  }

  const Tensor bytes = is_bytes ? data : packed_source(data);
  if (bytes && shape.size() == 2 && gathered == 0 && blocked == 1 && format.depth * bits % 8 == 0) {
    const Tensor codes = reshape(bytes, {shape[0], format.depth * bits / 8});
    op.give(op.builder().emit(ops::BlockGather{format, true}, {indexes, codes, scales, zero_points},
                              floats_along(indexes.shape(), format.depth)));
    return;
  }
  const Tensor codes = cast(is_bytes ? unpacked_rows(data, bits, shape) : data, DType::kFloat32);
  const Tensor blocks = binary(BinaryKind::kFloorDiv, range(op.builder().integer(format.depth)),
                               static_cast<double>(format.block));
  const Tensor steps = zero_points
                           ? codes - gather(cast(zero_points, DType::kFloat32), blocks, blocked)
                           : codes - format.middle_code();
  op.give(gather(steps * gather(scales, blocks, blocked), indexes, gathered));
}

constexpr std::array kBlockProductMappings{
    Mapping{"GatherBlockQuantized", map_gather_block_quantized, kMicrosoft},
    Mapping{"MatMulNBits", map_matmul_n_bits, kMicrosoft},
};

}  // namespace

std::span<const Mapping> block_product_mappings() { return kBlockProductMappings; }

}  // namespace neurun::core::onnx
