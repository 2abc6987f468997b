// The ways to cut a matrix product into tiles, and how promising each is.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "backends/gpu/lowering/indexing.h"

namespace neurun::core::gpu {

struct Product {
  Index matrices;
  Index rows;
  Index columns;
  Index depth;
  /// Of the input as it is stored.
  Index element_size;
  /// How many elements of the input can be read at once, at most.
  Index piece;
  /// Of the window through which the input is read, and its area between two positions.
  Index taps;
  Index stride_area;
  bool is_packed;
  /// How many columns a thread finishes together.
  Index width;
  /// Of a depthwise convolution that could run on its tiles.
  std::optional<Window> next{};

  [[nodiscard]] std::string key(const Abilities& abilities) const;
};

/// The terms are those of library/product.cl.
struct Tiling {
  bool on_tensor_cores = false;
  /// The sums of one warp on tensor cores, and otherwise of one thread.
  Index unit_rows = 1;
  Index unit_columns = 1;
  Index tile_rows = 1;
  Index tile_columns = 1;
  Index slices = 1;
  Index splits = 1;
  /// How many turns' operands are on their way at once.
  Index ahead = 1;
  bool stages_weights = false;
  /// The output rows of the next layer that a group computes as well. Zero if it runs apart.
  Index band = 0;
  /// Without tensor cores: whether operands go straight to registers, and not through local memory.
  bool is_direct = false;
  /// Without them: whether halves are multiplied as they are, and not as floats.
  bool in_halves = false;

  [[nodiscard]] Index threads() const;
  /// Whether halves become floats as they are read.
  [[nodiscard]] bool widens(const Product& product) const {
    return product.element_size == 2 && !on_tensor_cores && !in_halves;
  }
  /// The elements in 16 bytes of an operand.
  [[nodiscard]] Index chunk(const Product& product) const;
  /// The elements of the depth that a slice takes in one turn.
  [[nodiscard]] Index turn_depth(const Product& product) const;
  /// Of each slice of each split.
  [[nodiscard]] Index turns(const Product& product) const;
  [[nodiscard]] Index row_groups(const Product& product) const;
  [[nodiscard]] Index partial_pitch() const;
  [[nodiscard]] Grid grid(const Product& product) const;
  [[nodiscard]] std::string name() const;
};

/// What an open extent is taken for when a tiling is chosen. There are only three such sizes, so
/// that few programs serve all shapes.
constexpr Index bucket_of(Index extent) {
  if (extent <= 512) return 128;
  return extent <= 8192 ? 2048 : 32768;
}

/// A few dozen that the device can run, of several kinds, the most promising first.
std::vector<Tiling> promising_tilings(const Product& product, const Abilities& abilities);

/// In cycles, roughly. It only has to rank tilings well enough for the tuner to find a good one.
double estimate_time(const Product& product, const Tiling& tiling, const Abilities& abilities);

}  // namespace neurun::core::gpu
