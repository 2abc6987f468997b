#include "import/onnx/tensor.h"

#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "import/onnx/builder.h"
#include "ops/tensor/rearrange.h"
#include "ops/tensor/reshape.h"
#include "tensor/dtype.h"
#include "tensor/values.h"

namespace neurun::core::onnx {
namespace {

int count_seen_axes(const AxisOrder& order) {
  return static_cast<int>(std::ssize(order) - std::ranges::count(order, kExtra));
}

Extents in_order(const Extents& extents, const AxisOrder& order) {
  Extents stored;
  for (const int axis : order) stored.push_back(axis == kExtra ? 1 : extents.at(axis));
  return stored;
}

/// The axes that decide where an element lies.
AxisOrder long_axes(AxisOrder order, const Extents& extents) {
  std::erase_if(order, [&](int axis) { return axis == kExtra || extents[axis].is(1); });
  return order;
}

}  // namespace

std::optional<Integers> numbers_of(const Extents& extents) {
  Integers numbers;
  for (const Extent extent : extents) {
    if (!extent.is_known()) return std::nullopt;
    numbers.push_back(extent.number);
  }
  return numbers;
}

KnownShape either_shape(const KnownShape& a, const KnownShape& b) {
  if (!a || !b || a->size() != b->size()) return std::nullopt;
  Extents shape = *a;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (!shape[axis].is_known() || !shape[axis].is((*b)[axis])) shape[axis] = Extent::open();
  }
  return shape;
}

std::optional<Sequence> either_sequence(const std::optional<Sequence>& a,
                                        const std::optional<Sequence>& b) {
  if ((a && a->is_absent) != (b && b->is_absent))
    fail(ErrorCode::kUnsupported, "only a run can tell whether an optional has a value");
  if (!a && !b) return std::nullopt;
  require(a && b && a->element == b->element, "a sequence meets a value of another type");
  Sequence both{.element = a->element, .is_absent = a->is_absent};
  if (a->item_shape || b->item_shape) {
    both.item_shape = either_shape(a->item_shape ? *a->item_shape : *b->item_shape,
                                   b->item_shape ? *b->item_shape : *a->item_shape);
  }
  return both;
}

bool are_same(const KnownShape& a, const Extents& b) {
  return a && std::ranges::equal(*a, b, [](Extent x, Extent y) { return x.is(y); });
}

KnownShape seen_from_outside(KnownShape shape) {
  if (shape) std::ranges::replace_if(*shape, &Extent::symbol, Extent::open());
  return shape;
}

AxisOrder plain_order(int rank) {
  AxisOrder order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

DType Tensor::dtype() const { return builder_->graph().type(id_).dtype; }

TensorType Tensor::encoding() const { return builder_->graph().type(id_).with_shape({}); }

KnownShape Tensor::shape() const {
  const KnownShape& stored = builder_->facts(id_).shape;
  if (is_plain()) return stored;
  Extents extents = open_extents(rank());
  for (std::size_t place = 0; place < order_.size(); ++place) {
    if (order_[place] != kExtra) extents[order_[place]] = (*stored)[place];
  }
  return extents;
}

bool Tensor::has_rank() const { return builder_->facts(id_).shape.has_value(); }

int Tensor::rank() const {
  if (!has_rank()) {
    fail(ErrorCode::kUnsupported, "the rank of {} is not known before a run",
         quote(builder_->graph().value(id_).name));
  }
  return is_plain() ? static_cast<int>(builder_->facts(id_).shape->size())
                    : count_seen_axes(order_);
}

Extents Tensor::extents() const {
  static_cast<void>(rank());
  return *shape();
}

Tensor Tensor::with_rank(int wanted) const {
  const auto expect = [wanted](int found) {
    require(found == wanted, "a tensor has rank {}, but must have rank {}", found, wanted);
  };
  if (has_rank()) {
    expect(rank());
    return *this;
  }
  const Tensor own_shape = builder_->from_shapes({*this}, wanted, [expect](auto of) {
    expect(of[0].rank());
    return Integers(of[0].begin(), of[0].end());
  });
  return builder_->emit(ops::Reshape{}, {*this, own_shape}, {open_extents(wanted), encoding()});
}

bool Tensor::is_constant() const { return builder_->facts(id_).is_constant; }

std::optional<Integers> Tensor::integers() const {
  if (!is_constant() || (!is_integer(dtype()) && dtype() != DType::kBool)) return std::nullopt;
  const std::optional<Value> value = builder_->computed(plain().id_);
  return value ? std::optional(read_integers(value->view())) : std::nullopt;
}

std::optional<std::vector<double>> Tensor::reals() const {
  if (!is_constant() || dtype() == DType::kString || dtype() == DType::kComplex64) {
    return std::nullopt;
  }
  const std::optional<Value> value = builder_->computed(plain().id_);
  return value ? std::optional(read_reals(value->view())) : std::nullopt;
}

std::optional<double> Tensor::number() const {
  const Shape& stored = builder_->graph().type(id_).shape;
  const auto all = stored.is_concrete() && stored.elements() == 1 ? reals() : std::nullopt;
  return all ? std::optional(all->front()) : std::nullopt;
}

std::optional<Extents> Tensor::elements() const {
  const ValueId id = plain().id_;
  if (const std::optional<Extents>& known = builder_->facts(id).elements) return known;
  const TensorType& type = builder_->graph().type(id);
  if (!is_integer(type.dtype) || !type.shape.is_concrete() ||
      type.shape.elements() > Builder::kMostElements) {
    return std::nullopt;
  }
  const auto count = static_cast<int>(type.shape.elements());
  const std::optional<Integers> numbers = integers();
  return numbers ? Extents(numbers->begin(), numbers->end()) : open_extents(count);
}

std::int64_t Tensor::place_of(std::int64_t given) const {
  if (!has_rank()) return given;
  const int wanted = axis(given);
  return is_plain() ? wanted : std::ranges::find(order_, wanted) - order_.begin();
}

Tensor Tensor::stored_in(const AxisOrder& wanted) const {
  if (!has_rank()) return with_rank(count_seen_axes(wanted)).stored_in(wanted);
  static_cast<void>(with_rank(count_seen_axes(wanted)));
  const AxisOrder present = order();
  if (present == wanted) return stored();

  const Extents seen = extents();
  const Extents target = in_order(seen, wanted);
  if (long_axes(present, seen) == long_axes(wanted, seen))
    return builder_->reshaped(stored(), target);

  // Extra axes go where they are wanted if they are as many, and otherwise first.
  AxisOrder moved = wanted;
  if (wanted.size() != present.size()) {
    std::erase(moved, kExtra);
    moved.insert(moved.begin(), present.size() - moved.size(), kExtra);
  }
  Integers permutation;
  auto extra = present.begin();
  for (const int each : moved) {
    const auto found = std::find(each == kExtra ? extra : present.begin(), present.end(), each);
    if (each == kExtra) extra = found + 1;
    permutation.push_back(found - present.begin());
  }
  TensorType type = encoding();
  if (const auto channels = type.quant.per_axis) {
    const auto place = std::ranges::find(permutation, channels->axis) - permutation.begin();
    type.quant.per_axis = std::make_shared<const Quantization::PerAxis>(
        Quantization::PerAxis{static_cast<int>(place), channels->scales, channels->zero_points});
  }
  const Tensor transposed = builder_->emit_once(
      ops::Transpose{}, stored(), builder_->integers(permutation), {in_order(seen, moved), type});
  return builder_->reshaped(transposed, target);
}

Tensor Tensor::plain() const {
  if (is_plain()) return *this;
  Tensor result = stored_in(plain_order(rank()));
  result.nominal = nominal;
  return result;
}

Tensor Tensor::seen_in(AxisOrder order) const {
  if (order.empty()) return *this;
  Tensor result = with_rank(static_cast<int>(order.size()));
  if (order != plain_order(result.rank())) result.order_ = std::move(order);
  return result;
}

Tensor Tensor::with_last(std::int64_t given) const {
  AxisOrder wanted = order();
  const auto place = wanted.begin() + place_of(given);
  std::rotate(place, place + 1, wanted.end());
  return stored_in(wanted).seen_in(wanted);
}

}  // namespace neurun::core::onnx
