#include "backends/cpu/layers/small_stages.h"

#include <algorithm>
#include <cstring>

#include "backends/cpu/copy_runs.h"
#include "backends/cpu/row_kernels.h"
#include "ops/math/reduce.h"

namespace neurun::core::cpu {
namespace {

class ElementwiseStage final : public Stage {
 public:
  using Stage::Stage;
  void run(const StageWork& /*work*/) const override {}
};

class ChannelMap final : public Stage {
 public:
  ChannelMap(const simd::Kernels& kernels, const Layer& layer, Index copies)
      : Stage(layer), kernels_(kernels), copies_(copies) {
    edit_traits().kind = "channels";
    edit_traits().cycles_per_row = static_cast<double>(layer.out.width * layer.out.channels);
  }

  void run(const StageWork& work) const override {
    const Image& in = layer().in;
    const Image& out = layer().out;
    const Index pixels = work.rows.size() * out.width;
    const Index size = out.element_size;
    const Index filled = std::min(in.channels * copies_, out.channels);
    if (filled < out.channels) std::memset(work.out, 0, pixels * out.pitch);
    if (copies_ == 1) {
      copy_runs({work.in, in.pitch}, {work.out, out.pitch}, pixels, filled * size);
      return;
    }
    // It is the transpose of equal rows.
    const Index together = in.pitch == in.pixel_size() && out.pitch == filled * size ? pixels : 1;
    for (Index pixel = 0; pixel < pixels; pixel += together) {
      transpose_loop(kernels_, size)(work.in + pixel * in.pitch, 0, copies_, together * in.channels,
                                     work.out + pixel * out.pitch, copies_ * size);
    }
  }

 private:
  const simd::Kernels& kernels_;
  Index copies_;
};

class ArgReduce final : public Stage {
 public:
  ArgReduce(const Lowering& lowering, const Layer& layer)

      : Stage(layer),
        loop_(arg_reduce_loop(lowering, *layer.node, layer.in.channels)),
        largest_(layer.node->op.as<ops::ArgReduce>()->largest) {
    edit_traits().kind = largest_ ? "argmax" : "argmin";
    edit_traits().cycles_per_row =
        0.25 * static_cast<double>(layer.in.width * (16 + layer.in.channels));
  }

  void run(const StageWork& work) const override {
    loop_({{work.in, work.out, work.rows.size() * layer().in.width, layer().in.channels},
           1,
           largest_,
           layer().out.element_size == 8});
  }

 private:
  ArgReduceLoop loop_;
  bool largest_;
};

}  // namespace

std::unique_ptr<Stage> make_elementwise_stage(const Layer& layer) {
  Layer reading_nothing = layer;
  reading_nothing.in.pitch = 0;
  return std::make_unique<ElementwiseStage>(reading_nothing);
}

std::unique_ptr<Stage> make_channel_map(const Lowering& lowering, const Image& in, const Image& out,
                                        Index batches, Index copies) {
  return std::make_unique<ChannelMap>(
      lowering.kernels.widest(),
      Layer{nullptr, batches, in, out, every_position(in.height), every_position(in.width)},
      copies);
}

std::unique_ptr<Stage> make_arg_reduce(const Lowering& lowering, const Layer& layer) {
  return std::make_unique<ArgReduce>(lowering, layer);
}

}  // namespace neurun::core::cpu
