#include "backends/cpu/recurrent/svdf_kernel.h"

#include <algorithm>

#include "backends/cpu/recurrent/cell_kernel.h"
#include "base/rounding.h"
#include "ops/recurrent/fixed_point.h"
#include "ops/recurrent/svdf.h"
#include "ops/support/floats.h"

namespace neurun::core::cpu {
namespace {

enum SvdfPort : std::uint8_t {
  kSignal,
  kFeatures,
  kTimes,
  kSvdfBiases,
  kMemory,
  kResult,
  kNextMemory
};

/// T is the state's type: float, or int16 with int8 around it.
template <class T>
class SvdfKernel final : public Kernel {
  static constexpr bool kIsFloat = std::is_floating_point_v<T>;
  using Word = std::conditional_t<kIsFloat, float, std::int32_t>;
  using Total = std::conditional_t<kIsFloat, float, std::int64_t>;

  struct TimeWeights final : Prepared {
    std::vector<T> all;
  };

 public:
  SvdfKernel(const Lowering& lowering, const Node& node)
      : op_(*node.op.as<ops::Svdf>()),
        kernels_(lowering.kernels.widest()),
        batches_(lowering.type(node.inputs[kSignal]).shape[0]),
        signal_size_(static_cast<Index>(lowering.type(node.inputs[kSignal]).bytes()) / batches_),
        filters_(lowering.type(node.inputs[kTimes]).shape[0]),
        memory_(lowering.type(node.inputs[kTimes]).shape[1]),
        has_bias_(has_input(node, kSvdfBiases)),
        features_(
            lowering, 0, lowering.type(node.inputs[kSignal]),
            {.weights = {constant_input(lowering.graph(), node, kFeatures)}, .hybrid = op_.hybrid},
            batches_),
        features_bytes_(
            round_up((batches_ * filters_ + kernels_.lanes) * Index{sizeof(Word)}, 64)) {
    times_ = lowering.prepare(node, 0, [&] {
      const TensorView stored = constant_input(lowering.graph(), node, kTimes)->view();
      auto weights = std::make_shared<TimeWeights>();
      if constexpr (kIsFloat) {
        weights->all = ops::Floats(stored).copy();
      } else {
        weights->all = ops::read_centred(stored);
      }
      return weights;
    });
    if constexpr (!kIsFloat) {
      const auto scale_of = [&](SvdfPort port) {
        return lowering.type(node.inputs[port]).quant.scale;
      };
      const Quantization& result = lowering.type(node.outputs[0]).quant;
      to_memory_ = ops::Multiplier(scale_of(kSignal) * scale_of(kFeatures) / scale_of(kMemory));
      to_result_ = ops::Multiplier(scale_of(kMemory) * scale_of(kTimes) / result.scale);
      zero_point_ = result.zero_point;
    }
  }

  [[nodiscard]] std::string name() const override { return "svdf"; }
  [[nodiscard]] std::size_t scratch_bytes() const override {
    return features_bytes_ + features_.scratch_bytes();
  }

  void run(const RunContext& context) const override {
    features_.multiply(context.pool,
                       {context.addresses[kSignal], signal_size_, batches_, context.scratch,
                        filters_ * Index{sizeof(Word)}, context.scratch + features_bytes_});
    auto* features = reinterpret_cast<Word*>(context.scratch);
    const Index count = batches_ * filters_;
    // All the memories move at once. What each gets of the next is then overwritten.
    const T* before = context.at<const T>(kMemory);
    T* after = context.at<T>(kNextMemory);
    std::copy_n(before + 1, count * memory_ - 1, after);
    const T* old = op_.state_has_gap ? before : before + 1;
    const Index units = filters_ / op_.rank;
    for (Index at = 0, result = 0; at < count;) {
      const T* weights = times_->all.data();
      for (Index unit = 0; unit < units; ++unit, ++result) {
        Total total = has_bias_ ? context.at<const Word>(kSvdfBiases)[unit] : 0;
        for (const Index end = at + op_.rank; at < end; ++at, weights += memory_) {
          const T feature = stored_feature(features[at]);
          total += weigh(old + at * memory_, weights) + Total{feature} * weights[memory_ - 1];
          remember(feature, after + at * memory_);
        }
        if constexpr (kIsFloat) {
          features[result] = total;
        } else {
          context.at<std::int8_t>(kResult)[result] =
              ops::saturate_to<std::int8_t>(Total{to_result_(total)} + zero_point_);
        }
      }
    }
    if constexpr (kIsFloat) {
      (*CellActivationLoop::of(op_.activation))(kernels_, features,
                                                std::max(batches_ * units, kernels_.lanes));
      std::copy_n(features, batches_ * units, context.at<float>(kResult));
    }
  }

 private:
  [[nodiscard]] T stored_feature(Word sum) const {
    if constexpr (kIsFloat) {
      return sum;
    } else {
      return ops::saturate_to<T>(to_memory_(sum));
    }
  }

  /// All but the newest, in four chains that make a vector.
  [[nodiscard]] Total weigh(const T* old, const T* weights) const {
    std::array<Total, 4> chains{};
    Index i = 0;
    for (; i + 4 < memory_; i += 4) {
      for (Index k = 0; k < 4; ++k)
        chains[k] += static_cast<Total>(Word{old[i + k]} * weights[i + k]);
    }
    for (; i + 1 < memory_; ++i) chains[0] += static_cast<Total>(Word{old[i]} * weights[i]);
    return (chains[0] + chains[2]) + (chains[1] + chains[3]);
  }

  void remember(T feature, T* memory) const {
    memory[memory_ - 1] = op_.state_has_gap ? 0 : feature;
    if (op_.state_has_gap && memory_ > 1) memory[memory_ - 2] = feature;
  }

  ops::Svdf op_;
  const simd::Kernels& kernels_;
  Index batches_;
  Index signal_size_;
  Index filters_;
  Index memory_;
  bool has_bias_;
  Gates features_;
  Index features_bytes_;
  std::shared_ptr<const TimeWeights> times_;
  ops::Multiplier to_memory_;
  ops::Multiplier to_result_;
  std::int32_t zero_point_ = 0;
};

}  // namespace

Refusal svdf_refusal(const Graph& graph, const Node& node) {
  const ops::Svdf& op = *node.op.as<ops::Svdf>();
  const Value* features = constant_input(graph, node, kFeatures);
  if (features == nullptr || constant_input(graph, node, kTimes) == nullptr ||
      !has_input(node, kMemory)) {
    return "its weights are not constant, or it has no state";
  }
  const Shape& shape = features->type.shape;
  if (shape[0] < Gates::kFewestColumns || shape[1] > 1 << 14)
    return "it has few filters, or very many inputs";
  const bool is_integer = graph.type(node.inputs[kMemory]).dtype == DType::kInt16 &&
                          features->type.quant.zero_point == 0;
  const bool is_real = are_float32(graph, node, {kSignal, kSvdfBiases, kMemory}) &&
                       suits_float_cell(features, op.hybrid) &&
                       CellActivationLoop::of(op.activation);
  return is_integer || is_real ? Refusal() : "it has kernels only for a state of float32 or int16";
}

std::unique_ptr<const Kernel> make_svdf_kernel(const Lowering& lowering) {
  const Node& node = lowering.first_node();
  if (lowering.type(node.inputs[kMemory]).dtype == DType::kInt16)
    return std::make_unique<SvdfKernel<std::int16_t>>(lowering, node);
  return std::make_unique<SvdfKernel<float>>(lowering, node);
}

}  // namespace neurun::core::cpu
