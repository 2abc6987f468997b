#include "picture.h"

#include <stb/stb_image.h>

#include <algorithm>
#include <cmath>
#include <memory>

#include "text.h"

namespace neurun::cli {
namespace {

constexpr std::int64_t kMaxPixels = std::int64_t{1} << 28U;

struct PictureLayout {
  int height;
  int width;
  int channels;
  /// Whether each channel is a whole plane, as in NCHW.
  bool planar = false;
};

bool is_channel_count(std::int64_t extent) { return extent == 1 || extent == 3 || extent == 4; }

PictureLayout layout_of(DType dtype, std::span<const std::int64_t> shape) {
  const auto fits = [](std::int64_t extent) { return extent >= 1 && extent <= 16384; };
  if (std::ranges::all_of(shape, fits)) {
    const std::span<const std::int64_t> one =
        shape.size() == 4 && shape[0] == 1 ? shape.subspan(1) : shape;
    const auto at = [&](std::size_t axis) { return static_cast<int>(one[axis]); };
    if (one.size() == 3 && is_channel_count(one[2])) return {at(0), at(1), at(2)};
    if (one.size() == 3 && is_channel_count(one[0])) return {at(1), at(2), at(0), true};
  }
  refuse("the model's input is {}, which is not one picture; give it as .npy",
         format_type(dtype, shape));
}

/// stb reads zeros past the end of a file, so this tells whether it tried to.
struct PictureSource {
  std::string_view rest;
  bool ran_out = false;

  static PictureSource& of(void* user) { return *static_cast<PictureSource*>(user); }
  static int read(void* user, char* data, int size) {
    PictureSource& source = of(user);
    const std::size_t count = source.rest.copy(data, static_cast<std::size_t>(size));
    source.rest.remove_prefix(count);
    source.ran_out |= count == 0 && size > 0;
    return static_cast<int>(count);
  }
  static void skip(void* user, int count) {
    std::string_view& rest = of(user).rest;
    rest.remove_prefix(std::min(static_cast<std::size_t>(count), rest.size()));
  }
  static int at_end(void* user) { return static_cast<int>(of(user).rest.empty()); }
};

/// Stretches the middle axis of [any, from, inner] to `to`, bilinearly, with a filter that widens
/// when it shrinks. stb's resizer aborts on ordinary sizes.
std::vector<stbi_uc> resample(std::span<const stbi_uc> pixels, int from, int to,
                              std::size_t inner) {
  const double step = static_cast<double>(from) / to;
  const double radius = std::max(step, 1.0);
  std::vector<stbi_uc> result;
  std::vector<double> sums;
  for (; !pixels.empty(); pixels = pixels.subspan(static_cast<std::size_t>(from) * inner)) {
    for (int i = 0; i < to; ++i) {
      const double centre = (i + 0.5) * step - 0.5;
      const int last = std::min(static_cast<int>(std::floor(centre + radius)), from - 1);
      double total = 0;
      sums.assign(inner, 0);
      for (int tap = std::max(static_cast<int>(std::ceil(centre - radius)), 0); tap <= last;
           ++tap) {
        const double weight = radius - std::abs(tap - centre);
        const auto line = pixels.subspan(static_cast<std::size_t>(tap) * inner, inner);
        for (std::size_t k = 0; k < inner; ++k) sums[k] += weight * line[k];
        total += weight;
      }
      for (const double sum : sums)
        result.push_back(static_cast<stbi_uc>(std::lround(sum / total)));
    }
  }
  return result;
}

/// Row by row, with the channels of a pixel together.
std::vector<stbi_uc> decode(std::string_view contents, const PictureLayout& layout) {
  constexpr stbi_io_callbacks kCallbacks{PictureSource::read, PictureSource::skip,
                                         PictureSource::at_end};
  int width = 0;
  int height = 0;
  if (stbi_info_from_memory(reinterpret_cast<const stbi_uc*>(contents.data()),
                            static_cast<int>(contents.size()), &width, &height, nullptr) != 0 &&
      std::abs(std::int64_t{width} * height) > kMaxPixels) {
    refuse("the picture is {} x {}, which is over {} pixels", width, height, kMaxPixels);
  }
  PictureSource source{contents};
  const std::unique_ptr<stbi_uc, void (*)(void*)> pixels(
      stbi_load_from_callbacks(&kCallbacks, &source, &width, &height, nullptr, layout.channels),
      stbi_image_free);
  if (source.ran_out) refuse("the picture is cut short");
  if (!pixels) refuse("cannot decode the picture: {}", printable(stbi_failure_reason()));
  if (width < 1 || height < 1) refuse("the picture has no pixels");

  const auto channels = static_cast<std::size_t>(layout.channels);
  const std::size_t row = static_cast<std::size_t>(width) * channels;
  const std::span<const stbi_uc> all(pixels.get(), row * static_cast<std::size_t>(height));
  // The axis that shrinks more goes first, so the step between is never the largest.
  if (std::int64_t{layout.height} * width <= std::int64_t{layout.width} * height) {
    return resample(resample(all, height, layout.height, row), width, layout.width, channels);
  }
  return resample(resample(all, width, layout.width, channels), height, layout.height,
                  static_cast<std::size_t>(layout.width) * channels);
}

std::vector<double> per_channel(std::vector<double> numbers, double otherwise, int channels,
                                std::string_view flag) {
  const auto count = static_cast<std::size_t>(channels);
  if (numbers.size() <= 1) numbers.assign(count, numbers.empty() ? otherwise : +numbers[0]);
  if (numbers.size() != count) {
    refuse("{} has {} numbers, but the input has {} channels", flag, numbers.size(), count);
  }
  if (!std::ranges::all_of(numbers, [](double number) { return std::isfinite(number); })) {
    refuse("{} must be finite", flag);
  }
  return numbers;
}

/// Makes `target` take stored numbers in place of real ones, if that is what the default means.
Normalization default_normalization(MutableTensorRef& target) {
  constexpr double kHalfRange = 127.5;
  if (size_of(target.dtype) > 1) return {{kHalfRange}, {kHalfRange}};
  target.scale = 0;
  target.zero_point = 0;
  return {{target.dtype == DType::kInt8 ? 128.0 : 0.0}, {1}};
}

}  // namespace

bool is_picture(std::string_view contents) {
  return contents.starts_with("\xFF\xD8") || contents.starts_with("\x89PNG") ||
         contents.starts_with("BM");
}

void set_picture(Execution& execution, std::size_t input, std::string_view contents,
                 const Normalization& normalization) {
  MutableTensorRef target = execution.input(input);
  const PictureLayout layout = layout_of(target.dtype, target.shape);
  const bool is_given = !normalization.mean.empty() || !normalization.deviation.empty();
  const Normalization chosen = is_given ? normalization : default_normalization(target);
  const std::vector<double> mean = per_channel(chosen.mean, 0, layout.channels, "--mean");
  const std::vector<double> deviation = per_channel(chosen.deviation, 1, layout.channels, "--std");
  if (std::ranges::count(deviation, 0.0) > 0) refuse("--std cannot be 0");

  const std::vector<stbi_uc> pixels = decode(contents, layout);
  const std::size_t channels = mean.size();
  const std::size_t area = pixels.size() / channels;
  std::vector<double> reals(pixels.size());
  for (std::size_t i = 0; i < pixels.size(); ++i) {
    const std::size_t channel = i % channels;
    reals[layout.planar ? channel * area + i / channels : i] =
        (pixels[i] - mean[channel]) / deviation[channel];
  }
  from_reals(reals, target);
}

}  // namespace neurun::cli
