// The messages of an ONNX file, as far as running it needs them. Texts point into the file's bytes.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "base/storage.h"

namespace neurun::core::onnx {

using Integers = std::vector<std::int64_t>;
using TextPairs = std::vector<std::pair<std::string_view, std::string_view>>;

/// ONNX's numbers. A file may hold any other.
enum class ElementType : std::int32_t {  // NOLINT(performance-enum-size)
  kUndefined = 0,
  kFloat = 1,
  kUInt8 = 2,
  kInt8 = 3,
  kUInt16 = 4,
  kInt16 = 5,
  kInt32 = 6,
  kInt64 = 7,
  kString = 8,
  kBool = 9,
  kFloat16 = 10,
  kDouble = 11,
  kUInt32 = 12,
  kUInt64 = 13,
  kComplex64 = 14,
  kBFloat16 = 16,
  kUInt4 = 21,
  kInt4 = 22,
  kUInt2 = 25,
  kInt2 = 26,
};

struct TensorProto {
  std::string_view name;
  Integers dims;
  ElementType type = ElementType::kUndefined;
  /// Not yet read, and not aligned.
  SharedBytes data;
  bool holds_varints = false;
  std::vector<std::string_view> strings;
  bool is_external = false;
  TextPairs external;
};

struct SparseTensorProto {
  TensorProto values;
  TensorProto indexes;
  Integers dims;
};

struct TypeProto {
  /// Either may be missing.
  struct Dimension {
    std::optional<std::int64_t> value;
    std::string_view name;
  };
  enum class Kind : std::uint8_t { kUnknown, kTensor, kSequence, kOther };

  Kind kind = Kind::kUnknown;
  bool is_optional = false;
  /// Of a tensor, or of a sequence's tensors.
  ElementType element = ElementType::kUndefined;
  std::optional<std::vector<Dimension>> shape;
};

struct ValueInfoProto {
  std::string_view name;
  TypeProto type;
};

struct GraphProto;

/// A single number or text is a list of one.
struct AttributeProto {
  std::string_view name;
  /// Within a function: the caller's attribute that this stands for.
  std::string_view reference;
  Integers integers;
  std::vector<float> numbers;
  std::vector<std::string_view> texts;
  std::shared_ptr<const TensorProto> tensor;
  std::shared_ptr<const SparseTensorProto> sparse_tensor;
  std::shared_ptr<const GraphProto> graph;
  std::shared_ptr<const TypeProto> type;
};

struct NodeProto {
  std::string_view name;
  std::string_view type;
  /// Empty for ONNX's own.
  std::string_view domain;
  std::string_view overload;
  /// An empty name is an omitted one.
  std::vector<std::string_view> inputs;
  std::vector<std::string_view> outputs;
  std::vector<AttributeProto> attributes;
};

struct GraphProto {
  std::string_view name;
  std::string_view description;
  std::vector<NodeProto> nodes;
  std::vector<TensorProto> initializers;
  std::vector<SparseTensorProto> sparse_initializers;
  std::vector<ValueInfoProto> inputs;
  std::vector<ValueInfoProto> outputs;
};

/// The version of each domain.
using Opsets = std::vector<std::pair<std::string_view, std::int64_t>>;

struct FunctionProto {
  std::string_view domain;
  std::string_view overload;
  Opsets opsets;
  std::vector<AttributeProto> defaults;
  /// With the function's name. Its inputs and outputs have no types.
  GraphProto body;
};

struct ModelProto {
  /// Keeps the texts alive.
  SharedBytes file;
  std::int64_t ir_version = 0;
  std::string_view producer;
  std::string_view producer_version;
  std::string_view domain;
  std::optional<std::int64_t> version;
  std::string_view description;
  TextPairs properties;
  Opsets opsets;
  GraphProto graph;
  std::vector<FunctionProto> functions;
};

enum class Detail : std::uint8_t {
  kAll,
  kInterface,  ///< No nodes, initializers or functions.
};

/// Reads no weights. Throws for a malformed file, and past the limits.
ModelProto parse_model(const SharedBytes& file, Detail detail = Detail::kAll);

}  // namespace neurun::core::onnx
