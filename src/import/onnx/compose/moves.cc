#include <algorithm>

#include "base/checked.h"
#include "import/onnx/compose/compose.h"
#include "ops/tensor/gather.h"
#include "ops/tensor/generate.h"
#include "ops/tensor/join.h"
#include "ops/tensor/rearrange.h"
#include "ops/tensor/slice.h"

namespace neurun::core::onnx {
namespace {

/// A list with `width` entries for each stored axis of `x`. The `axes` take theirs from `values`,
/// which holds all their first entries and then all their second ones. The others get `fallback`.
/// If `axes` is omitted, they are the first ones.
Tensor by_stored_axis(const Tensor& x, const Tensor& values, const Tensor& axes,
                      std::int64_t fallback, std::size_t width = 1) {
  const bool has_rank = x.has_rank();
  const AxisOrder known = has_rank ? x.order() : AxisOrder();
  const auto formula = [=, has_axes = static_cast<bool>(axes)](auto of) {
    const AxisOrder order = has_rank ? known : plain_order(static_cast<int>(of[2].size()));
    const auto rank = static_cast<int>(std::ssize(order) - std::ranges::count(order, kExtra));
    const std::size_t count = has_axes ? of[1].size() : of[0].size() / width;
    require(of[0].size() == count * width, "{} numbers do not fit {} axes", of[0].size(), count);
    Integers spread(order.size() * width, fallback);
    for (std::size_t i = 0; i < count; ++i) {
      const int axis = resolve_axis(has_axes ? of[1][i] : static_cast<std::int64_t>(i), rank);
      const auto place = static_cast<std::size_t>(std::ranges::find(order, axis) - order.begin());
      for (std::size_t j = 0; j < width; ++j) spread[place * width + j] = of[0][j * count + i];
    }
    return spread;
  };
  const auto length = static_cast<std::int64_t>(known.size() * width);
  return x.builder().from_integers({values, axes, has_rank ? Tensor() : shape_of(x)},
                                   has_rank ? std::optional(length) : std::nullopt, formula);
}

/// What is known of the entries that by_stored_axis() gives.
Extents known_by_stored_axis(const Tensor& x, const Tensor& values, const Tensor& axes,
                             std::int64_t fallback, std::size_t width = 1) {
  const std::size_t size = x.order().size() * width;
  const std::optional<Extents> elements = values.elements();
  const std::optional<Integers> listed = axes ? axes.integers() : Integers();
  if (!elements || !listed || (axes && listed->size() * width != elements->size())) {
    return open_extents(static_cast<int>(size));
  }
  Extents spread(size, fallback);
  const std::size_t count = elements->size() / width;
  for (std::size_t i = 0; i < count; ++i) {
    const auto place = x.place_of(axes ? (*listed)[i] : static_cast<std::int64_t>(i));
    for (std::size_t j = 0; j < width; ++j) spread[place * width + j] = (*elements)[j * count + i];
  }
  return spread;
}

Extent sliced_extent(Extent whole, Extent start, Extent end, Extent step) {
  const bool reaches_end = end.is_known() && end.number >= Shape::kMaxElements;
  if (start.is(0) && step.is(1) && (end.is(whole) || reaches_end)) {
    return whole;
  }
  if (!numbers_of({whole, start, end, step}) || step.is(0)) return Extent::open();
  return ops::StridedSlice{}
      .runs({whole.number}, {start.number}, {end.number}, {step.number})[0]
      .count;
}

Extent sum_of(Extent a, Extent b) {
  if (a.is(0) || b.is(0)) return a.is(0) ? b : a;
  return a.is_known() && b.is_known() ? checked_add(a.number, b.number) : Extent::open();
}

std::int32_t stored_axis(const Tensor& x, std::int64_t axis) {
  return checked_cast<std::int32_t>(x.place_of(axis));
}

}  // namespace

Tensor concat(const Tensors& parts, std::int64_t axis) {
  if (parts.size() == 1) return parts[0];
  const auto ranked = std::ranges::find_if(parts, &Tensor::has_rank);
  Builder& builder = parts[0].builder();
  if (ranked == parts.end()) return builder.emit(ops::Concat{stored_axis(parts[0], axis)}, parts);
  const auto turned = std::ranges::find_if(
      parts, [](const Tensor& part) { return !part.is_plain() && !part.is_constant(); });
  // A cache that grows from call to call is far longer than what is added to it.
  const bool is_cache = parts[0].has_rank() && parts[0].is_plain() && !parts[0].is_constant() &&
                        builder.graph().producer(parts[0].id()) == kNoNode &&
                        !parts[0].extent(axis).is_known();
  const AxisOrder order =
      turned != parts.end() && !is_cache ? turned->order() : plain_order(ranked->rank());
  const auto place = std::ranges::find(order, ranked->axis(axis)) - order.begin();

  Tensors stored;
  Extents shape;
  for (const Tensor& part : parts) {
    // PyTorch writes an empty list for a tensor of any rank that has no elements.
    if (part.has_rank() && part.rank() == 1 && part.extent(0).is(0) && ranked->rank() != 1)
      continue;
    const Extents own = stored.emplace_back(part.stored_in(order)).extents();
    if (stored.size() == 1) shape = own;
    for (std::ptrdiff_t each = 0; stored.size() > 1 && each < std::ssize(own); ++each) {
      if (each == place) shape[each] = sum_of(shape[each], own[each]);
      if (each != place && own[each].is_known()) shape[each] = own[each];
    }
  }
  return builder
      .emit(ops::Concat{static_cast<std::int32_t>(place)}, stored, {shape, parts[0].encoding()})
      .seen_in(order);
}

Tensors split(const Tensor& x, std::int64_t axis, std::size_t count, const Tensor& sizes) {
  require(count > 0, "it has no outputs");
  const std::optional<Extents> known = sizes ? sizes.elements() : std::nullopt;
  std::vector<Result> results(count, {x.stored().shape(), x.encoding()});
  for (std::size_t i = 0; i < count && x.has_rank(); ++i) {
    Extent& extent = (*results[i].shape)[x.place_of(axis)];
    if (sizes) {
      extent =
          known && known->size() == count && !(*known)[i].is(-1) ? (*known)[i] : Extent::open();
    } else {
      extent =
          extent.is_known() ? extent.number / static_cast<std::int64_t>(count) : Extent::open();
    }
  }
  Builder& builder = x.builder();
  Tensors parts = builder.emit_all(
      ops::Split{}, {x.stored(), builder.integer(x.place_of(axis)), sizes}, std::move(results));
  for (Tensor& part : parts) part = part.seen_like(x);
  return parts;
}

Tensor slice(const Tensor& x, const Tensor& starts, const Tensor& ends, const Tensor& axes,
             const Tensor& steps) {
  Builder& builder = x.builder();
  const Tensor no_steps = builder.integers({});
  KnownShape shape = x.stored().shape();
  if (shape) {
    const Extents first = known_by_stored_axis(x, starts, axes, 0);
    const Extents last = known_by_stored_axis(x, ends, axes, INT64_MAX);
    const Extents step =
        known_by_stored_axis(x, steps ? steps : no_steps, steps ? axes : Tensor(), 1);
    bool is_whole = true;
    for (std::size_t i = 0; i < shape->size(); ++i) {
      const Extent whole = (*shape)[i];
      (*shape)[i] = sliced_extent(whole, first[i], last[i], step[i]);
      is_whole = is_whole && (*shape)[i].is(whole) && step[i].is(1);
    }
    if (is_whole) return x;
  }
  const Tensors inputs{x.stored(), by_stored_axis(x, starts, axes, 0),
                       by_stored_axis(x, ends, axes, INT64_MAX),
                       by_stored_axis(x, steps ? steps : no_steps, steps ? axes : Tensor(), 1)};
  return builder.emit(ops::StridedSlice{}, inputs, {shape, x.encoding()}).seen_like(x);
}

Tensor slice(const Tensor& x, std::int64_t axis, std::int64_t start, std::int64_t end,
             std::int64_t step) {
  Builder& builder = x.builder();
  return slice(x, builder.integers({start}), builder.integers({end}), builder.integers({axis}),
               builder.integers({step}));
}

Tensor reverse(const Tensor& x, const Integers& axes) {
  Integers places;
  for (const std::int64_t axis : axes) places.push_back(x.place_of(axis));
  const Tensor stored = x.stored();
  return x.builder()
      .emit(ops::Reverse{}, {stored, x.builder().integers(places)}, {stored.shape(), x.encoding()})
      .seen_like(x);
}

Tensor gather(const Tensor& x, const Tensor& indexes, std::int64_t axis) {
  Builder& builder = x.builder();
  if (!x.has_rank() || !indexes.has_rank()) {
    return builder.emit(ops::Gather{.axis = checked_cast<std::int32_t>(axis), .counts_back = true},
                        {x, indexes}, {std::nullopt, x.encoding()});
  }
  const int along = x.axis(axis);
  const std::int32_t place = stored_axis(x, axis);
  Extents shape = x.stored().extents();
  const Extents picks = indexes.extents();
  shape.insert(shape.erase(shape.begin() + place), picks.begin(), picks.end());
  AxisOrder order = x.order();
  for (int& each : order) each += each > along ? indexes.rank() - 1 : 0;
  AxisOrder picked = plain_order(indexes.rank());
  for (int& each : picked) each += along;
  order.insert(order.erase(order.begin() + place), picked.begin(), picked.end());
  return builder
      .emit(ops::Gather{.axis = place, .counts_back = true}, {x.stored(), indexes},
            {shape, x.encoding()})
      .seen_in(order);
}

Tensor pad(const Tensor& x, const Tensor& amounts, const Tensor& axes, const Tensor& value,
           ops::PadMode mode) {
  KnownShape shape = x.stored().shape();
  if (shape) {
    const Extents known = known_by_stored_axis(x, amounts, axes, 0, 2);
    if (std::ranges::all_of(known, [](Extent amount) { return amount.is(0); })) return x;
    for (std::size_t i = 0; i < shape->size(); ++i) {
      (*shape)[i] = sum_of((*shape)[i], sum_of(known[2 * i], known[2 * i + 1]));
    }
  }
  const Tensor pairs = reshape(by_stored_axis(x, amounts, axes, 0, 2), {Extent::open(), 2});
  return x.builder()
      .emit(ops::Pad{mode}, {x.stored(), pairs, value}, {shape, x.encoding()})
      .seen_like(x);
}

Tensor expand(const Tensor& x, const Tensor& shape) {
  Builder& builder = x.builder();
  const KnownShape result = broadcast_shapes(x.shape(), shape_given_by(shape));
  if (result && are_same(x.shape(), *result)) return x;
  const std::optional<std::int64_t> rank =
      result ? std::optional(std::ssize(*result)) : std::nullopt;
  Tensor whole;
  if (result && std::ranges::none_of(*result, &Extent::is_open) && numbers_of(x.extents()) &&
      shape.integers()) {
    whole = builder.integers(*numbers_of(*result));
  } else {
    whole = builder.from_integers({shape_of(x), shape}, rank, [](auto of) {
      const Shape both = broadcast(Shape(of[0]), Shape(of[1]));
      return Integers(both.begin(), both.end());
    });
  }
  if (x.is_plain() || rank != x.rank()) {
    return builder.emit(ops::BroadcastTo{}, {x, whole}, {result, x.encoding()});
  }
  Extents stored;
  for (const int axis : x.order()) stored.push_back(axis == kExtra ? 1 : (*result)[axis]);
  return builder
      .emit(ops::BroadcastTo{}, {x.stored(), by_stored_axis(x, whole, {}, 1)},
            {stored, x.encoding()})
      .seen_like(x);
}

Tensor tile(const Tensor& x, const Tensor& repeats) {
  KnownShape shape = x.stored().shape();
  if (shape) {
    const Extents known = known_by_stored_axis(x, repeats, {}, 1);
    for (std::size_t i = 0; i < known.size(); ++i) {
      Extent& extent = (*shape)[i];
      if (extent.is(1) || known[i].is(1)) {
        extent = extent.is(1) ? known[i] : extent;
      } else {
        extent = numbers_of({extent, known[i]}) ? checked_mul(extent.number, known[i].number)
                                                : Extent::open();
      }
    }
  }
  return x.builder()
      .emit(ops::Tile{}, {x.stored(), by_stored_axis(x, repeats, {}, 1)}, {shape, x.encoding()})
      .seen_like(x);
}

Tensor fill(const Tensor& shape, const Tensor& value) {
  return shape.builder().emit(ops::Fill{}, {shape, reshape(value, Extents{})},
                              {shape_given_by(shape), value.encoding()});
}

Tensor range(const Tensor& start, const Tensor& limit, const Tensor& step) {
  const std::optional<Extents> end = limit.elements();
  const bool counts = start.number() == 0 && step.number() == 1 && end && end->size() == 1 &&
                      !end->front().is_known();
  return start.builder().emit(ops::Range{.may_lead_away = true}, {start, limit, step},
                              {counts ? *end : open_extents(1), start.encoding()});
}

Tensor range(const Tensor& count) {
  return range(number_like(0, count), count, number_like(1, count));
}

}  // namespace neurun::core::onnx
