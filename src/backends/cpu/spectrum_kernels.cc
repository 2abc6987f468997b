#include "backends/cpu/spectrum_kernels.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numbers>

#include "base/checked.h"
#include "base/rounding.h"
#include "base/thread_pool.h"
#include "ops/audio/spectrum.h"
#include "ops/convert/convert.h"
#include "ops/math/complex.h"

namespace neurun::core::cpu {
namespace {

constexpr Index kPartSize = sizeof(float);

/// A few rows at a time are turned on their side, so that each lane transforms one of them.
class FourierKernel final : public Kernel {
 public:
  FourierKernel(const Lowering& lowering, const Shape& in, const Shape& out)
      : rows_(out.elements() / out.last()),
        half_(out.last() - 1),
        given_(std::min(in.last(), 2 * half_)),
        in_stride_(in.product(in.rank() - 2, in.rank()) * kPartSize),
        kernels_(lowering.kernels.for_channels(2 * rows_)),
        signals_(kernels_.lanes / 2),
        floats_size_(round_up((half_ + 1) * kernels_.lanes * kPartSize, 64)),
        threads_(lowering.request.threads),
        parts_(lowering.threads_for(40 * static_cast<double>(half_ * ceil_div(rows_, signals_)))),
        reversed_(half_) {
    for (Index k = 0; k < half_; ++k) {
      const double angle = -std::numbers::pi * static_cast<double>(k) / static_cast<double>(half_);
      roots_.insert(roots_.end(), {std::cos(angle), std::sin(angle)});
      reversed_[k] = static_cast<std::int32_t>(reversed_[k / 2] / 2 + k % 2 * half_ / 2);
    }
    roots_.insert(roots_.end(), {-1, 0});
  }

  [[nodiscard]] std::string name() const override { return "fft"; }
  [[nodiscard]] std::size_t scratch_bytes() const override {
    return checked_mul(3 * floats_size_, threads_);
  }

  void run(const RunContext& context) const override {
    context.pool.for_each(parts_, [&](std::size_t part, int thread) {
      const Range blocks = share_of(ceil_div(rows_, signals_), static_cast<Index>(part), parts_);
      for (Index block = blocks.begin; block < blocks.end; ++block) {
        transform(context, block * signals_, context.scratch + 3 * floats_size_ * thread);
      }
    });
  }

 private:
  void transform(const RunContext& context, Index first, std::byte* scratch) const {
    const Index count = std::min(signals_, rows_ - first);
    const Index sample_size = signals_ * kPartSize;
    const Index bins_size = 2 * (half_ + 1) * kPartSize;
    if (count < signals_ || given_ < 2 * half_) std::memset(scratch, 0, floats_size_);
    kernels_.transpose(context.addresses.front() + first * in_stride_, in_stride_, count, given_,
                       scratch, sample_size);
    auto* floats = reinterpret_cast<float*>(scratch);
    kernels_.fourier({floats, half_, roots_.data(), reversed_.data(),
                      reinterpret_cast<double*>(scratch + floats_size_), floats});
    kernels_.transpose(scratch, sample_size, 2 * (half_ + 1), count,
                       context.addresses.back() + first * bins_size, bins_size);
  }

  Index rows_;
  Index half_;
  /// Samples of a row that are not padding.
  Index given_;
  Index in_stride_;
  const simd::Kernels& kernels_;
  Index signals_;
  Index floats_size_;
  Index threads_;
  Index parts_;
  std::vector<std::int32_t> reversed_;
  std::vector<double> roots_;
};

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
  return node.op.is<ops::Rfft2D>() || node.op.is<ops::ComplexPart>() ||
         (node.op.is<ops::Cast>() && graph.type(node.inputs[0]).dtype == DType::kComplex64 &&
          graph.type(node.outputs[0]).dtype == DType::kFloat32);
}

Refusal spectrum_refusal(const Graph& graph, const Node& node) {
  if (!node.op.is<ops::Rfft2D>()) return std::nullopt;
  const Shape& out = graph.type(node.outputs[0]).shape;
  if (out[out.rank() - 2] != 1) return "it has a kernel only for transforms along one axis";
  if (out.last() < 2 || out.last() > 1 << 20) return "its length is one, or millions";
  return std::nullopt;
}

std::unique_ptr<const Kernel> make_spectrum_kernel(const Lowering& lowering) {
  const Node& node = lowering.first_node();
  const Shape& out = lowering.type(node.outputs[0]).shape;
  if (node.op.is<ops::Rfft2D>())
    return std::make_unique<FourierKernel>(lowering, lowering.type(node.inputs[0]).shape, out);
  const auto* part = node.op.as<ops::ComplexPart>();
  return std::make_unique<ComplexPartKernel>(
      part != nullptr ? part->kind : ops::ComplexPartKind::kReal, out.elements());
}

}  // namespace neurun::core::cpu
