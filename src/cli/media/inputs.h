// Turns files and noise into one input of a model.
#pragma once

#include <random>
#include <string>
#include <variant>

#include "cli/media/npy.h"
#include "cli/media/picture.h"
#include "cli/media/pixel_range.h"
#include "cli/media/wav.h"
#include "neurun/execution.h"

namespace neurun::cli {

/// How a picture of other proportions gets to an input's.
enum class Fitting : std::uint8_t { kStretch, kLetterbox, kCrop };

struct FittedPicture {
  std::string file;
  Picture picture;
  PictureLayout layout;
  Dims shape;
};

struct FittedSound {
  /// At the rate that the model hears at, if that is known.
  Sound sound;
  Dims shape;
  /// How many samples the input takes.
  std::size_t window;
};

/// A number stands for every element.
using Media = std::variant<double, NpyArray, FittedPicture, FittedSound>;

/// One input, with what the user and the model's author say of it.
struct InputTarget {
  /// Reads a file, or else a number. Any number of threads may call it at once.
  [[nodiscard]] Media read(const std::string& source) const;
  /// Of a sound, the window from the sample `start`.
  void write(Execution& execution, const Media& media, std::size_t start = 0) const;
  /// Plain integers stay zero, since they are often indexes.
  void write_noise(Execution& execution, std::minstd_rand& random) const;

  /// What a picture's pixels go through. Empty if they are stored as they are. Throws if nobody
  /// has said, and it matters.
  [[nodiscard]] Normalization normalization() const;
  /// Whether a file decides an extent: the model leaves it open, and nothing else fills it.
  [[nodiscard]] bool is_open(std::size_t axis) const;

  std::size_t index;
  TensorInfo declared;
  /// Until a file changes it.
  Dims shape;
  bool is_shape_given = false;
  Normalization given_normalization{};
  Normalization own_normalization{};
  /// Whether any range of pixels will do, because nobody reads the model's answer.
  bool takes_any_range = false;
  Fitting fitting = Fitting::kStretch;
  /// Zero if it is unknown.
  std::uint32_t sample_rate = 0;
  std::size_t memory_limit = 0;
};

}  // namespace neurun::cli
