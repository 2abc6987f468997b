#include "backends/cpu/layers/integer_matrix.h"

#include <cstring>

#include "base/error.h"
#include "base/lazy_storage.h"
#include "base/rounding.h"
#include "weights/weight_store.h"

namespace neurun::core::cpu {
namespace {

/// Makes lanes of columns whose groups are 2 bytes, from 4-byte lanes that hold two groups each.
void separate_pairs(const std::uint16_t* from, Index steps, Index lanes, std::uint16_t* to) {
  for (Index step = 0; step < steps; ++step) {
    const std::uint16_t* pairs = from + step / 2 * 2 * lanes + step % 2;
    for (Index lane = 0; lane < lanes; ++lane) to[step * lanes + lane] = pairs[2 * lane];
  }
}

}  // namespace

std::uint32_t copy_as_signed(const std::byte* from, Index count, std::uint8_t flip, std::byte* to) {
  constexpr Index kPiece = 256;  // Their sum fits 16 bits, of which a vector holds more.
  std::uint32_t sum = 0;
  for (Index first = 0; first < count; first += kPiece) {
    const Index end = std::min(first + kPiece, count);
    std::uint16_t raised = 0;
    for (Index i = first; i < end; ++i) {
      const std::byte weight = from[i] ^ std::byte{flip};
      to[i] = weight;
      raised += static_cast<std::uint8_t>(weight ^ std::byte{0x80});
    }
    sum += static_cast<std::uint32_t>(raised - 128 * (end - first));
  }
  return sum;
}

void pack_integer_columns(const simd::Kernels& kernels, Index group, const Panel& panel,
                          const std::byte* columns, Index groups, std::byte* spare,
                          std::byte* packed) {
  if (group > 2)
    return pack_columns(kernels, panel.alone(), columns, groups * group, groups, packed, group);
  const Index words = ceil_div(groups * group, 4);
  pack_columns(kernels, panel.alone(), columns, words * 4, words, spare);
  separate_pairs(reinterpret_cast<const std::uint16_t*>(spare), groups,
                 panel.vectors * kernels.lanes, reinterpret_cast<std::uint16_t*>(packed));
}

IntegerMatrix::IntegerMatrix(const Lowering& lowering, const simd::Kernels& kernels,
                             const simd::IntegerGemmKernels& loops,
                             const std::vector<const Value*>& tensors, Index groups, Index segments,
                             Index run)
    : panels_(cut_into_panels(kernels, false,
                              std::ssize(tensors) * tensors[0]->type.shape[0] / groups, groups)),
      units_(first_columns(panels_)),
      groups_per_run_(ceil_div(run, loops.group)),
      vector_size_(segments * groups_per_run_ * loops.group * kernels.lanes),
      sums_offset_(total_vectors(panels_) * vector_size_) {
  const Value& weights = *tensors[0];
  const std::uint8_t flip = flip_to_unsigned(weights.type.dtype) ^ 0x80U;
  zero_point_ = weights.type.quant.zero_point_at(0) - flip;
  const Index each = weights.type.shape[0];
  const Index columns = std::ssize(tensors) * each;
  const Index padded_run = groups_per_run_ * loops.group;
  const Index words = ceil_div(segments * padded_run, 4);

  const std::vector<SharedBytes> sources = bytes_of(tensors);
  // Each panel's columns are padded, and then transposed as 4-byte words.
  const auto pack = [&](std::byte* packed) {
    const Index most_lanes = kernels.most_panel_vectors * kernels.lanes;
    const Buffer padded = lowering.request.weights.allocate(most_lanes * words * 4);
    const Buffer transposed = lowering.request.weights.allocate(padded.size());
    std::memset(padded.data(), 0, padded.size());
    std::memset(packed + sums_offset_ + columns * 4, 0, kernels.lanes * 4);
    std::vector<ByteReader> readers(sources.begin(), sources.end());
    for (const Panel& panel : panels_) {
      for (Index column = 0; column < panel.width; ++column) {
        const Index index = panel.first + column;
        const std::byte* from =
            readers[index / each].at(index % each * segments * run, segments * run);
        std::uint32_t sum = 0;
        for (Index segment = 0; segment < segments; ++segment) {
          sum += copy_as_signed(from + segment * run, run, flip,
                                padded.data() + column * words * 4 + segment * padded_run);
        }
        std::memcpy(packed + sums_offset_ + index * 4, &sum, 4);
      }
      pack_integer_columns(kernels, loops.group, panel, padded.data(), segments * groups_per_run_,
                           transposed.data(), packed + panel.vectors_before * vector_size_);
    }
  };
  // Runs that need no padding lie alike however they are cut.
  packed_ = lowering.request.weights.pack(
      sources,
      fmt::format("integer {} {} {} {} {} {} {}", kernels.isa, loops.group, flip, groups, columns,
                  segments * run, padded_run == run ? 0 : run),
      sums_offset_ + (columns + kernels.lanes) * 4, pack);
}

simd::GemmPanel IntegerMatrix::panel(Index index, Range working_on, Index rows) const {
  return {packed_->data() + panels_[index].vectors_before * vector_size_, panels_[index].width,
          upcoming_weights(*packed_, panels_, vector_size_, index, working_on, rows)};
}

}  // namespace neurun::core::cpu
