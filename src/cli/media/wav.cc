#include "cli/media/wav.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>
#include <optional>

#include "cli/media/files.h"

namespace neurun::cli {
namespace {

struct WavFormat {
  bool is_float;
  std::size_t channels;
  std::size_t sample_bytes;
  std::uint32_t rate;
};

WavFormat parse_wav_format(std::string_view chunk) {
  constexpr std::uint64_t kIntegers = 1;
  constexpr std::uint64_t kFloats = 3;
  constexpr std::uint64_t kExtensible = 0xFFFE;
  const auto field = [&](std::size_t at, std::size_t size) {
    if (at + size > chunk.size()) refuse("the WAV file's format is cut short");
    return little_endian(chunk.substr(at, size));
  };
  const std::uint64_t encoding = field(field(0, 2) == kExtensible ? 24 : 0, 2);
  const std::size_t bytes = (field(14, 2) + 7) / 8;
  const bool is_plain = (encoding == kIntegers && bytes >= 1 && bytes <= 4) ||
                        (encoding == kFloats && (bytes == 4 || bytes == 8));
  if (!is_plain) {
    refuse("the WAV file has encoding {} with {} bits; only plain integers and floats are read",
           encoding, field(14, 2));
  }
  if (field(2, 2) == 0 || field(4, 4) < 1'000 || field(4, 4) > 1'000'000) {
    refuse("the WAV file claims {} at {} Hz", counted(field(2, 2), "channel"), field(4, 4));
  }
  return {encoding == kFloats, field(2, 2), bytes, static_cast<std::uint32_t>(field(4, 4))};
}

double decode_sample(std::string_view bytes, bool is_float) {
  const std::uint64_t bits = little_endian(bytes);
  if (is_float) {
    return bytes.size() == 8 ? std::bit_cast<double>(bits)
                             : std::bit_cast<float>(static_cast<std::uint32_t>(bits));
  }
  if (bytes.size() == 1) return static_cast<double>(bits) / 128 - 1;
  return static_cast<double>(static_cast<std::int64_t>(bits << (64 - 8 * bytes.size()))) * 0x1p-63;
}

Sound decode_samples(std::string_view data, const WavFormat& format, std::size_t memory_limit) {
  const std::size_t count = data.size() / (format.channels * format.sample_bytes);
  check_memory("decoding the sound", count * sizeof(float), memory_limit);
  Sound sound{format.rate};
  sound.samples.reserve(count);
  while (data.size() >= format.channels * format.sample_bytes) {
    double sum = 0;
    for (std::size_t i = 0; i < format.channels; ++i, data.remove_prefix(format.sample_bytes)) {
      sum += decode_sample(data.substr(0, format.sample_bytes), format.is_float);
    }
    sound.samples.push_back(static_cast<float>(sum / static_cast<double>(format.channels)));
  }
  if (sound.samples.empty()) refuse("the WAV file has no samples");
  return sound;
}

/// A sinc under a Hann window, `kLobes` wide on each side.
constexpr double kLobes = 16;
constexpr double kStepsPerLobe = 512;
std::vector<double> low_pass_table() {
  std::vector<double> table(static_cast<std::size_t>(kLobes * kStepsPerLobe) + 2, 1);
  for (std::size_t i = 1; i < table.size(); ++i) {
    const double angle = std::numbers::pi * static_cast<double>(i) / kStepsPerLobe;
    table[i] = std::sin(angle) / angle * (0.5 + 0.5 * std::cos(angle / kLobes));
  }
  return table;
}

}  // namespace

Sound Sound::at_rate(std::uint32_t new_rate, std::size_t memory_limit) && {
  if (new_rate == rate) return std::move(*this);
  const std::size_t count = std::max<std::size_t>(samples.size() * new_rate / rate, 1);
  check_memory("converting the sound", count * sizeof(float), memory_limit);
  Sound result{new_rate, std::vector<float>(count)};
  const std::vector<double> table = low_pass_table();
  const double step = static_cast<double>(rate) / new_rate;
  const double stretch = std::max(step, 1.0);
  const double steps_per_sample = kStepsPerLobe / stretch;
  for (std::size_t i = 0; i < count; ++i) {
    const double centre = static_cast<double>(i) * step;
    const auto first =
        static_cast<std::int64_t>(std::max(std::ceil(centre - kLobes * stretch), 0.0));
    const auto end =
        std::min(static_cast<std::int64_t>(centre + kLobes * stretch) + 1, std::ssize(samples));
    double sum = 0;
    for (std::int64_t tap = first; tap < end; ++tap) {
      const double place = std::abs(static_cast<double>(tap) - centre) * steps_per_sample;
      const auto below = static_cast<std::int64_t>(place);
      const double* near = table.data() + below;
      sum += samples[static_cast<std::size_t>(tap)] *
             (near[0] + (near[1] - near[0]) * (place - static_cast<double>(below)));
    }
    result.samples[i] = static_cast<float>(sum / stretch);
  }
  return result;
}

bool is_wav(std::string_view contents) {
  return contents.size() >= 12 && contents.starts_with("RIFF") && contents.substr(8, 4) == "WAVE";
}

Sound parse_wav(std::string_view contents, std::size_t memory_limit) {
  // A recorder that writes to a pipe cannot go back for the size, and leaves zero or a huge one.
  constexpr std::size_t kUnknownSize = 0x7FFF'0000;
  std::optional<WavFormat> format;
  for (std::size_t at = 12; at + 8 <= contents.size();) {
    const std::string_view name = contents.substr(at, 4);
    const std::size_t size = little_endian(contents.substr(at + 4, 4));
    const std::string_view rest = contents.substr(at + 8);
    if (name == "fmt ") format = parse_wav_format(rest.substr(0, size));
    if (name == "data") {
      if (!format) refuse("the WAV file has no format before its samples");
      if (size == 0 || size >= kUnknownSize) return decode_samples(rest, *format, memory_limit);
      if (size <= rest.size()) return decode_samples(rest.substr(0, size), *format, memory_limit);
    }
    at += 8 + size + size % 2;
  }
  refuse("the WAV file is cut short");
}

std::string to_wav(const Sound& sound) {
  const auto word = [](std::uint64_t number) { return to_little_endian(number, 4); };
  const auto half = [](std::uint64_t number) { return to_little_endian(number, 2); };
  const std::string format = half(1) + half(1) + word(sound.rate) +
                             word(sound.rate * std::uint64_t{2}) + half(2) + half(16);
  const std::size_t size = 2 * sound.samples.size();
  const std::string head = "WAVEfmt " + word(format.size()) + format + "data" + word(size);
  if (head.size() + size > UINT32_MAX)
    refuse("a WAV file cannot hold {} samples", sound.samples.size());
  std::string file = "RIFF" + word(head.size() + size) + head;
  for (const float sample : sound.samples) {
    file += half(static_cast<std::uint64_t>(
        std::lround(std::clamp(sample * 0x1p15F, -0x1p15F, 0x1p15F - 1))));
  }
  return file;
}

}  // namespace neurun::cli
