#pragma once

#include <memory>
#include <string_view>

#include "cli/media/picture.h"

namespace neurun::cli {

/// libjpeg, which is several times as fast as stb and gives the pixels that Pillow and OpenCV do.
class JpegReader {
 public:
  /// Reads the header.
  explicit JpegReader(std::string_view contents);
  JpegReader(const JpegReader&) = delete;
  JpegReader& operator=(const JpegReader&) = delete;
  ~JpegReader();

  /// Without pixels, and with the channels that it stores.
  [[nodiscard]] Picture header() const;
  /// Whether all its coefficients must be held at once.
  [[nodiscard]] bool has_many_scans() const;
  Picture decode(int channels);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace neurun::cli
