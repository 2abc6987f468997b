// Turns one output of a model into a file.
#pragma once

#include <string>

#include "cli/media/npy.h"
#include "cli/media/pixel_range.h"

namespace neurun::cli {

/// What the numbers mean, as far as anyone has said.
struct OutputMeaning {
  Normalization pixels{};
  /// That of the picture that went in, for each of its channels.
  Normalization input_pixels{};
  /// Zero if it is unknown.
  std::uint32_t sample_rate = 0;
  /// Where a sound ends whose last window was padded. Zero for no such end.
  std::size_t sample_count = 0;
};

/// Gathers an output over the windows of a sound, or for one run.
class OutputFile {
 public:
  /// The extension decides the format. Refuses a type that it cannot hold.
  OutputFile(std::string path, DType dtype, std::size_t memory_limit);

  [[nodiscard]] bool is_sound() const { return extension_ == ".wav"; }
  void add(const TensorRef& tensor);
  void write(const OutputMeaning& meaning) const;

 private:
  std::string path_;
  std::string extension_;
  std::size_t memory_limit_;
  /// With the shape of one window.
  NpyArray gathered_;
  std::int64_t windows_ = 0;
  float scale_ = 0;
  std::int32_t zero_point_ = 0;
};

}  // namespace neurun::cli
