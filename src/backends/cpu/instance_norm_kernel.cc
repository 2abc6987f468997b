#include "backends/cpu/instance_norm_kernel.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/rounding.h"
#include "base/thread_pool.h"
#include "ops/nn/normalize.h"

namespace neurun::core::cpu {
namespace {

/// One pass takes the moments of blocks of pixels that fit the first-level cache, and a second
/// writes the result. The blocks do not depend on the threads, and so neither does the result.
class InstanceNormKernel final : public Kernel {
 public:
  InstanceNormKernel(const Lowering& lowering, const Node& node)
      : op_(*node.op.as<ops::InstanceNorm>()),
        images_(lowering.type(node.inputs[0]).shape[0]),
        channels_(lowering.type(node.inputs[0]).shape.last()),
        pixels_(lowering.type(node.inputs[0]).shape.elements() / images_ / channels_),
        block_pixels_(std::clamp<Index>(8192 / channels_, 64, 256)),
        blocks_(ceil_div(pixels_, block_pixels_)),
        parts_(
            std::min(blocks_, lowering.parts_for(0.2 * static_cast<double>(pixels_ * channels_)))),
        loops_(lowering.kernels.for_channels(channels_).column) {
    for (std::size_t input = 1; input < node.inputs.size(); ++input) {
      if (node.inputs[input] != kOmitted)
        counts_.at(input) = lowering.type(node.inputs[input]).shape.elements();
    }
  }

  [[nodiscard]] std::string name() const override { return "instance norm"; }
  [[nodiscard]] std::size_t scratch_bytes() const override {
    return channels_ * (2 * sizeof(double) + (3 + 2 * blocks_) * sizeof(float));
  }

  void run(const RunContext& context) const override {
    auto* sums = reinterpret_cast<double*>(context.scratch);
    auto* terms = reinterpret_cast<float*>(sums + 2 * channels_);
    float* moments = terms + 3 * channels_;
    const simd::Finish finish{.min = op_.clamp.min, .max = op_.clamp.max};
    for (Index image = 0; image < images_; ++image) {
      for_each_block(context, image, [&](Index index, simd::RowBlock block) {
        block.out = reinterpret_cast<std::byte*>(moments + 2 * index * channels_);
        loops_.moments(block);
      });
      merge(moments, sums, sums + channels_);
      if (op_.groups > 0) merge_groups(sums, sums + channels_);
      make_terms(context, sums, terms);
      for_each_block(context, image, [&](Index /*index*/, const simd::RowBlock& block) {
        loops_.rescale(block, terms, finish);
      });
    }
  }

 private:
  [[nodiscard]] Index pixels_of(Index block) const {
    return std::min(block_pixels_, pixels_ - block * block_pixels_);
  }

  void for_each_block(const RunContext& context, Index image,
                      FunctionRef<void(Index, simd::RowBlock)> visit) const {
    context.pool.for_each(parts_, [&](std::size_t part, int /*thread*/) {
      const Range blocks = share_of(blocks_, static_cast<Index>(part), parts_);
      for (Index block = blocks.begin; block < blocks.end; ++block) {
        const Index at =
            (image * pixels_ + block * block_pixels_) * channels_ * Index{sizeof(float)};
        visit(block, {context.addresses.front() + at, context.addresses.back() + at,
                      pixels_of(block), channels_});
      }
    });
  }

  void merge(const float* moments, double* means, double* variances) const {
    std::fill_n(means, channels_, 0.0);
    std::fill_n(variances, channels_, 0.0);
    const double each = 1 / static_cast<double>(pixels_);
    for (Index block = 0; block < blocks_; ++block) {
      const float* own = moments + 2 * block * channels_;
      const double share = each * static_cast<double>(pixels_of(block));
      for (Index c = 0; c < channels_; ++c) means[c] += share * own[c];
    }
    for (Index block = 0; block < blocks_; ++block) {
      const float* own = moments + 2 * block * channels_;
      const double share = each * static_cast<double>(pixels_of(block));
      for (Index c = 0; c < channels_; ++c) {
        const double apart = own[c] - means[c];
        variances[c] += each * own[channels_ + c] + share * apart * apart;
      }
    }
  }

  void merge_groups(double* means, double* variances) const {
    const Index width = channels_ / op_.groups;
    const double each = 1 / static_cast<double>(width);
    for (Index group = 0; group < op_.groups; ++group, means += width, variances += width) {
      double mean = 0;
      double variance = 0;
      for (Index c = 0; c < width; ++c) mean += each * means[c];
      for (Index c = 0; c < width; ++c) {
        variance += each * (variances[c] + (means[c] - mean) * (means[c] - mean));
      }
      std::fill_n(means, width, mean);
      std::fill_n(variances, width, variance);
    }
  }

  void make_terms(const RunContext& context, const double* sums, float* terms) const {
    const auto given = [&](std::size_t input, Index channel, float otherwise) {
      const Index count = counts_[input];
      return count == 0 ? otherwise : context.at<const float>(input)[count == 1 ? 0 : channel];
    };
    for (Index c = 0; c < channels_; ++c) {
      terms[c] = static_cast<float>(sums[c]);
      terms[channels_ + c] =
          given(1, c, 1) / std::sqrt(static_cast<float>(sums[channels_ + c] + op_.epsilon));
      terms[2 * channels_ + c] = given(2, c, 0);
    }
  }

  ops::InstanceNorm op_;
  Index images_;
  Index channels_;
  Index pixels_;
  Index block_pixels_;
  Index blocks_;
  Index parts_;
  const simd::ColumnLoops& loops_;
  /// The elements of gamma and of beta, by input.
  std::array<Index, 3> counts_{};
};

}  // namespace

Refusal instance_norm_refusal(const Graph& graph, const Node& node) {
  constexpr Index kFewestLanes = 4;
  for (const ValueId id : node.inputs) {
    if (id != kOmitted && graph.type(id).dtype != DType::kFloat32)
      return "it has a kernel only for float32";
  }
  const Shape& shape = graph.type(node.inputs[0]).shape;
  if (shape.rank() < 2 || shape.last() < kFewestLanes) return "it has very few channels";
  return unless_same_element(graph, node);
}

std::unique_ptr<const Kernel> make_instance_norm_kernel(const Lowering& lowering) {
  return std::make_unique<InstanceNormKernel>(lowering, lowering.first_node());
}

}  // namespace neurun::core::cpu
