#include "backends/cpu/copies/indexed.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <functional>

#include "base/error.h"
#include "base/thread_pool.h"
#include "ops/support/addresses.h"
#include "ops/support/numbers.h"
#include "ops/tensor/gather.h"
#include "ops/tensor/rearrange.h"
#include "ops/tensor/update.h"

namespace neurun::core::cpu {
namespace {

/// One tensor is a plain list of runs, and each run has a place in the other, counted in runs.
struct RunPlaces {
  Index count;
  Index run_elements;
  /// Gives the places of the runs from `first` on. Throws for an index that is out of range.
  std::function<void(const std::byte* indexes, Index first, std::span<Index> places)> find;
};

template <class Position>
RunPlaces places_by_row(const Shape& tensor, const Shape& indexes, int batch, bool counts_back) {
  const auto width = static_cast<int>(indexes.last());
  const Index per_batch = indexes.product(batch, indexes.rank() - 1);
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

/// Along the last axis of some indexes by element. The numbers are arguments so that they stay in
/// registers, though `places` might overlap them.
template <class Position>
void place_line(const Position* indexes, std::span<Index> places, Index start, Index step,
                Index extent, Index stride) {
  for (Index& place : places) {
    const Index given = *indexes++;
    const Index index = given + (given < 0 ? extent : 0);
    if (static_cast<std::uint64_t>(index) >= static_cast<std::uint64_t>(extent)) [[unlikely]]
      ops::reject_index(given, extent);
    place = start + index * stride;
    start += step;
  }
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
              place_line(own, places.first(count), start, step, extent, stride);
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
            for (Index& place : places) {
              const Index length =
                  reinterpret_cast<const Position*>(data)[run / per_batch % batches];
              require(length >= 0 && length <= steps, "the length {} does not fit {} steps", length,
                      steps);
              const Index step = run / per_step % steps;
              place = run++ + (step < length ? (length - 1 - 2 * step) * per_step : 0);
            }
          }};
}

template <class Position>
RunPlaces run_places(const Op& op, const Shape& tensor, const Shape& indexes) {
  if (const auto* gather = op.as<ops::GatherNd>())
    return places_by_row<Position>(tensor, indexes, gather->batch_dims, gather->counts_back);
  if (const auto* gather = op.as<ops::GatherElements>())
    return places_by_element<Position>(tensor, indexes, gather->axis);
  if (const auto* update = op.as<ops::UpdateElements>())
    return places_by_element<Position>(tensor, indexes, update->axis);
  if (const auto* reversal = op.as<ops::ReverseSequence>())
    return places_in_reverse<Position>(tensor, *reversal);
  return places_by_row<Position>(tensor, indexes, 0, true);
}

/// For runs of `size` bytes.
using RunMover = void (*)(std::span<const Index> places, Index size, const std::byte* from,
                          std::byte* to);

/// A size that the compiler knows needs no call.
template <bool kWrites, Index kSize>
void move_runs(std::span<const Index> places, Index given, const std::byte* from, std::byte* to) {
  const Index size = kSize != 0 ? kSize : given;
  for (Index i = 0; i < std::ssize(places); ++i) {
    std::memcpy(to + (kWrites ? places[i] : i) * size, from + (kWrites ? i : places[i]) * size,
                size);
  }
}

template <bool kWrites>
RunMover mover_for(Index size) {
  if (size == 1) return move_runs<kWrites, 1>;
  if (size == 4) return move_runs<kWrites, 4>;
  return size == 8 ? move_runs<kWrites, 8> : move_runs<kWrites, 0>;
}

template <class T, T (*kFold)(T, T)>
void fold_runs(std::span<const Index> places, Index size, const std::byte* from, std::byte* to) {
  const Index length = size / Index{sizeof(T)};
  const auto* terms = reinterpret_cast<const T*>(from);
  for (const Index place : places) {
    T* totals = reinterpret_cast<T*>(to) + place * length;
    for (Index i = 0; i < length; ++i) totals[i] = kFold(totals[i], terms[i]);
    terms += length;
  }
}

template <class T>
T wrapping_sum(T a, T b) {
  return a + b;
}

/// Null if there is none.
RunMover folder_for(ops::ReduceKind kind, const TensorType& type) {
  using enum ops::ReduceKind;
  if (type.dtype == DType::kFloat32 && kind == kMax) return fold_runs<float, ops::maximum<float>>;
  if (type.dtype == DType::kFloat32 && kind == kMin) return fold_runs<float, ops::minimum<float>>;
  if (kind != kSum || type.is_quantized()) return nullptr;
  if (type.dtype == DType::kInt32) return fold_runs<std::uint32_t, wrapping_sum<std::uint32_t>>;
  if (type.dtype == DType::kInt64) return fold_runs<std::uint64_t, wrapping_sum<std::uint64_t>>;
  return type.dtype == DType::kFloat32 ? fold_runs<float, wrapping_sum<float>> : nullptr;
}

bool is_update(const Op& op) { return op.is<ops::UpdateNd>() || op.is<ops::UpdateElements>(); }

std::optional<ops::ReduceKind> update_kind(const Op& op) {
  if (const auto* update = op.as<ops::UpdateNd>()) return update->kind;
  const auto* update = op.as<ops::UpdateElements>();
  return update != nullptr ? update->kind : std::nullopt;
}

class IndexedKernel final : public Kernel {
 public:
  IndexedKernel(const Lowering& lowering, const Node& node) : updates_(is_update(node.op)) {
    const TensorType& tensor = lowering.type(node.inputs[0]);
    const TensorType& indexes = lowering.type(node.inputs[1]);
    places_ = indexes.dtype == DType::kInt32
                  ? run_places<std::int32_t>(node.op, tensor.shape, indexes.shape)
                  : run_places<std::int64_t>(node.op, tensor.shape, indexes.shape);
    size_ = places_.run_elements * element_size(tensor);
    whole_bytes_ = tensor.bytes();
    move_ = updates_ ? mover_for<true>(size_) : mover_for<false>(size_);
    if (const auto kind = update_kind(node.op)) move_ = folder_for(*kind, tensor);
    parts_ = lowering.threads_for(static_cast<double>(places_.count * (36 + size_)) / 12);
  }

  [[nodiscard]] std::string name() const override { return updates_ ? "update" : "pick"; }

  void run(const RunContext& context) const override {
    if (updates_) {
      std::memcpy(context.addresses[3], context.addresses[0], whole_bytes_);
      return move(context, {0, places_.count});
    }
    std::atomic<bool> has_failed = false;
    context.pool.for_each(parts_, [&](std::size_t part, int /*thread*/) {
      try {
        move(context, share_of(places_.count, static_cast<Index>(part), parts_));
      } catch (const std::exception&) {
        has_failed = true;
      }
    });
    // This time the caller gets the first error.
    if (has_failed) move(context, {0, places_.count});
  }

 private:
  void move(const RunContext& context, Range runs) const {
    std::array<Index, 512> room;  // NOLINT(cppcoreguidelines-pro-type-member-init)
    for (Index first = runs.begin; first < runs.end; first += std::ssize(room)) {
      const std::span<Index> places(room.data(), std::min(std::ssize(room), runs.end - first));
      places_.find(context.addresses[1], first, places);
      std::byte* listed = context.addresses[2] + first * size_;
      if (updates_) {
        move_(places, size_, listed, context.addresses[3]);
      } else {
        move_(places, size_, context.addresses[0], listed);
      }
    }
  }

  bool updates_;
  RunPlaces places_{};
  Index size_;
  std::size_t whole_bytes_;
  RunMover move_;
  Index parts_;
};

}  // namespace

bool is_indexed_move(const Graph& /*graph*/, const Node& node) {
  return is_update(node.op) || node.op.is<ops::GatherNd>() || node.op.is<ops::GatherElements>() ||
         node.op.is<ops::ReverseSequence>();
}

Refusal indexed_refusal(const Graph& graph, const Node& node) {
  const TensorType& tensor = graph.type(node.inputs[0]);
  const DType positions = graph.type(node.inputs[1]).dtype;
  if (tensor.dtype == DType::kString || (positions != DType::kInt32 && positions != DType::kInt64))
    return fmt::format("it has no kernel for {} at {} indexes", tensor.dtype, positions);
  if (const auto kind = update_kind(node.op); kind && folder_for(*kind, tensor) == nullptr)
    return fmt::format("it has no kernel for the {} of {}", to_string(*kind), tensor.dtype);
  return std::nullopt;
}

std::unique_ptr<const Kernel> make_indexed_kernel(const Lowering& lowering) {
  return std::make_unique<IndexedKernel>(lowering, lowering.first_node());
}

}  // namespace neurun::core::cpu
