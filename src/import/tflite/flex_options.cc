#include "import/tflite/flex_options.h"

#include <flatbuffers/flexbuffers.h>

#include "base/error.h"

namespace neurun::core::tflite {
namespace {

// The verifier does not check that a key ends, so zeros follow the bytes.
constexpr std::size_t kFlexGuard = 8;

flexbuffers::Reference flex_root(const std::vector<std::uint8_t>& bytes) {
  return flexbuffers::GetRoot(bytes.data(), bytes.size() - kFlexGuard);
}

flexbuffers::Reference flex_entry(const std::vector<std::uint8_t>& bytes, const std::string& key) {
  return bytes.empty() ? flexbuffers::Reference() : flex_root(bytes).AsMap()[key];
}

/// Converters copy these from the TensorFlow graph: internal attributes, and the tensors' types.
bool is_annotation(std::string_view key) {
  return key.starts_with('_') || key == "T" || key == "Tin" || key == "Tout" ||
         key == "output_types" || key == "output_shapes";
}

}  // namespace

FlexOptions::FlexOptions(std::span<const std::byte> bytes) {
  if (bytes.empty()) return;
  constexpr std::size_t kMostBytes = std::size_t{1} << 20U;
  require(bytes.size() <= kMostBytes, "the custom options are past the limit of {} bytes",
          kMostBytes);
  const auto* first = reinterpret_cast<const std::uint8_t*>(bytes.data());
  bytes_.assign(first, first + bytes.size());
  bytes_.resize(bytes.size() + kFlexGuard);
  std::vector<std::uint8_t> visited;
  const bool is_map =
      flexbuffers::VerifyBuffer(bytes_.data(), bytes.size(), &visited) && flex_root(bytes_).IsMap();
  require(is_map, "the custom options are no FlexBuffers map");
  const flexbuffers::Map map = flex_root(bytes_).AsMap();
  require(map.Keys().size() == map.size(), "the custom options are a malformed map");
}

bool FlexOptions::has(const std::string& key) const { return !flex_entry(bytes_, key).IsNull(); }

double FlexOptions::real(const std::string& key, double fallback) const {
  pass_over(key);
  const flexbuffers::Reference entry = flex_entry(bytes_, key);
  if (entry.IsNull()) return fallback;
  require(entry.IsNumeric() || entry.IsBool(), "the option {} is no number", key);
  return entry.AsDouble();
}

std::int32_t FlexOptions::integer(const std::string& key, std::int32_t fallback) const {
  const double value = real(key, fallback);
  require(value >= INT32_MIN && value <= INT32_MAX, "the option {} is out of range", key);
  return static_cast<std::int32_t>(value);
}

std::optional<std::string> FlexOptions::unread_key() const {
  if (bytes_.empty()) return std::nullopt;
  const flexbuffers::TypedVector keys = flex_root(bytes_).AsMap().Keys();
  for (std::size_t i = 0; i < keys.size(); ++i) {
    const std::string_view key = keys[i].AsKey();
    if (!is_annotation(key) && !read_.contains(std::string(key))) return std::string(key);
  }
  return std::nullopt;
}

}  // namespace neurun::core::tflite
