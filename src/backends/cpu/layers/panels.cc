#include "backends/cpu/layers/panels.h"

#include "backends/cpu/copy_runs.h"
#include "base/error.h"
#include "base/rounding.h"

namespace neurun::core::cpu {

std::vector<Panel> cut_into_panels(const simd::Kernels& kernels, bool holds_floats, Index columns,
                                   Index groups) {
  const Index usual = holds_floats ? kernels.float_panel_vectors : kernels.panel_vectors;
  std::vector<Panel> panels;
  panels.reserve(groups * ceil_div(columns, usual * kernels.lanes) + groups);
  Index vectors_before = 0;
  for (Index group = 0; group < groups; ++group) {
    for (Index done = 0; done < columns;) {
      const Index left = ceil_div(columns - done, kernels.lanes);
      Index vectors = left <= kernels.most_panel_vectors ? left : usual;
      // A last panel of one vector would be slow, and could not overlap within itself.
      if (left - vectors == 1) --vectors;
      const Index width = std::min(vectors * kernels.lanes, columns - done);
      panels.push_back({group * columns + done, width, vectors, vectors_before});
      vectors_before += vectors;
      done += width;
    }
  }
  return panels;
}

std::vector<Index> first_columns(std::span<const Panel> panels) {
  std::vector<Index> columns;
  for (const Panel& panel : panels) columns.push_back(panel.first);
  return columns;
}

const std::byte* upcoming_weights(const Packed& packed, std::span<const Panel> panels,
                                  Index vector_size, Index index, Range working_on, Index rows) {
  // A few rows read each weight once, so the fetches would be as many as their loads.
  const std::size_t few_weights = rows < 4 ? l2_cache_bytes() / 4 : std::size_t{32} << 10U;
  if (packed.size() <= few_weights) return nullptr;
  return packed.data() +
         panels[index + 1 < working_on.end ? index + 1 : working_on.begin].vectors_before *
             vector_size;
}

std::vector<SharedBytes> bytes_of(std::span<const Value* const> tensors) {
  std::vector<SharedBytes> all;
  all.reserve(tensors.size());
  for (const Value* tensor : tensors) all.push_back(*tensor->constant);
  return all;
}

void pack_narrow_runs(const simd::Kernels& kernels, const std::byte* runs, Index count, Index run,
                      std::byte* packed) {
  const Index whole = (run - 1) / kernels.lanes * kernels.lanes;
  const auto* from = reinterpret_cast<const float*>(runs);
  auto* to = reinterpret_cast<float*>(packed);
  for (Index i = 0; i < count; ++i, from += run) {
    to = std::copy_n(from, whole, to);
    to = std::fill_n(to, whole + kernels.lanes - run, 0.0F);
    to = std::copy(from + whole, from + run, to);
  }
}

void pack_columns(const simd::Kernels& kernels, const Panel& panel, const std::byte* columns,
                  Index stride, Index depth, std::byte* packed, Index size) {
  const auto transpose = size == 4 ? kernels.transpose : kernels.transpose_longs;
  const Index vector_size = kernels.lanes * size;
  const Index step_size = panel.vectors * vector_size;
  if (panel.width < kernels.lanes) std::fill_n(packed, depth * step_size, std::byte{0});
  constexpr Index kPiece = 128;  // Steps that stay in the cache until all their vectors are in.
  for (Index k = 0; k < depth; k += kPiece) {
    for (Index vector = 0; vector < panel.vectors; ++vector) {
      transpose(columns + panel.column_of(vector, kernels.lanes) * stride + k * size, stride,
                std::min(panel.width, kernels.lanes), std::min(kPiece, depth - k),
                packed + k * step_size + vector * vector_size, step_size);
    }
  }
}

void pack_float_rows(const simd::Kernels& kernels, const Panel& panel, const std::byte* rows,
                     Index stride, Index depth, std::byte* packed) {
  constexpr Index kSize = sizeof(float);
  const Index lanes = kernels.lanes;
  const Index step_size = panel.vectors * lanes * kSize;
  if (panel.width < lanes) std::fill_n(packed, depth * step_size, std::byte{0});
  for (Index vector = 0; vector < panel.vectors; ++vector) {
    copy_runs({rows + panel.column_of(vector, lanes) * kSize, stride},
              {packed + vector * lanes * kSize, step_size}, depth,
              std::min(lanes, panel.width) * kSize);
  }
}

}  // namespace neurun::core::cpu
