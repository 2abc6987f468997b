#include "backends/cpu/copies/indexed.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <cstring>

#include "backends/cpu/copies/run_places.h"
#include "backends/cpu/copy_runs.h"
#include "base/error.h"
#include "base/thread_pool.h"
#include "ops/math/accumulate.h"
#include "ops/support/fold.h"
#include "ops/tensor/gather.h"
#include "ops/tensor/rearrange.h"
#include "ops/tensor/update.h"
#include "tensor/values.h"

namespace neurun::core::cpu {
namespace {

/// For runs of `size` bytes.
using RunMover = void (*)(std::span<const Index> places, Index size, const std::byte* from,
                          std::byte* to);

/// A size that the compiler knows needs no call.
template <bool kWrites, Index kSize>
void move_runs(std::span<const Index> places, Index given, const std::byte* from, std::byte* to) {
  const Index size = kSize != 0 ? kSize : given;
#pragma GCC unroll 4
  for (Index i = 0, count = std::ssize(places); i < count; ++i) {
    std::memcpy(to + (kWrites ? places[i] : i) * size, from + (kWrites ? i : places[i]) * size,
                size);
  }
}

template <bool kWrites>
RunMover mover_for(Index size) {
  if (size == 1) return move_runs<kWrites, 1>;
  if (size == 2) return move_runs<kWrites, 2>;
  if (size == 4) return move_runs<kWrites, 4>;
  return size == 8 ? move_runs<kWrites, 8> : move_runs<kWrites, 0>;
}

/// In pieces whose length the compiler knows, since most runs are short.
template <class T, T (*kFold)(T, T)>
void fold_run(const T* __restrict terms, Index length, T* __restrict totals) {
  constexpr Index kPiece = 8;
  for (; length >= kPiece; length -= kPiece, terms += kPiece, totals += kPiece) {
    for (Index i = 0; i < kPiece; ++i) totals[i] = kFold(totals[i], terms[i]);
  }
  for (Index i = 0; i < length; ++i) totals[i] = kFold(totals[i], terms[i]);
}

template <class T, T (*kFold)(T, T)>
void fold_runs(std::span<const Index> places, Index size, const std::byte* from, std::byte* to) {
  const Index length = size / Index{sizeof(T)};
  const auto* terms = reinterpret_cast<const T*>(from);
  for (const Index place : places) {
    if (place >= 0) fold_run<T, kFold>(terms, length, reinterpret_cast<T*>(to) + place * length);
    terms += length;
  }
}

template <class T>
T wrapping_sum(T a, T b) {
  return a + b;
}

template <class T>
T wrapping_product(T a, T b) {
  return a * b;
}

/// NaN wins. There is no branch, so that the compiler makes vectors.
template <class T, bool kIsMax>
T extreme_of(T total, T term) {
  const bool wins = kIsMax ? term > total : term < total;
  const T better = wins ? term : total;
  if constexpr (std::is_floating_point_v<T>) return std::isnan(term) ? term : better;
  return better;
}

template <class T, class Wrapping>
RunMover folder_of(ops::ReduceKind kind) {
  using enum ops::ReduceKind;
  if (kind == kMax) return fold_runs<T, extreme_of<T, true>>;
  if (kind == kMin) return fold_runs<T, extreme_of<T, false>>;
  if (kind == kProduct) return fold_runs<Wrapping, wrapping_product<Wrapping>>;
  return kind == kSum ? fold_runs<Wrapping, wrapping_sum<Wrapping>> : nullptr;
}

/// Null if there is none.
RunMover folder_for(ops::ReduceKind kind, const TensorType& type) {
  if (type.is_quantized()) return nullptr;
  if (type.dtype == DType::kInt32) return folder_of<std::int32_t, std::uint32_t>(kind);
  if (type.dtype == DType::kInt64) return folder_of<std::int64_t, std::uint64_t>(kind);
  return type.dtype == DType::kFloat32 ? folder_of<float, float>(kind) : nullptr;
}

/// What an operation does with its ports.
struct IndexedRoles {
  enum class Work : std::uint8_t {
    kPicks,     ///< The runs are the output.
    kUpdates,   ///< They go into a copy of input 0.
    kCollects,  ///< They are folded into an output that starts as the total of nothing.
  };
  Work work = Work::kPicks;
  std::size_t indexes = 1;
  std::size_t runs = 2;
  std::optional<ops::ReduceKind> kind{};
};

IndexedRoles roles_of(const Op& op) {
  using enum IndexedRoles::Work;
  if (const auto* update = op.as<ops::UpdateNd>()) return {kUpdates, 1, 2, update->kind};
  if (const auto* update = op.as<ops::UpdateElements>()) return {kUpdates, 1, 2, update->kind};
  if (const auto* segments = op.as<ops::SegmentReduce>()) return {kCollects, 1, 0, segments->kind};
  if (op.is<ops::ScatterNd>()) return {kCollects, 0, 1, ops::ReduceKind::kSum};
  return {};
}

class IndexedKernel final : public Kernel {
  using enum IndexedRoles::Work;

 public:
  IndexedKernel(const Lowering& lowering, const Node& node) : roles_(roles_of(node.op)) {
    const bool picks = roles_.work == kPicks;
    const TensorType& tensor = lowering.type(picks ? node.inputs[0] : node.outputs[0]);
    places_ = run_places(node.op, tensor.shape, lowering.type(node.inputs[roles_.indexes]));
    element_size_ = element_size(tensor);
    size_ = places_.run_elements * element_size_;
    elements_ = tensor.shape.elements();
    move_ = picks ? mover_for<false>(size_) : mover_for<true>(size_);
    if (roles_.kind) move_ = folder_for(*roles_.kind, tensor);
    if (roles_.work == kCollects) {
      const TensorType one = tensor.with_shape({});
      write_reals({one, start_.data()}, std::array{ops::fold_of_nothing(*roles_.kind, one)});
    }
    const Value* before = constant_input(lowering.graph(), node, 0);
    const auto is_zero = [](std::byte byte) { return byte == std::byte{0}; };
    copies_input_ = roles_.work == kUpdates &&
                    (before == nullptr || !std::ranges::all_of(before->view().bytes(), is_zero));
    parts_ = lowering.threads_for(static_cast<double>(places_.count * (36 + size_)) / 12);
  }

  [[nodiscard]] std::string name() const override {
    return roles_.work == kPicks ? "pick" : "update";
  }

  void run(const RunContext& context) const override {
    if (roles_.work != kPicks) {
      const Strided<const std::byte> before =
          copies_input_ ? Strided<const std::byte>{context.addresses[0], element_size_}
                        : Strided<const std::byte>{start_.data(), 0};
      if (before.data != context.addresses.back())
        copy_runs(before, {context.addresses.back(), element_size_}, elements_, element_size_);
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
      places_.find(context.addresses[roles_.indexes], first, places);
      std::byte* listed = context.addresses[roles_.runs] + first * size_;
      if (roles_.work == kPicks) {
        move_(places, size_, context.addresses[0], listed);
      } else {
        move_(places, size_, listed, context.addresses.back());
      }
    }
  }

  IndexedRoles roles_;
  RunPlaces places_{};
  Index element_size_;
  Index size_;
  Index elements_;
  alignas(std::int64_t) std::array<std::byte, sizeof(std::int64_t)> start_{};
  RunMover move_;
  /// Whether the output starts as input 0, and not as `start_` all over.
  bool copies_input_;
  Index parts_;
};

}  // namespace

bool is_indexed_move(const Graph& /*graph*/, const Node& node) {
  return roles_of(node.op).work != IndexedRoles::Work::kPicks || node.op.is<ops::GatherNd>() ||
         node.op.is<ops::GatherElements>() || node.op.is<ops::ReverseSequence>();
}

Refusal indexed_refusal(const Graph& graph, const Node& node) {
  const IndexedRoles roles = roles_of(node.op);
  const TensorType& tensor = graph.type(node.outputs[0]);
  const DType positions = graph.type(node.inputs[roles.indexes]).dtype;
  if (tensor.dtype == DType::kString || (positions != DType::kInt32 && positions != DType::kInt64))
    return fmt::format("it has no kernel for {} at {} indexes", tensor.dtype, positions);
  if (roles.kind && (folder_for(*roles.kind, tensor) == nullptr ||
                     graph.type(node.inputs[roles.runs]).is_quantized())) {
    return fmt::format("it has no kernel for the {} of {}", to_string(*roles.kind), tensor.dtype);
  }
  return std::nullopt;
}

std::unique_ptr<const Kernel> make_indexed_kernel(const Lowering& lowering) {
  return std::make_unique<IndexedKernel>(lowering, lowering.first_node());
}

}  // namespace neurun::core::cpu
