#include <algorithm>
#include <array>

#include "base/checked.h"
#include "import/onnx/mappings/index_grids.h"
#include "import/onnx/mappings/mappings.h"
#include "ops/tensor/gather.h"
#include "ops/tensor/generate.h"
#include "ops/tensor/rearrange.h"
#include "ops/tensor/update.h"

namespace neurun::core::onnx {
namespace {

std::int32_t narrow_place(const Tensor& x, std::int64_t axis) {
  return checked_cast<std::int32_t>(x.place_of(axis));
}

/// The value that stores a tensor of the same rank as `leader` is stored.
Tensor stored_like(const Tensor& x, const Tensor& leader) {
  return leader.has_rank() ? x.stored_in(leader.order()) : x.plain();
}

void map_gather_elements(Operator& op) {
  Tensor x = op.input(0);
  if (op.input(1).has_rank() && !x.has_rank()) x = x.with_rank(op.input(1).rank());
  const Tensor indexes = stored_like(op.input(1), x);
  const ops::GatherElements picks{narrow_place(x, op.integer("axis", 0))};
  op.give(op.builder()
              .emit(picks, {x.stored(), indexes}, {indexes.shape(), x.encoding()})
              .seen_like(x));
}

void map_gather_nd(Operator& op) {
  const Tensor x = op.input(0);
  const Tensor indexes = op.input(1);
  const auto batch = checked_cast<std::int32_t>(op.integer("batch_dims", 0));
  require(batch >= 0, "it has {} batch axes", batch);
  KnownShape shape;
  if (x.has_rank() && indexes.has_rank() && indexes.extent(-1).is_known()) {
    const std::int64_t used = batch + indexes.extent(-1).number;
    require(used <= x.rank(), "it indexes {} of {} axes", used, x.rank());
    const Extents whole = x.extents();
    shape = indexes.extents();
    shape->pop_back();
    shape->insert(shape->end(), whole.begin() + used, whole.end());
  }
  op.give(op.builder().emit(ops::GatherNd{batch, true}, {x, indexes}, {shape, x.encoding()}));
}

std::optional<ReduceKind> read_scatter_reduction(Operator& op) {
  using enum ReduceKind;
  const auto kind = op.choice<std::optional<ReduceKind>>("reduction", {{"none", std::nullopt},
                                                                       {"add", kSum},
                                                                       {"mul", kProduct},
                                                                       {"max", kMax},
                                                                       {"min", kMin},
                                                                       {"mean", kMean}});
  if (op.input().dtype() != DType::kBool) return kind;
  if (kind == kSum) return kAny;
  return kind == kProduct ? kAll : kind;
}

Tensor update_elements(const Tensor& x, const Tensor& indexes, const Tensor& updates,
                       std::int64_t axis, std::optional<ReduceKind> kind = {}) {
  const Tensor stored = x.stored();
  return x.builder()
      .emit(ops::UpdateElements{narrow_place(x, axis), kind},
            {stored, stored_like(indexes, x), stored_like(updates, x)},
            {stored.shape(), x.encoding()})
      .seen_like(x);
}

void map_scatter_elements(Operator& op) {
  op.give(update_elements(op.input(0), op.input(1), op.input(2), op.integer("axis", 0),
                          read_scatter_reduction(op)));
}

void map_scatter_nd(Operator& op) {
  const Tensor x = op.input(0);
  const std::optional<ReduceKind> kind = read_scatter_reduction(op);
  if (const std::optional<AxisChoice> choice = find_axis_choice(x, op.input(1))) {
    const Tensor indexes = expand(choice->chosen, op.builder().list(choice->grid));
    return op.give(update_elements(x, indexes, op.input(2), choice->axis, kind));
  }
  op.give(op.builder().emit(ops::UpdateNd{kind}, {x, op.input(1), op.input(2)},
                            {x.shape(), x.encoding()}));
}

void map_tensor_scatter(Operator& op) {
  const Tensor cache = op.input(0);
  const Tensor update = op.input(1);
  const int axis = cache.axis(op.integer("axis", -2));
  require(axis != 0, "the steps cannot lie along the batch's axis");
  Tensor steps = along_axis(range(extent_of(update, axis)), axis, cache.rank());
  if (op.has(2)) steps = steps + along_axis(op.input(2), 0, cache.rank());
  if (op.choice<bool>("mode", {{"linear", false}, {"circular", true}})) {
    steps = binary(BinaryKind::kFloorMod, steps, extent_of(cache, axis));
  }
  op.give(update_elements(cache, expand(steps, shape_of(update)), update, axis));
}

/// [count, rank]. Each ends a plan, and exporters repeat it for every use of a mask.
Tensor nonzero_coordinates(const Tensor& x) {
  const Extents shape{Extent::open(), x.has_rank() ? Extent(x.rank()) : Extent::open()};
  return x.builder().emit_once(ops::Where{}, x.plain(), {}, {shape, TensorType{DType::kInt64}});
}

void map_compress(Operator& op) {
  const std::optional<std::int64_t> axis = op.optional_integer("axis");
  const Tensor x = axis ? op.input(0) : reshape(op.input(0), op.builder().integers({-1}));
  const Tensor kept = squeeze(nonzero_coordinates(op.input(1).with_rank(1)), {1});
  op.give(gather(x, kept, axis.value_or(0)));
}

void map_one_hot(Operator& op) {
  Builder& builder = op.builder();
  const Tensor depth = reshape(cast(op.input(1), DType::kInt64), Extents{});
  Tensor indexes = cast(op.input(0), DType::kInt64);
  indexes = select(compare(CompareKind::kLess, indexes, 0), indexes + depth, indexes);
  const auto axis = checked_cast<std::int32_t>(op.integer("axis", -1));
  KnownShape shape = indexes.shape();
  if (shape) {
    shape->insert(shape->begin() + resolve_axis(axis, indexes.rank() + 1),
                  depth.elements().value_or(open_extents(1)).front());
  }
  const Tensor values = reshape(op.input(2), Extents{2});
  const auto value = [&](int index) { return gather(values, builder.integer(index), 0); };
  Tensor result = builder.emit(ops::OneHot{axis}, {indexes, depth, value(1), value(0)},
                               {shape, values.encoding()});
  result.nominal = op.input(2).nominal;
  op.give(result);
}

void map_reverse_sequence(Operator& op) {
  const Tensor x = op.input(0);
  const ops::ReverseSequence reversal{narrow_place(x, op.integer("time_axis", 0)),
                                      narrow_place(x, op.integer("batch_axis", 1))};
  op.give(op.builder()
              .emit(reversal, {x.stored(), op.input(1)}, {x.stored().shape(), x.encoding()})
              .seen_like(x));
}

/// For each element of a matrix, whether its column less its row compares so with `k`.
Tensor diagonals_that(CompareKind kind, const Tensor& matrices, const Tensor& k) {
  // Past this, all elements are on one side.
  const auto far = static_cast<double>(Shape::kMaxElements);
  const Tensor near = binary(BinaryKind::kMinimum, binary(BinaryKind::kMaximum, k, -far), far);
  return compare(kind, range(extent_of(matrices, -1)),
                 unsqueeze(range(extent_of(matrices, -2)) + near, Integers{1}));
}

void map_trilu(Operator& op) {
  const Tensor x = op.input();
  const Tensor k = op.has(1) ? reshape(op.input(1), Extents{}) : op.builder().integer(0);
  const auto kind = op.flag("upper", true) ? CompareKind::kGreaterEqual : CompareKind::kLessEqual;
  op.give(select(diagonals_that(kind, x, k), x, number_like(0, x)));
}

void map_eye_like(Operator& op) {
  const Tensor k = op.builder().integer(op.integer("k", 0));
  op.give(cast(diagonals_that(CompareKind::kEqual, op.input().with_rank(2), k),
               op.element_type("dtype").value_or(*op.input().nominal)));
}

constexpr std::array kIndexingMappings{
    Mapping{"Compress", map_compress},
    Mapping{"EyeLike", map_eye_like},
    Mapping{"GatherElements", map_gather_elements},
    Mapping{"GatherND", map_gather_nd},
    Mapping{"NonZero",
            [](Operator& op) { op.give(swap_axes(nonzero_coordinates(op.input()), 0, 1)); }},
    Mapping{"OneHot", map_one_hot},
    Mapping{"ReverseSequence", map_reverse_sequence},
    Mapping{"Scatter", map_scatter_elements},
    Mapping{"ScatterElements", map_scatter_elements},
    Mapping{"ScatterND", map_scatter_nd},
    Mapping{"TensorScatter", map_tensor_scatter},
    Mapping{"Trilu", map_trilu},
};

}  // namespace

std::span<const Mapping> indexing_mappings() { return kIndexingMappings; }

}  // namespace neurun::core::onnx
