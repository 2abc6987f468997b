#include "ops/tensor/slice.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/rounding.h"
#include "ops/support/checks.h"
#include "ops/support/elements.h"
#include "tensor/values.h"

namespace neurun::core::ops {
namespace {

/// Part of a tensor, and the shape that it has by itself.
struct Selection {
  std::vector<AxisRun> runs;
  Shape shape;
};

Selection select_box(const Shape& input, const std::vector<std::int64_t>& begin,
                     const std::vector<std::int64_t>& size) {
  Selection box;
  for (int axis = 0; axis < input.rank(); ++axis) {
    const std::int64_t first = begin[static_cast<std::size_t>(axis)];
    const std::int64_t wanted = size[static_cast<std::size_t>(axis)];
    require(first >= 0 && first <= input[axis] && wanted >= -1 && wanted <= input[axis] - first,
            "{} elements from index {} do not fit axis {} of {}", wanted, first, axis, input);
    box.shape.push_back(wanted == -1 ? input[axis] - first : wanted);
    box.runs.push_back({first, 1, box.shape[axis]});
  }
  return box;
}

bool mask_has(std::uint32_t mask, std::size_t entry) {
  return entry < 32 && ((mask >> entry) & 1U) != 0;
}

/// Reads the entries of a strided slice, one after another.
class SliceReader {
 public:
  SliceReader(const StridedSlice& op, const Shape& input) : op_(&op), input_(input) {}

  Selection read(const std::vector<std::int64_t>& begin, const std::vector<std::int64_t>& end,
                 const std::vector<std::int64_t>& strides) && {
    const int spare_axes = axes_without_entry(begin.size());
    for (std::size_t entry = 0; entry < begin.size(); ++entry) {
      if (mask_has(op_->ellipsis_mask, entry)) {
        keep_whole(spare_axes);
      } else if (mask_has(op_->new_axis_mask, entry)) {
        result_.shape.push_back(1);
      } else {
        cut(entry, tamed(begin[entry]), tamed(end[entry]), tamed(strides[entry]));
      }
    }
    keep_whole(input_.rank() - axis_);
    return std::move(result_);
  }

 private:
  /// Anything beyond every extent means the same, and this cannot overflow.
  static std::int64_t tamed(std::int64_t value) {
    return std::clamp(value, -2 * Shape::kMaxElements, 2 * Shape::kMaxElements);
  }

  [[nodiscard]] int axes_without_entry(std::size_t entries) const {
    int left = input_.rank();
    bool has_ellipsis = false;
    for (std::size_t entry = 0; entry < entries; ++entry) {
      if (mask_has(op_->ellipsis_mask, entry)) {
        require(!std::exchange(has_ellipsis, true), "there is more than one ellipsis");
      } else if (!mask_has(op_->new_axis_mask, entry)) {
        require(left-- > 0, "{} entries are too many for the shape {}", entries, input_);
      }
    }
    return left;
  }

  void keep_whole(int axes) {
    for (int i = 0; i < axes; ++i) {
      const std::int64_t extent = input_[axis_++];
      result_.runs.push_back({0, 1, extent});
      result_.shape.push_back(extent);
    }
  }

  void cut(std::size_t entry, std::int64_t begin, std::int64_t end, std::int64_t step) {
    require(step != 0, "stride {} is zero", entry);
    const int axis = axis_++;
    const std::int64_t extent = input_[axis];
    const auto wrapped = [&](std::int64_t index) { return index < 0 ? index + extent : index; };
    // Going backwards, -1 is just past the first element.
    const std::int64_t low = step > 0 ? 0 : -1;
    const std::int64_t high = low + extent;
    const auto [start, stop] = step > 0 ? std::pair(low, high) : std::pair(high, low);

    const std::int64_t wanted = mask_has(op_->begin_mask, entry) ? start : wrapped(begin);
    if (mask_has(op_->shrink_mask, entry)) {
      require(wanted >= 0 && wanted < extent, "index {} is out of range for axis {} of {}", begin,
              axis, input_);
      result_.runs.push_back({wanted, 1, 1});
      return;
    }
    const std::int64_t first = std::clamp(wanted, low, high);
    const std::int64_t wanted_end = op_->end_is_offset ? first + end : wrapped(end);
    const std::int64_t last =
        mask_has(op_->end_mask, entry) ? stop : std::clamp(wanted_end, low, high);
    const std::int64_t distance = std::max<std::int64_t>(step > 0 ? last - first : first - last, 0);
    const std::int64_t count = ceil_div(distance, std::abs(step));
    result_.runs.push_back({first, step, count});
    result_.shape.push_back(count);
  }

  const StridedSlice* op_;
  Shape input_;
  Selection result_;
  int axis_ = 0;
};

void copy_slice(const EvalContext& context, const std::vector<AxisRun>& runs) {
  Layout source(context.input(0).shape());
  int axis = 0;
  for (const AxisRun& run : runs) source.narrow(axis++, run.start, run.count, run.step);
  copy_elements(context.input(0), source, context.output());
}

}  // namespace

std::vector<AxisRun> Slice::runs(const Shape& input, const std::vector<std::int64_t>& begin,
                                 const std::vector<std::int64_t>& size) {
  return select_box(input, begin, size).runs;
}

std::vector<AxisRun> StridedSlice::runs(const Shape& input, const std::vector<std::int64_t>& begin,
                                        const std::vector<std::int64_t>& end,
                                        const std::vector<std::int64_t>& strides) const {
  return SliceReader(*this, input).read(begin, end, strides).runs;
}

void Slice::infer(InferContext& context) const {
  expect_arity(context, 3);
  expect_output_like(context, 0);
  const Shape& input = context.shape(0);
  const std::vector<std::int64_t> begin = exact_integers(context, 1, input.rank());
  context.set_shape(0, select_box(input, begin, exact_integers(context, 2, input.rank())).shape);
}

void Slice::eval(const EvalContext& context) const {
  copy_slice(context, runs(context.input(0).shape(), read_integers(context.input(1)),
                           read_integers(context.input(2))));
}

void StridedSlice::infer(InferContext& context) const {
  expect_arity(context, 4);
  expect_output_like(context, 0);
  context.expect_rank(1, 1);
  context.expect_shape(2, context.shape(1));
  context.expect_shape(3, context.shape(1));
  context.set_shape(0, SliceReader(*this, context.shape(0))
                           .read(context.integers(1), context.integers(2), context.integers(3))
                           .shape);
}

void StridedSlice::eval(const EvalContext& context) const {
  const auto integers = [&](std::size_t input) { return read_integers(context.input(input)); };
  copy_slice(context, runs(context.input(0).shape(), integers(1), integers(2), integers(3)));
}

void DynamicUpdateSlice::infer(InferContext& context) const {
  expect_arity(context, 3);
  expect_like_first(context, 1);
  const Shape& input = context.shape(0);
  const Shape& update = context.shape(1);
  const auto is_within = [](std::int64_t part, std::int64_t whole) { return part <= whole; };
  require(std::equal(update.begin(), update.end(), input.begin(), input.end(), is_within),
          "the update {} does not fit the input {}", update, input);
  expect_integer(context, 2);
  expect_elements(context, 2, input.rank());
  infer_like_input(context);
}

void DynamicUpdateSlice::eval(const EvalContext& context) const {
  const MutableView output = context.output();
  const TensorView update = context.input(1);
  const std::vector<std::int64_t> begin = read_integers(context.input(2));
  Layout target(output.shape());
  for (int axis = 0; axis < output.shape().rank(); ++axis) {
    const std::int64_t size = update.shape()[axis];
    target.narrow(axis,
                  std::clamp<std::int64_t>(begin[static_cast<std::size_t>(axis)], 0,
                                           output.shape()[axis] - size),
                  size);
  }
  copy_bytes(context.input(0), output);
  copy_elements(update, target.packed(), output, target);
}

}  // namespace neurun::core::ops
