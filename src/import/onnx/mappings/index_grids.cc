#include "import/onnx/mappings/index_grids.h"

#include <algorithm>

#include "import/onnx/builder.h"
#include "ops/tensor/generate.h"
#include "ops/tensor/join.h"
#include "ops/tensor/rearrange.h"
#include "ops/tensor/reshape.h"

namespace neurun::core::onnx {
namespace {

/// The inputs of the node that makes a plain tensor. None unless it is such an operation.
template <class T>
Tensors operands_of(const Tensor& x) {
  const Graph& graph = x.builder().graph();
  const NodeId maker = graph.producer(x.id());
  Tensors operands;
  if (maker == kNoNode || !graph.node(maker).op.is<T>()) return operands;
  for (const ValueId id : graph.node(maker).inputs) operands.emplace_back(x.builder(), id);
  return operands;
}

Tensor before_reshaping(const Tensor& x) {
  const Tensors operands = operands_of<ops::Reshape>(x);
  return operands.empty() ? x : operands[0];
}

bool has_extents(const Tensor& x, const Extents& extents) {
  return x.has_rank() &&
         std::ranges::equal(x.extents(), extents, [](Extent a, Extent b) { return a.is(b); });
}

/// What one of the coordinates, of the shape grid + [1], is a broadcast of. Empty if it is none.
Tensor spread_over(const Extents& grid, const Tensor& coordinate) {
  const Tensor whole = before_reshaping(coordinate);
  const Tensors operands = operands_of<ops::BroadcastTo>(whole);
  return !operands.empty() && has_extents(whole, grid) ? operands[0] : Tensor();
}

/// Whether a coordinate is 0, 1, ... along this axis of the grid, and the same along the others.
bool counts_along(const Extents& grid, int axis, const Tensor& coordinate) {
  Extents line(grid.size() + 1, 1);
  line[axis] = grid[axis];
  Tensor source = coordinate;
  if (const Tensor spread = spread_over(grid, coordinate); spread && spread.has_rank()) {
    source = spread;
    line.pop_back();
    if (std::ssize(line) - source.rank() > axis && !grid[axis].is(1)) return false;
    line.erase(line.begin(),
               line.end() - std::min<std::ptrdiff_t>(source.rank(), std::ssize(line)));
  }
  if (!has_extents(source, line)) return false;
  if (const std::optional<Integers> known = source.integers()) {
    std::int64_t next = 0;
    return std::ranges::all_of(*known, [&](std::int64_t index) { return index == next++; });
  }
  const Tensors bounds = operands_of<ops::Range>(before_reshaping(source));
  return !bounds.empty() && bounds[0].number() == 0 && bounds[2].number() == 1;
}

}  // namespace

std::optional<AxisChoice> find_axis_choice(const Tensor& x, const Tensor& indexes) {
  if (!x.has_rank() || !indexes.has_rank() || !indexes.is_plain() || indexes.is_constant() ||
      indexes.rank() != x.rank() + 1) {
    return std::nullopt;
  }
  const Tensors coordinates = operands_of<ops::Concat>(indexes);
  if (std::ssize(coordinates) != x.rank() || x.rank() == 0 || !indexes.extent(-1).is(x.rank()))
    return std::nullopt;
  Extents grid = indexes.extents();
  grid.back() = 1;
  if (!std::ranges::all_of(coordinates,
                           [&](const Tensor& each) { return has_extents(each, grid); }))
    return std::nullopt;
  grid.pop_back();

  std::optional<int> partial;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (grid[axis].is(x.extent(axis)) && counts_along(grid, axis, coordinates[axis])) continue;
    if (partial) return std::nullopt;
    partial = axis;
  }
  const int axis = partial.value_or(0);
  const Tensor spread = spread_over(grid, coordinates[axis]);
  return AxisChoice{axis, spread ? spread : x.builder().reshaped(coordinates[axis], grid), grid};
}

}  // namespace neurun::core::onnx
