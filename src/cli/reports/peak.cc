#include "cli/reports/peak.h"

#include <algorithm>

#include "neurun/builder.h"

namespace neurun::cli {
namespace {

/// A 1 x 1 convolution of `side` x `side` pixels.
Model matrix_product(DType dtype, std::int64_t side, std::int64_t channels) {
  const Quantization scaled = dtype == DType::kInt8 ? Quantization{{0.01F}, {0}} : Quantization{};
  const Dims shape{channels, 1, 1, channels};
  // These bytes are ordinary numbers in either type.
  const std::vector<std::byte> weights(
      static_cast<std::size_t>(channels * channels) * size_of(dtype), std::byte{0x3C});
  GraphBuilder builder;
  const auto x = builder.input("x", dtype, {1, side, side, channels}, scaled);
  builder.output("y", builder.conv2d(x, builder.constant({dtype, shape, weights}, scaled),
                                     std::nullopt, {}, scaled));
  return builder.build();
}

/// The fastest call of the step that does the arithmetic.
class FastestCall final : public StepObserver {
 public:
  void step_ran(const StepReport& step, const StepTiming& timing) override {
    const double ms = Milliseconds(timing.end - timing.start).count();
    if (ms > 0)
      gmacs_per_second = std::max(gmacs_per_second, static_cast<double>(step.macs) / ms / 1e6);
  }

  double gmacs_per_second = 0;
};

double measure_peak(const std::string& backend, DType dtype, const Session& session) {
  constexpr Milliseconds kTimeForEachSize(40);
  constexpr double kLongestCallMs = 20;
  Options options = session.arguments().options;
  options.backends = {backend};
  options.threads = static_cast<int>(session.threads());
  options.op_backends.emplace();
  options.memory_limit.reset();
  options.dot_file.reset();
  FastestCall fastest;
  // The first fits a core's cache, and the last fills a large GPU.
  for (const auto& [side, channels] : {std::pair{24, 256}, {48, 512}, {128, 1024}}) {
    const double macs = static_cast<double>(side) * side * channels * channels;
    if (fastest.gmacs_per_second > 0 && macs / fastest.gmacs_per_second / 1e6 > kLongestCallMs)
      break;
    Execution execution(CompiledModel(matrix_product(dtype, side, channels), options));
    execution.run();
    const auto end = Clock::now() + kTimeForEachSize;
    do {
      execution.run({.observer = &fastest});
    } while (Clock::now() < end);
  }
  return fastest.gmacs_per_second;
}

}  // namespace

std::vector<Peak> measure_peaks(Profile& profile, const Session& session) {
  std::vector<Peak> peaks;
  for (ProfiledStep& step : profile.steps) {
    const StepReport& report = step.report;
    const bool is_8_bit = report.output.starts_with("int8") || report.output.starts_with("uint8");
    if (report.macs == 0 || !(is_8_bit || report.output.starts_with("float32"))) continue;
    const DType dtype = is_8_bit ? DType::kInt8 : DType::kFloat32;
    const std::string backend = report.device.empty() ? "cpu" : report.backend;
    auto peak = std::ranges::find_if(
        peaks, [&](const Peak& known) { return known.backend == backend && known.dtype == dtype; });
    if (peak == peaks.end()) {
      peak = peaks.insert(peak, {backend, dtype, measure_peak(backend, dtype, session)});
    }
    if (peak->gmacs_per_second > 0) step.peak = peak->gmacs_per_second;
  }
  return peaks;
}

}  // namespace neurun::cli
