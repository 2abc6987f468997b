#include "cli/reports/yolo.h"

#include <algorithm>
#include <cmath>

#include "cli/numbers.h"

namespace neurun::cli {
namespace {

/// A row has a box, then its scores, then any points of a pose or coefficients of a mask.
enum class RowForm : std::uint8_t {
  kScores,      ///< v8 and later: centre and size, and a score for each class.
  kObjectness,  ///< v5 and v7: the same, with a factor of all the scores before them.
  kChosen,      ///< v10, v26, and exports that suppress: corners, one score, and its class.
};

struct Head {
  RowForm form;
  std::size_t rows;
  std::size_t columns;
  std::size_t extras;
  bool is_transposed;
  std::vector<double> numbers{};

  [[nodiscard]] double at(std::size_t row, std::size_t column) const {
    return numbers[is_transposed ? column * rows + row : row * columns + column];
  }
  [[nodiscard]] double extra(std::size_t row, std::size_t index) const {
    return at(row, columns - extras + index);
  }
  [[nodiscard]] std::size_t first_score() const { return form == RowForm::kObjectness ? 5 : 4; }
  [[nodiscard]] std::size_t classes() const { return columns - extras - first_score(); }
};

/// The grids from which a segmenter mixes each object's mask.
struct Prototypes {
  std::size_t place;
  PictureLayout layout;
};

struct Candidate {
  std::size_t row;
  std::size_t index;
  double score;
  /// Left, top, right and bottom, in the input's pixels.
  std::array<double, 4> edges{};
};

/// Whether there are that many cells in grids from a stride of 4 or 8 up to one of 32 or 64.
bool is_cell_count(std::size_t count, const PictureLayout& picture) {
  for (const int finest : {4, 8}) {
    std::size_t cells = 0;
    for (int stride = finest; stride <= 64; stride *= 2) {
      cells += static_cast<std::size_t>(picture.height / stride) *
               static_cast<std::size_t>(picture.width / stride);
      if (stride >= 32 && cells == count) return true;
    }
  }
  return false;
}

std::optional<Head> head_of(const TensorRef& output, std::size_t extras,
                            const YoloSettings& settings) {
  if (output.shape.size() != 3 || output.shape[0] != 1 || !has_reals(output) ||
      output.bytes.empty())
    return std::nullopt;
  const auto outer = static_cast<std::size_t>(output.shape[1]);
  const auto inner = static_cast<std::size_t>(output.shape[2]);
  const PictureLayout& picture = settings.picture;
  Head head{RowForm::kScores, outer, inner, extras, false};
  if (outer % 3 == 0 && is_cell_count(outer / 3, picture)) {
    head.form = RowForm::kObjectness;
  } else if (inner == 6 + extras && !is_cell_count(outer, picture)) {
    head.form = RowForm::kChosen;
  } else if (!is_cell_count(outer, picture)) {
    head = {RowForm::kScores, inner, outer, extras, true};
    // Custom grids have other counts, so the classes must tell.
    if (!is_cell_count(inner, picture) && !settings.labels) return std::nullopt;
  }
  if (head.columns <= extras + head.first_score()) return std::nullopt;
  if (head.form != RowForm::kChosen && settings.labels && !settings.labels->fit(head.classes()))
    return std::nullopt;
  head.numbers = to_reals(output);
  return head;
}

std::optional<Prototypes> find_prototypes(std::span<const TensorRef> outputs,
                                          const PictureLayout& picture) {
  for (std::size_t place = 0; place < outputs.size(); ++place) {
    const auto shape = outputs[place].shape;
    if (shape.size() != 4 || shape[0] != 1 || !has_reals(outputs[place]) ||
        !std::ranges::all_of(shape, is_side))
      continue;
    const auto extent = [&](std::size_t axis) { return static_cast<int>(shape[axis]); };
    const PictureLayout grid = picture.planar ? PictureLayout{extent(2), extent(3), extent(1), true}
                                              : PictureLayout{extent(1), extent(2), extent(3)};
    if (grid.height < picture.height) return Prototypes{place, grid};
  }
  return std::nullopt;
}

/// Each row's best class, if it scores enough.
std::vector<Candidate> candidates_of(const Head& head, double threshold) {
  std::vector<Candidate> found(head.rows);
  for (std::size_t row = 0; row < head.rows; ++row)
    found[row] = {row, 0, head.at(row, head.first_score())};
  const auto try_class = [&](Candidate& best, std::size_t index) {
    const double score = head.at(best.row, head.first_score() + index);
    if (score > best.score) best = {best.row, index, score};
  };
  if (head.form == RowForm::kChosen) {
    std::erase_if(found,
                  [&](const Candidate& each) { return !is_class_index(head.at(each.row, 5)); });
    for (Candidate& each : found) each.index = static_cast<std::size_t>(head.at(each.row, 5));
  } else if (head.form == RowForm::kScores) {
    for (std::size_t index = 1; index < head.classes(); ++index) {
      for (Candidate& each : found) try_class(each, index);
    }
  } else {
    std::erase_if(found,
                  [&](const Candidate& each) { return is_lower(head.at(each.row, 4), threshold); });
    for (Candidate& each : found) {
      for (std::size_t index = 1; index < head.classes(); ++index) try_class(each, index);
      each.score *= head.at(each.row, 4);
    }
  }
  std::erase_if(found, [&](const Candidate& each) {
    return is_lower(each.score, threshold) || each.score <= 0;
  });
  std::ranges::stable_sort(found, std::greater(), &Candidate::score);
  return found;
}

/// What turns an x and a y into pixels. Most .tflite exports give shares of the input instead.
std::array<double, 2> units_of(const Head& head, const PictureLayout& picture) {
  const std::size_t first = head.form == RowForm::kChosen ? 2 : 0;
  for (std::size_t row = 0; row < head.rows; ++row) {
    if (head.at(row, first) > 2 || head.at(row, first + 1) > 2) return {1, 1};
  }
  return {static_cast<double>(picture.width), static_cast<double>(picture.height)};
}

std::array<double, 4> edges_of(const Head& head, std::size_t row, std::array<double, 2> units) {
  std::array<double, 4> edges{};
  for (std::size_t axis = 0; axis < 2; ++axis) {
    const double first = head.at(row, axis) * units[axis];
    const double second = head.at(row, axis + 2) * units[axis];
    edges[axis] = head.form == RowForm::kChosen ? first : first - second / 2;
    edges[axis + 2] = head.form == RowForm::kChosen ? second : first + second / 2;
  }
  return edges;
}

/// Their intersection over their union.
double overlap_of(const std::array<double, 4>& a, const std::array<double, 4>& b) {
  const auto area = [](const std::array<double, 4>& edges) {
    return std::max(edges[2] - edges[0], 0.0) * std::max(edges[3] - edges[1], 0.0);
  };
  const double shared = area(
      {std::max(a[0], b[0]), std::max(a[1], b[1]), std::min(a[2], b[2]), std::min(a[3], b[3])});
  return shared > 0 ? shared / (area(a) + area(b) - shared) : 0;
}

std::vector<Candidate> suppressed(const Head& head, std::array<double, 2> units,
                                  const YoloSettings& settings) {
  double most_overlap = head.form == RowForm::kObjectness ? 0.45 : 0.7;
  if (head.form == RowForm::kChosen) most_overlap = 1;
  std::vector<Candidate> kept;
  for (Candidate& next : candidates_of(head, settings.threshold)) {
    if (kept.size() == settings.most) break;
    next.edges = edges_of(head, next.row, units);
    const auto hides = [&](const Candidate& better) {
      return better.index == next.index &&
             overlap_of(better.edges, next.edges) > settings.overlap.value_or(most_overlap);
    };
    const auto is_finite = [](double edge) { return std::isfinite(edge); };
    if (std::ranges::all_of(next.edges, is_finite) && std::ranges::none_of(kept, hides))
      kept.push_back(next);
  }
  return kept;
}

Detection detection_of(const Head& head, const Candidate& found, std::array<double, 2> units,
                       const YoloSettings& settings) {
  const Area& content = settings.picture.content;
  const auto across = [&](double x) {
    return std::clamp((x - content.left) / content.width, 0.0, 1.0);
  };
  const auto down = [&](double y) {
    return std::clamp((y - content.top) / content.height, 0.0, 1.0);
  };
  const auto [left, top, right, bottom] = found.edges;
  Detection detection{{found.index, label_of(settings.labels, found.index), found.score},
                      {down(top), across(left), down(bottom), across(right)}};
  const auto size = static_cast<std::size_t>(settings.description.keypoints[1]);
  for (std::size_t at = 0; size >= 2 && at + size <= head.extras; at += size) {
    detection.keypoints.push_back({across(head.extra(found.row, at) * units[0]),
                                   down(head.extra(found.row, at + 1) * units[1]),
                                   size > 2 ? head.extra(found.row, at + 2) : 1});
  }
  return detection;
}

/// Paints an object's pixels within its box, where the mix of the prototypes is positive.
void paint(Mask& mask, const Head& head, const Candidate& found,
           const std::vector<double>& prototypes, const PictureLayout& grid,
           const PictureLayout& picture) {
  std::vector<double> mixed(prototypes.size() / head.extras);
  for (std::size_t cell = 0; cell < mixed.size(); ++cell) {
    for (std::size_t i = 0; i < head.extras; ++i)
      mixed[cell] += head.extra(found.row, i) * prototypes[grid.at(cell, i)];
  }
  // Bilinearly, along one axis.
  const auto between = [](int pixel, int pixels, int cells, auto&& at_cell) {
    const double place = std::clamp((pixel + 0.5) * cells / pixels - 0.5, 0.0, cells - 1.0);
    const auto before = static_cast<int>(place);
    return std::lerp(at_cell(before), at_cell(std::min(before + 1, cells - 1)), place - before);
  };
  const auto [left, top, right, bottom] = found.edges;
  auto painted = mask.classes.begin();
  for (int y = picture.content.top; y < picture.content.top + mask.height; ++y) {
    for (int x = picture.content.left; x < picture.content.left + mask.width; ++x, ++painted) {
      if (*painted != 0 || x < left || x >= right || y < top || y >= bottom) continue;
      const double logit = between(y, picture.height, grid.height, [&](std::int64_t row) {
        return between(x, picture.width, grid.width, [&](int column) {
          return mixed[static_cast<std::size_t>(row * grid.width + column)];
        });
      });
      if (logit > 0) *painted = static_cast<std::uint32_t>(found.index) + 1;
    }
  }
}

YoloResult decode(const Head& head, std::span<const TensorRef> outputs,
                  const std::optional<Prototypes>& prototypes, const YoloSettings& settings) {
  const std::array<double, 2> units = units_of(head, settings.picture);
  const std::vector<Candidate> kept = suppressed(head, units, settings);
  YoloResult result;
  for (const Candidate& found : kept)
    result.detections.push_back(detection_of(head, found, units, settings));
  if (prototypes) result.places.push_back(prototypes->place);
  if (prototypes && settings.wants_mask) {
    const Area& content = settings.picture.content;
    Mask& mask = result.mask.emplace(Mask{content.height, content.width});
    mask.classes.resize(static_cast<std::size_t>(mask.height) *
                        static_cast<std::size_t>(mask.width));
    const std::vector<double> grids = to_reals(outputs[prototypes->place]);
    for (const Candidate& found : kept)
      paint(mask, head, found, grids, prototypes->layout, settings.picture);
  }
  return result;
}

}  // namespace

std::optional<YoloResult> find_yolo(std::span<const TensorRef> outputs,
                                    const YoloSettings& settings) {
  // YOLOv5's segmenters do not name their task.
  const bool may_segment =
      settings.description.task == YoloDescription::Task::kSegment || outputs.size() == 2;
  const auto prototypes = may_segment ? find_prototypes(outputs, settings.picture) : std::nullopt;
  const auto [points, point_size] = settings.description.keypoints;
  const auto extras =
      static_cast<std::size_t>(prototypes ? prototypes->layout.channels : points * point_size);
  for (std::size_t place = 0; place < outputs.size(); ++place) {
    if (const std::optional<Head> head = head_of(outputs[place], extras, settings)) {
      YoloResult result = decode(*head, outputs, prototypes, settings);
      result.places.push_back(place);
      return result;
    }
  }
  return std::nullopt;
}

}  // namespace neurun::cli
