// Loads, compiles and runs any bytes as a model. The only failure allowed is a neurun::Error.

#include <algorithm>
#include <cstdint>
#include <random>

#include "neurun/neurun.h"

namespace neurun {
namespace {

/// Small, so that no one step can take long: a deadline is looked at only between steps.
constexpr std::size_t kMemoryLimit = std::size_t{4} << 20U;
constexpr std::chrono::milliseconds kTimeLimit(100);
constexpr std::size_t kMostSignatures = 3;

void ignoring_errors(auto&& body) {
  try {
    body();
  } catch (const Error&) {
    return;
  }
}

/// Either any bytes, which makes huge numbers and NaNs, or numbers that pass for indexes and sizes.
void fill(const MutableTensorRef& input, std::minstd_rand& random) {
  if (input.dtype == DType::kString) return;
  if (input.dtype == DType::kComplex64 || random() % 4 == 0) {
    std::ranges::generate(input.bytes, [&] { return static_cast<std::byte>(random()); });
    return;
  }
  std::vector<double> numbers(input.bytes.size() / size_of(input.dtype));
  std::ranges::generate(numbers, [&] { return static_cast<double>(random() % 6) - 1; });
  from_reals(numbers, input);
}

/// Makes the sanitizer check that all of an output is there.
void read(const TensorRef& output) {
  std::string copy(reinterpret_cast<const char*>(output.bytes.data()), output.bytes.size());
  if (output.dtype != DType::kString) return;
  for (const std::string_view text : output.as<std::string_view>()) copy = text;
}

void run_once(Execution& execution) {
  execution.run({.deadline = std::chrono::steady_clock::now() + kTimeLimit});
  for (std::size_t i = 0; i < execution.signature().outputs.size(); ++i) read(execution.output(i));
}

/// On zeros, on noise, and with one extent changed. Each run follows whatever the last one left.
void exercise(Execution execution, std::minstd_rand& random) {
  const std::size_t inputs = execution.signature().inputs.size();
  ignoring_errors([&] {
    execution.prepare();
    run_once(execution);
  });
  ignoring_errors([&] {
    for (std::size_t i = 0; i < inputs; ++i) fill(execution.input(i), random);
    run_once(execution);
  });
  if (inputs == 0) return;
  ignoring_errors([&] {
    const std::size_t input = random() % inputs;
    Dims shape = execution.signature().inputs[input].shape;
    if (!shape.empty()) shape[random() % shape.size()] = static_cast<std::int64_t>(random() % 5);
    execution.resize_input(input, shape);
    run_once(execution);
  });
}

void fuzz(std::span<const std::byte> bytes) {
  const Model model = Model::load(bytes);
  static_cast<void>(model.to_text());
  ignoring_errors([&] {
    const Metadata about = model.metadata();
    for (const std::string& name : about.files) static_cast<void>(model.attached_file(name));
  });
  std::minstd_rand random(static_cast<std::uint32_t>(
      std::hash<std::string_view>{}({reinterpret_cast<const char*>(bytes.data()), bytes.size()})));
  const CompiledModel compiled(model, {.backends = {{random() % 3 == 0 ? "reference" : "cpu"}},
                                       .threads = 1,
                                       .memory_limit = kMemoryLimit,
                                       .optimize = random() % 4 != 0});
  Execution main(compiled);
  const std::span<const Signature> signatures = model.signatures();
  for (const Signature& each : signatures.first(std::min(signatures.size(), kMostSignatures))) {
    exercise(main.with_signature(each.name), random);
  }
  exercise(std::move(main), random);
}

}  // namespace
}  // namespace neurun

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  neurun::ignoring_errors([&] { neurun::fuzz(std::as_bytes(std::span(data, size))); });
  return 0;
}
