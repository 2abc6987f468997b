// What the attributes and the checks of every recurrent operation have in common. These operations
// are pure: the state comes in as inputs and leaves as outputs of the same shapes. A float
// state that is omitted starts at zero.
//
// They may be given the lengths of the batches, as int32. A batch then skips its steps from its
// length on, whose outputs are zero. With a length of zero, its last state is zero too.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "base/function_ref.h"
#include "ops/context.h"

namespace neurun::core::ops {

enum class CellActivation : std::uint8_t {
  kNone,
  kRelu,
  kRelu1,
  kRelu6,
  kTanh,
  kSignBit,
  kSigmoid,
  kAffine,           ///< alpha * x + beta.
  kLeakyRelu,        ///< alpha * x below zero.
  kThresholdedRelu,  ///< Zero up to alpha.
  kScaledTanh,       ///< alpha * tanh(beta * x).
  kHardSigmoid,      ///< alpha * x + beta, within [0, 1].
  kElu,              ///< alpha * (exp(x) - 1) below zero.
  kSoftsign,
  kSoftplus,
};
std::string_view to_string(CellActivation activation);

/// The activation at place `number` in the list above, up to kSigmoid. Throws for any other.
CellActivation cell_activation(std::int64_t number);

/// An activation with its numbers.
struct CellFunction {
  // NOLINTNEXTLINE(google-explicit-constructor)
  constexpr CellFunction(CellActivation of_kind) : kind(of_kind) {}

  CellActivation kind;
  float alpha = 0;
  float beta = 0;

  bool operator==(const CellFunction&) const = default;
  void fields(auto&& f) const {
    f("kind", kind);
    if (alpha != 0) f("alpha", alpha);
    if (beta != 0) f("beta", beta);
  }
};

/// How the steps of a sequence lie in a tensor [steps,batches,width], or [batches,steps,width]
/// without `time_major`. A tensor [batches,width] is one step.
struct TimeOrder {
  bool time_major = true;
  bool reverse = false;  ///< Runs from the last step to the first. Results keep their places.

  void fields(auto&& f) const {
    f("time_major", time_major);
    f("reverse", reverse);
  }
};

/// A TimeOrder applied to a shape.
class Sequence {
 public:
  /// Throws unless the rank is 2 or 3 and the rows have a width.
  Sequence(const Shape& input, TimeOrder order);

  [[nodiscard]] std::int64_t batches() const { return batches_; }
  [[nodiscard]] std::int64_t steps() const { return steps_; }
  /// The step that runs `nth`.
  [[nodiscard]] std::int64_t step(std::int64_t nth) const {
    return order_.reverse ? steps_ - 1 - nth : nth;
  }
  /// Where a batch's `nth` step in running order lies.
  [[nodiscard]] std::int64_t row(std::int64_t batch, std::int64_t nth) const {
    return order_.time_major ? step(nth) * batches_ + batch : batch * steps_ + step(nth);
  }
  /// Throws if a batch would be longer than the sequence.
  void check_lengths(std::span<const std::int32_t> lengths) const;
  /// Visits the rows within the lengths, or without any, all; those of one batch in running order.
  void for_each(FunctionRef<void(std::size_t batch, std::size_t row)> visit,
                std::span<const std::int32_t> lengths = {}) const;

 private:
  TimeOrder order_;
  std::int64_t batches_ = 0;
  std::int64_t steps_ = 1;
};

template <class T>
std::span<T> row_of(std::vector<T>& rows, std::size_t index, std::size_t width) {
  return std::span(rows).subspan(index * width, width);
}

/// `shape` with another last extent.
Shape with_width(Shape shape, std::int64_t width);

/// Checks that input `state` has batches * width elements, and gives its type to `output`. If it is
/// omitted, that has the shape [batches,width].
void carry_state(InferContext& context, std::size_t state, std::size_t output, std::int64_t batches,
                 std::int64_t width);

/// Checks that input `aux` has as many steps and batches as input 0.
void expect_parallel_sequence(const InferContext& context, std::size_t aux);

/// Checks that input 0 and every output are float, and every other input but the lengths float, or
/// 8-bit with a scale for all or for each row.
void expect_real_or_hybrid(const InferContext& context, std::size_t lengths = SIZE_MAX);

/// Checks input `lengths`, if it is there.
void expect_lengths(const InferContext& context, std::size_t lengths, const Sequence& sequence);

}  // namespace neurun::core::ops
