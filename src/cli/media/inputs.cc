#include "cli/media/inputs.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <random>

#include "cli/media/files.h"
#include "cli/media/npy.h"
#include "cli/media/wav.h"
#include "cli/numbers.h"
#include "cli/text.h"

namespace neurun::cli {
namespace {

const TensorInfo& declaration_of(const InputTarget& target) {
  return target.execution.signature().inputs[target.index];
}

Dims present_shape(const InputTarget& target) {
  const auto shape = target.execution.input_shape(target.index);
  return {shape.begin(), shape.end()};
}

/// Whether the file decides an extent: the model leaves it open, and no --shape fills it.
bool is_open(const InputTarget& target, std::size_t axis) {
  const TensorInfo& declared = declaration_of(target);
  return target.index >= target.arguments.shapes.size() && axis < declared.shape_signature.size() &&
         declared.shape_signature[axis] < 0 && declared.shape[axis] == 1;
}

bool is_channel_count(std::int64_t extent) { return extent == 1 || extent == 3 || extent == 4; }

bool is_side(std::int64_t extent) { return extent >= 1 && extent <= 16384; }

[[noreturn]] void refuse_picture(DType dtype, std::span<const std::int64_t> shape) {
  refuse("the model's input is {}, which is not one picture; give it as .npy",
         format_type(dtype, shape));
}

PictureLayout layout_of(DType dtype, std::span<const std::int64_t> shape) {
  if (std::ranges::all_of(shape, is_side)) {
    const std::span<const std::int64_t> one =
        shape.size() == 4 && shape[0] == 1 ? shape.subspan(1) : shape;
    const auto at = [&](std::size_t axis) { return static_cast<int>(one[axis]); };
    if (one.size() == 3 && is_channel_count(one[2])) return {at(0), at(1), at(2)};
    if (one.size() == 3 && is_channel_count(one[0])) return {at(1), at(2), at(0), true};
  }
  refuse_picture(dtype, shape);
}

/// Decodes the picture at the input's size. Open sides follow from the picture's proportions.
std::pair<Picture, PictureLayout> fit_picture(const InputTarget& target, std::string_view file) {
  const DType dtype = declaration_of(target).dtype;
  Dims shape = present_shape(target);
  for (const bool planar : {false, true}) {
    const std::size_t rows = planar ? 2 : 1;
    const std::size_t channels = planar ? 1 : 3;
    if (shape.size() != 4 || !is_channel_count(shape[channels]) || is_open(target, channels))
      continue;
    const bool is_height_open = is_open(target, rows);
    const bool is_width_open = is_open(target, rows + 1);
    if (!is_height_open && !is_width_open) continue;
    Picture picture = decode_picture(file, static_cast<int>(shape[channels]), target.memory_limit);
    if (is_height_open && is_width_open) {
      shape[rows] = picture.height;
      shape[rows + 1] = picture.width;
    } else {
      const auto in_proportion = [](std::int64_t fixed, double ratio) {
        return std::llround(std::clamp(static_cast<double>(fixed) * ratio, 1.0, 1e9));
      };
      const double aspect = static_cast<double>(picture.width) / picture.height;
      if (is_width_open) shape[rows + 1] = in_proportion(shape[rows], aspect);
      if (is_height_open) shape[rows] = in_proportion(shape[rows + 1], 1 / aspect);
      if (!std::ranges::all_of(shape, is_side)) refuse_picture(dtype, shape);
      picture = resized(picture, static_cast<int>(shape[rows + 1]), static_cast<int>(shape[rows]));
    }
    target.execution.resize_input(target.index, shape);
    const PictureLayout layout{picture.height, picture.width, picture.channels, planar};
    return {std::move(picture), layout};
  }
  const PictureLayout layout = layout_of(dtype, shape);
  return {resized(decode_picture(file, layout.channels, target.memory_limit), layout.width,
                  layout.height),
          layout};
}

std::vector<double> per_channel(std::vector<double> numbers, double otherwise, int channels,
                                std::string_view what) {
  const auto count = static_cast<std::size_t>(channels);
  if (numbers.size() <= 1) numbers.assign(count, numbers.empty() ? otherwise : +numbers[0]);
  if (numbers.size() != count) {
    refuse("the {} has {} numbers, but the input has {} channels", what, numbers.size(), count);
  }
  if (!std::ranges::all_of(numbers, [](double number) { return std::isfinite(number); })) {
    refuse("the {} must be finite", what);
  }
  return numbers;
}

/// Makes `tensor` take stored numbers in place of real ones, if that is what the choice means.
Normalization choose_normalization(const InputTarget& target, MutableTensorRef& tensor) {
  constexpr double kHalfRange = 127.5;
  const bool is_raw = size_of(tensor.dtype) == 1 && tensor.scale == 0;
  if (target.arguments.normalization.is_given()) return target.arguments.normalization;
  // By TensorFlow Lite's convention, uint8 takes the pixels whatever the metadata says.
  Normalization own{target.about.mean, target.about.deviation};
  if (own.is_given() && tensor.dtype != DType::kUInt8 && !is_raw) return own;
  if (size_of(tensor.dtype) > 1) {
    if (target.takes_any_range) return {{kHalfRange}, {kHalfRange}};
    refuse(
        "the model takes {} pixels and does not say in which range; a wrong one gives wrong "
        "answers. Add one of\n"
        "  --pixels 0..1       usual for YOLO and MediaPipe's segmenters\n"
        "  --pixels -1..1      usual for TensorFlow's MobileNets and Inception\n"
        "  --pixels 0..255     for models that rescale by themselves, as Keras's EfficientNet\n"
        "  --pixels imagenet   usual for PyTorch's classifiers\n"
        "or --mean and --std",
        to_string(tensor.dtype));
  }
  tensor.scale = 0;
  tensor.zero_point = 0;
  return {{tensor.dtype == DType::kInt8 ? 128.0 : 0.0}, {1}};
}

/// The one axis that is long, or else the last that is open.
std::size_t time_axis(const InputTarget& target) {
  const TensorInfo& declared = declaration_of(target);
  const Dims shape = present_shape(target);
  std::vector<std::size_t> axes;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != 1) axes.push_back(axis);
  }
  for (std::size_t axis = shape.size(); axes.empty() && axis-- > 0;) {
    if (is_open(target, axis)) axes.push_back(axis);
  }
  const bool holds_sound = declared.dtype == DType::kFloat32 || declared.dtype == DType::kInt16 ||
                           declared.quantization.scales.size() == 1;
  if (axes.size() != 1 || !holds_sound) {
    refuse("the model's input is {}, which is not one waveform; give it as .npy",
           format_type(declared.dtype, shape));
  }
  return axes[0];
}

}  // namespace

void set_array(const InputTarget& target, std::string_view npy_file) {
  check_memory("reading the array", 2 * npy_file.size(), target.memory_limit);
  NpyArray array = parse_npy(npy_file);
  const Dims shape = present_shape(target);
  if (array.shape.size() + 1 == shape.size() && shape[0] == 1) {
    array.shape.insert(array.shape.begin(), 1);
  }
  target.execution.set_input(target.index, array.ref());
}

PictureLayout set_picture(const InputTarget& target, std::string_view picture_file) {
  const auto [picture, layout] = fit_picture(target, picture_file);
  MutableTensorRef tensor = target.execution.input(target.index);
  const Normalization chosen = choose_normalization(target, tensor);
  const std::vector<double> mean = per_channel(chosen.mean, 0, layout.channels, "mean");
  const std::vector<double> deviation = per_channel(chosen.deviation, 1, layout.channels, "std");
  if (std::ranges::count(deviation, 0.0) > 0) refuse("the std cannot be 0");

  // Row by row, since the whole picture would be large as doubles.
  const std::size_t channels = mean.size();
  const std::size_t planes = layout.planar ? channels : 1;
  const std::size_t row_size = picture.at(0, 1) / planes;
  const Dims row_shape{static_cast<std::int64_t>(row_size)};
  const std::size_t row_bytes = row_size * size_of(tensor.dtype);
  std::vector<double> reals(row_size);
  std::span<std::byte> rest = tensor.bytes;
  for (std::size_t plane = 0; plane < planes; ++plane) {
    for (int y = 0; y < picture.height; ++y, rest = rest.subspan(row_bytes)) {
      for (std::size_t i = 0; i < row_size; ++i) {
        const std::size_t at = i * planes + plane;
        reals[i] = (picture.pixels[picture.at(0, y) + at] - mean[at % channels]) /
                   deviation[at % channels];
      }
      from_reals(reals,
                 {tensor.dtype, row_shape, rest.first(row_bytes), tensor.scale, tensor.zero_point});
    }
  }
  return layout;
}

void set_sound(const InputTarget& target, std::string_view wav_file) {
  const std::size_t axis = time_axis(target);
  const Sound sound = parse_wav(wav_file, target.memory_limit);
  std::uint32_t rate = target.arguments.sample_rate.value_or(target.about.sample_rate);
  if (rate == 0) {
    rate = sound.rate;
    note(
        fmt::format("the model names no sample rate, so the sound stays at {} Hz; "
                    "--sample-rate converts it",
                    rate));
  }
  Dims shape = present_shape(target);
  const std::size_t length = sound.length_at(rate);
  if (is_open(target, axis)) shape[axis] = static_cast<std::int64_t>(length);
  const auto taken = static_cast<std::size_t>(shape[axis]);
  check_memory("converting the sound", taken * sizeof(double), target.memory_limit);
  if (taken != length) {
    note(fmt::format("the model takes {} samples and the sound has {}, so {}", taken, length,
                     taken < length ? "only its start is used" : "silence is added"));
  }
  target.execution.resize_input(target.index, shape);
  MutableTensorRef tensor = target.execution.input(target.index);
  if (tensor.dtype == DType::kInt16 && tensor.scale == 0) tensor.scale = 0x1p-15F;
  from_reals(sound.resampled(rate, taken), tensor);
}

bool set_number(const InputTarget& target, std::string_view text) {
  double number = 0;
  const auto [end, fault] = std::from_chars(text.begin(), text.end(), number);
  if (fault != std::errc() || end != text.end()) return false;
  const MutableTensorRef tensor = target.execution.input(target.index);
  const bool is_real = is_float(tensor.dtype) || tensor.scale != 0;
  const std::size_t size = size_of(tensor.dtype);
  if (tensor.bytes.empty()) return true;
  const MutableTensorRef first{
      tensor.dtype, {}, tensor.bytes.first(size), tensor.scale, tensor.zero_point};
  from_reals({&number, 1}, first);
  if (!is_real && to_reals({first.dtype, {}, first.bytes}).front() != number) {
    refuse("the model's input is {}, which cannot hold that", to_string(tensor.dtype));
  }
  for (std::size_t i = size; i < tensor.bytes.size(); ++i) tensor.bytes[i] = tensor.bytes[i - size];
  return true;
}

void fill_with_noise(Execution& execution) {
  std::minstd_rand random;  // NOLINT(bugprone-random-generator-seed): runs should repeat.
  for (std::size_t i = 0; i < execution.signature().inputs.size(); ++i) {
    const MutableTensorRef input = execution.input(i);
    if (input.dtype == DType::kInt8 || input.dtype == DType::kUInt8 || input.scale != 0) {
      std::ranges::generate(input.bytes, [&] { return static_cast<std::byte>(random()); });
    } else if (input.dtype == DType::kFloat32) {
      std::uniform_real_distribution<float> between(-1, 1);
      std::ranges::generate(input.as<float>(), [&] { return between(random); });
    } else if (is_float(input.dtype)) {
      std::vector<double> reals(input.bytes.size() / size_of(input.dtype));
      std::uniform_real_distribution<double> between(-1, 1);
      std::ranges::generate(reals, [&] { return between(random); });
      from_reals(reals, input);
    }
  }
}

}  // namespace neurun::cli
