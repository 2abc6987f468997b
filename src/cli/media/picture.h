// Picture files.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cli/media/exif.h"

namespace neurun::cli {

struct Picture {
  int width = 0;
  int height = 0;
  int channels = 0;
  /// Row by row, with the channels of a pixel together.
  std::vector<std::uint8_t> pixels{};

  /// Where a pixel starts.
  [[nodiscard]] std::size_t at(int x, int y) const {
    return static_cast<std::size_t>((std::int64_t{y} * width + x) * channels);
  }
};

/// A picture as its file has it, which is cheaper to turn upright once it is small.
struct StoredPicture {
  Picture stored;
  Orientation orientation;

  /// These three are as a viewer shows it.
  [[nodiscard]] int width() const { return orientation.transposed ? stored.height : stored.width; }
  [[nodiscard]] int height() const { return orientation.transposed ? stored.width : stored.height; }
  [[nodiscard]] Picture at_size(int new_width, int new_height) const;
};

struct Area {
  int top = 0;
  int left = 0;
  int height = 0;
  int width = 0;
};

inline bool is_channel_count(std::int64_t extent) {
  return extent == 1 || extent == 3 || extent == 4;
}
inline bool is_side(std::int64_t extent) { return extent >= 1 && extent <= 16384; }

/// How a tensor holds a picture.
struct PictureLayout {
  int height;
  int width;
  int channels;
  /// Whether each channel is a whole plane, as in NCHW.
  bool planar = false;
  /// Where the whole picture lies in it. It may leave margins, or reach past the edges.
  Area content{0, 0, height, width};

  /// Of [H,W,C] or [C,H,W], either of which may follow a 1. C is 1, 3 or 4.
  static std::optional<PictureLayout> of(std::span<const std::int64_t> shape);
  /// The place among the tensor's elements.
  [[nodiscard]] std::size_t at(std::size_t pixel, std::size_t channel) const {
    return planar ? channel * static_cast<std::size_t>(height) * static_cast<std::size_t>(width) +
                        pixel
                  : pixel * static_cast<std::size_t>(channels) + channel;
  }
};

/// Whether `contents` starts as a JPEG, PNG or BMP file does.
bool is_picture(std::string_view contents);

/// Its size is checked before anything is allocated.
StoredPicture decode_picture(std::string_view contents, int channels, std::size_t memory_limit);
/// As JPEG for ".jpg" or ".jpeg", as BMP for ".bmp", and otherwise as PNG.
std::string encode_picture(const Picture& picture, std::string_view extension);

}  // namespace neurun::cli
