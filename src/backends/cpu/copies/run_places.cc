#include "backends/cpu/copies/run_places.h"

#include <algorithm>

#include "base/error.h"
#include "ops/math/accumulate.h"
#include "ops/support/addresses.h"
#include "ops/tensor/gather.h"
#include "ops/tensor/rearrange.h"
#include "ops/tensor/update.h"

namespace neurun::core::cpu {
namespace {

/// The numbers are arguments so that they stay in registers, though `places` might overlap them.
template <class Position>
void place_line(const Position* indexes, std::span<Index> places, Index start, Index step,
                Index extent, Index stride, bool counts_back) {
  const auto index_at = [=](Index i) {
    const Index given = indexes[i];
    if (static_cast<std::uint64_t>(given) < static_cast<std::uint64_t>(extent)) [[likely]]
      return given;
    return ops::index_within(given, extent, counts_back);
  };
  if (step == 0 && stride == 1) {
#pragma GCC unroll 4
    for (Index i = 0, count = std::ssize(places); i < count; ++i) places[i] = start + index_at(i);
    return;
  }
  for (Index i = 0; i < std::ssize(places); ++i)
    places[i] = start + i * step + index_at(i) * stride;
}

template <class Position>
RunPlaces places_by_row(const Shape& tensor, const Shape& indexes, int batch, bool counts_back) {
  const auto width = static_cast<int>(indexes.last());
  const Index per_batch = indexes.product(batch, indexes.rank() - 1);
  if (width == 1 && batch == 0) {
    return {indexes.elements(), tensor.product(1, tensor.rank()),
            [extent = tensor[0], counts_back](const std::byte* data, Index row,
                                              std::span<Index> places) {
              place_line(reinterpret_cast<const Position*>(data) + row, places, 0, 0, extent, 1,
                         counts_back);
            }};
  }
  return {indexes.product(0, indexes.rank() - 1), tensor.product(batch + width, tensor.rank()),
          [=](const std::byte* data, Index row, std::span<Index> places) {
            const Position* next = reinterpret_cast<const Position*>(data) + row * width;
            for (Index& place : places) {
              Index at = batch == 0 ? 0 : row++ / per_batch;
              for (int axis = batch; axis < batch + width; ++axis)
                at = at * tensor[axis] + ops::index_within(*next++, tensor[axis], counts_back);
              place = at;
            }
          }};
}

template <class Position>
RunPlaces places_by_element(const Shape& tensor, const Shape& indexes, int given_axis) {
  const int along = resolve_axis(given_axis, tensor.rank());
  // Of each coordinate but the one that the index replaces.
  Shape strides = tensor;
  for (int axis = 0; axis < tensor.rank(); ++axis)
    strides[axis] = tensor.product(axis + 1, tensor.rank());
  const Index stride = std::exchange(strides[along], 0);
  return {indexes.elements(), 1,
          [=, extent = tensor[along]](const std::byte* data, Index first, std::span<Index> places) {
            const Index step = strides.last();
            while (!places.empty()) {
              Index start = 0;
              Index rest = first;
              for (int axis = indexes.rank() - 1; axis >= 0; --axis) {
                start += rest % indexes[axis] * strides[axis];
                rest /= indexes[axis];
              }
              const Index count =
                  std::min(indexes.last() - first % indexes.last(), std::ssize(places));
              const Position* own = reinterpret_cast<const Position*>(data) + first;
              place_line(own, places.first(count), start, step, extent, stride, true);
              first += count;
              places = places.subspan(count);
            }
          }};
}

template <class Position>
RunPlaces places_in_reverse(const Shape& shape, const ops::ReverseSequence& op) {
  const int time = resolve_axis(op.sequence_axis, shape.rank());
  const int batch = resolve_axis(op.batch_axis, shape.rank());
  const int end = std::max(time, batch) + 1;
  return {shape.product(0, end), shape.product(end, shape.rank()),
          [steps = shape[time], per_step = shape.product(time + 1, end), batches = shape[batch],
           per_batch = shape.product(batch + 1, end)](const std::byte* data, Index run,
                                                      std::span<Index> places) {
            // Each is a coordinate, and how many runs have had it.
            std::pair step(run / per_step % steps, run % per_step);
            std::pair line(run / per_batch % batches, run % per_batch);
            const auto advance = [](std::pair<Index, Index>& at, Index extent, Index runs) {
              if (++at.second == runs) at = {at.first + 1 < extent ? at.first + 1 : 0, 0};
            };
            for (Index& place : places) {
              const Index length = reinterpret_cast<const Position*>(data)[line.first];
              require(length >= 0 && length <= steps, "the length {} does not fit {} steps", length,
                      steps);
              place = run++ + (step.first < length ? (length - 1 - 2 * step.first) * per_step : 0);
              advance(step, steps, per_step);
              advance(line, batches, per_batch);
            }
          }};
}

template <class Position>
RunPlaces places_of_segments(const Shape& totals, const Shape& ids) {
  return {ids.elements(), totals.product(1, totals.rank()),
          [count = totals[0]](const std::byte* data, Index row, std::span<Index> places) {
            for (Index& place : places) {
              place = reinterpret_cast<const Position*>(data)[row++];
              require(place < count, "the segment id {} is not below the count of {}", place,
                      count);
            }
          }};
}

template <class Position>
RunPlaces places_for(const Op& op, const Shape& tensor, const Shape& indexes) {
  if (const auto* gather = op.as<ops::GatherNd>())
    return places_by_row<Position>(tensor, indexes, gather->batch_dims, gather->counts_back);
  if (const auto* gather = op.as<ops::GatherElements>())
    return places_by_element<Position>(tensor, indexes, gather->axis);
  if (const auto* update = op.as<ops::UpdateElements>())
    return places_by_element<Position>(tensor, indexes, update->axis);
  if (const auto* reversal = op.as<ops::ReverseSequence>())
    return places_in_reverse<Position>(tensor, *reversal);
  if (op.is<ops::SegmentReduce>()) return places_of_segments<Position>(tensor, indexes);
  return places_by_row<Position>(tensor, indexes, 0, op.is<ops::UpdateNd>());
}

}  // namespace

RunPlaces run_places(const Op& op, const Shape& tensor, const TensorType& indexes) {
  return indexes.dtype == DType::kInt32 ? places_for<std::int32_t>(op, tensor, indexes.shape)
                                        : places_for<std::int64_t>(op, tensor, indexes.shape);
}

}  // namespace neurun::core::cpu
