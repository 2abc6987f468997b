#pragma once

#include <memory>
#include <vector>

#include "backends/cpu/layers/panels.h"
#include "base/buffer.h"

namespace neurun::core::cpu {

/// Makes int8 of a run, and returns its sum, which wraps.
std::uint32_t copy_as_signed(const std::byte* from, Index count, std::uint8_t flip, std::byte* to);

/// Packs a panel from its own int8 columns, which are so many groups long and padded to whole
/// 4-byte words. `spare` is as large as the widest panel's columns.
void pack_integer_columns(const simd::Kernels& kernels, Index group, const Panel& panel,
                          const std::byte* columns, Index groups, std::byte* spare,
                          std::byte* packed);

/// 8-bit weights, stored column by column, as the panels of the integer matrix product. They are
/// int8 there, so uint8 ones are 128 lower than stored.
class IntegerMatrix {
 public:
  /// A column is `segments` runs of `run` weights. Several tensors of one type stand side by side.
  IntegerMatrix(const Lowering& lowering, const simd::Kernels& kernels,
                const simd::IntegerGemmKernels& loops, const std::vector<const Value*>& tensors,
                Index groups, Index segments, Index run);

  [[nodiscard]] const std::vector<Panel>& panels() const { return panels_; }
  /// As StageTraits::units.
  [[nodiscard]] std::span<const Index> units() const { return units_; }
  /// For work on a range of the panels, over and over.
  [[nodiscard]] simd::GemmPanel panel(Index index, Range working_on, Index rows) const;
  /// As GemmRows::run.
  [[nodiscard]] Index groups_per_run() const { return groups_per_run_; }
  [[nodiscard]] std::int32_t zero_point() const { return zero_point_; }
  /// With a vector more that may be read.
  [[nodiscard]] const std::int32_t* column_sums() const {
    return reinterpret_cast<const std::int32_t*>(packed_->data() + sums_offset_);
  }
  [[nodiscard]] Index bytes() const { return sums_offset_; }

 private:
  std::vector<Panel> panels_;
  std::vector<Index> units_;
  Index groups_per_run_;
  Index vector_size_;
  Index sums_offset_;
  std::int32_t zero_point_;
  std::shared_ptr<const Packed> packed_;
};

/// An integer layer's matrix, and the numbers that go with each channel.
template <class Bias, class Scale>
struct IntegerWeights final : Prepared {
  explicit IntegerWeights(IntegerMatrix packed) : matrix(std::move(packed)) {}

  IntegerMatrix matrix;
  std::vector<Bias> biases;
  std::vector<Scale> scales;
};

}  // namespace neurun::core::cpu
