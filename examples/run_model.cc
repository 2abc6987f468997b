// Asks the digit classifier what a vertical stroke is.
//
//   g++ -std=c++20 -Iinclude examples/run_model.cc -Lbuild/lib -lneurun
//   LD_LIBRARY_PATH=build/lib ./a.out examples/digits/model.tflite

#include <algorithm>
#include <cstdint>
#include <cstdio>

#include "neurun/neurun.h"

int main(int argc, char** argv) try {
  if (argc != 2) {
    std::fputs("usage: run_model examples/digits/model.tflite\n", stderr);
    return 2;
  }
  const neurun::CompiledModel model(neurun::Model::load(argv[1]), {.threads = 1});
  neurun::Execution execution(model);

  const std::span<std::uint8_t> pixels = execution.input(0).as<std::uint8_t>();
  for (std::size_t i = 0; i < pixels.size(); ++i) {
    const std::size_t column = i % 8;
    pixels[i] = column == 3 || column == 4 ? 0 : 255;
  }
  execution.run();

  const std::vector<double> scores = neurun::to_reals(execution.output(0));
  const auto best = std::ranges::max_element(scores);
  std::printf("digit %td, with a score of %.2f\n", best - scores.begin(), *best);
} catch (const neurun::Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
