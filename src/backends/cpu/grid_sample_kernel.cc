#include "backends/cpu/grid_sample_kernel.h"

#include <algorithm>

#include "base/thread_pool.h"
#include "ops/nn/grid_sample.h"

namespace neurun::core::cpu {
namespace {

/// Fewer fill no vector.
constexpr Index kFewChannels = 4;

simd::GridAxis grid_axis(const ops::GridSample& op, Index extent) {
  const auto pixels = static_cast<float>(extent);
  const bool has_border = op.surround == ops::Surround::kBorder;
  simd::GridAxis axis{0, 1, 0, has_border ? 0.0F : -2.0F, has_border ? pixels - 1 : pixels, pixels};
  if (op.units == ops::GridUnits::kPixels) return axis;
  const bool has_edges = op.units == ops::GridUnits::kEdges;
  axis.before = 1;
  axis.factor = (has_edges ? pixels : pixels - 1) / 2;
  axis.after = has_edges ? -0.5F : 0;
  return axis;
}

class GridSampleKernel final : public Kernel {
 public:
  GridSampleKernel(const Lowering& lowering, const Node& node, const Shape& image)
      : images_(image[0]),
        image_size_(image.product(1, 4)),
        channels_(image[3]),
        points_(lowering.type(node.inputs[1]).shape.elements() / 2 / images_),
        parts_(lowering.parts_for(static_cast<double>(images_ * points_) *
                                  (8 + 0.4 * static_cast<double>(channels_)))),
        x_(grid_axis(*node.op.as<ops::GridSample>(), image[2])),
        y_(grid_axis(*node.op.as<ops::GridSample>(), image[1])),
        loop_((channels_ < kFewChannels ? lowering.kernels.widest()
                                        : lowering.kernels.for_channels(channels_))
                  .resize.sample_grid) {}

  [[nodiscard]] std::string name() const override { return "grid sample"; }

  void run(const RunContext& context) const override {
    context.pool.for_each(parts_, [&](std::size_t part, int /*thread*/) {
      const Range own = share_of(images_ * points_, static_cast<Index>(part), parts_);
      for (Index first = own.begin; first < own.end;) {
        const Index image = first / points_;
        const Index end = std::min(own.end, (image + 1) * points_);
        loop_({context.at<const float>(0) + image * image_size_, channels_,
               context.at<const float>(1) + 2 * first, end - first, x_, y_,
               context.at<float>(2) + first * channels_});
        first = end;
      }
    });
  }

 private:
  Index images_;
  Index image_size_;
  Index channels_;
  Index points_;
  Index parts_;
  simd::GridAxis x_;
  simd::GridAxis y_;
  void (*loop_)(const simd::GridPoints&);
};

}  // namespace

Refusal grid_sample_refusal(const Graph& graph, const Node& node) {
  const auto& op = *node.op.as<ops::GridSample>();
  const TensorType& image = graph.type(node.inputs[0]);
  if (image.dtype != DType::kFloat32 || graph.type(node.inputs[1]).dtype != DType::kFloat32) {
    return "it has a kernel only for float32";
  }
  if (image.shape.rank() != 4 || op.interpolation != ops::Interpolation::kLinear ||
      op.surround == ops::Surround::kReflection) {
    return "it has a kernel only for bilinear sampling without reflection";
  }
  // Pixels are counted in floats, and so are the elements of few channels.
  return image.shape.product(1, image.shape[3] < kFewChannels ? 4 : 3) < 1 << 24
             ? Refusal()
             : "its image is too large";
}

std::unique_ptr<const Kernel> make_grid_sample_kernel(const Lowering& lowering) {
  const Node& node = lowering.first_node();
  return std::make_unique<GridSampleKernel>(lowering, node, lowering.type(node.inputs[0]).shape);
}

}  // namespace neurun::core::cpu
