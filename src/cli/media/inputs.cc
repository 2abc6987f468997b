#include "cli/media/inputs.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <climits>
#include <cmath>
#include <cstring>
#include <filesystem>

#include "cli/media/files.h"
#include "cli/numbers.h"
#include "cli/text.h"

namespace neurun::cli {
namespace {

[[noreturn]] void refuse_picture(DType dtype, std::span<const std::int64_t> shape) {
  refuse("the model's input is {}, which is not one picture; give it as .npy",
         format_type(dtype, shape));
}

/// The axis of the rows, if the picture decides a side.
std::optional<std::size_t> open_rows(const InputTarget& target) {
  for (const std::size_t rows : {1U, 2U}) {
    const std::size_t channels = rows == 1 ? 3 : 1;
    if (target.shape.size() == 4 && is_channel_count(target.shape[channels]) &&
        !target.is_open(channels) && (target.is_open(rows) || target.is_open(rows + 1))) {
      return rows;
    }
  }
  return std::nullopt;
}

int scaled(int side, double factor) {
  return static_cast<int>(std::lround(std::clamp(side * factor, 1.0, 1e9)));
}

/// Open sides follow from the picture's size or its proportions.
FittedPicture fit_open_sides(const InputTarget& target, std::size_t rows, std::string file) {
  Dims shape = target.shape;
  const auto channels = static_cast<int>(shape[rows == 1 ? 3 : 1]);
  const StoredPicture stored = decode_picture(file, channels, target.memory_limit);
  double factor = 1;
  if (!target.is_open(rows)) factor = static_cast<double>(shape[rows]) / stored.height();
  if (!target.is_open(rows + 1)) factor = static_cast<double>(shape[rows + 1]) / stored.width();
  const PictureLayout layout{scaled(stored.height(), factor), scaled(stored.width(), factor),
                             channels, rows == 2};
  shape[rows] = layout.height;
  shape[rows + 1] = layout.width;
  if (factor != 1 && !std::ranges::all_of(shape, is_side))
    refuse_picture(target.declared.dtype, shape);
  return {std::move(file), stored.at_size(layout.width, layout.height), layout, shape};
}

/// What shows of `whole` in the layout, on the grey that YOLO is trained with.
Picture framed(const Picture& whole, const PictureLayout& layout) {
  constexpr std::uint8_t kGrey = 114;
  Picture frame{layout.width, layout.height, layout.channels};
  frame.pixels.assign(frame.at(0, frame.height), kGrey);
  const Area& content = layout.content;
  const int left = std::max(content.left, 0);
  for (int y = std::max(content.top, 0); y < std::min(content.top + whole.height, frame.height);
       ++y) {
    std::copy_n(&whole.pixels[whole.at(left - content.left, y - content.top)],
                frame.at(std::min(whole.width, frame.width), 0), &frame.pixels[frame.at(left, y)]);
  }
  return frame;
}

FittedPicture fit_picture(const InputTarget& target, std::string file) {
  if (const auto rows = open_rows(target)) return fit_open_sides(target, *rows, std::move(file));
  std::optional<PictureLayout> layout = PictureLayout::of(target.shape);
  if (!layout) refuse_picture(target.declared.dtype, target.shape);
  const StoredPicture stored = decode_picture(file, layout->channels, target.memory_limit);
  Area& content = layout->content;
  if (target.fitting != Fitting::kStretch) {
    const auto [inside, outside] =
        std::minmax({static_cast<double>(layout->height) / stored.height(),
                     static_cast<double>(layout->width) / stored.width()});
    const double factor = target.fitting == Fitting::kLetterbox ? inside : outside;
    content.height = scaled(stored.height(), factor);
    content.width = scaled(stored.width(), factor);
    content.top = (layout->height - content.height) / 2;
    content.left = (layout->width - content.width) / 2;
    if (!is_side(content.height) || !is_side(content.width)) {
      refuse("the picture is {} x {}, which is too narrow to crop", stored.width(),
             stored.height());
    }
  }
  return {std::move(file), framed(stored.at_size(content.width, content.height), *layout), *layout,
          target.shape};
}

template <std::size_t kSize>
void look_up_pixels(const FittedPicture& fitted, std::size_t channel, const std::byte* table,
                    std::byte* tensor) {
  const auto channels = static_cast<std::size_t>(fitted.layout.channels);
  const std::span pixels = fitted.picture.pixels;
  const std::size_t step = fitted.layout.at(1, 0) * kSize;
  tensor += fitted.layout.at(0, channel) * kSize;
  for (std::size_t at = channel, to = 0; at < pixels.size(); at += channels, to += step) {
    std::memcpy(tensor + to, table + pixels[at] * kSize, kSize);
  }
}

void write_picture(const InputTarget& target, const FittedPicture& fitted,
                   MutableTensorRef tensor) {
  Normalization chosen = target.normalization();
  if (!chosen.is_given()) {
    tensor.scale = 0;
    tensor.zero_point = 0;
    chosen.mean = {tensor.dtype == DType::kInt8 ? 128.0 : 0.0};
  }
  chosen = chosen.for_channels(fitted.layout.channels);
  const std::size_t size = size_of(tensor.dtype);
  std::vector<double> reals(UINT8_MAX + 1);
  std::vector<std::byte> table(reals.size() * size);
  const Dims table_shape{std::ssize(reals)};
  for (std::size_t channel = 0; channel < chosen.mean.size(); ++channel) {
    for (std::size_t pixel = 0; pixel < reals.size(); ++pixel) {
      reals[pixel] =
          (static_cast<double>(pixel) - chosen.mean[channel]) / chosen.deviation[channel];
    }
    from_reals(reals, {tensor.dtype, table_shape, table, tensor.scale, tensor.zero_point});
    constexpr std::array kBySize{look_up_pixels<1>, look_up_pixels<2>, look_up_pixels<4>,
                                 look_up_pixels<8>};
    kBySize.at(static_cast<std::size_t>(std::countr_zero(size)))(fitted, channel, table.data(),
                                                                 tensor.bytes.data());
  }
}

/// The one axis that is long, or else the last that is open.
std::size_t time_axis(const InputTarget& target) {
  const TensorInfo& declared = target.declared;
  std::vector<std::size_t> axes;
  for (std::size_t axis = 0; axis < target.shape.size(); ++axis) {
    if (target.shape[axis] != 1) axes.push_back(axis);
  }
  for (std::size_t axis = target.shape.size(); axes.empty() && axis-- > 0;) {
    if (target.is_open(axis)) axes.push_back(axis);
  }
  const bool holds_sound = declared.dtype == DType::kFloat32 || declared.dtype == DType::kInt16 ||
                           declared.quantization.scales.size() == 1;
  if (axes.size() != 1 || !holds_sound || target.shape[axes[0]] == 0) {
    refuse("the model's input is {}, which is not one waveform; give it as .npy",
           format_type(declared.dtype, target.shape));
  }
  return axes[0];
}

FittedSound fit_sound(const InputTarget& target, std::string_view file) {
  const std::size_t axis = time_axis(target);
  Sound sound = parse_wav(file, target.memory_limit);
  if (target.sample_rate != 0)
    sound = std::move(sound).at_rate(target.sample_rate, target.memory_limit);
  Dims shape = target.shape;
  if (target.is_open(axis)) shape[axis] = std::ssize(sound.samples);
  const auto window = static_cast<std::size_t>(shape[axis]);
  check_memory("converting the sound", window * sizeof(double), target.memory_limit);
  return {std::move(sound), shape, window};
}

void write_sound(const FittedSound& fitted, std::size_t start, MutableTensorRef tensor) {
  const std::span samples = fitted.sound.samples;
  const std::span rest = samples.subspan(std::min(start, samples.size()));
  std::vector<double> window(fitted.window);
  std::copy_n(rest.begin(), std::min(rest.size(), window.size()), window.begin());
  if (tensor.dtype == DType::kInt16 && tensor.scale == 0) tensor.scale = 0x1p-15F;
  from_reals(window, tensor);
}

/// NumPy's own types, int64 and float64, are seldom a model's.
void convert(NpyArray& array, DType dtype, std::size_t memory_limit) {
  const TensorRef from = array.ref();
  const bool is_exact = !is_float(from.dtype);
  if (from.dtype == dtype || !has_reals(from) || !has_reals({dtype}) ||
      (!is_exact && (from.dtype != DType::kFloat64 || !is_float(dtype)))) {
    return;
  }
  const std::size_t count = element_count(from);
  check_memory("converting the array", count * (2 * sizeof(double) + size_of(dtype)), memory_limit);
  const std::vector<double> reals = to_reals(from);
  NpyArray to{dtype, array.shape, std::string(count * size_of(dtype), '\0')};
  from_reals(reals, {dtype, to.shape, std::as_writable_bytes(std::span(to.bytes))});
  const std::vector<double> held = is_exact ? to_reals(to.ref()) : std::vector<double>();
  for (std::size_t i = 0; i < held.size(); ++i) {
    if (held[i] == reals[i] && std::abs(reals[i]) < 0x1p53) continue;
    refuse("the array holds {} as {}, and the model's input is {}", reals[i], to_string(from.dtype),
           to_string(dtype));
  }
  array = std::move(to);
}

NpyArray fit_array(const InputTarget& target, std::string_view file) {
  check_memory("reading the array", 2 * file.size(), target.memory_limit);
  NpyArray array = parse_npy(file);
  if (array.shape.size() + 1 == target.shape.size() && target.shape[0] == 1) {
    array.shape.insert(array.shape.begin(), 1);
  }
  convert(array, target.declared.dtype, target.memory_limit);
  return array;
}

void write_number(double number, const MutableTensorRef& tensor) {
  const bool is_real = is_float(tensor.dtype) || tensor.scale != 0;
  const std::size_t size = size_of(tensor.dtype);
  if (tensor.bytes.empty()) return;
  const MutableTensorRef first{
      tensor.dtype, {}, tensor.bytes.first(size), tensor.scale, tensor.zero_point};
  from_reals({&number, 1}, first);
  if (!is_real && to_reals({first.dtype, {}, first.bytes}).front() != number) {
    refuse("the model's input is {}, which cannot hold that", to_string(tensor.dtype));
  }
  for (std::size_t i = size; i < tensor.bytes.size(); ++i) tensor.bytes[i] = tensor.bytes[i - size];
}

}  // namespace

bool InputTarget::is_open(std::size_t axis) const {
  return !is_shape_given && axis < declared.shape_signature.size() &&
         declared.shape_signature[axis] < 0 && declared.shape[axis] == 1;
}

Normalization InputTarget::normalization() const {
  constexpr double kHalfRange = 127.5;
  if (given_normalization.is_given()) return given_normalization;
  const bool is_wide = size_of(declared.dtype) > 1;
  // By TensorFlow Lite's convention, uint8 takes the pixels whatever the metadata says.
  const bool is_scaled =
      declared.dtype != DType::kUInt8 && declared.quantization.scales.size() == 1;
  if (own_normalization.is_given() && (is_wide || is_scaled)) return own_normalization;
  if (!is_wide) return {};
  if (takes_any_range) return {{kHalfRange}, {kHalfRange}};
  refuse(
      "the model takes {} pixels and does not say in which range; a wrong one gives wrong "
      "answers. Add one of\n"
      "  --yolo              for a YOLO detector\n"
      "  --pixels 0..1       usual for MediaPipe's segmenters\n"
      "  --pixels -1..1      usual for TensorFlow's MobileNets and Inception\n"
      "  --pixels 0..255     for models that rescale by themselves, as Keras's EfficientNet\n"
      "  --pixels imagenet   usual for PyTorch's classifiers\n"
      "or --mean and --std",
      to_string(declared.dtype));
}

Media InputTarget::read(const std::string& source) const {
  double number = 0;
  const auto [end, fault] = std::from_chars(source.data(), source.data() + source.size(), number);
  if (std::error_code unused;
      fault == std::errc() && *end == '\0' && !std::filesystem::exists(source, unused)) {
    return number;
  }
  std::string contents = read_file(source, INT_MAX, memory_limit);
  if (is_npy(contents)) return fit_array(*this, contents);
  if (is_picture(contents)) return fit_picture(*this, std::move(contents));
  if (is_wav(contents)) return fit_sound(*this, contents);
  refuse("the file is not JPEG, PNG, BMP, WAV or .npy");
}

void InputTarget::write(Execution& execution, const Media& media, std::size_t start) const {
  if (const auto* array = std::get_if<NpyArray>(&media)) {
    execution.set_input(index, array->ref());
  } else if (const auto* picture = std::get_if<FittedPicture>(&media)) {
    execution.resize_input(index, picture->shape);
    write_picture(*this, *picture, execution.input(index));
  } else if (const auto* sound = std::get_if<FittedSound>(&media)) {
    execution.resize_input(index, sound->shape);
    write_sound(*sound, start, execution.input(index));
  } else {
    write_number(std::get<double>(media), execution.input(index));
  }
}

void InputTarget::write_noise(Execution& execution, std::minstd_rand& random) const {
  const MutableTensorRef input = execution.input(index);
  if (input.dtype == DType::kInt8 || input.dtype == DType::kUInt8 || input.scale != 0) {
    std::ranges::generate(input.bytes, [&] { return static_cast<std::byte>(random()); });
  } else if (input.dtype == DType::kFloat32) {
    std::uniform_real_distribution<float> between(-1, 1);
    std::ranges::generate(input.as<float>(), [&] { return between(random); });
  } else if (is_float(input.dtype)) {
    std::vector<double> reals(element_count(input));
    std::uniform_real_distribution<double> between(-1, 1);
    std::ranges::generate(reals, [&] { return between(random); });
    from_reals(reals, input);
  }
}

}  // namespace neurun::cli
