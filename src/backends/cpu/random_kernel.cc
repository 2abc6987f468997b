#include "backends/cpu/random_kernel.h"

#include <algorithm>
#include <array>
#include <numbers>

#include "base/rounding.h"
#include "base/thread_pool.h"
#include "ops/math/random.h"

namespace neurun::core::cpu {
namespace {

/// Makes many of Philox's blocks side by side, word by word, so that each step is a loop of
/// vectors.
class RandomKernel final : public Kernel {
  static constexpr Index kBlocks = 64;
  static constexpr Index kBatch = 4 * kBlocks;
  /// The first and third words of all blocks, or the second and fourth.
  using Halves = std::array<float, 2 * kBlocks>;

 public:
  RandomKernel(const Lowering& lowering, const Node& node)
      : loops_(lowering.kernels.widest().unary),
        is_normal_(node.op.as<ops::Random>()->normal),
        has_position_(node.inputs[1] != kOmitted),
        count_(lowering.type(node.outputs[0]).shape.elements()),
        parts_(lowering.parts_for(6 * static_cast<double>(count_))) {}

  [[nodiscard]] std::string name() const override { return "random"; }

  void run(const RunContext& context) const override {
    const std::uint64_t start = has_position_ ? *context.at<const std::uint64_t>(1) : 0;
    context.pool.for_each(parts_, [&](std::size_t part, int /*thread*/) {
      const Range batches = share_of(ceil_div(count_, kBatch), static_cast<Index>(part), parts_);
      for (Index batch = batches.begin; batch < batches.end; ++batch) {
        Halves even{};
        Halves odd{};
        draw(context.at<const std::uint64_t>(0), start + batch * kBlocks, even, odd);
        if (is_normal_) make_normal(even, odd);
        std::array<float, kBatch> values{};
        for (Index i = 0; i < kBlocks; ++i) {
          values[4 * i] = even[i];
          values[4 * i + 1] = odd[i];
          values[4 * i + 2] = even[kBlocks + i];
          values[4 * i + 3] = odd[kBlocks + i];
        }
        std::copy_n(values.begin(), std::min(kBatch, count_ - batch * kBatch),
                    context.at<float>(3) + batch * kBatch);
      }
    });
    *context.at<std::uint64_t>(4) = start + ceil_div(count_, Index{4});
  }

 private:
  static void draw(const std::uint64_t* seeds, std::uint64_t position, Halves& even, Halves& odd) {
    const auto low = [](std::uint64_t both) { return static_cast<std::uint32_t>(both); };
    const auto high = [](std::uint64_t both) { return static_cast<std::uint32_t>(both >> 32U); };
    std::array<std::array<std::uint32_t, kBlocks>, 4> words{};
    for (Index i = 0; i < kBlocks; ++i) {
      words[0][i] = low(position + i);
      words[1][i] = high(position + i);
    }
    words[2].fill(low(seeds[1]));
    words[3].fill(high(seeds[1]));
    for (std::uint32_t round = 0; round < 10; ++round) {
      const std::uint32_t first_key = low(seeds[0]) + round * 0x9E3779B9U;
      const std::uint32_t second_key = high(seeds[0]) + round * 0xBB67AE85U;
      for (Index i = 0; i < kBlocks; ++i) {
        const std::uint64_t first = std::uint64_t{0xD2511F53U} * words[0][i];
        const std::uint64_t second = std::uint64_t{0xCD9E8D57U} * words[2][i];
        words[0][i] = high(second) ^ words[1][i] ^ first_key;
        words[1][i] = low(second);
        words[2][i] = high(first) ^ words[3][i] ^ second_key;
        words[3][i] = low(first);
      }
    }
    for (Index word = 0; word < 4; ++word) {
      float* to = (word % 2 == 0 ? even : odd).data() + word / 2 * kBlocks;
      for (Index i = 0; i < kBlocks; ++i)
        to[i] =
            static_cast<float>(static_cast<std::int32_t>(words[word][i] & 0x7FFFFFU)) * 0x1p-23F;
    }
  }

  /// The Box-Muller transform.
  void make_normal(Halves& even, Halves& odd) const {
    const auto apply = [](simd::ElementwiseLoop loop, const Halves& from, Halves& to) {
      simd::ElementwiseBlock block{};
      block.a = {reinterpret_cast<const std::byte*>(from.data()), 0, false};
      block.out = reinterpret_cast<std::byte*>(to.data());
      block.rows = 1;
      block.columns = std::ssize(from);
      loop(block, {.a{}, .b{}, .finish = kNoClamp});
    };
    Halves radius{};
    for (std::size_t i = 0; i < radius.size(); ++i) {
      radius[i] = std::max(even[i], 1e-7F);
      odd[i] = static_cast<float>(2 * std::numbers::pi * odd[i]);
    }
    apply(loops_.log, radius, radius);
    for (float& value : radius) value *= -2;
    apply(loops_.sqrt, radius, radius);
    apply(loops_.sin, odd, even);
    apply(loops_.cos, odd, odd);
    for (std::size_t i = 0; i < radius.size(); ++i) {
      even[i] *= radius[i];
      odd[i] *= radius[i];
    }
  }

  const simd::FloatUnaryLoops& loops_;
  bool is_normal_;
  bool has_position_;
  Index count_;
  Index parts_;
};

}  // namespace

Refusal random_refusal(const Graph& graph, const Node& node) {
  return graph.type(node.inputs[0]).dtype == DType::kInt64 ? Refusal() : "its seeds are not int64";
}

std::unique_ptr<const Kernel> make_random_kernel(const Lowering& lowering) {
  return std::make_unique<RandomKernel>(lowering, lowering.first_node());
}

}  // namespace neurun::core::cpu
