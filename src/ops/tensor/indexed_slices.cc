#include "ops/tensor/indexed_slices.h"

#include <algorithm>
#include <array>
#include <bitset>
#include <span>

#include "base/error.h"
#include "ops/support/checks.h"
#include "ops/support/combine.h"
#include "ops/support/elements.h"

namespace neurun::core::ops {
namespace {

using AxisSet = std::bitset<Shape::kMaxRank>;

AxisSet distinct_axes(const std::vector<std::int64_t>& axes, std::int64_t rank) {
  require(rank <= Shape::kMaxRank, "the slices would have rank {}", rank);
  AxisSet set;
  for (const std::int64_t axis : axes) {
    require(axis >= 0 && axis < rank && !set[axis], "axis {} is repeated, or is not one of {}",
            axis, rank);
    set[axis] = true;
  }
  return set;
}

/// SliceAxes, checked against the ranks.
struct SliceRoles {
  SliceRoles(const SliceAxes& axes, const Shape& whole, const Shape& indexes)
      : positions(indexes), dropped(distinct_axes(axes.dropped, whole.rank())) {
    require(axes.vector_axis >= 0 && axes.vector_axis <= indexes.rank(),
            "the indexes {} have no axis {}", indexes, axes.vector_axis);
    const auto vector_axis = static_cast<int>(axes.vector_axis);
    const bool has_vectors = vector_axis < indexes.rank();
    if (has_vectors) positions.erase(vector_axis);
    require((has_vectors ? indexes[vector_axis] : 1) == std::ssize(axes.indexed),
            "the indexes {} do not hold starts along {} axes", indexes, axes.indexed.size());
    distinct_axes(axes.indexed, whole.rank());
    require(std::ssize(axes.within) + std::ssize(axes.dropped) == whole.rank() &&
                std::ranges::is_sorted(axes.within),
            "the axes of a slice are out of order, or do not fit {}", whole);
    stack_rank = positions.rank() + static_cast<int>(axes.within.size());
    within = distinct_axes(axes.within, stack_rank);
  }

  [[nodiscard]] Shape stack_of(const Shape& slice) const {
    Shape stack;
    for (int axis = 0, position = 0, inner = 0; axis < stack_rank; ++axis) {
      while (within[axis] && dropped[inner]) ++inner;
      stack.push_back(within[axis] ? slice[inner++] : positions[position++]);
    }
    return stack;
  }

  Shape positions;
  AxisSet dropped;
  AxisSet within;
  int stack_rank = 0;
};

/// For a stack of the right rank.
Shape slice_in(const Shape& stack, const SliceAxes& axes, const SliceRoles& roles, int rank) {
  Shape slice;
  auto next = axes.within.begin();
  for (int axis = 0; axis < rank; ++axis) {
    slice.push_back(roles.dropped[axis] ? 1 : stack[static_cast<int>(*next++)]);
  }
  return slice;
}

/// Nested loops over two tensors at once, outermost first. Strides are in bytes.
class PairedLoops {
 public:
  struct Loop {
    std::int64_t extent;
    std::int64_t first_stride;
    std::int64_t second_stride;
  };

  /// Adds an inner loop, as part of the last one if it can be.
  void add(Loop loop) {
    if (loop.extent == 1) return;
    if (count_ > 0 && loops_[count_ - 1].first_stride == loop.extent * loop.first_stride &&
        loops_[count_ - 1].second_stride == loop.extent * loop.second_stride) {
      loop.extent *= loops_[--count_].extent;
    }
    loops_[count_++] = loop;
  }

  /// Calls visit(offset in the first, offset in the second, innermost loop).
  void for_each_run(std::int64_t first, std::int64_t second, auto&& visit,
                    std::size_t depth = 0) const {
    if (count_ == 0) return visit(first, second, Loop{1, 0, 0});
    const Loop& loop = loops_[depth];
    if (depth + 1 == count_) return visit(first, second, loop);
    for (std::int64_t i = 0; i < loop.extent; ++i) {
      for_each_run(first + i * loop.first_stride, second + i * loop.second_stride, visit,
                   depth + 1);
    }
  }

 private:
  std::array<Loop, Shape::kMaxRank> loops_{};
  std::size_t count_ = 0;
};

std::int64_t byte_stride(const TensorType& type, int axis) {
  return type.shape.product(axis + 1, type.shape.rank()) *
         static_cast<std::int64_t>(size_of(type.dtype));
}

/// Pairs the elements of a stack that is not empty with those of the whole.
class SliceWalk {
 public:
  enum class Outside : std::uint8_t { kClamped, kDropped };

  SliceWalk(const SliceAxes& axes, const TensorType& whole, TensorView indexes,
            const TensorType& stack)
      : indexed_(axes.indexed), whole_(&whole.shape), indexes_(indexes) {
    const SliceRoles roles(axes, whole.shape, indexes.shape());
    auto within = axes.within.begin();
    for (int axis = 0; axis < whole.shape.rank(); ++axis) {
      along_[axis] = {1, byte_stride(whole, axis), 0};
      if (roles.dropped[axis]) continue;
      const auto in_stack = static_cast<int>(*within++);
      along_[axis].extent = stack.shape[in_stack];
      along_[axis].second_stride = byte_stride(stack, in_stack);
      slice_.add(along_[axis]);
    }
    for (int axis = 0, in_indexes = 0; axis < roles.stack_rank; ++axis) {
      if (roles.within[axis]) continue;
      if (in_indexes == axes.vector_axis) ++in_indexes;
      positions_.add(
          {stack.shape[axis], byte_stride(indexes.type(), in_indexes++), byte_stride(stack, axis)});
    }
    if (indexed_.size() > 1) {
      component_stride_ = byte_stride(indexes.type(), static_cast<int>(axes.vector_axis));
    }
  }

  /// Calls visit(offset in the whole, offset in the stack, loop) for each run.
  void for_each_run(Outside outside, auto&& visit) const {
    positions_.for_each_run(0, 0, [&](std::int64_t start, std::int64_t slice, const Loop& loop) {
      for (std::int64_t i = 0; i < loop.extent; ++i) {
        visit_slice(start + i * loop.first_stride, slice + i * loop.second_stride, outside, visit);
      }
    });
  }

 private:
  using Loop = PairedLoops::Loop;

  [[nodiscard]] std::int64_t component(std::int64_t start, std::size_t index) const {
    const std::byte* stored =
        indexes_.data() + start + static_cast<std::int64_t>(index) * component_stride_;
    return indexes_.dtype() == DType::kInt32 ? *reinterpret_cast<const std::int32_t*>(stored)
                                             : *reinterpret_cast<const std::int64_t*>(stored);
  }

  void visit_slice(std::int64_t start, std::int64_t in_stack, Outside outside, auto& visit) const {
    std::int64_t in_whole = 0;
    for (std::size_t i = 0; i < indexed_.size(); ++i) {
      const auto axis = static_cast<int>(indexed_[i]);
      const std::int64_t wanted = component(start, i);
      const auto fitting =
          std::clamp<std::int64_t>(wanted, 0, (*whole_)[axis] - along_[axis].extent);
      if (fitting != wanted && outside == Outside::kDropped) {
        return visit_part_inside(start, in_stack, visit);
      }
      in_whole += fitting * along_[axis].first_stride;
    }
    slice_.for_each_run(in_whole, in_stack, visit);
  }

  void visit_part_inside(std::int64_t start, std::int64_t in_stack, auto& visit) const {
    auto part = along_;
    std::int64_t in_whole = 0;
    for (std::size_t i = 0; i < indexed_.size(); ++i) {
      const auto axis = static_cast<int>(indexed_[i]);
      Loop& loop = part[axis];
      const std::int64_t wanted = component(start, i);
      if (wanted <= -loop.extent || wanted >= (*whole_)[axis]) return;
      const std::int64_t first = std::max<std::int64_t>(wanted, 0);
      in_whole += first * loop.first_stride;
      in_stack += (first - wanted) * loop.second_stride;
      loop.extent = std::min(wanted + loop.extent, (*whole_)[axis]) - first;
    }
    PairedLoops loops;
    for (int axis = 0; axis < whole_->rank(); ++axis) loops.add(part[axis]);
    loops.for_each_run(in_whole, in_stack, visit);
  }

  std::span<const std::int64_t> indexed_;
  const Shape* whole_;
  TensorView indexes_;
  std::int64_t component_stride_ = 0;
  std::array<Loop, Shape::kMaxRank> along_{};  ///< A slice, by the whole's axes.
  PairedLoops slice_;                          ///< The same in as few loops as can be.
  PairedLoops positions_;                      ///< Over the indexes and the stack.
};

void expect_slice_fits(const Shape& slice, const Shape& whole, const SliceRoles& roles) {
  bool fits = slice.rank() == whole.rank();
  for (int axis = 0; fits && axis < whole.rank(); ++axis) {
    fits = slice[axis] >= 0 && slice[axis] <= whole[axis] &&
           (!roles.dropped[axis] || slice[axis] == 1);
  }
  require(fits, "slices of {} do not fit {}", slice, whole);
}

void expect_same_encoding(const TensorType& whole, const TensorType& other) {
  require(whole.same_encoding(other), "{} is not stored as {} is", other, whole);
}

}  // namespace

void GatherSlices::infer(InferContext& context) const {
  expect_arity(context, 2);
  expect_output_like(context, 0);
  expect_same_encoding(context.type(0), context.output_type());
  context.expect_dtype(1, {DType::kInt32, DType::kInt64});
  const SliceRoles roles(axes, context.shape(0), context.shape(1));
  expect_slice_fits(extents, context.shape(0), roles);
  context.set_shape(0, roles.stack_of(extents));
}

void GatherSlices::eval(const EvalContext& context) const {
  const TensorView whole = context.input(0);
  const MutableView stack = context.output();
  const CombineLoop copy = combine_loop(whole.type(), std::nullopt);
  SliceWalk(axes, whole.type(), context.input(1), stack.type())
      .for_each_run(SliceWalk::Outside::kClamped,
                    [&](std::int64_t from, std::int64_t to, const PairedLoops::Loop& loop) {
                      copy(stack.data() + to, loop.second_stride, whole.data() + from,
                           loop.first_stride, loop.extent);
                    });
}

void ScatterSlices::infer(InferContext& context) const {
  expect_arity(context, 3);
  infer_like_input(context);
  const TensorType& whole = context.type(0);
  expect_same_encoding(whole, context.type(2));
  expect_same_encoding(whole, context.output_type());
  require(combine_loop(whole, kind) != nullptr, "elements of {} cannot be combined in that way",
          whole);
  context.expect_dtype(1, {DType::kInt32, DType::kInt64});
  const SliceRoles roles(axes, whole.shape, context.shape(1));
  context.expect_rank(2, roles.stack_rank);
  const Shape slice = slice_in(context.shape(2), axes, roles, whole.shape.rank());
  if (whole.shape.elements() > 0) expect_slice_fits(slice, whole.shape, roles);
  context.expect_shape(2, roles.stack_of(slice));
}

void ScatterSlices::eval(const EvalContext& context) const {
  const MutableView whole = context.output();
  const TensorView stack = context.input(2);
  copy_bytes(context.input(0), whole);
  if (stack.size() == 0) return;
  const CombineLoop combine = combine_loop(whole.type(), kind);
  SliceWalk(axes, whole.type(), context.input(1), stack.type())
      .for_each_run(SliceWalk::Outside::kDropped,
                    [&](std::int64_t to, std::int64_t from, const PairedLoops::Loop& loop) {
                      combine(whole.data() + to, loop.first_stride, stack.data() + from,
                              loop.second_stride, loop.extent);
                    });
}

}  // namespace neurun::core::ops
