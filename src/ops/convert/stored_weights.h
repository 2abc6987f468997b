// Operations that decode the compact forms in which files store weights. Their inputs are
// constants, so they fold, and are computed when a kernel packs or reads them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "ops/context.h"

namespace neurun::core::ops {

/// (uint8 bytes) -> int8 or uint8 of `shape`. Each byte holds 8 / `bits` elements, the first in its
/// lowest bits.
struct UnpackBits {
  static constexpr std::string_view kName = "UnpackBits";
  std::int32_t bits = 4;
  Shape shape{};

  void fields(auto&& f) const {
    f("bits", bits);
    f("shape", shape);
  }
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

/// (stored elements) -> a tensor of `shape`, zero where nothing is stored. The stored elements are
/// the leaves of a tree with one level for each axis and for each axis of a block.
struct Densify {
  struct Level {
    std::int32_t axis = 0;
    /// Whether the level steps within a block, rather than from block to block.
    bool in_block = false;
    /// Of a level within a block.
    std::int32_t block_extent = 0;
    /// If set, parent p has the children indexes[segments[p]] to indexes[segments[p + 1] - 1].
    /// Otherwise it has them all.
    bool sparse = false;
    std::vector<std::int32_t> segments{};
    std::vector<std::int32_t> indexes{};
  };

  static constexpr std::string_view kName = "Densify";
  Shape shape{};
  std::vector<Level> levels{};

  void fields(auto&& f) const { f("shape", shape); }
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

/// (int8, uint8 or int16 elements, scales, zero points) -> float32. Each block, in row-major order,
/// has one scale and one zero point. The zero points are integers or floats, and may be omitted.
/// The last block along an axis may be shorter.
struct DequantizeBlocks {
  static constexpr std::string_view kName = "DequantizeBlocks";
  Shape block{};

  void fields(auto&& f) const { f("block", block); }
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

/// (uint8 bytes) -> float32 of `shape`, from blocks in one of ggml's formats, such as "q4_0".
struct DequantizeGgml {
  static constexpr std::string_view kName = "DequantizeGgml";
  std::string format;
  Shape shape{};

  void fields(auto&& f) const {
    f("format", format);
    f("shape", shape);
  }
  [[nodiscard]] std::int64_t stored_bytes() const;
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

}  // namespace neurun::core::ops
