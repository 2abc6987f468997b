#include "import/onnx/constants.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>
#include <filesystem>
#include <protozero/varint.hpp>

#include "base/error.h"
#include "base/file.h"
#include "base/lazy_storage.h"
#include "base/rounding.h"

namespace neurun::core::onnx {
namespace {

constexpr auto kDTypes = std::to_array<std::pair<ElementType, DType>>({
    {ElementType::kFloat, DType::kFloat32},
    {ElementType::kUInt8, DType::kUInt8},
    {ElementType::kInt8, DType::kInt8},
    {ElementType::kUInt16, DType::kUInt16},
    {ElementType::kInt16, DType::kInt16},
    {ElementType::kInt32, DType::kInt32},
    {ElementType::kInt64, DType::kInt64},
    {ElementType::kString, DType::kString},
    {ElementType::kBool, DType::kBool},
    {ElementType::kFloat16, DType::kFloat16},
    {ElementType::kDouble, DType::kFloat64},
    {ElementType::kUInt32, DType::kUInt32},
    {ElementType::kUInt64, DType::kUInt64},
    {ElementType::kComplex64, DType::kComplex64},
    {ElementType::kBFloat16, DType::kBFloat16},
});

struct StringTable final : Storage {
  StringTable(std::vector<std::string_view> all, SharedBytes source)
      : strings(std::move(all)), file(std::move(source)) {}
  std::vector<std::string_view> strings;
  SharedBytes file;
};

bool lies_in(const std::filesystem::path& file, const std::filesystem::path& folder) {
  return std::ranges::mismatch(folder, file).in1 == folder.end();
}

SharedBytes external_bytes(const TensorProto& tensor, std::size_t size, ExternalFiles& files) {
  std::string_view location;
  std::size_t offset = 0;
  for (const auto& [key, value] : tensor.external) {
    if (key == "location") location = value;
    if (key != "offset" && key != "length") continue;
    std::size_t number = 0;
    const auto [end, error] = std::from_chars(value.begin(), value.end(), number);
    require(error == std::errc() && end == value.end(), "its external {} is {}", key, quote(value));
    if (key == "offset") offset = number;
    // Some writers give zero for "as long as the tensor".
    require(key != "length" || number == size || number == 0,
            "its external data have {} bytes, but it takes {}", number, size);
  }
  const SharedBytes file = files.open(location);
  return with_context([&] { return quote(location); }, [&] { return file.slice(offset, size); });
}

/// Each number gives the lowest `width` bytes of an element.
SharedBytes decode_varints(const SharedBytes& varints, std::size_t size, std::size_t width) {
  require(size / width <= varints.size() && (size != 0 || varints.size() == 0),
          "its numbers are not as many as its shape needs");
  if (size == 0) return {};
  const auto decode = [varints, width](std::size_t /*offset*/, std::span<std::byte> into) {
    ByteReader reader(varints);
    const char* at = reinterpret_cast<const char*>(reader.all());
    const char* end = at + varints.size();
    try {
      for (std::size_t done = 0; done < into.size(); done += width) {
        const std::uint64_t number = protozero::decode_varint(&at, end);
        std::memcpy(&into[done], &number, width);
      }
    } catch (const protozero::exception&) {
      at = nullptr;
    }
    require(at == end, "a tensor's numbers are not as many as its shape needs");
  };
  return derive_bytes({fmt::format("varints {} {}", width, size), {varints}, size}, decode);
}

}  // namespace

std::string to_string(ElementType type) {
  constexpr std::array kNames{
      "undefined",      "float",      "uint8",          "int8",       "uint16",    "int16",
      "int32",          "int64",      "string",         "bool",       "float16",   "double",
      "uint32",         "uint64",     "complex64",      "complex128", "bfloat16",  "float8e4m3fn",
      "float8e4m3fnuz", "float8e5m2", "float8e5m2fnuz", "uint4",      "int4",      "float4e2m1",
      "float8e8m0",     "uint2",      "int2",           "float6e2m3", "float6e3m2"};
  const auto number = static_cast<std::size_t>(type);
  return number < kNames.size() ? kNames[number] : fmt::format("{}", static_cast<int>(type));
}

DType dtype_of(ElementType type) {
  for (const auto& [theirs, ours] : kDTypes) {
    if (theirs == type) return ours;
  }
  require(type != ElementType::kUndefined, "the element type is missing");
  fail(ErrorCode::kUnsupported, "the element type {} is not supported", type);
}

ElementType element_type_of(DType dtype) {
  return std::ranges::find(kDTypes, dtype, &std::pair<ElementType, DType>::second)->first;
}

DType computed_dtype(ElementType type) {
  const DType dtype = dtype_of(type);
  return dtype == DType::kFloat16 || dtype == DType::kBFloat16 ? DType::kFloat32 : dtype;
}

int packed_bits(ElementType type) {
  if (type == ElementType::kInt4 || type == ElementType::kUInt4) return 4;
  return type == ElementType::kInt2 || type == ElementType::kUInt2 ? 2 : 0;
}

SharedBytes ExternalFiles::open(std::string_view location) {
  namespace fs = std::filesystem;
  if (const auto known = opened_.find(location); known != opened_.end()) return known->second;
  require(!model_path_.empty(), "its data lie in the file {}, so the model must be loaded by path",
          quote(location));
  const fs::path relative = fs::path(location).lexically_normal();
  require(!location.empty() && location.find('\0') == std::string_view::npos &&
              relative.is_relative() && *relative.begin() != "..",
          "its external data {} lie outside the model's folder", quote(location));

  const auto resolve = [](const fs::path& path) {
    std::error_code error;
    fs::path real = fs::canonical(path, error);
    if (error) fail(ErrorCode::kIo, "cannot read {}: {}", quote(path.string()), error.message());
    return real;
  };
  const fs::path folder = resolve((fs::path(".") / model_path_).parent_path());
  const fs::path file = resolve(folder / relative);
  // In a Hugging Face cache, the model and its data are both links into one folder of blobs.
  require(lies_in(file, folder) || lies_in(file, resolve(model_path_).parent_path()),
          "its external data {} are a link that leads outside the model's folder", quote(location));
  return opened_.emplace(location, File::open(file.string(), location)).first->second;
}

StoredTensor read_tensor(const TensorProto& tensor, const SharedBytes& file,
                         ExternalFiles& external) {
  const Shape shape(tensor.dims);
  shape.check_limits();
  require(shape.is_concrete(), "it has the shape {}", shape);
  const int bits = packed_bits(tensor.type);
  const TensorType type =
      bits != 0 ? TensorType{DType::kUInt8, {ceil_div<std::int64_t>(shape.elements() * bits, 8)}}
                : TensorType{dtype_of(tensor.type), shape};
  const std::size_t width = std::min(size_of(type.dtype), sizeof(std::uint64_t));

  SharedBytes bytes = tensor.data;
  if (type.dtype == DType::kString) {
    const auto table = std::make_shared<const StringTable>(tensor.strings, file);
    bytes = SharedBytes(std::as_bytes(std::span(table->strings)), table);
  } else if (tensor.is_external) {
    bytes = external_bytes(tensor, type.bytes(), external);
  } else if (tensor.holds_varints) {
    bytes = decode_varints(bytes, type.bytes(), width);
  }
  require(bytes.size() == type.bytes(), "it has {} bytes, but {} takes {}", bytes.size(), type,
          type.bytes());
  if (bytes.size() <= SharedBytes::kLongestParameter && type.dtype != DType::kString) {
    std::vector<std::byte> copy(bytes.size());
    if (!copy.empty()) ByteReader(bytes).copy(0, copy);
    return {type, SharedBytes(std::move(copy))};
  }
  return {type, bytes.aligned(width)};
}

}  // namespace neurun::core::onnx
