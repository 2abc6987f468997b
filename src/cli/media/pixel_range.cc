#include "cli/media/pixel_range.h"

#include <algorithm>
#include <cmath>

#include "cli/text.h"

namespace neurun::cli {
namespace {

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

}  // namespace

Normalization Normalization::for_channels(int channels) const {
  Normalization each{per_channel(mean, 0, channels, "mean"),
                     per_channel(deviation, 1, channels, "std")};
  if (std::ranges::count(each.deviation, 0.0) > 0) refuse("the std cannot be 0");
  return each;
}

const std::vector<PixelRange>& pixel_ranges() {
  static const std::vector<PixelRange> ranges{
      {"0..1", {{0}, {255}}},
      {"-1..1", {{127.5}, {127.5}}},
      {"0..255", {{0}, {1}}},
      {"imagenet", {{123.675, 116.28, 103.53}, {58.395, 57.12, 57.375}}}};
  return ranges;
}

}  // namespace neurun::cli
