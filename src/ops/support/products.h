// What the layers that multiply by weights share: the types and the rules of convolution.h.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "ops/nn/convolution.h"
#include "ops/support/taps.h"

namespace neurun::core::ops {

/// The 16x16 and widening rows of convolution.h.
enum class WideTypes : std::uint8_t { kRefused, kAllowed };

/// Checks the types of input 0, the weights (input 1), the bias and the output. The weights have
/// their output channels along `channel_axis`.
void expect_layer_types(const InferContext& context, int channel_axis, std::size_t bias_input,
                        WideTypes wide = WideTypes::kRefused);

/// A layer's operands and sums as doubles, which hold every sum of 8-bit products exactly.
class Products {
 public:
  explicit Products(const EvalContext& context);

  /// If the layer is hybrid, quantizes each of the `batches` equal parts of the input.
  void quantize_input(InputQuantization hybrid, std::int64_t batches);

  /// Whether there is nothing to add up, however large the other extents are.
  [[nodiscard]] bool empty() const { return input.empty() || weights.empty(); }

  /// Adds the products of a convolution whose weights are [O, taps, C/groups].
  void convolve(const Sweeps& sweeps) { sweep(sweeps, false); }
  /// The same with the sweeps of transposed_sweep(), and one group.
  void convolve_transposed(const Sweeps& sweeps) { sweep(sweeps, true); }
  /// Adds to each of `rows` rows of sums the products of an input row with each row of the weights.
  /// All three start at the given elements.
  void multiply(std::int64_t rows, std::int64_t depth, std::size_t input_start,
                std::size_t weight_start, std::size_t sum_start);

  /// Adds the bias, if that input exists, and writes the output.
  void finish(std::size_t bias_input, Clamp clamp);

  std::vector<double> input;
  std::vector<double> weights;
  std::vector<double> sums;
  /// Empty, or what stands for the product of the scales.
  std::span<const float> scales;

 private:
  void sweep(const Sweeps& sweeps, bool transposed);
  void finish_real(std::size_t bias_input, Clamp clamp);
  void finish_sums(std::size_t bias_input, Clamp clamp) const;
  void finish_quantized(std::size_t bias_input, Clamp clamp) const;

  const EvalContext* context_;
  std::int64_t channels_;
};

}  // namespace neurun::core::ops
