#include "cli/reports/findings.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "cli/numbers.h"

namespace neurun::cli {
namespace {

bool scores_higher(const ScoredClass& a, const ScoredClass& b) {
  return is_lower(b.score, a.score);
}

std::vector<double> first_reals(const TensorRef& tensor, double count) {
  std::vector<double> reals = to_reals(tensor);
  reals.resize(std::min(reals.size(), static_cast<std::size_t>(count)));
  return reals;
}

/// The scores of all pixels, in either order of axes.
struct ScoreGrid {
  const std::vector<double>& scores;
  std::size_t channels;
  bool planar;

  [[nodiscard]] std::size_t pixels() const { return scores.size() / channels; }
  [[nodiscard]] double at(std::size_t pixel, std::size_t channel) const {
    return scores[planar ? channel * pixels() + pixel : pixel * channels + channel];
  }
};

std::vector<std::uint32_t> best_channels(const ScoreGrid& grid) {
  std::vector<std::uint32_t> best(grid.pixels());
  for (std::size_t pixel = 0; pixel < best.size(); ++pixel) {
    for (std::uint32_t channel = 1; channel < grid.channels; ++channel) {
      if (grid.at(pixel, best[pixel]) < grid.at(pixel, channel)) best[pixel] = channel;
    }
  }
  return best;
}

bool are_probabilities(const ScoreGrid& grid) {
  for (std::size_t pixel = 0; pixel < grid.pixels(); ++pixel) {
    double sum = 0;
    for (std::size_t channel = 0; channel < grid.channels; ++channel)
      sum += grid.at(pixel, channel);
    if (std::abs(sum - 1) > 0.1) return false;
  }
  return true;
}

/// Whether the mask is the picture, or the picture shrunk alike along both axes.
bool covers(const Mask& mask, const PictureLayout& picture) {
  const auto spans = [](int cells, int pixels) { return cells >= 2 && cells <= pixels; };
  // Each extent may have been rounded by a cell.
  const std::int64_t skew =
      std::int64_t{mask.height} * picture.width - std::int64_t{mask.width} * picture.height;
  return spans(mask.height, picture.height) && spans(mask.width, picture.width) &&
         std::abs(skew) <= std::max(picture.width, picture.height);
}

/// Without labels, scores must not look like something else that has a picture's shape.
bool is_likely_mask(const ScoreGrid& grid, const Mask& mask, const PictureLayout& picture) {
  const auto [least, most] = std::ranges::minmax(grid.scores);
  // Depths and brightnesses pass 1 as logits do, but are never negative.
  if (grid.channels == 1) return least < 0 || most <= 1.01;
  const bool may_be_colours = grid.channels == 3;
  const bool may_be_detectors_cells = picture.height > 16 * mask.height;
  return (!may_be_colours && !may_be_detectors_cells) || are_probabilities(grid);
}

/// Scores that leave the range of probabilities are logits.
std::vector<std::uint32_t> foreground(const std::vector<double>& scores, double threshold) {
  const auto [least, most] = std::ranges::minmax(scores);
  if (least < -0.01 || most > 1.01) threshold = std::log(threshold / (1 - threshold));
  std::vector<std::uint32_t> classes(scores.size());
  std::ranges::transform(scores, classes.begin(), [&](double score) { return score >= threshold; });
  return classes;
}

std::vector<ScoredClass> shares_of(const std::vector<std::uint32_t>& classes) {
  std::map<std::uint32_t, double> counts;
  for (const std::uint32_t index : classes) ++counts[index];
  std::vector<ScoredClass> shares;
  shares.reserve(counts.size());
  for (const auto& [index, count] : counts) {
    shares.push_back({index, "", count / static_cast<double>(classes.size())});
  }
  std::ranges::stable_sort(shares, scores_higher);
  return shares;
}

}  // namespace

std::string label_of(const std::optional<Labels>& labels, std::size_t index) {
  return labels ? std::string(labels->name(index)) : "";
}

std::optional<std::vector<ScoredClass>> find_classes(const TensorRef& output, std::size_t most,
                                                     const std::optional<Labels>& labels) {
  const auto is_long = [](std::int64_t extent) { return extent > 1; };
  if (!has_reals(output) || output.bytes.empty() ||
      std::ranges::count_if(output.shape, is_long) != 1) {
    return std::nullopt;
  }
  // [1,N,1] is a score for each of N boxes or moments, while [1,N,1,1] is NCHW.
  if (!labels && output.shape.size() == 3 && output.shape.back() == 1) return std::nullopt;
  const std::vector<double> scores = to_reals(output);
  if (labels && !labels->fit(scores.size())) return std::nullopt;
  std::vector<std::size_t> order(scores.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(
      order, [&](std::size_t a, std::size_t b) { return is_lower(scores[b], scores[a]); });
  order.resize(std::min(order.size(), most));
  std::vector<ScoredClass> classes;
  classes.reserve(order.size());
  for (const std::size_t index : order)
    classes.push_back({index, label_of(labels, index), scores[index]});
  return classes;
}

std::optional<DetectorOutputs> find_detector_outputs(std::span<const TensorRef> outputs) {
  std::array<std::vector<std::size_t>, 4> by_rank;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const auto shape = outputs[i].shape;
    if (outputs.size() != 4 || !has_reals(outputs[i]) || shape.empty() || shape.size() > 3 ||
        shape[0] != 1 || (shape.size() == 3 && shape[2] != 4)) {
      return std::nullopt;
    }
    by_rank[shape.size()].push_back(i);
  }
  if (by_rank[1].size() != 1 || by_rank[2].size() != 2 || by_rank[3].size() != 1)
    return std::nullopt;
  DetectorOutputs places{by_rank[3][0], by_rank[2][0], by_rank[2][1], by_rank[1][0]};
  const double count = to_reals(outputs[places[3]])[0];
  if (!is_class_index(count)) return std::nullopt;
  // Converters differ in which of classes and scores comes first.
  if (!std::ranges::all_of(first_reals(outputs[places[1]], count), is_class_index) ||
      std::ranges::any_of(first_reals(outputs[places[2]], count),
                          [](double score) { return score > 1 && is_class_index(score); })) {
    std::swap(places[1], places[2]);
  }
  return places;
}

std::optional<std::vector<Detection>> find_detections(std::span<const TensorRef> outputs,
                                                      const DetectorOutputs& places,
                                                      double threshold,
                                                      const std::optional<Labels>& labels) {
  const std::vector<double> boxes = to_reals(outputs[places[0]]);
  const std::vector<double> count = to_reals(outputs[places[3]]);
  if (count.size() != 1 || !is_class_index(count[0])) return std::nullopt;
  const std::vector<double> classes = first_reals(outputs[places[1]], count[0]);
  const std::vector<double> scores = first_reals(outputs[places[2]], count[0]);
  if (classes.size() != scores.size() || boxes.size() < 4 * scores.size() ||
      !std::ranges::all_of(classes, is_class_index)) {
    return std::nullopt;
  }

  // A detector never gives its background, but many lists of labels start with one.
  const std::size_t first = labels && labels->starts_with_background() ? 1 : 0;
  std::vector<Detection> found;
  for (std::size_t i = 0; i < scores.size(); ++i) {
    const auto index = static_cast<std::size_t>(classes[i]);
    if (is_lower(scores[i], threshold)) continue;
    found.push_back({{index, label_of(labels, first + index), scores[i]},
                     {boxes[4 * i], boxes[4 * i + 1], boxes[4 * i + 2], boxes[4 * i + 3]}});
  }
  std::ranges::stable_sort(found, scores_higher, &Detection::what);
  return found;
}

std::optional<Mask> find_mask(const TensorRef& output, const PictureLayout& picture,
                              double threshold, const std::optional<Labels>& labels) {
  const auto shape = output.shape;
  if (!has_reals(output) || output.bytes.empty() || shape.size() < 3 || shape.size() > 4 ||
      shape[0] != 1)
    return std::nullopt;
  const bool planar = picture.planar && shape.size() == 4;
  const auto sides = shape.subspan(planar ? 2 : 1);
  Mask mask{static_cast<int>(sides[0]), static_cast<int>(sides[1])};
  const std::size_t channels =
      element_count(output) / static_cast<std::size_t>(sides[0] * sides[1]);
  if (!covers(mask, picture)) return std::nullopt;
  const std::vector<double> reals = to_reals(output);
  if (std::ranges::any_of(reals, [](double real) { return std::isnan(real); })) return std::nullopt;

  const ScoreGrid grid{reals, channels, planar};
  // Some converters cast the classes to floats, which only labels can tell.
  const bool names_many = labels && labels->size() > 2;
  const bool are_scores =
      channels > 1 || output.scale != 0 || (is_float(output.dtype) && !names_many);
  const bool is_foreground = are_scores && channels == 1;
  if (are_scores && !labels && !is_likely_mask(grid, mask, picture)) return std::nullopt;
  if (channels > 1) {
    if (labels && !labels->fit(channels)) return std::nullopt;
    mask.classes = best_channels(grid);
  } else if (is_foreground) {
    if (names_many) return std::nullopt;
    mask.classes = foreground(reals, threshold);
  } else {
    if (!std::ranges::all_of(reals, is_class_index)) return std::nullopt;
    if (labels && std::ranges::max(reals) >= static_cast<double>(labels->size()))
      return std::nullopt;
    mask.classes.assign(reals.begin(), reals.end());
  }
  mask.shares = shares_of(mask.classes);
  const bool names_only_foreground = is_foreground && labels && labels->size() == 1;
  for (ScoredClass& share : mask.shares) {
    share.label = label_of(labels, names_only_foreground ? 1 - share.index : share.index);
  }
  return mask;
}

}  // namespace neurun::cli
