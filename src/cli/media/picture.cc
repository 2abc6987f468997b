#include "cli/media/picture.h"

#include <stb/stb_image.h>
#include <stb/stb_image_write.h>

#include <algorithm>
#include <memory>

#include "cli/media/files.h"
#include "cli/media/jpeg.h"
#include "cli/media/resize.h"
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
/// Meanwhile each of the header's channels is held `copies` times.
std::size_t check_size(std::string_view contents, const Picture& header, int copies, int channels,
                       std::size_t memory_limit) {
  constexpr std::size_t kMostPixels = std::size_t{1} << 28U;
  // Past this size, a file must be about as dense as a photograph, which is far denser than this.
  constexpr std::size_t kMostBlankPixels = std::size_t{1} << 26U;
  constexpr std::size_t kPixelsPerByteOfPhoto = 100;
  const auto pixels =
      static_cast<std::size_t>(std::abs(std::int64_t{header.width} * header.height));
  if (pixels > most_pixels_per_byte(contents) * contents.size() ||
      pixels > std::max(kMostBlankPixels, kPixelsPerByteOfPhoto * contents.size())) {
    refuse("the picture claims {} x {} pixels, which is too many for a file of {}", header.width,
           std::abs(std::int64_t{header.height}), format_bytes(contents.size()));
  }
  if (pixels > kMostPixels) {
    refuse("the picture is {} x {}, which is over {} pixels", header.width, header.height,
           kMostPixels);
  }
  // The result is copied once those are gone.
  const std::size_t bytes =
      pixels * static_cast<std::size_t>(std::max(copies * header.channels, channels) + channels);
  check_memory("decoding the picture", bytes, memory_limit);
  return bytes;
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

Picture upright(const Picture& stored, Orientation orientation) {
  Picture shown = stored;
  if (orientation == Orientation{}) return shown;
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

Picture decode_with_stb(std::string_view contents, int channels, std::size_t memory_limit) {
  constexpr stbi_io_callbacks kCallbacks{PictureSource::read, PictureSource::skip,
                                         PictureSource::at_end};
  constexpr std::size_t kSlack = std::size_t{8} << 20U;
  limit_stb_allocations(kSlack);
  const auto* bytes = reinterpret_cast<const stbi_uc*>(contents.data());
  const auto size = static_cast<int>(contents.size());
  Picture picture;
  // Decoding tells better what is wrong with a header.
  if (stbi_info_from_memory(bytes, size, &picture.width, &picture.height, &picture.channels) != 0) {
    // A PNG's samples are there before and after filtering.
    const int copies = (is_png(contents) ? 2 : 1) * (stbi_is_16_bit_from_memory(bytes, size) + 1);
    const std::size_t needed = check_size(contents, picture, copies, channels, memory_limit);
    limit_stb_allocations(kSlack + 2 * (needed + contents.size()));
  }
  PictureSource source{contents};
  const std::unique_ptr<stbi_uc, void (*)(void*)> pixels(
      stbi_load_from_callbacks(&kCallbacks, &source, &picture.width, &picture.height, nullptr,
                               channels),
      stbi_image_free);
  if (source.ran_out) refuse("the picture is cut short");
  if (!pixels && std::string_view(stbi_failure_reason()) == "outofmem") {
    refuse("cannot decode the picture: it has more data than its size allows, or memory ran out");
  }
  if (!pixels) refuse("cannot decode the picture: {}", printable(stbi_failure_reason()));
  if (picture.width < 1 || picture.height < 1) refuse("the picture has no pixels");
  picture.channels = channels;
  picture.pixels.assign(pixels.get(), pixels.get() + picture.at(0, picture.height));
  return picture;
}

}  // namespace

Picture StoredPicture::at_size(int new_width, int new_height) const {
  if (orientation.transposed) std::swap(new_width, new_height);
  return upright(resized(stored, new_width, new_height), orientation);
}

std::optional<PictureLayout> PictureLayout::of(std::span<const std::int64_t> shape) {
  if (shape.size() == 4 && shape[0] == 1) shape = shape.subspan(1);
  if (shape.size() != 3 || !std::ranges::all_of(shape, is_side)) return std::nullopt;
  const auto extent = [&](std::size_t axis) { return static_cast<int>(shape[axis]); };
  if (is_channel_count(shape[2])) return PictureLayout{extent(0), extent(1), extent(2)};
  if (is_channel_count(shape[0])) return PictureLayout{extent(1), extent(2), extent(0), true};
  return std::nullopt;
}

bool is_picture(std::string_view contents) {
  return is_jpeg(contents) || is_png(contents) || contents.starts_with("BM");
}

StoredPicture decode_picture(std::string_view contents, int channels, std::size_t memory_limit) {
  if (!is_jpeg(contents)) return {decode_with_stb(contents, channels, memory_limit), {}};
  JpegReader reader(contents);
  check_size(contents, reader.header(), reader.has_many_scans() ? 3 : 1, channels, memory_limit);
  return {reader.decode(channels), exif_orientation(contents)};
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
