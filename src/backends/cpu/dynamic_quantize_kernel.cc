#include "backends/cpu/dynamic_quantize_kernel.h"

#include <algorithm>
#include <cmath>

#include "backends/cpu/elementwise/short_rows.h"
#include "base/float_mode.h"
#include "base/thread_pool.h"
#include "ops/convert/convert.h"

namespace neurun::core::cpu {
namespace {

/// One pass finds the range, and one makes the steps.
class DynamicQuantizeKernel final : public Kernel {
 public:
  explicit DynamicQuantizeKernel(const Lowering& lowering)
      : kernels_(lowering.kernels.widest()),
        count_(lowering.type(lowering.first_node().inputs[0]).shape.elements()),
        parts_(lowering.threads_for(0.6 * static_cast<double>(count_))) {}

  [[nodiscard]] std::string name() const override { return "dynamic quantize"; }
  [[nodiscard]] std::size_t scratch_bytes() const override {
    return parts_ * sizeof(simd::Extremes);
  }

  void run(const RunContext& context) const override {
    const CallersFloatMode for_tiny_ranges;  // They too have steps.
    const Quantization quant = measure(context);
    *context.at<float>(2) = quant.scale;
    *context.at<std::uint8_t>(3) = static_cast<std::uint8_t>(quant.zero_point);
    simd::ElementwiseParams params;
    params.a.scale = quant.scale;
    params.finish = {.zero_point = static_cast<std::int16_t>(quant.zero_point), .highest = 255};
    context.pool.for_each(parts_, [&](std::size_t part, int /*thread*/) {
      const Range share = share_of(count_, static_cast<Index>(part), parts_);
      const std::byte* in = context.addresses[0] + share.begin * Index{sizeof(float)};
      run_on_any_rows(
          {kernels_.quantized.quantize_to_even, params, sizeof(float), 1, kernels_.lanes},
          {{in, 0}, {}, context.addresses[1] + share.begin, 0, 1, share.size()});
    });
  }

 private:
  [[nodiscard]] Quantization measure(const RunContext& context) const {
    const std::span found(reinterpret_cast<simd::Extremes*>(context.scratch), parts_);
    context.pool.for_each(parts_, [&](std::size_t part, int /*thread*/) {
      const Range share = share_of(count_, static_cast<Index>(part), parts_);
      found[part] = {};
      kernels_.hybrid.widen_extremes(context.at<const float>(0) + share.begin, share.size(),
                                     found[part]);
    });
    simd::Extremes all;
    for (const simd::Extremes& each : found) {
      if (!each.is_finite) return {NAN};
      all = {std::min(all.low, each.low), std::max(all.high, each.high)};
    }
    return ops::DynamicQuantize::for_range(all.low, all.high);
  }

  const simd::Kernels& kernels_;
  Index count_;
  Index parts_;
};

}  // namespace

std::unique_ptr<const Kernel> make_dynamic_quantize_kernel(const Lowering& lowering) {
  return std::make_unique<DynamicQuantizeKernel>(lowering);
}

}  // namespace neurun::core::cpu
