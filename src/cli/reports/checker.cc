#include "cli/reports/checker.h"

#include <algorithm>
#include <random>

#include "cli/numbers.h"
#include "cli/reports/operation_kinds.h"
#include "cli/text.h"

namespace neurun::cli {
namespace {

Options reference_options(Options options) {
  options.backends = {"reference"};
  options.op_backends.emplace();
  options.executor = "linear";
  options.optimize = false;
  options.dot_file.reset();
  return options;
}

std::optional<StepReport> step_of(const Profile& profile, std::uint32_t graph, std::uint32_t node) {
  const auto steps = profile.steps_by_operation();
  const auto found = steps.find({graph, node});
  if (found == steps.end()) return std::nullopt;
  return profile.steps[found->second].report;
}

}  // namespace

Checker::Checker(Session& session, double tolerance)
    : session_(session),
      tolerance_(tolerance),
      graph_(session.model(), session.execution().signature().graph) {
  // Only the main graph can keep inner tensors.
  const Signature& signature = session.execution().signature();
  const auto& outputs = (signature.graph == 0 ? session.model().signature() : signature).outputs;
  for (std::uint32_t node = 0; node < graph_.operations().size(); ++node) {
    for (const std::int32_t index : graph_.operations()[node].outputs) {
      const auto tensor = static_cast<std::uint32_t>(index);
      if (!graph_.has(index) || graph_.tensors()[tensor].role != TensorRole::kComputed) continue;
      const bool is_output = std::ranges::count(outputs, tensor, &TensorInfo::index) > 0;
      if (is_output || signature.graph == 0) watched_.push_back({node, tensor, is_output});
    }
  }
  reference_ = run(0, reference_options(session.arguments().options), nullptr);
}

/// A kept tensor cannot be fused away, so the model also runs with none kept. If only that is
/// wrong, fusion is allowed up to some tensor, until the first that makes it wrong is found.
Verdict Checker::judge() {
  Verdict verdict = keeping_from(watched_.size());
  if (std::optional<Culprit> unfused = keeping_from(0).culprit) {
    verdict.culprit = std::move(unfused);
  } else if (verdict.culprit) {
    const auto agrees = [&](const Watched& first_kept) {
      return !keeping_from(static_cast<std::size_t>(&first_kept - watched_.data())).culprit;
    };
    const auto wrong = std::ranges::partition_point(watched_, agrees);
    verdict.culprit = keeping_from(static_cast<std::size_t>(wrong - watched_.begin())).culprit;
  }
  return verdict;
}

Checker::Trial Checker::run(
    std::size_t first_kept, const Options& options, StepObserver* observer,
    const std::function<void(const MutableTensorRef&)>& change_input) const {
  std::vector<std::uint32_t> kept;
  for (const Watched& each : std::span(watched_).subspan(first_kept)) {
    if (!each.is_output) kept.push_back(each.tensor);
  }
  Execution& source = session_.execution();
  const Signature& signature = source.signature();
  Trial trial{Execution(CompiledModel(session_.model().with_outputs(kept), options),
                        signature.graph == 0 ? "" : signature.name)};
  Execution& execution = trial.execution;
  const std::vector<TensorInfo>& inputs = execution.signature().inputs;
  for (std::size_t i = 0; i < signature.inputs.size(); ++i) {
    const MutableTensorRef given = source.input(i);
    const auto position = static_cast<std::size_t>(
        std::ranges::find(inputs, signature.inputs[i].index, &TensorInfo::index) - inputs.begin());
    execution.resize_input(position, given.shape);
    execution.set_input(position, {given.dtype, given.shape, given.bytes});
    if (change_input) change_input(execution.input(position));
  }
  timed_run(execution, session_.arguments(), observer);
  const std::vector<TensorInfo>& outputs = execution.signature().outputs;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    trial.results[outputs[i].index] = execution.output(i);
  }
  return trial;
}

Verdict Checker::keeping_from(std::size_t first_kept) {
  Profiler profiler;
  const Trial trial = run(first_kept, session_.arguments().options, &profiler);
  const Signature& signature = session_.execution().signature();
  Verdict verdict;
  for (const TensorInfo& output : signature.outputs) {
    const TensorRef& got = trial.results.at(output.index);
    verdict.outputs.push_back({output.alias, format_type(got.dtype, got.shape),
                               difference_in(output.index, got), tolerance_of(output.index)});
  }
  for (const Watched& each : watched_) {
    const auto got = trial.results.find(each.tensor);
    if (got == trial.results.end()) continue;
    const Difference difference = difference_in(each.tensor, got->second);
    if (difference.agrees()) continue;
    verdict.culprit = {each.node, graph_.operations()[each.node].name,
                       graph_.tensors()[each.tensor].info, difference,
                       step_of(profiler.profile(), signature.graph, each.node)};
    break;
  }
  return verdict;
}

double Checker::tolerance_of(std::uint32_t tensor) const {
  // At the default tolerance this is about a dozen of the 255 steps.
  constexpr double kSteppedFactor = 500;
  constexpr double kMostStepped = 0.05;
  if (graph_.exactness(tensor) == Exactness::kStepped) {
    return std::max(tolerance_, std::min(kSteppedFactor * tolerance_, kMostStepped));
  }
  const DType dtype = graph_.tensors()[tensor].info.dtype;
  return is_float(dtype) || dtype == DType::kComplex64 ? tolerance_ : 0;
}

/// A tensor's own size is no scale for its errors where large terms cancel, or where the model
/// magnifies them. Those two are looked into only if that size does not do.
Difference Checker::difference_in(std::uint32_t tensor, const TensorRef& got) {
  constexpr double kShareOfTerms = 0.01;
  constexpr std::size_t kMargin = 4;
  const TensorRef& expected = reference_->results.at(tensor);
  Allowance allowance{tolerance_of(tensor)};
  const Exactness exactness = graph_.exactness(tensor);
  if (exactness == Exactness::kStepped && tolerance_ > 0 && has_reals(got)) {
    const std::size_t count = element_count(got);
    allowance.elements = static_cast<std::size_t>(allowance.share * static_cast<double>(count));
    if (got.scale != 0) allowance.absolute = 1;
  }
  Difference difference = compare(got, expected, allowance);
  if (difference.agrees() || exactness == Exactness::kExact || tolerance_ == 0) return difference;

  allowance.absolute += kShareOfTerms * tolerance_ * largest_term(tensor);
  difference = compare(got, expected, allowance);
  if (difference.agrees()) return difference;

  const auto& moved = sensitivities();
  if (const auto found = moved.find(tensor); found != moved.end()) {
    allowance.absolute += kMargin * found->second.distance;
    allowance.elements += kMargin * found->second.unequal;
  }
  return compare(got, expected, allowance);
}

/// Among the floats that were added up to give a tensor. Zero if it is no sum.
double Checker::largest_term(std::uint32_t tensor) const {
  const auto watched = std::ranges::find(watched_, tensor, &Watched::tensor);
  if (watched == watched_.end() || !adds_up(graph_.operations()[watched->node].name)) return 0;
  double largest = 0;
  for (const std::int32_t input : graph_.operations()[watched->node].inputs) {
    const auto term = reference_->results.find(static_cast<std::uint32_t>(input));
    if (term != reference_->results.end() && is_float(term->second.dtype)) {
      largest = std::max(largest, magnitude(term->second));
    }
  }
  return largest;
}

/// How far the reference's own tensors move when its float inputs move by a tenth of the tolerance.
const std::map<std::uint32_t, Difference>& Checker::sensitivities() {
  constexpr int kRuns = 3;
  if (sensitivities_) return *sensitivities_;
  auto& moved = sensitivities_.emplace();
  const auto& inputs = session_.execution().signature().inputs;
  if (std::ranges::count(inputs, DType::kFloat32, &TensorInfo::dtype) == 0) return moved;

  std::minstd_rand random;  // NOLINT(bugprone-random-generator-seed): verdicts should repeat.
  std::uniform_real_distribution<double> factor(1 - tolerance_ / 10, 1 + tolerance_ / 10);
  const auto disturb = [&](const MutableTensorRef& input) {
    if (input.dtype != DType::kFloat32) return;
    for (float& value : input.as<float>()) value = static_cast<float>(value * factor(random));
  };
  for (int i = 0; i < kRuns; ++i) {
    const Trial trial = run(0, reference_options(session_.arguments().options), nullptr, disturb);
    for (const auto& [tensor, got] : trial.results) {
      const Difference difference = compare(got, reference_->results.at(tensor), {});
      Difference& most = moved[tensor];
      most.distance = std::max(most.distance, difference.distance);
      most.unequal = std::max(most.unequal, difference.unequal);
    }
  }
  return moved;
}

}  // namespace neurun::cli
