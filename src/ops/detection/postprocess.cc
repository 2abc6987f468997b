// A detector has thousands of boxes and reports a few. So nothing here sorts them all, and only the
// boxes that come up for a decision are dequantized and decoded.
#include "ops/detection/postprocess.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>

#include "base/error.h"
#include "ops/detection/boxes.h"

namespace neurun::core::ops {
namespace {

/// NaN counts as the lowest value.
template <class T>
T largest_of(std::span<const T> values) {
  // The compiler's own vector type, since it does not find these loops by itself.
  using Block [[gnu::vector_size(16)]] = T;
  constexpr std::size_t kLanes = sizeof(Block) / sizeof(T);
  const auto larger = [](auto best, auto value) { return value > best ? value : best; };
  T best = std::numeric_limits<T>::lowest();
  if (values.size() < kLanes) return std::accumulate(values.begin(), values.end(), best, larger);
  Block lanes = Block{} + best;
  for (std::size_t i = 0; i < values.size(); i += kLanes) {
    Block block;  // The last one overlaps the one before.
    std::memcpy(&block, values.data() + std::min(i, values.size() - kLanes), sizeof block);
    lanes = larger(lanes, block);
  }
  for (std::size_t lane = 0; lane < kLanes; ++lane) best = larger(best, T{lanes[lane]});
  return best;
}

/// Real values, of which 8-bit ones are dequantized only when they are read.
class LazyReals {
 public:
  explicit LazyReals(TensorView tensor)
      : tensor_(tensor), floats_(is_8_bit(tensor.dtype()) ? Floats() : Floats(tensor)) {}

  [[nodiscard]] float operator[](std::size_t index) const {
    if (!floats_.empty()) return floats_[index];
    return real(is_signed() ? pointer<std::int8_t>()[index] : pointer<std::uint8_t>()[index]);
  }

  [[nodiscard]] float largest(std::size_t first, std::size_t count) const {
    if (!floats_.empty()) return largest_of(floats_.all().subspan(first, count));
    return real(is_signed() ? largest_of(std::span(pointer<std::int8_t>() + first, count))
                            : largest_of(std::span(pointer<std::uint8_t>() + first, count)));
  }

 private:
  [[nodiscard]] bool is_signed() const { return tensor_.dtype() == DType::kInt8; }
  template <class T>
  [[nodiscard]] const T* pointer() const {
    return reinterpret_cast<const T*>(tensor_.data());
  }
  [[nodiscard]] float real(std::int32_t stored) const {
    return static_cast<float>(stored - tensor_.quant().zero_point) * tensor_.quant().scale;
  }

  TensorView tensor_;
  Floats floats_;
};

/// The four outputs, as far as they are filled.
struct Detections {
  std::vector<float> scores;
  std::vector<float> corners;
  std::vector<float> labels;
  std::vector<float> counts;

  void pad_to(std::size_t entries) {
    scores.resize(entries);
    corners.resize(entries * Box::kCoordinates);
    labels.resize(entries);
  }
};

class Detector {
 public:
  Detector(const DetectionPostProcess& op, const EvalContext& context)
      : op_(op),
        scores_(context.input(0)),
        encodings_(context.input(1)),
        anchors_(context.input(2)),
        boxes_(context.input(0).shape()[1]),
        columns_(context.input(0).shape()[2]),
        classes_(op.classes ? *op.classes : columns_ - 1),
        encoding_width_(context.input(1).shape()[2]) {}

  void detect(std::size_t image, Detections& found) const {
    const std::size_t count =
        op_.limit_per_class ? detect_by_class(image, found) : detect_by_box(image, found);
    found.counts.push_back(static_cast<float>(count));
  }

 private:
  [[nodiscard]] std::size_t first_score(std::size_t image, std::size_t box) const {
    return (image * boxes_ + box + 1) * columns_ - classes_;
  }

  [[nodiscard]] Box decode(std::size_t image, std::size_t box) const {
    const auto anchor = [&](std::size_t k) {
      return double{anchors_[box * Box::kCoordinates + k]};
    };
    const auto change = [&](std::size_t k) {
      return double{encodings_[(image * boxes_ + box) * encoding_width_ + k]} / op_.scales[k];
    };
    const auto y = static_cast<float>(change(0) * anchor(2) + anchor(0));
    const auto x = static_cast<float>(change(1) * anchor(3) + anchor(1));
    const auto half_height = static_cast<float>(std::exp(change(2)) * anchor(2) / 2);
    const auto half_width = static_cast<float>(std::exp(change(3)) * anchor(3) / 2);
    return {y - half_height, x - half_width, y + half_height, x + half_width};
  }

  /// Adds `box` to `rivals` unless one of them suppresses it.
  bool admit(const Box& box, std::vector<Box>& rivals) const {
    const auto suppresses = [&](const Box& rival) {
      return overlap(box, rival) > op_.overlap_threshold;
    };
    if (std::ranges::any_of(rivals, suppresses)) return false;
    rivals.push_back(box);
    return true;
  }

  void report(float score, const Box& box, std::size_t label, Detections& found) const {
    found.scores.push_back(score);
    box.append_to(found.corners);
    found.labels.push_back(static_cast<float>(label) + static_cast<float>(op_.first_label));
  }

  /// Each box that has a score that counts, with its best one.
  [[nodiscard]] std::vector<Candidate> promising_boxes(std::size_t image) const {
    std::vector<Candidate> candidates;
    candidates.reserve(boxes_);
    for (std::size_t box = 0; box < boxes_; ++box) {
      const float score = scores_.largest(first_score(image, box), classes_);
      if (score >= op_.score_threshold) candidates.push_back({score, box});
    }
    return candidates;
  }

  std::size_t detect_by_box(std::size_t image, Detections& found) const {
    const std::size_t start = found.scores.size();
    BestFirst queue(promising_boxes(image));
    std::vector<Box> kept;
    std::vector<Candidate> labels;
    while (!queue.empty() && std::ssize(kept) < op_.limit) {
      const std::size_t box = queue.take().index;
      if (!admit(decode(image, box), kept)) continue;
      labels.clear();
      for (std::size_t label = 0; label < classes_; ++label) {
        const float score = scores_[first_score(image, box) + label];
        if (!std::isnan(score)) labels.push_back({score, label});
      }
      keep_best(labels, op_.classes_per_box);
      for (const auto [score, label] : labels) report(score, kept.back(), label, found);
      if (op_.group_by_box) found.pad_to(start + kept.size() * op_.classes_per_box);
    }
    return op_.group_by_box ? kept.size() : found.scores.size() - start;
  }

  /// Moves the scores of boxes to `queue`, until none is left that could come next there.
  void open_boxes(std::size_t image, BestFirst& boxes, BestFirst& queue) const {
    while (!boxes.empty() && (queue.empty() || boxes.best_score() >= queue.best_score())) {
      const std::size_t box = boxes.take().index;
      for (std::size_t label = 0; label < classes_; ++label) {
        const float score = scores_[first_score(image, box) + label];
        if (score >= op_.score_threshold) queue.add({score, label * boxes_ + box});
      }
    }
  }

  /// One pass over all classes, best first, chooses what a pass for each and a merge would.
  std::size_t detect_by_class(std::size_t image, Detections& found) const {
    BestFirst boxes(promising_boxes(image));
    BestFirst queue({});
    std::vector<std::vector<Box>> kept(boxes.empty() ? 0 : classes_);
    std::int32_t count = 0;
    while (count < op_.limit) {
      open_boxes(image, boxes, queue);
      if (queue.empty()) break;
      const auto [score, index] = queue.take();
      std::vector<Box>& rivals = kept[index / boxes_];
      if (std::ssize(rivals) >= op_.limit_per_class) continue;
      if (!admit(decode(image, index % boxes_), rivals)) continue;
      report(score, rivals.back(), index / boxes_, found);
      ++count;
    }
    return count;
  }

  const DetectionPostProcess& op_;
  LazyReals scores_;
  LazyReals encodings_;
  LazyReals anchors_;
  std::size_t boxes_;
  std::size_t columns_;
  std::size_t classes_;
  std::size_t encoding_width_;
};

}  // namespace

void DetectionPostProcess::infer(InferContext& context) const {
  context.expect_inputs(3);
  context.expect_outputs(4);
  expect_reals(context, {0, 1, 2}, 2);
  context.expect_output_dtype(2, {DType::kFloat32, DType::kInt32});
  context.expect_output_dtype(3, {DType::kFloat32, DType::kInt32});
  context.expect_rank(0, 3);
  const Shape& scores = context.shape(0);
  const std::int64_t class_count = classes ? *classes : scores[2] - 1;
  require(class_count > 0 && class_count <= scores[2], "the scores {} do not fit {} classes",
          scores, class_count);
  context.expect_shape(
      1, {scores[0], scores[1], std::max(context.shape(1).last(), Box::kCoordinates)});
  context.expect_shape(2, {scores[1], Box::kCoordinates});
  for (const float scale : scales) require(scale > 0, "the box scale {} is not positive", scale);
  require(limit >= 0 && classes_per_box > 0 && limit_per_class.value_or(1) > 0,
          "it cannot report {} boxes, with {} classes each and {} for a class", limit,
          classes_per_box, limit_per_class.value_or(limit));
  const std::int64_t entries = std::int64_t{limit} * classes_per_box;
  context.set_shape(0, {scores[0], entries});
  context.set_shape(1, {scores[0], entries, Box::kCoordinates});
  context.set_shape(2, {scores[0], entries});
  context.set_shape(3, {scores[0]});
}

void DetectionPostProcess::eval(const EvalContext& context) const {
  const Detector detector(*this, context);
  const std::size_t entries = context.output().shape()[1];
  Detections found;
  for (std::size_t image = 0; image < context.output(3).size(); ++image) {
    found.pad_to(image * entries);
    detector.detect(image, found);
  }
  write_floats(context.output(0), found.scores);
  write_floats(context.output(1), found.corners);
  write_floats(context.output(2), found.labels);
  write_floats(context.output(3), found.counts);
}

}  // namespace neurun::core::ops
