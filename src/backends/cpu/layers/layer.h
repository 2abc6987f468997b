// Operations that make the rows of one image from the rows of another.
#pragma once

#include <span>

#include "backends/cpu/lowering.h"
#include "device/weighted_layer.h"

namespace neurun::core::cpu {

struct Image {
  Index height = 1;
  Index width = 1;
  Index channels = 1;
  Index element_size = 1;
  /// Bytes from one pixel to the next.
  Index pitch = 0;

  [[nodiscard]] Index pixel_size() const { return channels * element_size; }
  [[nodiscard]] Index row_stride() const { return width * pitch; }
  [[nodiscard]] Index pixels() const { return height * width; }
};

/// How the tensors of a group are read as images. The bytes are the same in each.
enum class View : std::uint8_t {
  kImages,
  kColumn,  ///< For images of one row, which stand on end so that they can be cut into rows.
  kPixels,  ///< For work on single pixels: one image, with a row for each pixel of the whole batch.
};

struct Layer {
  const Node* node = nullptr;
  Index batches = 1;
  Image in;
  Image out;
  ops::Sweep y = every_position(1);
  ops::Sweep x = every_position(1);

  [[nodiscard]] Index taps() const { return y.taps * x.taps; }
  /// Whether each output pixel is made from the input pixel in its place.
  [[nodiscard]] bool is_pointwise() const;
  /// Whether View::kColumn suits it.
  [[nodiscard]] bool is_one_row() const;
};

/// The layer of a node that the backend runs as one, or of an elementwise node. Images are dense.
Layer layer_of(const Graph& graph, const Node& node, View view = View::kImages);

/// Whether it is a hybrid convolution, which needs its whole image before it can start.
bool scales_by_image(const Graph& graph, const Node& node);

/// The view that suits all of these nodes.
View view_for(const Graph& graph, std::span<const NodeId> nodes);

/// A reduction over neighbouring axes, as [outer][rows][columns][inner] to [outer][inner].
struct ReducedAxes {
  Index outer = 1;
  Index rows = 1;
  Index columns = 1;
  Index inner = 1;
};

/// For a Reduce or an ArgReduce. Nothing unless its axes are constant and neighbours.
std::optional<ReducedAxes> reduced_axes(const Graph& graph, const Node& node);

/// Refuses images so large, or padding so wide, that a kernel's tables would dwarf the tensors.
Refusal unless_compact(const Layer& layer);

}  // namespace neurun::core::cpu
