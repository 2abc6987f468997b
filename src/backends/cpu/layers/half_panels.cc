#include "backends/cpu/layers/half_panels.h"

#include <array>

#include "base/error.h"
#include "weights/weight_store.h"

namespace neurun::core::cpu {

HalfPanels HalfPanels::pack(const Lowering& lowering, const simd::Kernels& kernels,
                            const SharedBytes& floats, ByteReader& source,
                            std::span<const Panel> panels, Index depth) {
  // Less than this stays in the cache as floats too.
  constexpr std::size_t kLeastSize = std::size_t{256} << 10U;
  constexpr std::size_t kSampleSize = 4096;
  HalfPanels halves;
  if (floats.size() < kLeastSize) return halves;
  WeightStore& store = lowering.request.weights;
  const std::array forms = {&kernels.bfloat16_weights, &kernels.float16_weights};
  const Index vector_size = kernels.lanes * Index{sizeof(float)};

  halves.guess_ = store.pack(floats, "kind of halves", 1, [&](std::byte* guess) {
    const std::byte* sample = source.at(floats.size() / 2 / kSampleSize * kSampleSize, kSampleSize);
    std::array<std::byte, kSampleSize / 2> unused;
    const auto holds_it = [&](const simd::HalfGemmKernels* form) {
      return form->narrow(sample, Index{kSampleSize} / vector_size, unused.data());
    };
    *guess = static_cast<std::byte>(std::ranges::find_if(forms, holds_it) - forms.begin());
  });
  // The sample may mislead. A last byte says whether all the weights were like it.
  const Index size = total_vectors(panels) * depth * vector_size / 2;
  const Index column_size = depth * Index{sizeof(float)};
  for (auto form = std::to_integer<std::size_t>(*halves.guess_->data()); form < forms.size();
       ++form) {
    const auto fill = [&](std::byte* packed) {
      const Buffer wide = store.allocate(kernels.most_panel_vectors * depth * vector_size);
      const bool is_exact = std::ranges::all_of(panels, [&](const Panel& panel) {
        pack_columns(kernels, panel.alone(),
                     source.at(panel.first * column_size, panel.width * column_size), column_size,
                     depth, wide.data());
        return forms.at(form)->narrow(wide.data(), panel.vectors * depth,
                                      packed + panel.vectors_before * depth * vector_size / 2);
      });
      packed[size] = static_cast<std::byte>(is_exact);
    };
    auto packed = store.pack(floats, fmt::format("halves {} {} {}", kernels.isa, form, depth),
                             size + 1, fill);
    if (packed->data()[size] == std::byte{0}) continue;
    halves.kernels_ = &kernels;
    halves.loops_ = forms.at(form);
    halves.packed_ = std::move(packed);
    break;
  }
  return halves;
}

void HalfPanels::multiply(simd::FloatGemm gemm, std::byte* widened) const {
  loops_->multiply(gemm, widened);
  if (!widens_for(gemm.rows.count)) return;
  constexpr Index kDone = simd::HalfGemmKernels::kMostRows;
  gemm.rows.count -= kDone;
  if (gemm.rows.row_offsets != nullptr) {
    gemm.rows.row_offsets += kDone;
  } else {
    gemm.rows.data += kDone * gemm.rows.row_stride;
  }
  gemm.out += kDone * gemm.out_stride;
  if (gemm.addend != nullptr) gemm.addend += kDone * gemm.addend_stride;
  gemm.panel.weights = widened;
  kernels_->gemm(gemm);
}

}  // namespace neurun::core::cpu
