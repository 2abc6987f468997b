// Float weights that 16 bits hold exactly: those that a file stores so, and those that an exporter
// has only widened. In that form they take half the memory, and half the time to stream.
#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "backends/cpu/layers/panels.h"
#include "base/lazy_storage.h"

namespace neurun::core::cpu {

class HalfPanels {
 public:
  /// `source` reads `floats`, which are columns of `depth`. The result is empty if any would
  /// change.
  static HalfPanels pack(const Lowering& lowering, const simd::Kernels& kernels,
                         const SharedBytes& floats, ByteReader& source,
                         std::span<const Panel> panels, Index depth);

  /// Null if it is empty.
  [[nodiscard]] const std::shared_ptr<const Packed>& packed() const { return packed_; }

  /// Whether multiply() needs room for a panel of floats.
  static bool widens_for(Index rows) { return rows > simd::HalfGemmKernels::kMostRows; }
  /// As Kernels::gemm, and with the same results.
  void multiply(simd::FloatGemm gemm, std::byte* widened) const;

 private:
  const simd::Kernels* kernels_ = nullptr;
  const simd::HalfGemmKernels* loops_ = nullptr;
  /// Held so that the disk cache gets it.
  std::shared_ptr<const Packed> guess_;
  std::shared_ptr<const Packed> packed_;
};

}  // namespace neurun::core::cpu
