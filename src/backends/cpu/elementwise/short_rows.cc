#include "backends/cpu/elementwise/short_rows.h"

#include <algorithm>
#include <array>

#include "backends/cpu/copy_runs.h"

namespace neurun::core::cpu {
namespace {

using simd::Index;
constexpr Index kStagedElements = 1024;

/// Whether the operand reads the same when all rows are one.
bool joins(const simd::Operand& operand, Index row_size) {
  return operand.data == nullptr || operand.stride == (operand.repeats ? 0 : row_size);
}

/// An operand's rows as one, a few at a time.
class JoinedOperand {
 public:
  JoinedOperand(const simd::Operand& operand, Index columns, Index size)
      : operand_(operand), columns_(columns), size_(size) {}

  /// With `padding` more elements that may be read.
  simd::Operand rows(Index first, Index count, Index padding) {
    if (operand_.data == nullptr) return {};
    const std::byte* from = operand_.data + first * operand_.stride;
    const Index row_size = columns_ * size_;
    if (joins(operand_, row_size) && (padding == 0 || operand_.repeats)) {
      return {from, 0, operand_.repeats};
    }
    if (first == 0 || operand_.stride != 0) {
      for (Index column = 0; column < (operand_.repeats ? columns_ : 1); ++column) {
        copy_runs({from, operand_.stride}, {staged_.data() + column * size_, row_size}, count,
                  operand_.repeats ? size_ : row_size);
      }
    }
    std::fill_n(staged_.data() + count * row_size, padding * size_, std::byte{0});
    return {staged_.data()};
  }

 private:
  simd::Operand operand_;
  Index columns_;
  Index size_;
  alignas(64) std::array<std::byte, kStagedElements * sizeof(float)> staged_;
};

void run_joined(const BoundLoop& bound, const simd::ElementwiseBlock& block) {
  JoinedOperand a(block.a, block.columns, bound.in_size);
  JoinedOperand b(block.b, block.columns, bound.b_size);
  alignas(64) std::array<std::byte, kStagedElements * sizeof(float)> results;
  const Index row_size = block.columns * bound.out_size;
  const Index most_elements =
      kStagedElements / std::max({bound.in_size, bound.b_size / 4, bound.out_size / 4});
  const Index most_rows = std::max<Index>(most_elements / block.columns, 1);
  for (Index first = 0; first < block.rows; first += most_rows) {
    const Index count = std::min(most_rows, block.rows - first);
    const Index elements = count * block.columns;
    const Index padding = std::max<Index>(bound.lanes - elements, 0);
    std::byte* out = block.out + first * block.out_stride;
    const bool is_direct = block.out_stride == row_size && padding == 0;
    bound.loop({a.rows(first, count, padding), b.rows(first, count, padding),
                is_direct ? out : results.data(), 0, 1, elements + padding},
               bound.params);
    if (!is_direct) copy_runs({results.data(), row_size}, {out, block.out_stride}, count, row_size);
  }
}

}  // namespace

void run_on_any_rows(const BoundLoop& bound, simd::ElementwiseBlock block) {
  const Index in_row = block.columns * bound.in_size;
  const bool mostly_joins =
      block.out_stride == block.columns * bound.out_size && joins(block.a, in_row);
  if (mostly_joins && joins(block.b, block.columns * bound.b_size)) {
    block.columns *= block.rows;
    block.rows = 1;
    block.out_stride = block.columns * bound.out_size;
  }
  // A row that ends in part of a vector costs a whole one, or four for 8 bits.
  const bool gains = mostly_joins && block.b.stride == 0 && block.rows >= 64 &&
                     block.columns * bound.in_size < 16 * bound.lanes;
  if (block.columns < bound.lanes || gains) {
    run_joined(bound, block);
  } else {
    bound.loop(block, bound.params);
  }
}

}  // namespace neurun::core::cpu
