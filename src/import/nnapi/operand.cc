#include "import/nnapi/operand.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/checked.h"

namespace neurun::nnapi {
namespace {

enum class Form : std::uint8_t { kScalar, kPlainTensor, kSymmetric, kAsymmetric, kUncheckedTensor };

struct CodeTraits {
  std::string_view name;
  DType dtype;
  Form form;
};

const CodeTraits& traits_of(std::int32_t code) {
  static constexpr std::array<CodeTraits, 18> kTraits = {{
      {"FLOAT32", DType::kFloat32, Form::kScalar},
      {"INT32", DType::kInt32, Form::kScalar},
      {"UINT32", DType::kUInt32, Form::kScalar},
      {"TENSOR_FLOAT32", DType::kFloat32, Form::kPlainTensor},
      {"TENSOR_INT32", DType::kInt32, Form::kUncheckedTensor},
      {"TENSOR_QUANT8_ASYMM", DType::kUInt8, Form::kAsymmetric},
      {"BOOL", DType::kBool, Form::kScalar},
      {"TENSOR_QUANT16_SYMM", DType::kInt16, Form::kSymmetric},
      {"TENSOR_FLOAT16", DType::kFloat16, Form::kPlainTensor},
      {"TENSOR_BOOL8", DType::kBool, Form::kPlainTensor},
      {"FLOAT16", DType::kFloat16, Form::kScalar},
      {"TENSOR_QUANT8_SYMM_PER_CHANNEL", DType::kInt8, Form::kPlainTensor},
      {"TENSOR_QUANT16_ASYMM", DType::kUInt16, Form::kAsymmetric},
      {"TENSOR_QUANT8_SYMM", DType::kInt8, Form::kSymmetric},
      {"TENSOR_QUANT8_ASYMM_SIGNED", DType::kInt8, Form::kAsymmetric},
      {"MODEL", DType::kUInt8, Form::kScalar},
      {"OEM_SCALAR", DType::kUInt8, Form::kScalar},
      {"TENSOR_OEM_BYTE", DType::kUInt8, Form::kUncheckedTensor},
  }};
  if (code == kOemScalar) return kTraits[ANEURALNETWORKS_MODEL + 1];
  if (code == kOemTensor) return kTraits[ANEURALNETWORKS_MODEL + 2];
  require(code >= 0 && code <= ANEURALNETWORKS_MODEL, "{} is not an operand type", code);
  return kTraits[static_cast<std::size_t>(code)];
}

bool has_scale(Form form) { return form == Form::kSymmetric || form == Form::kAsymmetric; }
bool is_valid_scale(float scale) { return scale > 0 && std::isfinite(scale); }

void check_quantization(const OperandType& type) {
  const auto& [name, dtype, form] = traits_of(type.code);
  if (form == Form::kUncheckedTensor || type.code == kOemScalar) return;
  if (!has_scale(form)) {
    require(type.scale == 0 && type.zero_point == 0, "{} takes no scale or zero point", name);
    return;
  }
  require(is_valid_scale(type.scale), "{} needs a positive scale, not {}", name, type.scale);
  const auto range = form == Form::kSymmetric ? core::IntegerRange{0, 0} : core::range_of(dtype);
  require(type.zero_point >= range.min && type.zero_point <= range.max,
          "{} cannot have the zero point {}", name, type.zero_point);
}

/// Of the known extents. The API counts an operand's bytes in 32 bits.
std::size_t known_bytes(const OperandType& type) {
  std::uint64_t bytes = type.element_bytes();
  for (const std::uint32_t extent : type.dimensions) {
    bytes *= std::max(extent, 1U);
    require(bytes <= UINT32_MAX, "an operand must be smaller than 4 GiB");
  }
  return bytes;
}

}  // namespace

std::string_view operand_code_name(std::int32_t code) { return traits_of(code).name; }

std::optional<Dimensions> merge(const Dimensions& a, const Dimensions& b) {
  if (a.empty() || b.empty()) return a.empty() ? b : a;
  if (a.size() != b.size()) return std::nullopt;
  Dimensions merged(a.size());
  for (std::size_t axis = 0; axis < a.size(); ++axis) {
    if (a[axis] != 0 && b[axis] != 0 && a[axis] != b[axis]) return std::nullopt;
    merged[axis] = std::max(a[axis], b[axis]);
  }
  return merged;
}

Dimensions dimensions_of(const core::Shape& shape) {
  Dimensions dimensions;
  dimensions.reserve(static_cast<std::size_t>(shape.rank()));
  for (const auto extent : shape) dimensions.push_back(core::checked_cast<std::uint32_t>(extent));
  return dimensions;
}

OperandType::OperandType(const ANeuralNetworksOperandType& type)
    : code(type.type), scale(type.scale), zero_point(type.zeroPoint) {
  check_quantization(*this);
  require((type.dimensions == nullptr) == (type.dimensionCount == 0),
          "the dimensions must be null exactly if their count is 0");
  require(is_tensor() || type.dimensionCount == 0, "a scalar has no dimensions");
  require(type.dimensionCount <= core::Shape::kMaxRank, "the rank {} is above the limit of {}",
          type.dimensionCount, core::Shape::kMaxRank);
  dimensions.assign(type.dimensions, type.dimensions + type.dimensionCount);
  known_bytes(*this);
}

void OperandType::set_per_channel(const ANeuralNetworksSymmPerChannelQuantParams& parameters) {
  const auto [axis, count, scales] = parameters;
  require(code == ANEURALNETWORKS_TENSOR_QUANT8_SYMM_PER_CHANNEL, "{} is not quantized per channel",
          *this);
  require(scales != nullptr && count != 0 && extent(axis) == count,
          "{} scales along axis {} do not fit {}", scales != nullptr ? count : 0, axis, *this);
  require(std::all_of(scales, scales + count, is_valid_scale), "every scale must be positive");
  per_channel = std::make_shared<const core::Quantization::PerAxis>(
      core::Quantization::PerAxis{.axis = static_cast<int>(axis),
                                  .scales = {scales, scales + count},
                                  .zero_points = std::vector<std::int32_t>(count)});
}

bool OperandType::is_tensor() const { return traits_of(code).form != Form::kScalar; }

std::size_t OperandType::element_bytes() const { return size_of(traits_of(code).dtype); }

std::size_t OperandType::bytes() const {
  const bool unknown =
      (is_tensor() && dimensions.empty()) || std::ranges::find(dimensions, 0U) != dimensions.end();
  return unknown ? 0 : known_bytes(*this);
}

bool OperandType::same_encoding(const OperandType& other) const {
  return code == other.code &&
         core::Quantization{scale, zero_point, per_channel} ==
             core::Quantization{other.scale, other.zero_point, other.per_channel};
}

core::Shape OperandType::shape() const {
  if (is_tensor() && dimensions.empty()) return core::Shape::unranked();
  core::Shape shape;
  for (const std::int64_t size : dimensions)
    shape.push_back(size == 0 ? core::Shape::kUnknown : size);
  return shape;
}

core::TensorType OperandType::tensor_type() const {
  const CodeTraits& traits = traits_of(code);
  core::TensorType type{
      .dtype = traits.dtype, .shape = shape(), .quant = {.per_axis = per_channel}};
  if (has_scale(traits.form)) type.quant = {.scale = scale, .zero_point = zero_point};
  return type;
}

std::string to_string(const OperandType& type) {
  const std::string name(operand_code_name(type.code));
  return type.is_tensor() ? name + to_string(type.shape()) : name;
}

}  // namespace neurun::nnapi
