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

/// Whether `contents` starts as a JPEG, PNG or BMP file does.
bool is_picture(std::string_view contents);

/// Turned upright, as a viewer shows it.
Picture decode_picture(std::string_view contents, int channels);
Picture resized(const Picture& from, int width, int height);
std::string to_png(const Picture& picture);

}  // namespace neurun::cli
