#include "backends/cpu/unpooling_kernels.h"

#include <algorithm>
#include <array>
#include <utility>

#include "backends/cpu/numbers.h"
#include "backends/cpu/taps_inside.h"
#include "base/error.h"
#include "base/thread_pool.h"
#include "ops/nn/unpooling.h"

namespace neurun::core::cpu {
namespace {

class ArgmaxPoolKernel final : public Kernel {
 public:
  ArgmaxPoolKernel(const Lowering& lowering, const Node& node)
      : op_(*node.op.as<ops::MaxPoolWithArgmax>()),
        in_(lowering.type(node.inputs[0]).shape),
        y_(op_.window.y.sweep(in_[1], op_.height)),
        x_(op_.window.x.sweep(in_[2], op_.width)),
        compete_(lowering.kernels.widest().fold->compete),
        cast_(lowering.kernels.widest()
                  .cast->between.at(*number_of(DType::kInt32))
                  .at(*number_of(lowering.type(node.outputs[1]).dtype))),
        place_size_(element_size(lowering.type(node.outputs[1]))),
        row_(x_.output * in_.last()),
        parts_(std::min(in_[0] * y_.output,
                        lowering.threads_for(static_cast<double>(in_.elements())))) {}

  [[nodiscard]] std::string name() const override { return "max with argmax"; }
  [[nodiscard]] std::size_t scratch_bytes() const override {
    return parts_ * row_ * sizeof(std::int32_t);
  }

  void run(const RunContext& context) const override {
    context.pool.for_each(parts_, [&](std::size_t part, int /*thread*/) {
      auto* places = reinterpret_cast<std::int32_t*>(context.scratch) + part * row_;
      const Range rows = share_of(in_[0] * y_.output, static_cast<Index>(part), parts_);
      for (Index row = rows.begin; row < rows.end; ++row) {
        float* best = context.at<float>(1) + row * row_;
        pool_row(context.at<const float>(0), row, best, places);
        for (Index i = 0; !op_.clamp.is_none() && i < row_; ++i)
          best[i] = std::min(std::max(best[i], op_.clamp.min), op_.clamp.max);
        cast_({{reinterpret_cast<const std::byte*>(places)},
               {},
               context.addresses[2] + row * row_ * place_size_,
               0,
               1,
               row_},
              {});
      }
    });
  }

 private:
  void pool_row(const float* in, Index row, float* best, std::int32_t* places) const {
    const Index channels = in_.last();
    const Index y = row % y_.output;
    const Range down = taps_reading_inside(y_, y);
    const Index image_top = row / y_.output * y_.input;
    for (Index x = 0; x < x_.output; ++x, best += channels, places += channels) {
      const Range across = taps_reading_inside(x_, x);
      if (down.size() == 0 || across.size() == 0) {
        std::fill_n(best, channels, 0.0F);
        std::fill_n(places, channels, 0);
      }
      for (Index r = down.begin; r < down.end; ++r) {
        for (Index c = across.begin; c < across.end; ++c) {
          const Index pixel = (image_top + input_at(y_, y, r)) * x_.input + input_at(x_, x, c);
          const auto place = static_cast<std::int32_t>(op_.gives_pixels ? pixel : r * x_.taps + c);
          if (r == down.begin && c == across.begin) {
            std::copy_n(in + pixel * channels, channels, best);
            std::fill_n(places, channels, place);
          } else {
            compete_({in + pixel * channels, channels, place, best, places});
          }
        }
      }
    }
  }

  ops::MaxPoolWithArgmax op_;
  Shape in_;
  ops::Sweep y_;
  ops::Sweep x_;
  void (*compete_)(const simd::Contest&);
  simd::ElementwiseLoop cast_;
  Index place_size_;
  /// The elements in a row of the outputs.
  Index row_;
  Index parts_;
};

/// The sweeps are those of the pool, so their input is the large image.
class UnpoolKernel final : public Kernel {
 public:
  static constexpr Index kMostTaps = 256;

  UnpoolKernel(const Lowering& lowering, const Node& node)
      : op_(*node.op.as<ops::MaxUnpool>()),
        in_(lowering.type(node.inputs[0]).shape),
        y_(op_.window.y.transposed_sweep(in_[1], op_.height, std::nullopt)),
        x_(op_.window.x.transposed_sweep(in_[2], op_.width, std::nullopt)),
        cast_(lowering.kernels.widest()
                  .cast->between.at(*number_of(DType::kFloat32))
                  .at(*number_of(DType::kInt32))) {}

  [[nodiscard]] std::string name() const override { return "unpool"; }
  /// A row's taps, and a pixel that takes what falls outside.
  [[nodiscard]] std::size_t scratch_bytes() const override { return 4 * (in_[2] + 1) * in_.last(); }

  void run(const RunContext& context) const override {
    const Index channels = in_.last();
    const Index image_size = y_.input * x_.input * channels;
    const auto* values = context.at<const float>(0);
    const Index length = in_[2] * channels;
    auto* cleared = context.at<float>(2);
    auto* outside = reinterpret_cast<float*>(context.scratch) + length;
    for (Index row = 0; row < in_[0] * in_[1]; ++row) {
      cast_({{context.addresses[1] + 4 * row * length}, {}, context.scratch, 0, 1, length}, {});
      const auto* taps = reinterpret_cast<const std::int32_t*>(context.scratch);
      float* image = context.at<float>(2) + row / in_[1] * image_size;
      // Zeros are written just ahead of the windows, which then find them in the cache.
      const Index y = row % in_[1];
      const Index reach = y + 1 < in_[1] ? input_at(y_, y, y_.taps - 1) + 1 : y_.input;
      float* end = image + std::clamp<Index>(reach, 0, y_.input) * x_.input * channels;
      std::fill(std::exchange(cleared, end), end, 0.0F);
      for (Index x = 0; x < in_[2]; ++x, values += channels, taps += channels)
        spread(values, taps, y, x, image, outside);
    }
  }

 private:
  void spread(const float* values, const std::int32_t* taps, Index y, Index x, float* image,
              float* outside) const {
    const Index channels = in_.last();
    std::array<float*, kMostTaps> pixels;  // NOLINT(cppcoreguidelines-pro-type-member-init)
    Index count = 0;
    for (Index r = 0; r < y_.taps; ++r) {
      for (Index c = 0; c < x_.taps; ++c) {
        const Index row = input_at(y_, y, r);
        const Index column = input_at(x_, x, c);
        const bool is_inside = row >= 0 && row < y_.input && column >= 0 && column < x_.input;
        pixels[count++] = is_inside ? image + (row * x_.input + column) * channels : outside;
      }
    }
    const auto place_of = [&](Index c) {
      if (taps[c] < 0 || taps[c] >= count) [[unlikely]]
        reject(taps[c]);
      return pixels[taps[c]] + c;
    };
    // Places are read in fours, since a CPU may let no load pass a store whose address is open.
    Index c = 0;
    for (; c + 4 <= channels; c += 4) {
      const std::array places{place_of(c), place_of(c + 1), place_of(c + 2), place_of(c + 3)};
      const std::array four{values[c], values[c + 1], values[c + 2], values[c + 3]};
#pragma GCC unroll 4
      for (std::size_t i = 0; i < 4; ++i) *places[i] = four[i];
    }
    for (; c < channels; ++c) *place_of(c) = values[c];
  }

  [[noreturn, gnu::noinline]] void reject(std::int32_t tap) const {
    fail(ErrorCode::kInvalidModel, "the position {} is outside a window of {}x{}", tap, op_.height,
         op_.width);
  }

  ops::MaxUnpool op_;
  Shape in_;
  ops::Sweep y_;
  ops::Sweep x_;
  simd::ElementwiseLoop cast_;
};

}  // namespace

Refusal unpooling_refusal(const Graph& graph, const Node& node) {
  const TensorType& in = graph.type(node.inputs[0]);
  if (in.dtype != DType::kFloat32) return "it has a kernel only for float32";
  if (const auto* unpool = node.op.as<ops::MaxUnpool>()) {
    if (graph.type(node.inputs[1]).dtype != DType::kFloat32) return "its positions are not float32";
    return Index{unpool->height} * unpool->width > UnpoolKernel::kMostTaps ? "its window is large"
                                                                           : Refusal();
  }
  const auto& pool = *node.op.as<ops::MaxPoolWithArgmax>();
  const TensorType& places = graph.type(node.outputs[1]);
  if (places.shape.elements() == 0) return "its output is empty";
  if (!number_of(places.dtype) || places.is_quantized())
    return fmt::format("it has no kernel for {} positions", places.dtype);
  const Index most = std::max(in.shape.product(0, 3), Index{pool.height} * pool.width);
  return most > INT32_MAX ? "its positions are too large" : Refusal();
}

std::unique_ptr<const Kernel> make_unpooling_kernel(const Lowering& lowering) {
  const Node& node = lowering.first_node();
  if (node.op.is<ops::MaxUnpool>()) return std::make_unique<UnpoolKernel>(lowering, node);
  return std::make_unique<ArgmaxPoolKernel>(lowering, node);
}

}  // namespace neurun::core::cpu
