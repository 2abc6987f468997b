// What a model file may ask for. docs/models.md lists these for users.
#pragma once

#include <algorithm>
#include <cstddef>

namespace neurun::core::limits {

/// Each of these counts all the subgraphs of a file together.
inline constexpr std::size_t kTensors = 2'000'000;
inline constexpr std::size_t kOperators = 1'000'000;
inline constexpr std::size_t kSubgraphs = 65'536;

inline constexpr std::size_t kPackageModels = 256;
inline constexpr std::size_t kBundleSections = 256;
/// Of a MANIFEST, a config file or a bundle's chat settings.
inline constexpr std::size_t kPackageTextBytes = std::size_t{1} << 20U;

/// What may be copied out of a file: names, shapes, scales and misaligned weights.
constexpr std::size_t copied_bytes(std::size_t file_size) {
  return (std::size_t{16} << 20U) + (8 * file_size);
}

/// What the messages of an ONNX file may take once they are parsed.
constexpr std::size_t parsed_bytes(std::size_t file_size) {
  return (std::size_t{16} << 20U) + (16 * std::min(file_size, std::size_t{64} << 20U));
}

/// What a zipped package may unpack to.
constexpr std::size_t unpacked_bytes(std::size_t archive_size) {
  return (std::size_t{256} << 20U) + (32 * archive_size);
}

}  // namespace neurun::core::limits
