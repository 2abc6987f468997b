// Operations on tensors, with ONNX's meaning, for mappings to write formulas in. Axes may be
// negative. Each function keeps its operands' stored order if it can, and says what it knows of
// the result's shape.
#pragma once

#include "import/onnx/builder.h"
#include "ops/math/binary.h"
#include "ops/math/compare.h"
#include "ops/math/reduce.h"
#include "ops/math/unary.h"
#include "ops/tensor/pad.h"

namespace neurun::core::onnx {

using ops::BinaryKind;
using ops::CompareKind;
using ops::ReduceKind;
using ops::UnaryKind;

// elementwise.cc

/// For any operation whose operands broadcast against each other.
Tensor elementwise(const Op& op, const Tensors& operands, const TensorType& encoding);
KnownShape broadcast_shapes(const KnownShape& a, const KnownShape& b);
/// A scalar of the same type.
Tensor number_like(double value, const Tensor& like);
Tensor unary(UnaryKind kind, const Tensor& x, float alpha = 1);
Tensor clamp(const Tensor& x, Clamp bounds);
Tensor binary(BinaryKind kind, const Tensor& a, const Tensor& b);
Tensor binary(BinaryKind kind, const Tensor& a, double b);
Tensor compare(CompareKind kind, const Tensor& a, const Tensor& b);
Tensor compare(CompareKind kind, const Tensor& a, double b);
Tensor select(const Tensor& condition, const Tensor& a, const Tensor& b);
Tensor cast(const Tensor& x, DType to);
/// Rounds to a 16-bit float if `to` is one, and goes on in float32.
Tensor cast(const Tensor& x, ElementType to);

Tensor operator+(const Tensor& a, const Tensor& b);
Tensor operator-(const Tensor& a, const Tensor& b);
Tensor operator*(const Tensor& a, const Tensor& b);
Tensor operator/(const Tensor& a, const Tensor& b);
/// These leave out a step that changes nothing.
Tensor operator+(const Tensor& a, double b);
Tensor operator*(const Tensor& a, double b);
inline Tensor operator-(const Tensor& a, double b) { return a + -b; }
inline Tensor operator-(double a, const Tensor& b) { return number_like(a, b) - b; }
inline Tensor operator/(const Tensor& a, double b) { return a / number_like(b, a); }
inline Tensor operator/(double a, const Tensor& b) { return number_like(a, b) / b; }
inline Tensor operator-(const Tensor& x) { return unary(UnaryKind::kNeg, x); }

// shapes.cc

/// An int64 list.
Tensor shape_of(const Tensor& x);
/// An int64 scalar.
Tensor extent_of(const Tensor& x, std::int64_t axis);
/// What a list of integers says of the shape that it gives.
KnownShape shape_given_by(const Tensor& list);
/// Output axis i is input axis permutation[i].
Tensor transpose(const Tensor& x, const Integers& permutation);
Tensor swap_axes(const Tensor& x, std::int64_t a, std::int64_t b);
/// One extent may be open, and takes what is left.
Tensor reshape(const Tensor& x, Extents extents);
/// One extent may be -1. With `zero_copies`, a 0 stands for the input's extent in that place.
Tensor reshape(const Tensor& x, const Tensor& shape, bool zero_copies = false);
/// To [the axes before `axis`, the others].
Tensor flatten(const Tensor& x, std::int64_t axis);
/// Makes each axis of the result of so many neighbouring axes.
Tensor merge_axes(const Tensor& x, const Integers& counts);
/// One of the extents may be open, and takes what is left of the axis.
Tensor split_axis(const Tensor& x, std::int64_t axis, const Extents& extents);
/// The same tensor, seen over the input of the transpose that made it, if one did.
Tensor behind_transpose(const Tensor& x);
Tensor squeeze(const Tensor& x, const Integers& axes);
/// The axes are the result's.
Tensor unsqueeze(const Tensor& x, Integers axes);
Tensor unsqueeze(const Tensor& x, const Tensor& axes);
/// A list as a tensor of `rank` axes, along one of them.
Tensor along_axis(const Tensor& list, int axis, int rank);
/// How an image [N,C,...] is stored for convolutions and pools: channels last, and with a height of
/// 1 if it has one spatial axis.
AxisOrder image_order(int rank);

// moves.cc

Tensor concat(const Tensors& parts, std::int64_t axis);
/// Into `count` equal parts, or by a list of sizes.
Tensors split(const Tensor& x, std::int64_t axis, std::size_t count, const Tensor& sizes = {});
/// With lists, as Slice takes them. The last two may be omitted.
Tensor slice(const Tensor& x, const Tensor& starts, const Tensor& ends, const Tensor& axes,
             const Tensor& steps = {});
Tensor slice(const Tensor& x, std::int64_t axis, std::int64_t start, std::int64_t end,
             std::int64_t step = 1);
Tensor reverse(const Tensor& x, const Integers& axes);
/// Indexes may be negative.
Tensor gather(const Tensor& x, const Tensor& indexes, std::int64_t axis);
/// `amounts` lists what goes before each of the axes, and then what goes after. None is negative.
/// The last two tensors may be omitted.
Tensor pad(const Tensor& x, const Tensor& amounts, const Tensor& axes = {},
           const Tensor& value = {}, ops::PadMode mode = ops::PadMode::kConstant);
/// To what the two shapes broadcast to.
Tensor expand(const Tensor& x, const Tensor& shape);
Tensor tile(const Tensor& x, const Tensor& repeats);
Tensor fill(const Tensor& shape, const Tensor& value);
Tensor range(const Tensor& start, const Tensor& limit, const Tensor& step);
/// 0, 1, ... in the type of `count`.
Tensor range(const Tensor& count);

// products.cc

/// As NumPy's.
Tensor matmul(const Tensor& a, const Tensor& b);
Tensor reduce(ReduceKind kind, const Tensor& x, const Integers& axes, bool keeps_axes = true);
/// The axes may be known only in a run.
Tensor reduce(ReduceKind kind, const Tensor& x, const Tensor& axes, bool keeps_axes = true);
Tensor softmax(const Tensor& x, std::int64_t axis, bool takes_log = false);

}  // namespace neurun::core::onnx
