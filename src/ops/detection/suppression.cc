#include "ops/detection/suppression.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/error.h"
#include "ops/detection/boxes.h"
#include "ops/support/checks.h"

namespace neurun::core::ops {
namespace {

float decay_factor(const SuppressPerClass& op, float overlap) {
  if (op.decay == ScoreDecay::kGaussian) return std::exp(-overlap * overlap / op.sigma);
  if (overlap < op.overlap_threshold) return 1;
  return op.decay == ScoreDecay::kLinear ? 1 - overlap : 0;
}

/// The survivors among rows [first, last). An index is row * classes + class.
std::vector<Candidate> suppress_in_image(const SuppressPerClass& op, const Floats& scores,
                                         const Floats& boxes, std::size_t classes,
                                         std::size_t first, std::size_t last) {
  const auto box_of = [&](std::size_t index) { return Box::at(boxes, index); };
  const auto penalty = [&](float score, float overlap) {
    const float decayed = score * decay_factor(op, overlap);
    return decayed < op.decayed_threshold ? std::nullopt : std::optional(decayed);
  };
  std::vector<Candidate> survivors;
  for (std::size_t label = 1; label < classes; ++label) {
    std::vector<Candidate> pool;
    for (std::size_t index = first * classes + label; index < last * classes; index += classes) {
      if (scores[index] <= op.score_threshold || std::isnan(scores[index])) continue;
      Box::ordered_at(boxes, index);
      pool.push_back({scores[index], index});
    }
    const auto chosen = suppress(std::move(pool), limit_of(op.limit), box_of, penalty);
    survivors.insert(survivors.end(), chosen.begin(), chosen.end());
  }
  keep_best(survivors, limit_of(op.limit));
  std::ranges::stable_sort(survivors, {}, [&](Candidate each) { return each.index % classes; });
  return survivors;
}

std::vector<Candidate> suppress_in_images(const SuppressPerClass& op, TensorView scores,
                                          TensorView boxes, TensorView images) {
  const Floats real_scores(scores);
  const Floats real_boxes(boxes);
  const std::span<const std::int32_t> image_of = images.as<std::int32_t>();
  std::vector<Candidate> survivors;
  std::size_t first = 0;
  for (std::size_t last = 1; last <= image_of.size(); ++last) {
    if (last < image_of.size() && image_of[last] == image_of[first]) continue;
    const auto found =
        suppress_in_image(op, real_scores, real_boxes, scores.shape()[1], first, last);
    survivors.insert(survivors.end(), found.begin(), found.end());
    first = last;
  }
  return survivors;
}

Box upright_box(const Floats& boxes, std::size_t index) {
  const auto [x1, y1, x2, y2] = Box::at(boxes, index);
  return Box{std::min(x1, x2), std::min(y1, y2), std::max(x1, x2), std::max(y1, y2)};
}

/// The scores above `floor`, and if asked those equal to it. Most blocks have none.
std::vector<Candidate> candidates_among(std::span<const float> scores, float floor,
                                        bool takes_equal = false) {
  constexpr std::size_t kBlock = 16;
  std::vector<Candidate> pool;
  for (std::size_t first = 0; first < scores.size(); first += kBlock) {
    if (first + kBlock <= scores.size()) {
      std::uint32_t passing = 0;
      for (std::size_t i = 0; i < kBlock; ++i) passing += scores[first + i] >= floor ? 1 : 0;
      if (passing == 0) continue;
    }
    for (std::size_t i = first; i < std::min(first + kBlock, scores.size()); ++i) {
      if (takes_equal ? scores[i] >= floor : scores[i] > floor) pool.push_back({scores[i], i});
    }
  }
  return pool;
}

/// Looks no further down the ranks than it must. The boxes start at `first`.
std::vector<Candidate> choose_greedily(std::vector<Candidate> pool, const Floats& boxes,
                                       std::size_t first, std::size_t limit, auto is_too_much) {
  std::vector<Candidate> chosen;
  std::vector<Box> taken;
  for (BestFirst queue(std::move(pool)); !queue.empty() && chosen.size() < limit;) {
    const Candidate best = queue.take();
    const Box box = upright_box(boxes, first + best.index);
    if (std::ranges::any_of(taken,
                            [&](const Box& other) { return is_too_much(overlap(box, other)); }))
      continue;
    chosen.push_back(best);
    taken.push_back(box);
  }
  return chosen;
}

}  // namespace

void ChooseBoxes::infer(InferContext& context) {
  context.expect_inputs(4, 5);
  context.expect_outputs(2);
  context.expect_output_dtype(0, {DType::kInt64});
  context.expect_output_dtype(1, {DType::kInt64});
  for (const std::size_t input : {0, 1, 3, 4}) {
    if (!context.has(input)) continue;
    expect_float(context, input);
    if (input > 2) expect_elements(context, input, 1);
  }
  context.expect_rank(1, 3);
  const Shape& scores = context.shape(1);
  context.expect_shape(0, {scores[0], scores[2], Box::kCoordinates});
  const std::int64_t limit = std::clamp<std::int64_t>(single_integer(context, 2), 0, scores[2]);
  context.set_shape(0, {scores[0] * scores[1] * limit, 3});
  context.set_shape(1, {1});
}

void ChooseBoxes::eval(const EvalContext& context) {
  const Shape& shape = context.input(1).shape();
  const Floats boxes(context.input(0));
  const Floats scores(context.input(1));
  const float overlap_threshold = Floats(context.input(3))[0];
  require(overlap_threshold >= 0 && overlap_threshold <= 1,
          "the overlap threshold {} is not from 0 to 1", overlap_threshold);
  const float floor = context.has(4) ? Floats(context.input(4))[0] : -INFINITY;
  const std::span<std::int64_t> rows = context.output().as<std::int64_t>();
  const std::int64_t lists = rows.empty() ? 0 : shape[0] * shape[1];
  const auto is_too_much = [=](float overlap) { return overlap > overlap_threshold; };
  auto next = rows.begin();
  for (std::int64_t list = 0; list < lists; ++list) {
    std::vector<Candidate> pool =
        candidates_among(scores.row(list, shape[2]), floor, !context.has(4));
    const std::int64_t image = list / shape[1];
    for (const Candidate& found : choose_greedily(std::move(pool), boxes, image * shape[2],
                                                  rows.size() / 3 / lists, is_too_much)) {
      next = std::ranges::copy(
                 std::array{image, list % shape[1], static_cast<std::int64_t>(found.index)}, next)
                 .out;
    }
  }
  context.output(1).as<std::int64_t>()[0] = (next - rows.begin()) / 3;
  std::fill(next, rows.end(), 0);
}

void NonMaxSuppression::infer(InferContext& context) {
  context.expect_inputs(5, 6);
  context.expect_outputs(3);
  context.expect_output_dtype(0, {DType::kInt32});
  context.expect_output_dtype(1, {DType::kFloat32});
  context.expect_output_dtype(2, {DType::kInt32});
  context.expect_rank(1, 1);
  context.expect_shape(0, {context.shape(1)[0], Box::kCoordinates});
  for (std::size_t input = 0; input < 6 && context.has(input); ++input) {
    context.expect_dtype(input, {input == 2 ? DType::kInt32 : DType::kFloat32});
    require(input < 2 || context.shape(input).elements() == 1, "input {} must be one number",
            input);
  }
  const std::int64_t limit = context.integers(2)[0];
  require(limit >= 0, "it cannot choose {} boxes", limit);
  context.set_shape(0, {limit});
  context.set_shape(1, {limit});
  context.set_shape(2, {});
}

void NonMaxSuppression::eval(const EvalContext& context) {
  const Floats boxes(context.input(0));
  const std::span<const float> scores = context.input(1).as<float>();
  const float overlap_threshold = context.input(3).as<float>()[0];
  const float score_threshold = context.input(4).as<float>()[0];
  const float sigma = context.has(5) ? context.input(5).as<float>()[0] : 0;
  require(sigma >= 0, "sigma is {}, but must not be negative", sigma);
  const auto box_of = [&](std::size_t index) { return upright_box(boxes, index); };
  const auto penalty = [&](float score, float overlap) {
    if (sigma > 0 && overlap != 0) score *= std::exp(-0.5F / sigma * overlap * overlap);
    return overlap < overlap_threshold && score > score_threshold ? std::optional(score)
                                                                  : std::nullopt;
  };
  std::vector<Candidate> pool = candidates_among(scores, score_threshold);
  const std::size_t limit = context.output().size();
  const auto chosen =
      sigma > 0 ? suppress(std::move(pool), limit, box_of, penalty)
                : choose_greedily(std::move(pool), boxes, 0, limit,
                                  [=](float overlap) { return !(overlap < overlap_threshold); });
  for (std::size_t i = 0; i < context.output().size(); ++i) {
    const Candidate found = i < chosen.size() ? chosen[i] : Candidate{0, 0};
    context.output(0).as<std::int32_t>()[i] = static_cast<std::int32_t>(found.index);
    context.output(1).as<float>()[i] = found.score;
  }
  context.output(2).as<std::int32_t>()[0] = static_cast<std::int32_t>(chosen.size());
}

std::string_view to_string(ScoreDecay decay) {
  static constexpr std::array<std::string_view, 3> kNames = {"hard", "linear", "gaussian"};
  return kNames.at(static_cast<std::size_t>(decay));
}

void SuppressPerClass::infer(InferContext& context) const {
  context.expect_inputs(3);
  context.expect_outputs(4);
  expect_reals(context, {0, 1}, 2);
  context.expect_output_dtype(2, {DType::kInt32});
  context.expect_output_dtype(3, {DType::kInt32});
  context.expect_rank(0, 2);
  const std::int64_t rows = context.shape(0)[0];
  const std::int64_t classes = context.shape(0)[1];
  require(classes > 1, "the scores {} have no class but the background", context.shape(0));
  context.expect_shape(1, {rows, classes * Box::kCoordinates});
  expect_batch_of_each(context, 2, rows);
  const std::int64_t count =
      std::ssize(suppress_in_images(*this, context.data(0), context.data(1), context.data(2)));
  for (const std::size_t output : {0, 2, 3}) context.set_shape(output, {count});
  context.set_shape(1, {count, Box::kCoordinates});
}

void SuppressPerClass::eval(const EvalContext& context) const {
  const std::size_t classes = context.input(0).shape()[1];
  const Floats boxes(context.input(1));
  const auto found =
      suppress_in_images(*this, context.input(0), context.input(1), context.input(2));
  expect_planned_count(found.size(), context);
  std::vector<float> scores;
  std::vector<float> corners;
  for (std::size_t i = 0; i < found.size(); ++i) {
    const auto [score, index] = found[i];
    scores.push_back(score);
    Box::at(boxes, index).append_to(corners);
    context.output(2).as<std::int32_t>()[i] = static_cast<std::int32_t>(index % classes);
    context.output(3).as<std::int32_t>()[i] = context.input(2).as<std::int32_t>()[index / classes];
  }
  write_floats(context.output(0), scores);
  write_floats(context.output(1), corners);
}

}  // namespace neurun::core::ops
