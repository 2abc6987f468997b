#include "cli/reports/findings.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "cli/numbers.h"

namespace neurun::cli {
namespace {

std::string label_of(const std::optional<Labels>& labels, std::size_t index) {
  return labels ? std::string(labels->name(index)) : "";
}

bool scores_higher(const ScoredClass& a, const ScoredClass& b) {
  return is_lower(b.score, a.score);
}

bool is_class_index(double value) {
  return value >= 0 && value <= UINT32_MAX && value == std::floor(value);
}

std::vector<std::uint32_t> best_channels(const std::vector<double>& scores, std::size_t channels,
                                         bool planar) {
  std::vector<std::uint32_t> best(scores.size() / channels);
  for (std::size_t pixel = 0; pixel < best.size(); ++pixel) {
    const auto score = [&](std::size_t channel) {
      return scores[planar ? channel * best.size() + pixel : pixel * channels + channel];
    };
    for (std::uint32_t channel = 1; channel < channels; ++channel) {
      if (is_lower(score(best[pixel]), score(channel))) best[pixel] = channel;
    }
  }
  return best;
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

std::optional<std::vector<ScoredClass>> find_classes(const TensorRef& output, std::size_t most,
                                                     const std::optional<Labels>& labels) {
  const auto is_long = [](std::int64_t extent) { return extent > 1; };
  if (!has_reals(output) || output.bytes.empty() ||
      std::ranges::count_if(output.shape, is_long) != 1) {
    return std::nullopt;
  }
  std::vector<ScoredClass> classes;
  for (const double score : to_reals(output)) classes.push_back({classes.size(), "", score});
  if (labels && !labels->fit(classes.size())) return std::nullopt;
  std::ranges::stable_sort(classes, scores_higher);
  classes.resize(std::min(classes.size(), most));
  for (ScoredClass& best : classes) best.label = label_of(labels, best.index);
  return classes;
}

std::optional<std::vector<Detection>> find_detections(std::span<const TensorRef> outputs,
                                                      double threshold,
                                                      const std::optional<Labels>& labels) {
  std::array<std::vector<std::vector<double>>, 4> by_rank;
  for (const TensorRef& output : outputs) {
    const auto shape = output.shape;
    if (outputs.size() != 4 || !has_reals(output) || shape.empty() || shape.size() > 3 ||
        shape[0] != 1 || (shape.size() == 3 && shape[2] != 4)) {
      return std::nullopt;
    }
    by_rank[shape.size()].push_back(to_reals(output));
  }
  if (by_rank[1].size() != 1 || by_rank[2].size() != 2 || by_rank[3].size() != 1)
    return std::nullopt;
  const double count = by_rank[1][0][0];
  const std::vector<double>& boxes = by_rank[3][0];
  for (std::vector<double>& list : by_rank[2]) {
    if (list.size() * 4 != boxes.size() || !is_class_index(count)) return std::nullopt;
    list.resize(std::min(list.size(), static_cast<std::size_t>(count)));
  }
  // Converters differ in which of the two comes first.
  std::vector<double>& classes = by_rank[2][0];
  std::vector<double>& scores = by_rank[2][1];
  if (!std::ranges::all_of(classes, is_class_index) ||
      std::ranges::any_of(scores,
                          [](double score) { return score > 1 && is_class_index(score); })) {
    classes.swap(scores);
  }
  if (!std::ranges::all_of(classes, is_class_index)) return std::nullopt;

  // A detector never gives its background, but many lists of labels start with one.
  const std::size_t first =
      label_of(labels, 0) == "???" || label_of(labels, 0) == "background" ? 1 : 0;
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

std::optional<Mask> find_mask(const TensorRef& output, bool planar, double threshold,
                              const std::optional<Labels>& labels) {
  const auto shape = output.shape;
  if (!has_reals(output) || output.bytes.empty() || shape.size() < 3 || shape.size() > 4 ||
      shape[0] != 1)
    return std::nullopt;
  planar = planar && shape.size() == 4;
  Mask mask{static_cast<int>(shape[planar ? 2 : 1]), static_cast<int>(shape[planar ? 3 : 2])};
  const auto channels = static_cast<std::size_t>(shape.size() == 3 ? 1 : shape[planar ? 1 : 3]);
  if (mask.height < 2 || mask.width < 2) return std::nullopt;

  const std::vector<double> reals = to_reals(output);
  const bool is_foreground = channels == 1 && (output.scale != 0 || is_float(output.dtype));
  if (channels > 1) {
    if (labels && !labels->fit(channels)) return std::nullopt;
    mask.classes = best_channels(reals, channels, planar);
  } else if (is_foreground) {
    if (labels && labels->size() > 2) return std::nullopt;
    mask.classes = foreground(reals, threshold);
  } else {
    if (!std::ranges::all_of(reals, is_class_index)) return std::nullopt;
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
