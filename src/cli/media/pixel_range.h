#pragma once

#include <string_view>
#include <vector>

namespace neurun::cli {

/// How pixels of 0 to 255 become a model's numbers: (pixel - mean) / deviation. Each list is empty,
/// or has one number, or one for each channel.
struct Normalization {
  std::vector<double> mean;
  std::vector<double> deviation;

  [[nodiscard]] bool is_given() const { return !mean.empty() || !deviation.empty(); }
  /// With one number for each channel. Refuses lists that cannot be so.
  [[nodiscard]] Normalization for_channels(int channels) const;
};

struct PixelRange {
  std::string_view name;
  Normalization normalization;
};

/// Those that have names, narrowest first but for the last, which is torchvision's.
const std::vector<PixelRange>& pixel_ranges();

}  // namespace neurun::cli
