#include "support/comparison.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <list>

#include "base/rounding.h"
#include "support/allocations.h"
#include "tensor/values.h"

namespace neurun::test {
namespace {

/// Memory that ends at an inaccessible page, or starts after one.
class GuardedMemory {
 public:
  GuardedMemory(std::size_t size, bool at_end) {
    const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
    const std::size_t usable = core::round_up(size, page);
    mapping_ = {static_cast<std::byte*>(mmap(nullptr, usable + 2 * page, PROT_NONE,
                                             MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)),
                usable + 2 * page};
    mprotect(mapping_.data() + page, usable, PROT_READ | PROT_WRITE);
    bytes_ = mapping_.subspan(page + (at_end ? usable - size : 0), size);
  }
  GuardedMemory(const GuardedMemory&) = delete;
  GuardedMemory& operator=(const GuardedMemory&) = delete;
  ~GuardedMemory() { munmap(mapping_.data(), mapping_.size()); }

  [[nodiscard]] std::span<std::byte> bytes() const { return bytes_; }

 private:
  std::span<std::byte> mapping_;
  std::span<std::byte> bytes_;
};

}  // namespace

Outcome run_guarded(const core::Model& model, const std::vector<Bytes>& inputs,
                    const core::CompileSettings& settings) {
  core::Instance execution(std::make_shared<core::CompiledModel>(model, settings));
  return run_guarded(execution, model.graphs[0], inputs, settings);
}

Outcome run_guarded(core::Instance& execution, const core::Graph& graph,
                    const std::vector<Bytes>& inputs, const core::CompileSettings& settings) {
  const bool at_end = settings.threads != 2;
  std::list<GuardedMemory> memory;
  std::vector<core::Argument> arguments;
  std::vector<core::Shape> shapes;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const std::span<std::byte> bytes = memory.emplace_back(inputs[i].size(), at_end).bytes();
    std::copy(inputs[i].begin(), inputs[i].end(), bytes.begin());
    shapes.push_back(graph.type(graph.inputs()[i]).shape);
    arguments.push_back({shapes.back(), bytes.data()});
  }
  std::vector<std::span<std::byte>> destinations;
  for (const core::ValueId id : graph.outputs()) {
    destinations.push_back(memory.emplace_back(graph.type(id).bytes(), at_end).bytes());
  }

  Outcome outcome;
  for (const auto& step : execution.prepare(0, shapes).report().steps) {
    outcome.kernels += step.kernel + "\n";
    outcome.used_reference |= step.backend == "reference";
  }
  execution.run(0, arguments, destinations);
  if (settings.optimize) {
    for (const auto bytes : destinations) std::fill(bytes.begin(), bytes.end(), std::byte{0xA5});
    const std::size_t before = allocations();
    execution.run(0, arguments, destinations);
    outcome.warm_allocations = allocations() - before;
  }
  for (const auto bytes : destinations) outcome.outputs.emplace_back(bytes.begin(), bytes.end());
  return outcome;
}

std::vector<Bytes> random_inputs(const core::Graph& graph, std::mt19937& random) {
  std::vector<Bytes> inputs;
  for (const core::ValueId id : graph.inputs()) {
    Bytes& bytes = inputs.emplace_back(graph.type(id).bytes());
    if (graph.type(id).dtype == DType::kFloat32) {
      for (float& value : core::MutableView(graph.type(id), bytes.data()).as<float>()) {
        value = static_cast<float>(random() % 4097) / 1024 - 2;
      }
    } else {
      for (std::byte& byte : bytes) byte = static_cast<std::byte>(random());
    }
  }
  return inputs;
}

testing::AssertionResult agree(const core::TensorType& type, const Bytes& got, const Bytes& want,
                               double tolerance) {
  if (got == want) return testing::AssertionSuccess();
  const std::vector<double> ours = core::read_reals({type, got.data()});
  const std::vector<double> theirs = core::read_reals({type, want.data()});
  for (std::size_t i = 0; i < ours.size(); ++i) {
    const bool is_rounded = core::is_float(type.dtype) && std::isfinite(theirs[i]);
    const double allowed = is_rounded ? tolerance * (1 + std::abs(theirs[i])) : 0;
    const bool both_nan = std::isnan(ours[i]) && std::isnan(theirs[i]);
    if (ours[i] == theirs[i] || both_nan || std::abs(ours[i] - theirs[i]) <= allowed) continue;
    return testing::AssertionFailure() << "element " << i << " of " << to_string(type) << " is "
                                       << ours[i] << ", not " << theirs[i];
  }
  return testing::AssertionSuccess();
}

int scaled_cases(int cases) {
  const char* percent = std::getenv("NEURUN_TEST_PERCENT");
  return percent != nullptr ? core::ceil_div(cases * std::stoi(percent), 100) : cases;
}

}  // namespace neurun::test
