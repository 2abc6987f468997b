// What the attributes and the checks of every recurrent operation have in common. These operations
// are pure: the state comes in as inputs and leaves as outputs of the same shapes.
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
  kSigmoid
};
std::string_view to_string(CellActivation activation);

/// The activation at place `number` in the list above. Throws if there is none.
CellActivation cell_activation(std::int64_t number);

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
  /// Where a batch's `nth` step in running order lies.
  [[nodiscard]] std::int64_t row(std::int64_t batch, std::int64_t nth) const {
    const std::int64_t step = order_.reverse ? steps_ - 1 - nth : nth;
    return order_.time_major ? step * batches_ + batch : batch * steps_ + step;
  }
  /// Visits every row of the tensor; those of one batch in running order.
  void for_each(FunctionRef<void(std::size_t batch, std::size_t row)> visit) const;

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

/// Checks that input `state` has batches * width elements, and gives its type to `output`.
void carry_state(InferContext& context, std::size_t state, std::size_t output, std::int64_t batches,
                 std::int64_t width);

/// Checks that input `aux` has as many steps and batches as input 0.
void expect_parallel_sequence(const InferContext& context, std::size_t aux);

/// Checks that input 0 and every output are float, and every other input float or symmetric int8.
void expect_real_or_hybrid(const InferContext& context);

}  // namespace neurun::core::ops
