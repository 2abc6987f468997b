// token_probe MODEL: prints how often some tokens allocate, and then the steps of one more.
#include <array>
#include <iostream>
#include <vector>

#include "neurun/neurun.h"
#include "support/allocations.h"

namespace {

struct StepPrinter final : neurun::StepObserver {
  void step_ran(const neurun::StepReport& step, const neurun::StepTiming& /*timing*/) override {
    std::cout << step.backend << ' ' << step.kernel << '\n';
  }
};

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) return 2;
  neurun::Decoder decoder(argv[1], {}, {.threads = 2, .cache_dir = "off"});
  decoder.feed(std::vector<std::int32_t>(40, 1));
  decoder.feed(std::array{2});
  const std::size_t before = neurun::test::allocations();
  for (std::int32_t token = 0; token < 50; ++token) decoder.feed(std::array{token});
  std::cout << neurun::test::allocations() - before << '\n';
  StepPrinter printer;
  decoder.feed(std::array{3}, {.observer = &printer});
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
