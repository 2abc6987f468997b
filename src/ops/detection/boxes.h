// Geometry and suppression that the detection operations share.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "base/function_ref.h"
#include "ops/context.h"
#include "ops/support/floats.h"

namespace neurun::core::ops {

/// Two corners. Overlaps come out the same for formats that put y first.
struct Box {
  static constexpr std::int64_t kCoordinates = 4;
  float x1;
  float y1;
  float x2;
  float y2;

  /// Box `index` of a tensor whose elements are boxes one after the other.
  static Box at(const Floats& boxes, std::size_t index);
  /// The same, but throws if the second corner lies before the first.
  static Box ordered_at(const Floats& boxes, std::size_t index);

  [[nodiscard]] float width() const { return x2 - x1; }
  [[nodiscard]] float height() const { return y2 - y1; }
  void append_to(std::vector<float>& coordinates) const;
};

/// Intersection over union. Zero if either box is empty.
float overlap(const Box& a, const Box& b);

/// Throws unless element `index` of the int32 tensor `batches` is in [0, count).
std::size_t batch_at(TensorView batches, std::size_t index, std::int64_t count);

/// Checks that these inputs, and the first `outputs` outputs, are float or quantized.
void expect_reals(const InferContext& context, std::initializer_list<std::size_t> inputs,
                  std::size_t outputs);
/// Checks that input `batches` has an int32 for each of `boxes`.
void expect_batch_of_each(const InferContext& context, std::size_t batches, std::int64_t boxes);

/// Throws unless output 0 has `count` elements, as it has if the inputs are what infer() saw.
void expect_planned_count(std::size_t count, const EvalContext& context);

struct Candidate {
  float score;  ///< Never NaN.
  std::size_t index;
};

/// The higher score first, and of equal scores the lower index.
inline bool ranks_before(const Candidate& a, const Candidate& b) {
  return a.score != b.score ? a.score > b.score : a.index < b.index;
}

/// Hands out candidates best first, at a cost that grows with how many are taken.
class BestFirst {
 public:
  explicit BestFirst(std::vector<Candidate> candidates) : heap_(std::move(candidates)) {
    std::ranges::make_heap(heap_, kRanksAfter);
  }
  [[nodiscard]] bool empty() const { return heap_.empty(); }
  [[nodiscard]] float best_score() const { return heap_.front().score; }
  void add(Candidate candidate) {
    heap_.push_back(candidate);
    std::ranges::push_heap(heap_, kRanksAfter);
  }
  Candidate take() {
    std::ranges::pop_heap(heap_, kRanksAfter);
    const Candidate best = heap_.back();
    heap_.pop_back();
    return best;
  }

 private:
  static constexpr auto kRanksAfter = [](Candidate a, Candidate b) { return ranks_before(b, a); };
  std::vector<Candidate> heap_;
};

/// Sorts by ranks_before() and keeps the first `limit`.
void keep_best(std::vector<Candidate>& candidates, std::size_t limit);

/// A count for which anything negative means no limit.
inline std::size_t limit_of(std::int64_t count) {
  return count < 0 ? SIZE_MAX : static_cast<std::size_t>(count);
}

/// What becomes of a score when its box overlaps a chosen one by so much. None drops the box.
using Penalty = FunctionRef<std::optional<float>(float score, float overlap)>;

/// Chooses the best candidate, penalises the others, and so on up to `limit` times. Of
/// equal scores the earlier wins. As in LiteRT, a penalty that raises a negative score does not
/// bring its turn forward.
std::vector<Candidate> suppress(std::vector<Candidate> pool, std::size_t limit,
                                FunctionRef<Box(std::size_t index)> box_of, Penalty penalty);

}  // namespace neurun::core::ops
