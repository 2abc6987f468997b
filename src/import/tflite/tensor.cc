#include "import/tflite/tensor.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>

#include "base/checked.h"
#include "base/error.h"
#include "import/tflite/encodings.h"
#include "import/tflite/file.h"
#include "import/tflite/schema.h"
#include "ops/convert/stored_weights.h"

namespace neurun::core::tflite {
namespace {

enum class Packing : std::uint8_t { kNone, kBits, kGgml };

struct ElementType {
  std::int8_t code;
  std::string_view name;
  std::optional<DType> dtype{};  ///< Once unpacked. None if it is not supported.
  Packing packing = Packing::kNone;
  std::int32_t bits = 0;
};

// The negative codes are circle's. A resource is a handle.
constexpr std::array<ElementType, 28> kElementTypes = {{
    {0, "float32", DType::kFloat32},
    {1, "float16", DType::kFloat16},
    {2, "int32", DType::kInt32},
    {3, "uint8", DType::kUInt8},
    {4, "int64", DType::kInt64},
    {5, "string", DType::kString},
    {6, "bool", DType::kBool},
    {7, "int16", DType::kInt16},
    {8, "complex64", DType::kComplex64},
    {9, "int8", DType::kInt8},
    {10, "float64", DType::kFloat64},
    {11, "complex128"},
    {12, "uint64", DType::kUInt64},
    {13, "resource", DType::kInt32},
    {14, "variant"},
    {15, "uint32", DType::kUInt32},
    {16, "uint16", DType::kUInt16},
    {17, "int4", DType::kInt8, Packing::kBits, 4},
    {18, "bfloat16", DType::kBFloat16},
    {19, "int2", DType::kInt8, Packing::kBits, 2},
    {20, "uint4", DType::kUInt8, Packing::kBits, 4},
    {21, "float8_e4m3fn"},
    {22, "float8_e5m2"},
    {-1, "uint4", DType::kUInt8, Packing::kBits, 4},
    {-2, "ggml_q4_0", DType::kFloat32, Packing::kGgml, 4},
    {-3, "ggml_q4_1"},
    {-4, "ggml_q8_0", DType::kFloat32, Packing::kGgml, 8},
    {-5, "ggml_q8_1"},
}};

struct Element {
  std::string_view name;
  DType dtype;
  Packing packing;
  std::int32_t bits;
};

Element read_element(const Table& tensor, bool circle) {
  const auto code = tensor.scalar<std::int8_t>(slot::tensor::kType);
  for (const ElementType& type : kElementTypes) {
    if (type.code != code || (code < 0 && !circle)) continue;
    if (!type.dtype) fail(ErrorCode::kUnsupported, "the type {} is not supported", type.name);
    return {type.name, *type.dtype, type.packing, type.bits};
  }
  fail(ErrorCode::kUnsupported, "the element type numbered {} is unknown", code);
}

Shape read_shape(const Table& tensor, int field) {
  const std::size_t rank = tensor.count(field);
  require(rank <= Shape::kMaxRank, "it has rank {}; the limit is {}", rank, Shape::kMaxRank);
  Shape shape;
  for (const std::int32_t extent : tensor.vector<std::int32_t>(field)) shape.push_back(extent);
  shape.check_limits();
  return shape;
}

void read_declared_shapes(const Table& tensor, Value& value) {
  Shape shape = read_shape(tensor, slot::tensor::kShape);
  Shape signature = read_shape(tensor, slot::tensor::kShapeSignature);
  if (signature.rank() != shape.rank()) signature = shape;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] == Shape::kUnknown) shape[axis] = 1;
    if (signature[axis] != Shape::kUnknown) signature[axis] = shape[axis];
  }
  // Old files have no way to tell a scalar from a tensor of unknown rank.
  if (shape.rank() == 0 && !tensor.flag(slot::tensor::kHasRank)) signature = Shape::unranked();
  value.type.shape = signature;
  if (!signature.is_concrete()) value.default_shape = shape;
}

Quantization read_quantization(const Table& table, const TensorType& type, TensorUse use) {
  // Converters leave the ranges that they measured on float tensors too.
  if (!is_integer(type.dtype) || (size_of(type.dtype) > 2 && !use.converted)) return {};
  std::vector<float> scales = table.vector<float>(slot::quantization::kScales);
  if (scales.empty() || (scales.size() == 1 && scales[0] == 0)) return {};
  std::vector<std::int32_t> zero_points;
  for (const auto zero_point : table.vector<std::int64_t>(slot::quantization::kZeroPoints)) {
    zero_points.push_back(checked_cast<std::int32_t>(zero_point));
  }
  if (zero_points.empty()) zero_points.push_back(0);
  if (zero_points.size() == 1) zero_points.assign(scales.size(), std::int32_t{zero_points[0]});
  if (scales.size() == 1) return {.scale = scales[0], .zero_point = zero_points[0]};
  // Some converters gave a bias the axis of its weights.
  const int axis = type.shape.rank() == 1 ? 0 : table.integer(slot::quantization::kAxis);
  return {.per_axis = std::make_shared<const Quantization::PerAxis>(
              Quantization::PerAxis{axis, std::move(scales), std::move(zero_points)})};
}

void refuse_foreign_storage(const Table& tensor, bool circle) {
  if (circle && tensor.choice(slot::tensor::kCircleCompression) != 0) {
    fail(ErrorCode::kUnsupported, "compressed weights are not supported");
  }
  if (!circle && tensor.scalar<std::uint32_t>(slot::tensor::kExternalBuffer) != 0) {
    fail(ErrorCode::kUnsupported, "weights in a separate file are not supported");
  }
}

Value plain_constant(const FlatFile& file, const TensorType& type, const SharedBytes& data) {
  if (type.dtype == DType::kString) {
    return {.type = type, .constant = read_strings(file, data, type.shape.elements())};
  }
  require(data.size() >= type.bytes(), "{} needs {} bytes, but its buffer has {}", type,
          type.bytes(), data.size());
  const std::size_t alignment = std::min<std::size_t>(size_of(type.dtype), 8);
  if (!data.is_aligned(alignment)) file.charge(type.bytes());
  return {.type = type, .constant = data.slice(0, type.bytes()).aligned(alignment)};
}

std::vector<Decoding::Step> decoding_steps(const Table& tensor, const Element& element,
                                           const Shape& shape, std::int64_t stored_bytes) {
  if (element.packing == Packing::kGgml) {
    return {{ops::DequantizeGgml{fmt::format("q{}_0", element.bits), shape}, DType::kFloat32}};
  }
  std::vector<Decoding::Step> steps;
  const Table sparsity = tensor.table(slot::tensor::kSparsity);
  if (element.packing == Packing::kBits) {
    const Shape unpacked = sparsity.is_present() ? Shape{stored_bytes * 8 / element.bits} : shape;
    steps.push_back({ops::UnpackBits{element.bits, unpacked}, element.dtype});
  }
  if (sparsity.is_present()) steps.push_back({read_sparsity(sparsity, shape), element.dtype});
  if (auto blocks = read_block_quantization(tensor.table(slot::tensor::kQuantization), shape)) {
    steps.push_back(std::move(*blocks));
  }
  return steps;
}

ImportedTensor import_constant(const FlatFile& file, const Table& tensor, const Element& element,
                               const SharedBytes& data, TensorUse use) {
  TensorType type{element.dtype, read_shape(tensor, slot::tensor::kShape)};
  require(type.shape.is_concrete(), "a constant cannot have the shape {}", type.shape);
  const auto size = static_cast<std::int64_t>(data.size());
  std::vector<Decoding::Step> steps = decoding_steps(tensor, element, type.shape, size);
  if (!steps.empty()) type.dtype = steps.back().result;
  type.quant = read_quantization(tensor.table(slot::tensor::kQuantization), type, use);
  if (steps.empty()) return {plain_constant(file, type, data)};

  TensorType stored{element.packing == Packing::kNone ? element.dtype : DType::kUInt8, type.shape};
  if (!steps.front().op.is<ops::DequantizeBlocks>()) {
    stored.shape = {size / static_cast<std::int64_t>(size_of(stored.dtype))};
  }
  return {{.type = type}, {plain_constant(file, stored, data), std::move(steps)}};
}

bool holds_data(const Table& tensor, const SharedBytes& data) {
  if (data.size() > 0 || tensor.has(slot::tensor::kSparsity)) return true;
  const Shape shape = read_shape(tensor, slot::tensor::kShape);
  return shape.is_concrete() && shape.elements() == 0 && !tensor.flag(slot::tensor::kIsVariable);
}

}  // namespace

bool is_quantized_in_blocks(const Table& tensor) {
  return tensor.table(slot::tensor::kQuantization).choice(slot::quantization::kDetailsType) != 0;
}

ImportedTensor import_tensor(const FileImport& file, const Table& tensor, TensorUse use) {
  const Table quantization = tensor.table(slot::tensor::kQuantization);
  tensor.refuse_later_fields(slot::tensor::kKnown, "Tensor");
  quantization.refuse_later_fields(slot::quantization::kKnown, "QuantizationParameters");
  const Element element = read_element(tensor, file.is_circle());
  refuse_foreign_storage(tensor, file.is_circle());
  const SharedBytes data = file.buffer(tensor.scalar<std::uint32_t>(slot::tensor::kBuffer));
  if (!use.computed && holds_data(tensor, data)) {
    return import_constant(file.flat(), tensor, element, data, use);
  }
  if (use.computed && tensor.table(slot::tensor::kSparsity).count(slot::sparsity::kLevels) > 0) {
    fail(ErrorCode::kUnsupported, "only constants can be sparse");
  }
  if (use.computed && element.packing != Packing::kNone) {
    fail(ErrorCode::kUnsupported, "only constants can be of the type {}", element.name);
  }
  if (use.computed && is_quantized_in_blocks(tensor)) {
    fail(ErrorCode::kUnsupported, "only constants can be quantized in blocks");
  }
  Value value{.type = {element.dtype}};
  read_declared_shapes(tensor, value);
  value.type.quant = read_quantization(quantization, value.type, use);
  return {std::move(value)};
}

}  // namespace neurun::core::tflite
