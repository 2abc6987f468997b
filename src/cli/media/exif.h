#pragma once

#include <string_view>

namespace neurun::cli {

/// What turns stored pixels upright: first the reversals, then the transposition.
struct Orientation {
  bool columns_reversed = false;
  bool rows_reversed = false;
  bool transposed = false;

  bool operator==(const Orientation&) const = default;
};

/// Cameras store a JPEG as the sensor lay, and note how to turn it. Without a readable note, or in
/// another format, the pixels are upright.
Orientation exif_orientation(std::string_view file);

}  // namespace neurun::cli
