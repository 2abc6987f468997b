#include "backends/cpu/spectrum_kernels.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numbers>

#include "base/checked.h"
#include "base/rounding.h"
#include "base/thread_pool.h"
#include "ops/audio/fourier.h"
#include "ops/audio/spectrum.h"
#include "ops/convert/convert.h"
#include "ops/math/complex.h"
#include "tensor/values.h"

namespace neurun::core::cpu {
namespace {

constexpr Index kPartSize = sizeof(float);

/// Real rows whose one-sided spectra are wanted. They come in runs, and may overlap within those.
struct Frames {
  Index runs;
  Index run_stride;
  Index rows;
  Index step;
  Index length;
  /// Samples of a row that are not padding.
  Index given;
  bool has_window = false;
};

/// Nothing if the node does other work.
std::optional<Frames> frames_of(const Graph& graph, const Node& node) {
  const Shape& in = graph.type(node.inputs[0]).shape;
  const Shape& out = graph.type(node.outputs[0]).shape;
  const int rank = in.rank();
  if (node.op.is<ops::Rfft2D>()) {
    if (out[rank - 2] != 1) return std::nullopt;
    const Index length = 2 * (out.last() - 1);
    return Frames{1,
                  0,
                  out.product(0, rank - 1),
                  in.product(rank - 2, rank),
                  length,
                  std::min(in.last(), length)};
  }
  if (const auto* audio = node.op.as<ops::Spectrogram>()) {
    if (in[1] != 1) return std::nullopt;
    return Frames{1, 0, out[1], audio->stride, 2 * (out[2] - 1), audio->window};
  }
  const auto is_given = [&](std::size_t input) {
    return input < node.inputs.size() && node.inputs[input] != kOmitted;
  };
  const auto is_known = [&](std::size_t input) {
    return constant_input(graph, node, input) != nullptr;
  };
  const auto number = [&](std::size_t input) {
    return read_integers(constant_input(graph, node, input)->view())[0];
  };
  if (graph.type(node.inputs[0]).dtype != DType::kFloat32 || !is_known(1) ||
      (is_given(2) && !is_known(2))) {
    return std::nullopt;
  }
  if (const auto* stft = node.op.as<ops::Stft>()) {
    if (!stft->is_one_sided) return std::nullopt;
    return Frames{in[0],     in[1],     out[1],     std::min(number(1), in[1]),
                  number(2), number(2), is_given(3)};
  }
  const auto& dft = *node.op.as<ops::Dft>();
  if (!dft.is_one_sided || dft.is_inverse || resolve_axis(number(1), rank) != rank - 2)
    return std::nullopt;
  const Index samples = in[rank - 2];
  const Index length = is_given(2) ? number(2) : samples;
  return Frames{1, 0, in.product(0, rank - 2), samples, length, std::min(samples, length)};
}

/// Ascending. Nothing if one is too large for the loops.
std::optional<std::vector<Index>> small_factors(Index number) {
  std::vector<Index> factors;
  for (Index factor = 2; factor <= simd::FourierBlock::kLargestFactor; ++factor) {
    for (; number % factor == 0; number /= factor) factors.push_back(factor);
  }
  return number == 1 ? std::optional(factors) : std::nullopt;
}

/// What depends only on the length.
struct FourierTables {
  explicit FourierTables(Index half) {
    const std::vector<Index> factors = *small_factors(half);
    for (Index k = 0; k < half; ++k) {
      Index place = 0;
      for (Index rest = k; const Index factor : factors) {
        place = place * factor + rest % factor;
        rest /= factor;
      }
      reversed.push_back(static_cast<std::int32_t>(place));
      const double angle = -std::numbers::pi * static_cast<double>(k) / static_cast<double>(half);
      roots.insert(roots.end(), {std::cos(angle), std::sin(angle)});
    }
    for (Index i = 0; i < 2 * half; ++i) roots.push_back(0 - roots[i]);
  }

  std::vector<std::int32_t> reversed;
  std::vector<double> roots;
};

/// A few rows at a time are turned on their side, so that each lane transforms one of them.
class FourierKernel final : public Kernel {
 public:
  FourierKernel(const Lowering& lowering, const Frames& frames)
      : frames_(frames),
        half_(frames.length / 2),
        kernels_(lowering.kernels.for_channels(2 * frames.rows)),
        signals_(kernels_.lanes / 2),
        blocks_(ceil_div(frames.rows, signals_)),
        floats_size_(round_up((half_ + 1) * kernels_.lanes * kPartSize, 64)),
        threads_(lowering.request.threads),
        parts_(lowering.parts_for(40 * static_cast<double>(half_ * frames.runs * blocks_))),
        tables_(half_) {
    const auto* audio = lowering.first_node().op.as<ops::Spectrogram>();
    if (audio == nullptr) return;
    squares_ = audio->squared;
    hann_.resize(frames.length);
    for (Index i = 0; i < audio->window; ++i) {
      const double angle = 2 * std::numbers::pi * static_cast<double>(i) / audio->window;
      hann_[i] = static_cast<float>(0.5 - 0.5 * std::cos(angle));
    }
  }

  [[nodiscard]] std::string name() const override { return "fft"; }
  [[nodiscard]] std::size_t scratch_bytes() const override {
    return checked_mul(3 * floats_size_, threads_);
  }

  void run(const RunContext& context) const override {
    context.pool.for_each(parts_, [&](std::size_t part, int thread) {
      const Range blocks = share_of(frames_.runs * blocks_, static_cast<Index>(part), parts_);
      for (Index block = blocks.begin; block < blocks.end; ++block) {
        transform(context, block / blocks_, block % blocks_ * signals_,
                  context.scratch + 3 * floats_size_ * thread);
      }
    });
  }

 private:
  void transform(const RunContext& context, Index run, Index first, std::byte* scratch) const {
    const Index count = std::min(signals_, frames_.rows - first);
    const Index sample_size = signals_ * kPartSize;
    const Index parts = (hann_.empty() ? 2 : 1) * (half_ + 1);
    const Index bins_size = parts * kPartSize;
    if (count < signals_ || frames_.given < 2 * half_) std::memset(scratch, 0, floats_size_);
    const Index start = run * frames_.run_stride + first * frames_.step;
    kernels_.transpose(context.addresses.front() + start * kPartSize, frames_.step * kPartSize,
                       count, frames_.given, scratch, sample_size);
    auto* floats = reinterpret_cast<float*>(scratch);
    const float* window = hann_.empty() ? nullptr : hann_.data();
    kernels_.fourier({floats, frames_.has_window ? context.at<const float>(3) : window, half_,
                      tables_.roots.data(), tables_.reversed.data(),
                      reinterpret_cast<double*>(scratch + floats_size_), floats});
    if (!hann_.empty()) take_magnitudes(floats);
    kernels_.transpose(scratch, sample_size, parts, count,
                       context.addresses.back() + (run * frames_.rows + first) * bins_size,
                       bins_size);
  }

  /// From [bin][real, imaginary][signal] to [bin][signal].
  void take_magnitudes(float* bins) const {
    for (Index bin = 0; bin <= half_; ++bin) {
      for (Index signal = 0; signal < signals_; ++signal) {
        const double real = bins[2 * bin * signals_ + signal];
        const double imaginary = bins[(2 * bin + 1) * signals_ + signal];
        const double power = real * real + imaginary * imaginary;
        bins[bin * signals_ + signal] = static_cast<float>(squares_ ? power : std::sqrt(power));
      }
    }
  }

  Frames frames_;
  Index half_;
  const simd::Kernels& kernels_;
  Index signals_;
  /// In each run.
  Index blocks_;
  Index floats_size_;
  Index threads_;
  Index parts_;
  FourierTables tables_;
  /// Only a Spectrogram has this window, and gives magnitudes.
  std::vector<float> hann_;
  bool squares_ = false;
};

bool is_transform(const Op& op) {
  return op.is<ops::Rfft2D>() || op.is<ops::Stft>() || op.is<ops::Dft>() ||
         op.is<ops::Spectrogram>();
}

class ComplexPartKernel final : public Kernel {
 public:
  ComplexPartKernel(ops::ComplexPartKind kind, Index count) : kind_(kind), count_(count) {}

  [[nodiscard]] std::string name() const override { return std::string(to_string(kind_)); }

  void run(const RunContext& context) const override {
    const auto* parts = context.at<const float>(0);
    auto* out = context.at<float>(1);
    if (kind_ != ops::ComplexPartKind::kMagnitude) {
      const float* chosen = parts + (kind_ == ops::ComplexPartKind::kReal ? 0 : 1);
      for (Index i = 0; i < count_; ++i) out[i] = chosen[2 * i];
      return;
    }
    for (Index i = 0; i < count_; ++i) {
      const double real = parts[2 * i];
      const double imaginary = parts[2 * i + 1];
      out[i] = static_cast<float>(std::sqrt(real * real + imaginary * imaginary));
    }
  }

 private:
  ops::ComplexPartKind kind_;
  Index count_;
};

}  // namespace

bool is_spectrum_operation(const Graph& graph, const Node& node) {
  return is_transform(node.op) || node.op.is<ops::ComplexPart>() ||
         (node.op.is<ops::Cast>() && graph.type(node.inputs[0]).dtype == DType::kComplex64 &&
          graph.type(node.outputs[0]).dtype == DType::kFloat32);
}

Refusal spectrum_refusal(const Graph& graph, const Node& node) {
  if (!is_transform(node.op)) return std::nullopt;
  const std::optional<Frames> frames = frames_of(graph, node);
  if (!frames) return "it has a kernel only for one-sided transforms of real rows";
  if (frames->length < 2 || frames->length >= 1 << 21) return "its length is one, or millions";
  if (frames->length % 2 != 0 || !small_factors(frames->length)) {
    return "its length is odd, or has a large prime factor";
  }
  return std::nullopt;
}

std::unique_ptr<const Kernel> make_spectrum_kernel(const Lowering& lowering) {
  const Node& node = lowering.first_node();
  const Shape& out = lowering.type(node.outputs[0]).shape;
  if (is_transform(node.op))
    return std::make_unique<FourierKernel>(lowering, *frames_of(lowering.graph(), node));
  const auto* part = node.op.as<ops::ComplexPart>();
  return std::make_unique<ComplexPartKernel>(
      part != nullptr ? part->kind : ops::ComplexPartKind::kReal, out.elements());
}

}  // namespace neurun::core::cpu
