// Picture files.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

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

/// How a model's input holds a picture.
struct PictureLayout {
  int height;
  int width;
  int channels;
  /// Whether each channel is a whole plane, as in NCHW.
  bool planar = false;
};

/// Whether `contents` starts as a JPEG, PNG or BMP file does.
bool is_picture(std::string_view contents);

/// Turned upright, as a viewer shows it. Its size is checked before anything is allocated.
Picture decode_picture(std::string_view contents, int channels, std::size_t memory_limit);
Picture resized(const Picture& from, int width, int height);
/// As JPEG for ".jpg" or ".jpeg", as BMP for ".bmp", and otherwise as PNG.
std::string encode_picture(const Picture& picture, std::string_view extension);

}  // namespace neurun::cli
