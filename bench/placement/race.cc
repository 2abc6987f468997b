// Races one model under several placements and executors.
//   placement_race MODEL BACKENDS[/EXECUTOR]...
//   placement_race towers cpu/linear cpu/parallel
//   placement_race sensors cpu opencl,cpu auto
// MODEL is a file, or one of the two branchy graphs below.
#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <map>
#include <random>
#include <stdexcept>
#include <vector>

#include "neurun/neurun.h"

namespace neurun::bench {
namespace {

using Milliseconds = std::chrono::duration<double, std::milli>;
using Value = GraphBuilder::Value;

std::vector<double> noise(std::size_t count, double reach) {
  std::minstd_rand random(static_cast<std::uint32_t>(count));
  std::uniform_real_distribution<double> between(-reach, reach);
  std::vector<double> numbers(count);
  std::ranges::generate(numbers, [&] { return between(random); });
  return numbers;
}

/// So many 3x3 convolutions with ReLU, which keep the shape.
Value add_tower(GraphBuilder& builder, const std::string& name, std::int64_t side,
                std::int64_t channels, int layers) {
  const Dims shape{channels, 3, 3, channels};
  const auto fan_in = static_cast<std::size_t>(9 * channels);
  const std::vector<double> reals = noise(fan_in * static_cast<std::size_t>(channels),
                                          std::sqrt(6 / static_cast<double>(fan_in)));
  const std::vector<float> weights(reals.begin(), reals.end());
  Value x = builder.input(name, DType::kFloat32, {1, side, side, channels});
  for (int layer = 0; layer < layers; ++layer) {
    const Value filter =
        builder.constant({DType::kFloat32, shape, std::as_bytes(std::span(weights))});
    x = builder.conv2d(x, filter, std::nullopt, {.padding = Window::Padding::kSame});
    x = builder.activation(x, Activation::kRelu);
  }
  return builder.mean(x, {1, 2});
}

/// "towers" has eight branches whose layers are too small to split over threads. "sensors" has one
/// branch of large layers, which suits a GPU, and one of many tiny ones, which does not.
Model model_named(const std::string& name) {
  GraphBuilder builder;
  std::vector<Value> features;
  if (name == "towers") {
    for (int i = 0; i < 8; ++i)
      features.push_back(add_tower(builder, std::to_string(i), 7, 16, 16));
  } else if (name == "sensors") {
    features = {add_tower(builder, "camera", 56, 64, 12), add_tower(builder, "touch", 4, 16, 200)};
  } else {
    return Model::load(name);
  }
  builder.output("features", builder.concat(features, 1));
  return builder.build();
}

Execution start(const Model& model, const std::string& setting) {
  Options options;
  const std::size_t slash = setting.find('/');
  options.set("backends", setting.substr(0, slash));
  if (slash != std::string::npos) options.set("executor", setting.substr(slash + 1));
  Execution execution{CompiledModel(model, options)};
  for (std::size_t i = 0; i < execution.signature().inputs.size(); ++i) {
    const MutableTensorRef input = execution.input(i);
    from_reals(noise(input.bytes.size() / size_of(input.dtype), 1), input);
  }
  execution.run();
  return execution;
}

/// Such as "12 on cpu, 3 on opencl".
std::string steps_in(const PlanReport& report) {
  std::map<std::string, int> counts;
  for (const StepReport& step : report.steps) ++counts[step.backend];
  std::string text;
  for (const auto& [backend, count] : counts) {
    text += fmt::format("{}{} on {}", text.empty() ? "" : ", ", count, backend);
  }
  return text;
}

void time_runs(Execution& execution, std::vector<Milliseconds>& times) {
  execution.run();
  for (Milliseconds spent{}; spent.count() < 20; spent += times.back()) {
    const auto began = std::chrono::steady_clock::now();
    execution.run();
    times.emplace_back(std::chrono::steady_clock::now() - began);
  }
}

void race(const std::string& name, const std::vector<std::string>& settings) {
  const Model model = model_named(name);
  std::vector<Execution> executions;
  executions.reserve(settings.size());
  for (const std::string& setting : settings) executions.push_back(start(model, setting));

  // In turns, so that all meet the same noise.
  std::vector<std::vector<Milliseconds>> times(settings.size());
  for (int round = 0; round < 15; ++round) {
    for (std::size_t i = 0; i < settings.size(); ++i) time_runs(executions[i], times[i]);
  }
  fmt::print("{}\n  {:<24}{:>10}{:>9}{:>13}  steps\n", name, "setting", "median ms", "speedup",
             "host arena");
  for (std::size_t i = 0; i < settings.size(); ++i) {
    std::ranges::sort(times[i]);
    const Milliseconds median = times[i][times[i].size() / 2];
    const PlanReport& report = executions[i].report();
    fmt::print("  {:<24}{:10.4f}{:9.3f}{:13}  {}\n", settings[i], median.count(),
               times[0][times[0].size() / 2] / median, report.arena_bytes, steps_in(report));
  }
}

}  // namespace
}  // namespace neurun::bench

int main(int count, char** arguments) try {
  if (count < 3) {
    throw std::invalid_argument("usage: placement_race FILE|towers|sensors BACKENDS[/EXECUTOR]...");
  }
  neurun::bench::race(arguments[1], {arguments + 2, arguments + count});
  return 0;
} catch (const std::exception& error) {
  static_cast<void>(std::fprintf(stderr, "%s\n", error.what()));
  return 1;
}
