#include "cli/media/resize.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace neurun::cli {
namespace {

/// What one new pixel is made of.
struct Filter {
  std::size_t first;
  std::vector<std::uint16_t> weights{};
  float inverse_total = 0;
};

std::vector<Filter> filters_for(int from, int to) {
  const double step = static_cast<double>(from) / to;
  const double radius = std::max(step, 1.0);
  // The largest weight with which a sum fits 31 bits. Past the last width, taps are left out.
  constexpr double kWidest = 1 << 16;
  const double reach = std::min(radius, kWidest);
  const double peak = std::min(0x1p23 / (reach + 2), double{INT16_MAX});
  std::vector<Filter> filters;
  for (int i = 0; i < to; ++i) {
    const double centre = (i + 0.5) * step - 0.5;
    const int first = std::max(static_cast<int>(std::ceil(centre - reach)), 0);
    const int last = std::min(static_cast<int>(std::floor(centre + reach)), from - 1);
    Filter& filter = filters.emplace_back(Filter{static_cast<std::size_t>(first)});
    float total = 0;
    for (int tap = first; tap <= last; ++tap) {
      filter.weights.push_back(
          static_cast<std::uint16_t>(std::lround(peak * (1 - std::abs(tap - centre) / reach))));
      total += static_cast<float>(filter.weights.back());
    }
    filter.inverse_total = 1 / total;
  }
  return filters;
}

/// Mixes lines that are as long as `sums` into one.
void mix(const Filter& filter, const std::uint8_t* lines, auto sums, std::uint8_t* result) {
  std::ranges::fill(sums, 0);
  lines += filter.first * sums.size();
  for (const std::uint16_t weight : filter.weights) {
    for (std::size_t i = 0; i < sums.size(); ++i) sums[i] += weight * lines[i];
    lines += sums.size();
  }
  const float scale = filter.inverse_total;
  for (std::size_t i = 0; i < sums.size(); ++i) {
    // NOLINTNEXTLINE(bugprone-incorrect-roundings): it is never negative, and lround is slow.
    result[i] = static_cast<std::uint8_t>(static_cast<float>(sums[i]) * scale + 0.5F);
  }
}

Picture with_height(const Picture& from, int height) {
  if (height == from.height) return from;
  Picture to{from.width, height, from.channels};
  to.pixels.resize(to.at(0, height));
  std::vector<std::int32_t> sums(to.at(0, 1));
  int y = 0;
  for (const Filter& filter : filters_for(from.height, height)) {
    mix(filter, from.pixels.data(), std::span(sums), &to.pixels[to.at(0, y++)]);
  }
  return to;
}

template <std::size_t kChannels>
void fill_rows(const Picture& from, Picture& to) {
  const std::vector<Filter> filters = filters_for(from.width, to.width);
  std::uint8_t* pixel = to.pixels.data();
  for (int y = 0; y < to.height; ++y) {
    const std::uint8_t* row = &from.pixels[from.at(0, y)];
    for (const Filter& filter : filters) {
      mix(filter, row, std::array<std::int32_t, kChannels>{}, pixel);
      pixel += kChannels;
    }
  }
}

Picture with_width(const Picture& from, int width) {
  if (width == from.width) return from;
  Picture to{width, from.height, from.channels};
  to.pixels.resize(to.at(0, to.height));
  constexpr std::array kByChannels{fill_rows<1>, fill_rows<2>, fill_rows<3>, fill_rows<4>};
  kByChannels.at(static_cast<std::size_t>(from.channels) - 1)(from, to);
  return to;
}

}  // namespace

Picture resized(const Picture& from, int width, int height) {
  // Mixing whole rows is far quicker, so it goes where the picture is larger.
  return height <= from.height ? with_width(with_height(from, height), width)
                               : with_height(with_width(from, width), height);
}

}  // namespace neurun::cli
