// Races a MobileNet that is built through NNAPI, with a new execution for each inference, against
// the same file in the C++ API.
//   NEURUN_THREADS=1 nnapi_race mobilenet_v2.tflite
#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <exception>
#include <vector>

#include "import/load.h"
#include "neurun/neurun.h"
#include "replay.h"

namespace neurun::bench {
namespace {

constexpr int kRounds = 200;

double milliseconds_of(const auto& run) {
  const auto start = std::chrono::steady_clock::now();
  run();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start)
      .count();
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

void infer(ANeuralNetworksCompilation* compilation, std::span<const std::byte> input,
           std::span<std::byte> output) {
  ANeuralNetworksExecution* execution = nullptr;
  check(ANeuralNetworksExecution_create(compilation, &execution));
  check(ANeuralNetworksExecution_setInput(execution, 0, nullptr, input.data(), input.size()));
  check(ANeuralNetworksExecution_setOutput(execution, 0, nullptr, output.data(), output.size()));
  check(ANeuralNetworksExecution_compute(execution));
  ANeuralNetworksExecution_free(execution);
}

/// Whether both gave the same bytes.
bool race(const std::string& path) {
  Execution from_file{CompiledModel(Model::load(path))};
  const MutableTensorRef input = from_file.input(0);
  std::vector<double> pixels(input.bytes.size() / size_of(input.dtype));
  for (std::size_t i = 0; i < pixels.size(); ++i) pixels[i] = std::sin(static_cast<double>(i));
  from_reals(pixels, input);
  from_file.run();

  const core::Model graphs = core::load_model(path);
  const NnapiModel model = replay(graphs.graphs[0]);
  ANeuralNetworksCompilation* compilation = nullptr;
  check(ANeuralNetworksCompilation_create(model.get(), &compilation));
  check(ANeuralNetworksCompilation_finish(compilation));
  std::vector<std::byte> output(from_file.output(0).bytes.size());

  // In turns, so that both meet the same noise.
  std::vector<double> file_times;
  std::vector<double> nnapi_times;
  for (int round = 0; round < kRounds; ++round) {
    file_times.push_back(milliseconds_of([&] { from_file.run(); }));
    nnapi_times.push_back(milliseconds_of([&] { infer(compilation, input.bytes, output); }));
  }
  ANeuralNetworksCompilation_free(compilation);
  const bool same = std::ranges::equal(output, from_file.output(0).bytes);
  fmt::print("file {:.3f} ms, NNAPI {:.3f} ms, ratio {:.3f}, outputs {}\n", median(file_times),
             median(nnapi_times), median(nnapi_times) / median(file_times),
             same ? "identical" : "DIFFER");
  return same;
}

}  // namespace
}  // namespace neurun::bench

int main(int count, char** arguments) try {
  if (count != 2) throw std::invalid_argument("usage: nnapi_race MOBILENET.tflite");
  return neurun::bench::race(arguments[1]) ? 0 : 1;
} catch (const std::exception& error) {
  static_cast<void>(std::fprintf(stderr, "%s\n", error.what()));
  return 1;
}
