#include <algorithm>
#include <array>
#include <limits>

#include "base/checked.h"
#include "import/onnx/mappings/mappings.h"
#include "import/onnx/mappings/scaling.h"
#include "import/onnx/mappings/windows.h"
#include "ops/math/sliding.h"
#include "ops/nn/pooling.h"
#include "ops/nn/unpooling.h"
#include "tensor/dtype.h"

namespace neurun::core::onnx {
namespace {

struct Pool {
  explicit Pool(Operator& op)
      : taps(op.integers("kernel_shape").value_or(Integers())),
        windows(op, checked_cast<int>(taps.size())),
        order(image_order(static_cast<int>(taps.size()) + 2)) {
    const bool rounds_up = op.flag("ceil_mode") && op.text("auto_pad", "") != "VALID";
    for (ops::WindowAxis& axis : windows.axes) axis.rounds_up = rounds_up;
    for (const std::int64_t count : taps) {
      require(checked_cast<std::int32_t>(count) > 0, "a window has the size {}", count);
    }
  }

  [[nodiscard]] Result result(const Tensor& image) const {
    return {windows.result(image, {taps.begin(), taps.end()}, image.extent(-1)), image.encoding()};
  }

  /// Padding takes no part.
  [[nodiscard]] Tensor fold(ReduceKind kind, const Tensor& x) const {
    Tensor image = x.stored_in(order);
    const Result whole = result(image);
    const double start = kind == ReduceKind::kMax ? -std::numeric_limits<double>::infinity() : 0;
    for (std::size_t i = 0; i < taps.size(); ++i) {
      const std::size_t axis = order.size() - 1 - taps.size() + i;
      Extents shape = image.extents();
      shape[axis] = (*whole.shape)[axis];
      const ops::SlidingReduce op{kind, static_cast<std::int32_t>(axis),
                                  static_cast<std::int32_t>(taps[i]), windows.axes[i]};
      image = x.builder().emit(op, {image, number_like(start, x)}, {shape, x.encoding()});
    }
    return image.seen_in(order);
  }

  [[nodiscard]] Tensor pool(ops::PoolKind kind, const Tensor& x) const {
    if (taps.size() < 3 && is_8_bit(x.dtype()) && !x.encoding().is_quantized()) {
      return unlabelled(pool(kind, *labelled(x, {})));
    }
    if (taps.size() == 3 || (!is_float(x.dtype()) && !x.encoding().is_quantized())) {
      if (kind == ops::PoolKind::kMax) return fold(ReduceKind::kMax, x);
      return fold(ReduceKind::kSum, x) /
             fold(ReduceKind::kSum, fill(shape_of(x), number_like(1, x)));
    }
    const Tensor image = x.stored_in(order);
    const ops::Pool2D op{kind, taps.size() == 1 ? 1 : static_cast<std::int32_t>(taps[0]),
                         static_cast<std::int32_t>(taps.back()), windows.plane()};
    return x.builder().emit(op, {image}, result(image)).seen_in(order);
  }

  Integers taps;
  Windows windows;
  AxisOrder order;
};

Integers spatial_axes_of(const Tensor& x) {
  Integers axes;
  for (int axis = 2; axis < x.rank(); ++axis) axes.push_back(axis);
  return axes;
}

/// With zeros that count. A last window that rounding up adds still counts none beyond them.
Tensor average_with_padding(Pool pool, const Tensor& x) {
  Builder& builder = x.builder();
  const Tensor usual = pool.pool(ops::PoolKind::kAverage, x);
  const std::vector<ops::WindowAxis> axes = pool.windows.axes;
  const auto amounts = [axes, taps = pool.taps](auto of) {
    Integers all(2 * axes.size());
    for (std::size_t i = 0; i < axes.size(); ++i) {
      const bool is_explicit = axes[i].padding == ops::Padding::kExplicit;
      const ops::Sweep sweep = is_explicit ? ops::Sweep{} : axes[i].sweep(of[0][i + 2], taps[i]);
      all[i] = is_explicit ? axes[i].before : sweep.before;
      all[axes.size() + i] = is_explicit ? axes[i].after : sweep.after;
    }
    return all;
  };
  const bool is_explicit = axes[0].padding == ops::Padding::kExplicit;
  const Tensor spatial = builder.integers(spatial_axes_of(usual));
  const Tensor margins =
      builder.from_integers({is_explicit ? Tensor() : shape_of(x)}, 2 * std::ssize(axes), amounts);
  const Tensor padded = pad(x.stored_in(pool.order).seen_in(pool.order), margins, spatial);
  for (ops::WindowAxis& axis : pool.windows.axes) {
    axis = {.stride = axis.stride,
            .dilation = axis.dilation,
            .rounds_up = axis.rounds_up && is_explicit};
  }
  Tensor averages = pool.pool(ops::PoolKind::kAverage, padded);
  if (!axes[0].rounds_up) return averages;
  return slice(averages, builder.integers(Integers(axes.size())),
               slice(shape_of(usual), 0, 2, INT64_MAX), spatial);
}

/// Where each maximum lies among all the elements of `x`, which may count its pixels by column.
Tensor find_maxima(const Pool& pool, const Tensor& x, bool is_by_column) {
  if (pool.taps.size() > 2) fail(ErrorCode::kUnsupported, "a 3-D pool gives no indexes");
  const Tensor image =
      cast(x.stored_in(pool.order), is_float(x.dtype()) ? x.dtype() : DType::kFloat64);
  const ops::MaxPoolWithArgmax op{
      .height = pool.taps.size() == 1 ? 1 : static_cast<std::int32_t>(pool.taps[0]),
      .width = static_cast<std::int32_t>(pool.taps.back()),
      .window = pool.windows.plane(),
      .gives_pixels = true};
  const Result maxima = pool.result(image);
  const Tensor pixels =
      x.builder().emit_all(op, {image}, {maxima, {maxima.shape, TensorType{DType::kInt64}}})[1];
  const Tensor height = extent_of(image, 1);
  const Tensor width = extent_of(image, 2);
  const Tensor channels = extent_of(image, 3);
  const Tensor area = height * width;
  const Tensor batch = pixels / area;
  Tensor place = pixels - batch * area;
  if (is_by_column) {
    const Tensor row = place / width;
    place = (place - row * width) * height + row;
  }
  return ((batch * channels + range(channels)) * area + place).seen_in(pool.order);
}

void map_max_pool(Operator& op) {
  const Pool pool(op);
  const bool is_by_column = op.flag("storage_order");
  op.give(pool.pool(ops::PoolKind::kMax, op.input()));
  if (op.wants(1)) op.give(1, find_maxima(pool, op.input(), is_by_column));
}

/// (the sum of |x| ^ p) ^ (1 / p).
void give_lp_norm(Operator& op, FunctionRef<Tensor(const Tensor&)> sum) {
  const auto p = static_cast<double>(op.integer("p", 2));
  require(p > 0, "p is {}", p);
  const Tensor powers = binary(BinaryKind::kPow, unary(UnaryKind::kAbs, op.input()), p);
  op.give(binary(BinaryKind::kPow, sum(powers), 1 / p));
}

constexpr std::array kPoolingMappings{
    Mapping{"AveragePool", [](Operator& op) { op.give(average_pool(op, op.input())); }},
    Mapping{"GlobalAveragePool",
            [](Operator& op) { op.give(pool_globally(ReduceKind::kMean, op.input())); }},
    Mapping{"GlobalLpPool",
            [](Operator& op) {
              give_lp_norm(op, [](const Tensor& x) { return pool_globally(ReduceKind::kSum, x); });
            }},
    Mapping{"GlobalMaxPool",
            [](Operator& op) { op.give(pool_globally(ReduceKind::kMax, op.input())); }},
    Mapping{"LpPool",
            [](Operator& op) {
              give_lp_norm(op, [&](const Tensor& x) { return Pool(op).fold(ReduceKind::kSum, x); });
            }},
    Mapping{"MaxPool", map_max_pool},
};

}  // namespace

Tensor average_pool(Operator& op, const Tensor& x) {
  const Pool pool(op);
  const auto is_padded = [](const ops::WindowAxis& axis) {
    return axis.padding != ops::Padding::kExplicit || axis.before != 0 || axis.after != 0;
  };
  const bool counts_padding = op.flag("count_include_pad");
  const auto is_disputed = [](const ops::WindowAxis& axis) {
    return axis.rounds_up && axis.dilation > 1;
  };
  if (counts_padding && std::ranges::any_of(pool.windows.axes, is_disputed)) {
    fail(ErrorCode::kUnsupported,
         "dilations with ceil_mode and count_include_pad are not supported, since ONNX and ONNX "
         "Runtime disagree on the last window");
  }
  return counts_padding && std::ranges::any_of(pool.windows.axes, is_padded)
             ? average_with_padding(pool, x.with_rank(static_cast<int>(pool.taps.size()) + 2))
             : pool.pool(ops::PoolKind::kAverage, x);
}

Tensor pool_globally(ReduceKind kind, const Tensor& x) {
  return reduce(kind, x, spatial_axes_of(x));
}

std::span<const Mapping> pooling_mappings() { return kPoolingMappings; }

}  // namespace neurun::core::onnx
