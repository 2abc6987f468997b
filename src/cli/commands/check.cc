#include <algorithm>

#include "cli/commands/commands.h"
#include "cli/reports/difference.h"
#include "cli/reports/profile.h"
#include "cli/text.h"

namespace neurun::cli {
namespace {

/// An operation's result.
struct Watched {
  std::uint32_t node;
  std::string operation;
  TensorInfo tensor;
  bool is_output;
};

struct Culprit {
  Watched where;
  Difference difference;
  std::optional<StepReport> step;
};

struct Verdict {
  double largest_error = 0;
  std::optional<Culprit> culprit{};
};

Options reference_options(Options options) {
  options.backends = {"reference"};
  options.op_backends.emplace();
  options.executor = "linear";
  options.optimize = false;
  options.dot_file.reset();
  return options;
}

/// Runs a model with some of its inner tensors kept, and compares them with the reference's.
class Checker {
 public:
  Checker(Session& session, double tolerance)
      : session_(session),
        tolerance_(tolerance),
        watched_(watch(session.model(), session.execution().signature())),
        reference_(run(0, reference_options(session.arguments().options), nullptr)) {}

  [[nodiscard]] std::size_t tensor_count() const { return watched_.size(); }

  /// A kept tensor cannot be fused away, so the model also runs with none kept. If only that is
  /// wrong, fusion is allowed up to some tensor, until the first that makes it wrong is found.
  [[nodiscard]] Verdict judge() const {
    Verdict unfused = keeping_from(0);
    if (unfused.culprit) return unfused;
    Verdict fused = keeping_from(watched_.size());
    fused.largest_error = std::max(fused.largest_error, unfused.largest_error);
    if (!fused.culprit) return fused;
    const auto agrees = [&](const Watched& first_kept) {
      return !keeping_from(static_cast<std::size_t>(&first_kept - watched_.data())).culprit;
    };
    const auto wrong = std::ranges::partition_point(watched_, agrees);
    return keeping_from(static_cast<std::size_t>(wrong - watched_.begin()));
  }

 private:
  /// Only the main graph can keep inner tensors.
  static std::vector<Watched> watch(const Model& model, const Signature& signature) {
    const std::vector<TensorInfo>& outputs =
        (signature.graph == 0 ? model.signature() : signature).outputs;
    const std::vector<TensorDetails> tensors = model.tensors(signature.graph);
    std::vector<Watched> watched;
    std::uint32_t node = 0;
    for (const OperationInfo& operation : model.operations(signature.graph)) {
      for (const std::int32_t index : operation.outputs) {
        if (index < 0 || index >= std::ssize(tensors)) continue;
        const TensorDetails& tensor = tensors[static_cast<std::size_t>(index)];
        const bool is_output =
            std::ranges::count(outputs, tensor.info.index, &TensorInfo::index) > 0;
        if (tensor.role == TensorRole::kComputed && (is_output || signature.graph == 0)) {
          watched.push_back({node, operation.name, tensor.info, is_output});
        }
      }
      ++node;
    }
    return watched;
  }

  static std::map<std::uint32_t, std::size_t> positions(const std::vector<TensorInfo>& ports) {
    std::map<std::uint32_t, std::size_t> by_index;
    for (std::size_t i = 0; i < ports.size(); ++i) by_index[ports[i].index] = i;
    return by_index;
  }

  Execution run(std::size_t first_kept, const Options& options, StepObserver* observer) const {
    std::vector<std::uint32_t> kept;
    for (const Watched& each : std::span(watched_).subspan(first_kept)) {
      if (!each.is_output) kept.push_back(each.tensor.index);
    }
    Execution& source = session_.execution();
    const Signature& signature = source.signature();
    Execution execution(CompiledModel(session_.model().with_outputs(kept), options),
                        signature.graph == 0 ? "" : signature.name);
    const auto inputs = positions(execution.signature().inputs);
    for (std::size_t i = 0; i < signature.inputs.size(); ++i) {
      const MutableTensorRef given = source.input(i);
      const std::size_t position = inputs.at(signature.inputs[i].index);
      execution.resize_input(position, given.shape);
      execution.set_input(position, {given.dtype, given.shape, given.bytes});
    }
    timed_run(execution, session_.arguments(), observer);
    return execution;
  }

  [[nodiscard]] Verdict keeping_from(std::size_t first_kept) const {
    Profiler profiler;
    const Execution trial = run(first_kept, session_.arguments().options, &profiler);
    const auto got = positions(trial.signature().outputs);
    const auto expected = positions(reference_.signature().outputs);
    Verdict verdict;
    for (const Watched& each : watched_) {
      const auto position = got.find(each.tensor.index);
      if (position == got.end()) continue;
      const Difference difference =
          compare(trial.output(position->second), reference_.output(expected.at(each.tensor.index)),
                  tolerance_);
      verdict.largest_error = std::max(verdict.largest_error, difference.error);
      if (difference.description.empty()) continue;
      verdict.culprit = {each, difference, step_of(profiler.profile(), each.node)};
      break;
    }
    return verdict;
  }

  [[nodiscard]] std::optional<StepReport> step_of(const Profile& profile,
                                                  std::uint32_t node) const {
    const auto steps = profile.steps_by_operation();
    const auto found = steps.find({reference_.signature().graph, node});
    if (found == steps.end()) return std::nullopt;
    return profile.steps[found->second].report;
  }

  Session& session_;
  double tolerance_;
  std::vector<Watched> watched_;
  Execution reference_;
};

void print_culprit(const Culprit& culprit, double tolerance) {
  const auto& [where, difference, step] = culprit;
  fmt::print("Node {}, {}, is the first that differs from reference.\n", where.node,
             printable(where.operation));
  std::vector<Row> rows{
      {"  Tensor", fmt::format("{} ({}): {}", where.tensor.index, printable(where.tensor.name),
                               difference.description)}};
  if (difference.error > 0) {
    rows.push_back({"  Error", fmt::format("{:.3g} of its largest value; the tolerance is {:g}",
                                           difference.error, tolerance)});
  }
  if (step) {
    rows.push_back({"  Step", printable(fmt::format("{}: {}, for {}", step->backend, step->kernel,
                                                    operations_of(*step)))});
  }
  print_table("<<", rows);
}

Json culprit_json(const Culprit& culprit) {
  const auto& [where, difference, step] = culprit;
  return {{"node", where.node},
          {"operation", where.operation},
          {"tensor", where.tensor.index},
          {"tensor_name", where.tensor.name},
          {"description", difference.description},
          {"backend", step ? Json(step->backend) : Json()},
          {"kernel", step ? Json(step->kernel) : Json()},
          {"step_nodes", step ? Json(step->origins) : Json::array()}};
}

}  // namespace

ExitCode execute(const CheckArguments& arguments) {
  Session session(arguments.model, Session::WithoutFiles::kUseNoise);
  const Checker checker(session, arguments.tolerance);
  const auto [largest_error, culprit] = checker.judge();
  if (arguments.model.json) {
    print_json({{"agrees", !culprit},
                {"tensors", checker.tensor_count()},
                {"tolerance", arguments.tolerance},
                {"largest_error", largest_error},
                {"first_difference", culprit ? culprit_json(*culprit) : Json()}});
  } else if (culprit) {
    print_culprit(*culprit, arguments.tolerance);
  } else {
    fmt::print("The results agree with reference in {}; {}.\n",
               counted(checker.tensor_count(), "tensor"),
               largest_error == 0 ? "they are identical"
                                  : fmt::format("the largest error is {:.2g}", largest_error));
  }
  return culprit ? ExitCode::kResultsDiffer : ExitCode::kSuccess;
}

}  // namespace neurun::cli
