// WAV files.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace neurun::cli {

/// One channel, from -1 to 1.
struct Sound {
  std::uint32_t rate = 0;
  std::vector<float> samples{};

  /// How many samples it has at another rate.
  [[nodiscard]] std::size_t length_at(std::uint32_t new_rate) const {
    return samples.size() * new_rate / rate;
  }
  /// The first `count` samples at another rate. Silence follows its end.
  [[nodiscard]] std::vector<double> resampled(std::uint32_t new_rate, std::size_t count) const;
};

bool is_wav(std::string_view contents);
/// Averages the channels.
Sound parse_wav(std::string_view contents, std::size_t memory_limit);

}  // namespace neurun::cli
