#include <algorithm>

#include "base/checked.h"
#include "import/onnx/compose/compose.h"
#include "ops/tensor/generate.h"
#include "ops/tensor/rearrange.h"
#include "ops/tensor/reshape.h"

namespace neurun::core::onnx {
namespace {

/// What an open extent of `to` must be, if the others cancel against those of `from`.
Extent left_over(Extents from, const Extents& to) {
  std::int64_t divisor = 1;
  for (const Extent extent : to) {
    if (extent.is_known()) divisor = checked_mul(divisor, extent.number);
    if (extent.is_known() || extent.is_open()) continue;
    const auto same = std::ranges::find(from, extent.symbol, &Extent::symbol);
    if (same == from.end()) return Extent::open();
    from.erase(same);
  }
  std::int64_t product = 1;
  for (const Extent extent : from) product *= extent.is_known() ? extent.number : 1;
  std::erase_if(from, [](Extent extent) { return extent.is_known(); });
  if (divisor <= 0 || product % divisor != 0) return Extent::open();
  if (from.empty()) return product / divisor;
  return from.size() == 1 && product == divisor ? from[0] : Extent::open();
}

/// Some neighbouring axes of a reshape's input, and those of its output that hold the same
/// elements.
struct AxisGroup {
  AxisOrder from;
  AxisOrder to;
};

/// Cuts both shapes where the extents so far are sure to have one product. Axes of one element are
/// left out.
class AxisGrouping {
 public:
  AxisGrouping(const Extents& from, const Extents& to) : from_(from), to_(to) {
    for (int axis = 0; axis < std::ssize(from); ++axis) {
      if (!from[axis].is(1)) rest_.from.push_back(axis);
    }
    for (int axis = 0; axis < std::ssize(to); ++axis) {
      if (!to[axis].is(1)) rest_.to.push_back(axis);
    }
  }

  std::vector<AxisGroup> groups() && {
    for (int end = 0; end < 2; ++end) {
      while (cut_first()) {
      }
      std::ranges::reverse(rest_.from);
      std::ranges::reverse(rest_.to);
    }
    if (!rest_.from.empty() || !rest_.to.empty()) groups_.push_back(rest_);
    for (AxisGroup& group : groups_) {
      std::ranges::sort(group.from);
      std::ranges::sort(group.to);
    }
    return std::move(groups_);
  }

 private:
  bool cut_first() {
    if (rest_.from.empty() || rest_.to.empty()) return false;
    std::ptrdiff_t taken = 1;
    std::ptrdiff_t given = 1;
    for (Extent a = from_[rest_.from[0]], b = to_[rest_.to[0]]; !a.is(b);) {
      const bool grows_input = a.number < b.number;
      const AxisOrder& axes = grows_input ? rest_.from : rest_.to;
      std::ptrdiff_t& count = grows_input ? taken : given;
      if (!a.is_known() || !b.is_known() || count == std::ssize(axes)) return false;
      const Extent next = (grows_input ? from_ : to_)[axes[count++]];
      Extent& product = grows_input ? a : b;
      if (!next.is_known()) return false;
      product = checked_mul(product.number, next.number);
    }
    groups_.push_back({{rest_.from.begin(), rest_.from.begin() + taken},
                       {rest_.to.begin(), rest_.to.begin() + given}});
    rest_.from.erase(rest_.from.begin(), rest_.from.begin() + taken);
    rest_.to.erase(rest_.to.begin(), rest_.to.begin() + given);
    return true;
  }

  const Extents& from_;
  const Extents& to_;
  AxisGroup rest_;
  std::vector<AxisGroup> groups_;
};

/// The order in which the reshaped tensor has the same bytes, if there is one.
std::optional<AxisOrder> reshaped_order(const Tensor& x, const Extents& to) {
  const Extents from = x.extents();
  AxisOrder stored = x.order();
  std::erase_if(stored, [&](int axis) { return axis == kExtra || from[axis].is(1); });
  const std::vector<AxisGroup> groups = AxisGrouping(from, to).groups();
  AxisOrder order;
  for (std::span<const int> rest = stored; !rest.empty();) {
    const auto group = std::ranges::find_if(groups, [&](const AxisGroup& each) {
      return !each.from.empty() && each.from.size() <= rest.size() &&
             std::ranges::equal(each.from, rest.first(each.from.size()));
    });
    if (group == groups.end()) return std::nullopt;
    order.insert(order.end(), group->to.begin(), group->to.end());
    rest = rest.subspan(group->from.size());
  }
  if (std::ranges::is_sorted(order)) return plain_order(static_cast<int>(to.size()));
  // The axes that hold one element go first, and the channels of an image stay last.
  for (int axis = static_cast<int>(to.size()); axis-- > 0;) {
    if (std::ranges::count(order, axis) == 0) order.insert(order.begin(), axis);
  }
  return order;
}

}  // namespace

Tensor shape_of(const Tensor& x) {
  if (x.has_rank()) return x.builder().list(x.extents());
  return x.builder().emit(ops::ShapeOf{}, {x}, {open_extents(1), TensorType{DType::kInt64}});
}

Tensor extent_of(const Tensor& x, std::int64_t axis) {
  return gather(shape_of(x), x.builder().integer(axis), 0);
}

KnownShape shape_given_by(const Tensor& list) {
  KnownShape shape = list.elements();
  if (shape && std::ssize(*shape) > Shape::kMaxRank) {
    fail(ErrorCode::kUnsupported, "a rank of {} is over the limit of {}", shape->size(),
         Shape::kMaxRank);
  }
  return shape;
}

Tensor transpose(const Tensor& x, const Integers& permutation) {
  const Tensor ranked = x.with_rank(checked_cast<int>(permutation.size()));
  AxisOrder new_axis(permutation.size(), kExtra);
  for (int axis = 0; axis < ranked.rank(); ++axis) {
    require(std::exchange(new_axis[ranked.axis(permutation[axis])], axis) == kExtra,
            "the permutation has the axis {} twice", permutation[axis]);
  }
  AxisOrder order = ranked.order();
  for (int& axis : order) axis = axis == kExtra ? kExtra : new_axis[axis];
  return ranked.stored().seen_in(order);
}

Tensor swap_axes(const Tensor& x, std::int64_t a, std::int64_t b) {
  const AxisOrder axes = plain_order(x.rank());
  Integers permutation(axes.begin(), axes.end());
  std::swap(permutation[x.axis(a)], permutation[x.axis(b)]);
  return transpose(x, permutation);
}

Tensor reshape(const Tensor& x, Extents extents) {
  require(std::ranges::count_if(extents, &Extent::is_open) <= 1,
          "a shape has more than one unknown extent");
  if (const auto open = std::ranges::find_if(extents, &Extent::is_open);
      open != extents.end() && x.has_rank()) {
    *open = left_over(x.extents(), extents);
  }
  const std::optional<AxisOrder> order = x.is_plain() ? std::nullopt : reshaped_order(x, extents);
  // A reshape that undoes another may arrive at a transpose, which need not be made after all.
  if (!order) return behind_transpose(x.builder().reshaped(x.plain(), extents));
  Extents stored;
  for (const int axis : *order) stored.push_back(extents[axis]);
  return x.builder().reshaped(x.stored(), stored).seen_in(*order);
}

Tensor reshape(const Tensor& x, const Tensor& shape, bool zero_copies) {
  KnownShape extents = shape_given_by(shape);
  for (int axis = 0; extents && axis < std::ssize(*extents); ++axis) {
    Extent& extent = (*extents)[axis];
    if (extent.is(-1)) extent = Extent::open();
    if (zero_copies && extent.is(0)) extent = x.has_rank() ? x.extent(axis) : Extent::open();
  }
  // An element that only a run can tell may be taken for the extent that is left.
  const bool is_settled =
      shape.elements() && std::ranges::none_of(*shape.elements(), &Extent::is_open);
  if (extents && std::ranges::count_if(*extents, &Extent::is_open) <= 1 &&
      (is_settled || !x.is_plain())) {
    return reshape(x, *extents);
  }
  return x.builder().emit(ops::Reshape{zero_copies}, {x, shape}, {extents, x.encoding()});
}

Tensor flatten(const Tensor& x, std::int64_t axis) {
  const auto cut_at = [axis](int rank) { return axis == rank ? rank : resolve_axis(axis, rank); };
  if (x.has_rank()) {
    const Extents all = x.extents();
    const auto cut = all.begin() + cut_at(x.rank());
    const Extents halves{left_over({all.begin(), cut}, {}), left_over({cut, all.end()}, {})};
    if (!halves[0].is_open() || !halves[1].is_open()) return reshape(x, halves);
  }
  return reshape(x, x.builder().from_integers({shape_of(x)}, 2, [cut_at](auto of) {
    const Shape shape(of[0]);
    const int cut = cut_at(shape.rank());
    return Integers{shape.product(0, cut), shape.product(cut, shape.rank())};
  }));
}

Tensor merge_axes(const Tensor& x, const Integers& counts) {
  const Extents all = x.extents();
  Extents merged;
  for (auto first = all.begin(); const std::int64_t count : counts) {
    require(count <= all.end() - first, "a tensor of rank {} has too few axes", all.size());
    merged.push_back(left_over({first, first + count}, {}));
    first += count;
  }
  if (std::ranges::count_if(merged, &Extent::is_open) <= 1) return reshape(x, merged);
  const Tensor shape =
      x.builder().from_integers({shape_of(x)}, std::ssize(counts), [counts](auto of) {
        Integers products;
        for (int first = 0; const std::int64_t count : counts) {
          products.push_back(Shape(of[0]).product(first, first + static_cast<int>(count)));
          first += static_cast<int>(count);
        }
        return products;
      });
  return x.builder().emit(ops::Reshape{}, {x, shape}, {merged, x.encoding()});
}

Tensor split_axis(const Tensor& x, std::int64_t axis, const Extents& extents) {
  Extents parts = extents;
  std::ranges::replace_if(parts, &Extent::is_open, left_over({x.extent(axis)}, extents));
  Extents shape = x.extents();
  shape.insert(shape.erase(shape.begin() + x.axis(axis)), parts.begin(), parts.end());
  return reshape(x, shape);
}

Tensor behind_transpose(const Tensor& x) {
  Builder& builder = x.builder();
  const NodeId maker = builder.graph().producer(x.id());
  if (!x.is_plain() || maker == kNoNode || x.is_constant()) return x;
  const Node node = builder.graph().node(maker);
  if (!node.op.is<ops::Transpose>() || node.inputs.size() < 2 ||
      !x.encoding().same_encoding(builder.graph().type(node.inputs[0]))) {
    return x;
  }
  const std::optional<Integers> permutation = Tensor(builder, node.inputs[1]).integers();
  return permutation ? transpose({builder, node.inputs[0]}, *permutation) : x;
}

Tensor squeeze(const Tensor& x, const Integers& axes) {
  Builder& builder = x.builder();
  if (axes.empty()) return x;
  if (!x.has_rank()) return builder.emit(ops::Squeeze{}, {x, builder.integers(axes)});
  const Extents extents = x.extents();
  AxisOrder new_axis = plain_order(x.rank());
  Extents stored = x.stored().extents();
  for (const std::int64_t axis : axes) {
    new_axis[x.axis(axis)] = kExtra;
    stored[x.place_of(axis)] = 1;
  }
  Extents kept;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (new_axis[axis] == kExtra) continue;
    new_axis[axis] = static_cast<int>(kept.size());
    kept.push_back(extents[axis]);
  }
  if (x.is_plain()) return builder.reshaped(x, kept);
  AxisOrder order = x.order();
  for (int& axis : order) axis = axis == kExtra ? kExtra : new_axis[axis];
  // This also checks the extents that were open.
  return builder.reshaped(x.stored(), stored).seen_in(order);
}

Tensor unsqueeze(const Tensor& x, Integers axes) {
  Builder& builder = x.builder();
  if (axes.empty()) return x;
  if (!x.has_rank()) return unsqueeze(x, builder.integers(axes));
  const int rank = checked_cast<int>(x.rank() + axes.size());
  for (std::int64_t& axis : axes) axis = resolve_axis(axis, rank);
  std::ranges::sort(axes);
  require(std::ranges::adjacent_find(axes) == axes.end(), "an axis is listed twice");
  require(rank <= Shape::kMaxRank, "a rank of {} is over the limit of {}", rank, Shape::kMaxRank);

  AxisOrder order = x.order();
  Extents stored = x.stored().extents();
  for (const std::int64_t added : axes) {
    for (int& axis : order) axis += axis >= added ? 1 : 0;
    if (const auto spare = std::ranges::find(order, kExtra); spare != order.end()) {
      *spare = static_cast<int>(added);
      continue;
    }
    auto place = std::ranges::find(order, added + 1);
    if (place == order.end() && added > 0) place = std::ranges::find(order, added - 1) + 1;
    stored.insert(stored.begin() + (place - order.begin()), 1);
    order.insert(place, static_cast<int>(added));
  }
  return builder.reshaped(x.stored(), stored).seen_in(order);
}

Tensor unsqueeze(const Tensor& x, const Tensor& axes) {
  if (const auto known = axes.integers(); known && x.has_rank()) return unsqueeze(x, *known);
  std::optional<std::int64_t> rank;
  if (const auto listed = axes.elements(); listed && x.has_rank()) {
    rank = x.rank() + std::ssize(*listed);
  }
  return reshape(x, x.builder().from_integers({shape_of(x), axes}, rank, [](auto of) {
    Shape shape(of[0]);
    Integers places = of[1];
    const int count = checked_cast<int>(of[0].size() + places.size());
    for (std::int64_t& axis : places) axis = resolve_axis(axis, count);
    std::ranges::sort(places);
    require(std::ranges::adjacent_find(places) == places.end(), "an axis is listed twice");
    for (const std::int64_t axis : places) shape.insert(static_cast<int>(axis), 1);
    return Integers(shape.begin(), shape.end());
  }));
}

Tensor along_axis(const Tensor& list, int axis, int rank) {
  const AxisOrder all = plain_order(rank);
  Integers others(all.begin(), all.end());
  std::erase(others, axis);
  return unsqueeze(list.with_rank(1), others);
}

AxisOrder image_order(int rank) {
  require(rank >= 3, "an image has rank {}, but needs a batch, channels and an extent", rank);
  if (rank == 3) return {0, kExtra, 2, 1};
  AxisOrder order = plain_order(rank);
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

}  // namespace neurun::core::onnx
