#include "cli/media/picture.h"

#include <stb/stb_image.h>
#include <stb/stb_image_write.h>

#include <algorithm>
#include <cmath>
#include <memory>

#include "cli/media/exif.h"
#include "cli/media/files.h"
#include "cli/media/stb_decoder.h"

namespace neurun::cli {
namespace {

bool is_jpeg(std::string_view contents) { return contents.starts_with("\xFF\xD8"); }
bool is_png(std::string_view contents) { return contents.starts_with("\x89PNG"); }

/// What the format can hold at best: a bit for a block of 8 x 8, a bit for a pixel deflated by
/// 1032, or a bit for a pixel.
std::size_t most_pixels_per_byte(std::string_view contents) {
  if (is_jpeg(contents)) return 512;
  return is_png(contents) ? 8256 : 8;
}

/// Refuses a size that the file cannot back, and returns the memory that decoding takes at most.
std::size_t decoding_bytes(std::string_view contents, int channels) {
  constexpr std::size_t kMostPixels = std::size_t{1} << 28U;
  // Past this size, a file must be about as dense as a photograph, which is far denser than this.
  constexpr std::size_t kMostBlankPixels = std::size_t{1} << 26U;
  constexpr std::size_t kPixelsPerByteOfPhoto = 100;
  const auto* bytes = reinterpret_cast<const stbi_uc*>(contents.data());
  const auto size = static_cast<int>(contents.size());
  int width = 0;
  int height = 0;
  int stored = 0;
  // Decoding tells better what is wrong with a header.
  if (stbi_info_from_memory(bytes, size, &width, &height, &stored) == 0) return 0;
  const auto pixels = static_cast<std::size_t>(std::abs(std::int64_t{width} * height));
  if (pixels > most_pixels_per_byte(contents) * contents.size() ||
      pixels > std::max(kMostBlankPixels, kPixelsPerByteOfPhoto * contents.size())) {
    refuse("the picture claims {} x {} pixels, which is too many for a file of {}", width,
           std::abs(std::int64_t{height}), format_bytes(contents.size()));
  }
  if (pixels > kMostPixels) {
    refuse("the picture is {} x {}, which is over {} pixels", width, height, kMostPixels);
  }
  if (stbi_is_16_bit_from_memory(bytes, size) != 0) stored *= 2;
  // A PNG's samples are there before and after filtering, and a progressive JPEG's beside their
  // coefficients. The result is copied once they are gone.
  const bool is_progressive =
      is_jpeg(contents) && contents.find("\xFF\xC2") != std::string_view::npos;
  if (is_png(contents)) stored *= 2;
  if (is_progressive) stored *= 3;
  return pixels * static_cast<std::size_t>(std::max(stored, channels) + channels);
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
std::vector<std::uint8_t> resample(std::span<const std::uint8_t> pixels, int from, int to,
                                   std::size_t inner) {
  const double step = static_cast<double>(from) / to;
  const double radius = std::max(step, 1.0);
  std::vector<std::uint8_t> result;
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
        result.push_back(static_cast<std::uint8_t>(std::lround(sum / total)));
    }
  }
  return result;
}

Picture upright(const Picture& stored, Orientation orientation) {
  Picture shown = stored;
  if (orientation.transposed) std::swap(shown.width, shown.height);
  for (int y = 0; y < stored.height; ++y) {
    const int row = orientation.rows_reversed ? stored.height - 1 - y : y;
    for (int x = 0; x < stored.width; ++x) {
      const int column = orientation.columns_reversed ? stored.width - 1 - x : x;
      const std::size_t to = orientation.transposed ? shown.at(row, column) : shown.at(column, row);
      std::copy_n(&stored.pixels[stored.at(x, y)], stored.channels, &shown.pixels[to]);
    }
  }
  return shown;
}

}  // namespace

bool is_picture(std::string_view contents) {
  return is_jpeg(contents) || is_png(contents) || contents.starts_with("BM");
}

Picture decode_picture(std::string_view contents, int channels, std::size_t memory_limit) {
  constexpr stbi_io_callbacks kCallbacks{PictureSource::read, PictureSource::skip,
                                         PictureSource::at_end};
  // Tables, and the blocks that pad a JPEG of one row.
  constexpr std::size_t kSlack = std::size_t{8} << 20U;
  limit_stb_allocations(kSlack);
  const std::size_t needed = decoding_bytes(contents, channels);
  check_memory("decoding the picture", needed, memory_limit);
  limit_stb_allocations(kSlack + 2 * (needed + contents.size()));
  int width = 0;
  int height = 0;
  PictureSource source{contents};
  std::unique_ptr<stbi_uc, void (*)(void*)> pixels(
      stbi_load_from_callbacks(&kCallbacks, &source, &width, &height, nullptr, channels),
      stbi_image_free);
  if (source.ran_out) refuse("the picture is cut short");
  if (!pixels && std::string_view(stbi_failure_reason()) == "outofmem") {
    refuse("cannot decode the picture: it has more data than its size allows, or memory ran out");
  }
  if (!pixels) refuse("cannot decode the picture: {}", printable(stbi_failure_reason()));
  if (width < 1 || height < 1) refuse("the picture has no pixels");

  Picture picture{width, height, channels};
  picture.pixels.assign(pixels.get(), pixels.get() + picture.at(0, height));
  pixels.reset();
  const Orientation orientation = exif_orientation(contents);
  if (orientation == Orientation{}) return picture;
  return upright(picture, orientation);
}

Picture resized(const Picture& from, int width, int height) {
  Picture to{width, height, from.channels};
  const std::size_t pixel = from.at(1, 0);
  // The axis that shrinks more goes first, so the step between is never the largest.
  if (std::int64_t{height} * from.width <= std::int64_t{width} * from.height) {
    to.pixels = resample(resample(from.pixels, from.height, height, from.at(0, 1)), from.width,
                         width, pixel);
  } else {
    to.pixels =
        resample(resample(from.pixels, from.width, width, pixel), from.height, height, to.at(0, 1));
  }
  return to;
}

std::string encode_picture(const Picture& picture, std::string_view extension) {
  constexpr int kJpegQuality = 92;
  std::string file;
  const auto append = [](void* user, void* bytes, int size) {
    static_cast<std::string*>(user)->append(static_cast<char*>(bytes),
                                            static_cast<std::size_t>(size));
  };
  const auto write = [&](auto function, auto... setting) {
    if (function(append, &file, picture.width, picture.height, picture.channels,
                 picture.pixels.data(), setting...) == 0) {
      throw std::bad_alloc();
    }
  };
  if (extension == ".jpg" || extension == ".jpeg") {
    if (std::max(picture.width, picture.height) > UINT16_MAX) refuse("JPEG cannot be that large");
    write(stbi_write_jpg_to_func, kJpegQuality);
  } else if (extension == ".bmp") {
    write(stbi_write_bmp_to_func);
  } else {
    write(stbi_write_png_to_func, 0);
  }
  return file;
}

}  // namespace neurun::cli
