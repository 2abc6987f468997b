#include "cli/media/jpeg.h"

#include <array>
#include <cstdio>

// These need <cstdio> first, and jerror.h needs jpeglib.h.
#include <jpeglib.h>
//
#include <jerror.h>

#include "cli/text.h"

namespace neurun::cli {
namespace {

[[noreturn]] void refuse_jpeg(j_common_ptr reader) {
  if (reader->err->msg_code == JWRN_JPEG_EOF) refuse("the picture is cut short");
  std::array<char, JMSG_LENGTH_MAX> message{};
  reader->err->format_message(reader, message.data());
  refuse("cannot decode the picture: {}", printable(message.data()));
}

/// libjpeg would make up the pixels that it lacks. Cameras' other oddities do no harm.
void refuse_if_pixels_are_lost(j_common_ptr reader, int /*level*/) {
  for (const int loss : {JWRN_JPEG_EOF, JWRN_HIT_MARKER, JWRN_HUFF_BAD_CODE, JWRN_MUST_RESYNC}) {
    if (reader->err->msg_code == loss) refuse_jpeg(reader);
  }
}

/// A scan of a few bytes takes a pass over the whole picture.
void limit_scans(j_common_ptr reader) {
  constexpr int kMostScans = 200;
  if (reinterpret_cast<j_decompress_ptr>(reader)->input_scan_number > kMostScans) {
    refuse("the picture has over {} scans", kMostScans);
  }
}

/// Such files hold what the inks leave of the light.
Picture from_inks(const Picture& inks, int channels) {
  Picture picture{inks.width, inks.height, channels};
  picture.pixels.reserve(picture.at(0, picture.height));
  for (std::size_t at = 0; at < inks.pixels.size(); at += 4) {
    std::array<int, 4> colour{0, 0, 0, UINT8_MAX};
    for (std::size_t i = 0; i < 3; ++i)
      colour[i] = (inks.pixels[at + i] * inks.pixels[at + 3] + 127) / 255;
    if (channels == 1)
      colour[0] = (299 * colour[0] + 587 * colour[1] + 114 * colour[2] + 500) / 1000;
    picture.pixels.insert(picture.pixels.end(), colour.begin(), colour.begin() + channels);
  }
  return picture;
}

}  // namespace

struct JpegReader::State {
  State() = default;
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State() { jpeg_destroy_decompress(&reader); }

  jpeg_decompress_struct reader{};
  jpeg_error_mgr errors{};
  jpeg_progress_mgr progress{};
};

JpegReader::JpegReader(std::string_view contents) : state_(std::make_unique<State>()) {
  jpeg_decompress_struct& reader = state_->reader;
  reader.err = jpeg_std_error(&state_->errors);
  reader.err->error_exit = refuse_jpeg;
  reader.err->emit_message = refuse_if_pixels_are_lost;
  jpeg_create_decompress(&reader);
  reader.progress = &state_->progress;
  reader.progress->progress_monitor = limit_scans;
  jpeg_mem_src(&reader, reinterpret_cast<const unsigned char*>(contents.data()), contents.size());
  jpeg_read_header(&reader, TRUE);
}

JpegReader::~JpegReader() = default;

Picture JpegReader::header() const {
  const jpeg_decompress_struct& reader = state_->reader;
  return {static_cast<int>(reader.image_width), static_cast<int>(reader.image_height),
          reader.num_components};
}

bool JpegReader::has_many_scans() const { return jpeg_has_multiple_scans(&state_->reader) != 0; }

Picture JpegReader::decode(int channels) {
  jpeg_decompress_struct& reader = state_->reader;
  const bool has_inks = reader.out_color_space == JCS_CMYK;
  if (!has_inks) reader.out_color_space = channels == 1 ? JCS_GRAYSCALE : JCS_RGB;
  if (!has_inks && channels == 4) reader.out_color_space = JCS_EXT_RGBA;
  jpeg_start_decompress(&reader);
  Picture picture = header();
  picture.channels = reader.output_components;
  picture.pixels.resize(picture.at(0, picture.height));
  while (reader.output_scanline < reader.output_height) {
    JSAMPROW row = &picture.pixels[picture.at(0, static_cast<int>(reader.output_scanline))];
    jpeg_read_scanlines(&reader, &row, 1);
  }
  if (has_inks) return from_inks(picture, channels);
  return picture;
}

}  // namespace neurun::cli
