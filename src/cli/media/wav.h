// WAV files.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace neurun::cli {

/// One channel, from -1 to 1.
struct Sound {
  std::uint32_t rate = 0;
  std::vector<float> samples{};

  [[nodiscard]] Sound at_rate(std::uint32_t new_rate, std::size_t memory_limit) &&;
};

bool is_wav(std::string_view contents);
/// Averages the channels.
Sound parse_wav(std::string_view contents, std::size_t memory_limit);
/// In 16 bits. What is too loud is clipped.
std::string to_wav(const Sound& sound);

}  // namespace neurun::cli
