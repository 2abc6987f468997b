#include "cli/media/drawing.h"

#include <stb/stb_easy_font.h>

#include <algorithm>
#include <cmath>

#include "cli/text.h"

namespace neurun::cli {
namespace {

using Colour = std::array<std::uint8_t, 3>;

/// All are light, so that black text reads on them.
Colour class_colour(std::size_t index) {
  constexpr std::array<Colour, 7> kColours{{{255, 214, 0},
                                            {0, 229, 255},
                                            {255, 110, 199},
                                            {118, 255, 3},
                                            {255, 145, 0},
                                            {179, 157, 255},
                                            {100, 255, 190}}};
  return kColours[index % kColours.size()];
}

void fill(Picture& picture, int left, int top, int right, int bottom, const Colour& colour) {
  for (int y = std::max(top, 0); y < std::min(bottom, picture.height); ++y) {
    for (int x = std::max(left, 0); x < std::min(right, picture.width); ++x) {
      std::ranges::copy(colour, &picture.pixels[picture.at(x, y)]);
    }
  }
}

/// Puts it on a plate above the point, or as near as the picture allows.
void write_caption(Picture& picture, std::string text, int x, int y, int scale,
                   const Colour& colour) {
  constexpr int kLineHeight = 12;
  // The font has only ASCII.
  std::ranges::replace_if(text, [](unsigned char c) { return c < ' ' || c > '~'; }, '?');
  const int width = (stb_easy_font_width(text.data()) + 3) * scale;
  x = std::max(std::min(x, picture.width - width), 0);
  y = std::max(y - kLineHeight * scale, 0);
  fill(picture, x, y, x + width, y + kLineHeight * scale, colour);

  struct Corner {
    float x, y, depth;
    std::uint32_t colour;
  };
  std::vector<std::array<Corner, 4>> strokes(text.size() * 16);
  const int count = stb_easy_font_print(2, 2, text.data(), nullptr, strokes.data(),
                                        static_cast<int>(strokes.size() * sizeof strokes[0]));
  const auto scaled = [&](float offset) { return static_cast<int>(offset) * scale; };
  for (const auto& stroke : std::span(strokes).first(static_cast<std::size_t>(count))) {
    fill(picture, x + scaled(stroke[0].x), y + scaled(stroke[0].y), x + scaled(stroke[2].x),
         y + scaled(stroke[2].y), {0, 0, 0});
  }
}

}  // namespace

void draw(Picture& picture, const Detection& detection) {
  const auto edge = [&](std::size_t side) {
    const double share = std::fmin(std::fmax(detection.box[side], 0), 1);
    return static_cast<int>(std::lround(share * (side % 2 == 0 ? picture.height : picture.width)));
  };
  const auto [top, left, bottom, right] = std::array{edge(0), edge(1), edge(2), edge(3)};
  const auto& [index, label, score] = detection.what;
  // As in a segmenter's mask, whose classes count from 1.
  const Colour colour = class_colour(index + 1);
  const int scale = 1 + std::max(picture.width, picture.height) / 600;
  const int line = scale + 1;
  fill(picture, left, top, right, top + line, colour);
  fill(picture, left, bottom - line, right, bottom, colour);
  fill(picture, left, top, left + line, bottom, colour);
  fill(picture, right - line, top, right, bottom, colour);
  for (const Keypoint& point : detection.keypoints) {
    if (point.score < 0.5 || !std::isfinite(point.x + point.y + point.score)) continue;
    const auto x = static_cast<int>(point.x * picture.width);
    const auto y = static_cast<int>(point.y * picture.height);
    fill(picture, x - line, y - line, x + line + 1, y + line + 1, colour);
  }
  const std::string name = label.empty() ? fmt::format("class {}", index) : label;
  write_caption(picture, fmt::format("{:.60} {:.2f}", name, score), left, top, scale, colour);
}

void draw(Picture& picture, const Mask& mask) {
  const auto nearest = [](std::int64_t at, int from, int to) {
    return (2 * at + 1) * to / 2 / from;
  };
  for (int y = 0; y < picture.height; ++y) {
    const std::int64_t row = nearest(y, picture.height, mask.height) * mask.width;
    for (int x = 0; x < picture.width; ++x) {
      const std::uint32_t index =
          mask.classes[static_cast<std::size_t>(row + nearest(x, picture.width, mask.width))];
      if (index == 0) continue;
      std::uint8_t* pixel = &picture.pixels[picture.at(x, y)];
      for (const std::uint8_t tint : class_colour(index)) {
        *pixel = static_cast<std::uint8_t>((*pixel + tint) / 2);
        ++pixel;
      }
    }
  }
}

}  // namespace neurun::cli
