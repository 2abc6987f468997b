#include "cli/media/outputs.h"

#include <algorithm>
#include <cmath>

#include "cli/media/files.h"
#include "cli/media/picture.h"
#include "cli/media/wav.h"
#include "cli/numbers.h"

namespace neurun::cli {
namespace {

std::vector<double> finite_reals(const TensorRef& tensor) {
  std::vector<double> reals = to_reals(tensor);
  if (!std::ranges::all_of(reals, [](double real) { return std::isfinite(real); })) {
    refuse("the output has NaN or infinities, which only .npy can hold");
  }
  return reals;
}

/// Whether the range makes a picture of the numbers, which is neither all black nor much too
/// bright.
bool suits(const Normalization& range, double least, double most) {
  constexpr double kOvershoot = 128;
  const double mean = range.mean[0];
  const double deviation = range.deviation[0];
  const bool is_black = deviation == 1 && most <= 2;
  // Numbers between -1 and 1 are not just a little under 0.
  const double undershoot = mean == 0 && deviation > 1 ? kOvershoot / 2 : kOvershoot;
  return !is_black && least * deviation + mean >= -undershoot &&
         most * deviation + mean <= UINT8_MAX + kOvershoot;
}

Normalization range_of(const TensorRef& tensor, const std::vector<double>& reals, int channels,
                       const OutputMeaning& meaning) {
  if (meaning.pixels.is_given()) return meaning.pixels;
  if (size_of(tensor.dtype) == 1 && tensor.scale == 0 && tensor.dtype != DType::kBool) {
    return {{tensor.dtype == DType::kInt8 ? 128.0 : 0.0}, {1}};
  }
  const auto [least, most] = std::ranges::minmax(reals);
  std::vector<PixelRange> candidates(pixel_ranges().begin(), pixel_ranges().end() - 1);
  // One channel is more often a depth than a brightness.
  if (channels == 1) candidates.resize(1);
  if (std::ssize(meaning.input_pixels.mean) == channels) {
    candidates.insert(candidates.begin(), {"the input's range", meaning.input_pixels});
  }
  for (const auto& [name, range] : candidates) {
    const bool clips_a_map = channels == 1 && name == "0..1" && (least < -0.01 || most > 1.01);
    if (clips_a_map || !suits(range, least, most)) continue;
    note(fmt::format("the output's pixels are taken as {}; --output-pixels sets that", name));
    return range;
  }
  note(
      "the output is stretched from its least to its greatest number; --output-pixels sets a "
      "range");
  const double gain = most > least ? UINT8_MAX / (most - least) : 1;
  return {{-least * gain}, {gain}};
}

Picture picture_of(const TensorRef& tensor, const OutputMeaning& meaning) {
  Dims shape(tensor.shape.begin(), tensor.shape.end());
  if (shape.size() == 3 && shape[0] == 1) shape.erase(shape.begin());
  if (shape.size() == 2 && shape[0] > 1) shape.push_back(1);
  const std::optional<PictureLayout> layout = PictureLayout::of(shape);
  if (!layout)
    refuse("the output is {}, which is not one picture", format_type(tensor.dtype, tensor.shape));
  const std::vector<double> reals = finite_reals(tensor);
  const Normalization range =
      range_of(tensor, reals, layout->channels, meaning).for_channels(layout->channels);
  Picture picture{layout->width, layout->height, layout->channels};
  picture.pixels.resize(reals.size());
  const std::size_t channels = range.mean.size();
  for (std::size_t i = 0; i < reals.size(); ++i) {
    const std::size_t channel = i % channels;
    const double pixel =
        reals[layout->at(i / channels, channel)] * range.deviation[channel] + range.mean[channel];
    picture.pixels[i] =
        static_cast<std::uint8_t>(std::lround(std::fmin(std::fmax(pixel, 0), UINT8_MAX)));
  }
  return picture;
}

Sound sound_of(TensorRef tensor, std::span<const std::int64_t> window,
               const OutputMeaning& meaning) {
  if (tensor.dtype == DType::kInt16 && tensor.scale == 0) tensor.scale = 0x1p-15F;
  if (std::ranges::count_if(window, [](auto extent) { return extent != 1; }) != 1 ||
      (!is_float(tensor.dtype) && tensor.scale == 0)) {
    refuse("the output is {}, which is not one waveform", format_type(tensor.dtype, window));
  }
  if (meaning.sample_rate == 0) refuse("the model names no sample rate; add --sample-rate");
  std::vector<double> reals = finite_reals(tensor);
  if (meaning.sample_count != 0) reals.resize(std::min(reals.size(), meaning.sample_count));
  if (std::ranges::any_of(reals, [](double real) { return std::abs(real) > 1; })) {
    note("the output passes -1 or 1, and is clipped in the WAV file");
  }
  Sound sound{meaning.sample_rate};
  for (const double real : reals)
    sound.samples.push_back(static_cast<float>(std::clamp(real, -1.0, 1.0)));
  return sound;
}

}  // namespace

OutputFile::OutputFile(std::string path, DType dtype, std::size_t memory_limit)
    : path_(std::move(path)),
      extension_(extension_of(path_)),
      memory_limit_(memory_limit),
      gathered_{dtype, {}, {}} {
  if (extension_.empty()) extension_ = ".npy";
  if (extension_ == ".npy") {
    check_npy_holds(dtype);
  } else if (!has_reals({dtype})) {
    refuse("{} cannot be written as {}", to_string(dtype), extension_);
  }
}

void OutputFile::add(const TensorRef& tensor) {
  if (windows_++ > 0 && !is_sound() && !std::ranges::equal(tensor.shape, gathered_.shape)) {
    refuse("{}: the output's shape changes from window to window", printable(path_));
  }
  check_memory("gathering the output", gathered_.bytes.size() + tensor.bytes.size(), memory_limit_);
  gathered_.shape.assign(tensor.shape.begin(), tensor.shape.end());
  gathered_.bytes.append(reinterpret_cast<const char*>(tensor.bytes.data()), tensor.bytes.size());
  scale_ = tensor.scale;
  zero_point_ = tensor.zero_point;
}

void OutputFile::write(const OutputMeaning& meaning) const {
  Dims shape = gathered_.shape;
  if (windows_ > 1) {
    if (shape.empty() || shape[0] != 1) shape.insert(shape.begin(), 1);
    shape[0] = windows_;
  }
  if (is_sound()) shape = {static_cast<std::int64_t>(element_count(gathered_))};
  const TensorRef all{gathered_.dtype, shape, gathered_.ref().bytes, scale_, zero_point_};
  write_file(path_, naming_file(path_, [&] {
               if (extension_ == ".npy") return to_npy(all);
               if (is_sound()) return to_wav(sound_of(all, gathered_.shape, meaning));
               return encode_picture(picture_of(all, meaning), extension_);
             }));
}

}  // namespace neurun::cli
