#include "ops/detection/boxes.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"

namespace neurun::core::ops {

Box Box::at(const Floats& boxes, std::size_t index) {
  const std::span<const float> row = boxes.row(index, kCoordinates);
  return {row[0], row[1], row[2], row[3]};
}

Box Box::ordered_at(const Floats& boxes, std::size_t index) {
  const Box box = at(boxes, index);
  require(box.x1 <= box.x2 && box.y1 <= box.y2,
          "box {} ends at ({}, {}), before its start ({}, {})", index, box.x2, box.y2, box.x1,
          box.y1);
  return box;
}

void Box::append_to(std::vector<float>& coordinates) const {
  coordinates.insert(coordinates.end(), {x1, y1, x2, y2});
}

float overlap(const Box& a, const Box& b) {
  const float width = std::min(a.x2, b.x2) - std::max(a.x1, b.x1);
  const float height = std::min(a.y2, b.y2) - std::max(a.y1, b.y1);
  const float shared = width * height;
  if (width <= 0 || shared <= 0) return 0;
  return shared / (a.width() * a.height() + b.width() * b.height() - shared);
}

std::size_t batch_at(TensorView batches, std::size_t index, std::int64_t count) {
  const std::int32_t batch = batches.as<std::int32_t>()[index];
  require(batch >= 0 && batch < count, "box {} belongs to image {}, but there are {} images", index,
          batch, count);
  return static_cast<std::size_t>(batch);
}

void expect_reals(const InferContext& context, std::initializer_list<std::size_t> inputs,
                  std::size_t outputs) {
  const auto expect = [](std::string_view role, std::size_t index, const TensorType& type) {
    require(is_float(type.dtype) || type.quant.scale > 0,
            "{} {} is {}, but must be float or have one scale", role, index, type);
  };
  for (const std::size_t input : inputs) expect("input", input, context.type(input));
  for (std::size_t i = 0; i < outputs; ++i) expect("output", i, context.output_type(i));
}

void expect_batch_of_each(const InferContext& context, std::size_t batches, std::int64_t boxes) {
  context.expect_dtype(batches, {DType::kInt32});
  context.expect_shape(batches, {boxes});
}

void expect_planned_count(std::size_t count, const EvalContext& context) {
  require(count == context.output().size(), "the inputs changed while it ran");
}

void keep_best(std::vector<Candidate>& candidates, std::size_t limit) {
  std::ranges::sort(candidates, ranks_before);
  candidates.resize(std::min(limit, candidates.size()));
}

std::vector<Candidate> suppress(std::vector<Candidate> pool, std::size_t limit,
                                FunctionRef<Box(std::size_t index)> box_of, Penalty penalty) {
  // A candidate pays its penalties only when it comes up.
  struct Debtor {
    std::size_t index;
    std::size_t paid = 0;
  };
  std::vector<Debtor> debtors;
  debtors.reserve(pool.size());
  for (Candidate& each : pool) debtors.push_back({std::exchange(each.index, debtors.size())});
  std::vector<Candidate> chosen;
  std::vector<Box> taken;
  for (BestFirst queue(std::move(pool)); !queue.empty() && chosen.size() < limit;) {
    const Candidate best = queue.take();
    auto& [index, paid] = debtors[best.index];
    const Box box = box_of(index);
    std::optional<float> score = best.score;
    for (; score && paid < taken.size(); ++paid) score = penalty(*score, overlap(taken[paid], box));
    if (score == best.score) {
      chosen.push_back({best.score, index});
      taken.push_back(box);
    } else if (score && !std::isnan(*score)) {
      queue.add({*score, best.index});
    }
  }
  return chosen;
}

}  // namespace neurun::core::ops
