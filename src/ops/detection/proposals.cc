#include "ops/detection/proposals.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "ops/detection/boxes.h"

namespace neurun::core::ops {
namespace {

Box move_box(const Box& box, std::span<const float> deltas, std::span<const float> image_size) {
  const float x = (box.x1 + box.x2) / 2 + deltas[0] * box.width();
  const float y = (box.y1 + box.y2) / 2 + deltas[1] * box.height();
  const float half_width = std::exp(deltas[2]) * box.width() / 2;
  const float half_height = std::exp(deltas[3]) * box.height() / 2;
  const auto cut = [](float value, float size) { return std::min(std::max(value, 0.0F), size); };
  return {cut(x - half_width, image_size[1]), cut(y - half_height, image_size[0]),
          cut(x + half_width, image_size[1]), cut(y + half_height, image_size[0])};
}

struct Proposals {
  std::vector<float> scores;
  std::vector<float> corners;
  std::vector<std::int32_t> images;
};

class Proposer {
 public:
  Proposer(const GenerateProposals& op, FunctionRef<TensorView(std::size_t)> input)
      : op_(op),
        shape_(input(0).shape()),
        per_image_(shape_.product(1, 4)),
        scores_(input(0)),
        deltas_(input(1)),
        anchors_(input(2)),
        image_sizes_(input(3)) {}

  [[nodiscard]] Proposals propose() const {
    Proposals proposals;
    for (std::int32_t image = 0; image < shape_[0]; ++image) propose_in(image, proposals);
    return proposals;
  }

 private:
  [[nodiscard]] Box moved_anchor(std::size_t image, std::size_t index) const {
    const std::size_t place = index / shape_[3];
    const std::size_t row = place / shape_[2];
    const float x = static_cast<float>(place % shape_[2]) * op_.stride_x;
    const float y = static_cast<float>(row) * op_.stride_y;
    const Box anchor = Box::ordered_at(anchors_, index % shape_[3]);
    return move_box({anchor.x1 + x, anchor.y1 + y, anchor.x2 + x, anchor.y2 + y},
                    deltas_.row(image * per_image_ + index, Box::kCoordinates),
                    image_sizes_.row(image, 2));
  }

  [[nodiscard]] bool is_worth_keeping(const Box& box, std::span<const float> image_size) const {
    return box.width() > op_.min_size && box.height() > op_.min_size &&
           box.x1 + box.width() / 2 < image_size[1] && box.y1 + box.height() / 2 < image_size[0];
  }

  void propose_in(std::int32_t image, Proposals& proposals) const {
    const std::span<const float> scores = scores_.row(image, per_image_);
    std::vector<Candidate> best;
    for (std::size_t i = 0; i < per_image_; ++i) {
      if (!std::isnan(scores[i])) best.push_back({scores[i], i});
    }
    keep_best(best, limit_of(op_.limit_before));
    std::vector<Box> boxes;
    std::vector<Candidate> pool;
    for (const auto [score, index] : best) {
      const Box box = moved_anchor(image, index);
      if (!is_worth_keeping(box, image_sizes_.row(image, 2))) continue;
      pool.push_back({score, boxes.size()});
      boxes.push_back(box);
    }
    const auto box_of = [&](std::size_t index) { return boxes[index]; };
    const auto penalty = [&](float score, float overlap) {
      return overlap >= op_.overlap_threshold ? std::nullopt : std::optional(score);
    };
    for (const auto [score, index] :
         suppress(std::move(pool), limit_of(op_.limit_after), box_of, penalty)) {
      proposals.scores.push_back(score);
      boxes[index].append_to(proposals.corners);
      proposals.images.push_back(image);
    }
  }

  const GenerateProposals& op_;
  Shape shape_;
  std::size_t per_image_;
  Floats scores_;
  Floats deltas_;
  Floats anchors_;
  Floats image_sizes_;
};

}  // namespace

void TransformBoxes::infer(InferContext& context) {
  context.expect_inputs(4);
  context.expect_outputs(1);
  expect_reals(context, {0, 1, 3}, 1);
  context.expect_rank(1, 2);
  context.expect_rank(3, 2);
  const Shape& deltas = context.shape(1);
  require(deltas[1] > 0 && deltas[1] % Box::kCoordinates == 0,
          "the deltas have the shape {}, but must come in fours", deltas);
  context.expect_shape(0, {deltas[0], Box::kCoordinates});
  expect_batch_of_each(context, 2, deltas[0]);
  context.expect_shape(3, {context.shape(3)[0], 2});
  context.set_shape(0, deltas);
}

void TransformBoxes::eval(const EvalContext& context) {
  const Floats boxes(context.input(0));
  const Floats deltas(context.input(1));
  const Floats image_sizes(context.input(3));
  const std::size_t classes = context.input(1).shape()[1] / Box::kCoordinates;
  std::vector<float> corners;
  for (std::size_t row = 0; row < context.input(2).size(); ++row) {
    const Box box = Box::ordered_at(boxes, row);
    const std::size_t image = batch_at(context.input(2), row, context.input(3).shape()[0]);
    for (std::size_t i = row * classes; i < (row + 1) * classes; ++i) {
      move_box(box, deltas.row(i, Box::kCoordinates), image_sizes.row(image, 2)).append_to(corners);
    }
  }
  write_floats(context.output(), corners);
}

void GenerateProposals::infer(InferContext& context) const {
  context.expect_inputs(4);
  context.expect_outputs(3);
  expect_reals(context, {0, 1, 2, 3}, 2);
  context.expect_output_dtype(2, {DType::kInt32});
  context.expect_rank(0, 4);
  const Shape& scores = context.shape(0);
  require(scores[0] <= INT32_MAX, "{} images are too many", scores[0]);
  context.expect_shape(1, {scores[0], scores[1], scores[2], scores[3] * Box::kCoordinates});
  context.expect_shape(2, {scores[3], Box::kCoordinates});
  context.expect_shape(3, {scores[0], 2});
  const Proposer proposer(*this, [&](std::size_t input) { return context.data(input); });
  const std::int64_t count = std::ssize(proposer.propose().scores);
  context.set_shape(0, {count});
  context.set_shape(1, {count, Box::kCoordinates});
  context.set_shape(2, {count});
}

void GenerateProposals::eval(const EvalContext& context) const {
  const Proposals proposals =
      Proposer(*this, [&](std::size_t input) { return context.input(input); }).propose();
  expect_planned_count(proposals.scores.size(), context);
  write_floats(context.output(0), proposals.scores);
  write_floats(context.output(1), proposals.corners);
  std::ranges::copy(proposals.images, context.output(2).as<std::int32_t>().begin());
}

}  // namespace neurun::core::ops
