#include "api/nnapi/compilation.h"

#include <algorithm>

#include "api/nnapi/result.h"
#include "api/nnapi/support.h"
#include "api/nnapi/variant.h"
#include "api/options/compile.h"
#include "api/options/table.h"
#include "import/nnapi/model_translator.h"

namespace neurun::nnapi {
namespace {

void throw_refusals(const std::map<std::uint32_t, Error>& refusals) {
  if (refusals.empty()) return;
  std::string all;
  ErrorCode code = ErrorCode::kInvalidModel;
  for (const auto& [index, error] : refusals) {
    all.append(all.empty() ? "" : "; ") += error.what();
    if (error.code() != ErrorCode::kInvalidModel) code = error.code();
  }
  throw Error(code, all);
}

void log_steps(const PlanReport& report) {
  if (!is_logging()) return;
  for (const StepReport& step : report.steps) {
    const std::uint32_t origin = step.origins.empty() ? 0 : step.origins.front();
    log(fmt::format("operation {}", origin),
        fmt::format("{} [{}] on {}", step.kernel, step.reason, step.backend));
  }
}

}  // namespace

void Compilation::require_open() const {
  require_state(state_ == State::kOpen, "the compilation has been finished");
}

void Compilation::require_ready() const {
  require_state(is_ready(), "the compilation has not been finished successfully");
}

void Compilation::require_one_device() const {
  require(backends_.size() == 1, "the compilation was not made for exactly one device");
}

const OperandType& Compilation::type_of(Direction direction, std::uint32_t index) const {
  const bool is_input = direction == Direction::kInput;
  const std::vector<std::uint32_t>& list = is_input ? model_->inputs : model_->outputs;
  require(index < list.size(), "the model has no {} {}", is_input ? "input" : "output",
          static_cast<std::int32_t>(index));
  return model_->operands[list[index]].type;
}

void Compilation::finish() {
  require_open();
  state_ = State::kFailed;
  if (!backends_.empty()) {
    options_.backends = backends_;
    options_.op_backends.emplace();
    if (backends_.size() == 1 && !has_host_backend(backends_)) options_.strict = true;
  }
  options_ = core::with_environment(options_);
  if (!options_.relaxed) options_.relaxed = model_->is_relaxed;
  compile_in_advance();
  state_ = State::kReady;
}

/// Does what it can of the first computation's work.
void Compilation::compile_in_advance() {
  try {
    const std::shared_ptr<Variant> variant = compile(std::nullopt);
    if (!variant) return;
    std::vector<core::Shape> shapes;
    for (const std::uint32_t input : variant->inputs()) {
      shapes.push_back(model_->input_type(input).shape());
      if (!shapes.back().is_concrete()) return;
    }
    log_steps(Variant::Loan(*variant)->prepare(0, shapes).report());
  } catch (const Error& error) {
    // As on Android, shapes and parameters that do not fit fail the computation, and clients rely
    // on that. The model may also be valid once one of its inputs is omitted.
    if (error.code() != ErrorCode::kInvalidModel) throw;
    log("computations may fail", error.what());
  }
}

std::string Compilation::key_of(std::optional<Inputs> inputs) const {
  std::string key(model_->inputs.size(), '+');
  if (!inputs) return key;
  for (std::size_t i = 0; i < inputs->size(); ++i) {
    if ((*inputs)[i].data() == nullptr) key[i] = '-';
  }
  for (const std::uint32_t parameter : parameters_) {
    for (const std::byte byte : (*inputs)[parameter]) key += static_cast<char>(byte);
  }
  return key;
}

std::shared_ptr<Variant> Compilation::compile(std::optional<Inputs> inputs) const {
  std::vector<Fact> facts(model_->inputs.size());
  std::vector<std::uint32_t> passed;
  for (std::uint32_t i = 0; i < facts.size(); ++i) {
    if (inputs && (*inputs)[i].data() == nullptr) {
      facts[i].omitted = true;
    } else if (inputs && parameters_.contains(i)) {
      facts[i].value = core::SharedBytes::copy_of((*inputs)[i]);
    } else {
      passed.push_back(i);
    }
  }
  ModelTranslator translator;
  core::Model graphs = translator.translate(*model_, std::move(facts));
  throw_refusals(translator.refusals());
  // They are destroyed after the lock is released, since that waits for their threads.
  decltype(variants_) dropped;
  if (!translator.needed_inputs().empty()) {
    const std::scoped_lock lock(mutex_);
    parameters_.insert(translator.needed_inputs().begin(), translator.needed_inputs().end());
    dropped.swap(variants_);
    return nullptr;
  }
  auto variant = std::make_shared<Variant>(core::compile(std::move(graphs), options_), passed);
  const std::scoped_lock lock(mutex_);
  variants_.emplace_front(key_of(inputs), variant);
  if (variants_.size() > kMaxVariants) {
    dropped.splice(dropped.end(), variants_, std::prev(variants_.end()));
  }
  return variant;
}

std::shared_ptr<Variant> Compilation::recent_variant(Inputs inputs) const {
  const std::scoped_lock lock(mutex_);
  const std::string key = key_of(inputs);
  const auto found =
      std::ranges::find_if(variants_, [&](auto& entry) { return entry.first == key; });
  if (found == variants_.end()) return nullptr;
  variants_.splice(variants_.begin(), variants_, found);
  return found->second;
}

std::shared_ptr<Variant> Compilation::variant_for(Inputs inputs) const {
  if (auto variant = recent_variant(inputs)) return variant;
  const std::scoped_lock alone(compiling_);
  std::shared_ptr<Variant> variant = recent_variant(inputs);
  while (!variant) variant = compile(inputs);
  return variant;
}

}  // namespace neurun::nnapi
