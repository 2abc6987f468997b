#include <algorithm>

#include "cli/commands/commands.h"
#include "cli/reports/checker.h"
#include "cli/text.h"

namespace neurun::cli {
namespace {

std::string outcome_of(const CheckedOutput& output) {
  const Difference& difference = output.difference;
  std::string text = difference.description;
  if (difference.agrees()) {
    text = difference.unequal == 0
               ? "identical"
               : counted(difference.unequal, "element") + " apart, as rounding explains";
  }
  if (difference.error > 0) {
    text += fmt::format("; error {:.2g}, tolerance {:g}", difference.error, output.tolerance);
  }
  if (difference.not_finite > 0) {
    text += fmt::format("; {} NaN or infinite in both", difference.not_finite);
  }
  return text;
}

void print_culprit(const Culprit& culprit) {
  const auto& [node, operation, tensor, difference, step] = culprit;
  fmt::print("Node {}, {}, is the first that differs from reference.\n", node,
             printable(operation));
  std::vector<Row> rows{{"  Tensor", fmt::format("{} ({}): {}", tensor.index,
                                                 printable(tensor.name), difference.description)}};
  if (difference.error > 0) {
    rows.push_back({"  Error", fmt::format("{:.3g} of its scale", difference.error)});
  }
  if (step) {
    rows.push_back({"  Step", printable(fmt::format("{}: {}, for {}", step->backend, step->kernel,
                                                    operations_of(*step)))});
  }
  print_table("<<", rows);
}

void print_verdict(const Verdict& verdict, bool agrees, std::size_t tensors) {
  std::vector<Row> rows;
  rows.reserve(verdict.outputs.size());
  for (const CheckedOutput& output : verdict.outputs) {
    rows.push_back({output.difference.agrees() ? "agrees" : "DIFFERS", printable(output.name),
                    output.type, outcome_of(output)});
  }
  print_table("<<<<", rows);
  if (verdict.culprit) print_culprit(*verdict.culprit);
  if (!agrees) {
    fmt::print("FAIL: the outputs differ from reference.\n");
  } else if (verdict.culprit) {
    fmt::print("PASS: the outputs agree with reference, though an inner tensor does not.\n");
  } else {
    fmt::print("PASS: the outputs agree with reference; {} compared.\n",
               counted(tensors, "tensor"));
  }
}

Json checked_output_json(const CheckedOutput& output) {
  return {{"name", output.name},
          {"agrees", output.difference.agrees()},
          {"error", output.difference.error},
          {"tolerance", output.tolerance},
          {"not_finite", output.difference.not_finite},
          {"description", outcome_of(output)}};
}

Json culprit_json(const Culprit& culprit) {
  const auto& [node, operation, tensor, difference, step] = culprit;
  return {{"node", node},
          {"operation", operation},
          {"tensor", tensor.index},
          {"tensor_name", tensor.name},
          {"description", difference.description},
          {"backend", step ? Json(step->backend) : Json()},
          {"kernel", step ? Json(step->kernel) : Json()},
          {"step_nodes", step ? Json(step->origins) : Json::array()}};
}

}  // namespace

ExitCode execute(const CheckArguments& arguments) {
  Session session(arguments.model, Purpose::kExamine);
  Checker checker(session, arguments.tolerance);
  const Verdict verdict = checker.judge();
  bool agrees = true;
  double largest_error = 0;
  for (const CheckedOutput& output : verdict.outputs) {
    agrees = agrees && output.difference.agrees();
    largest_error = std::max(largest_error, output.difference.error);
  }
  if (arguments.model.json) {
    print_json({{"agrees", agrees},
                {"tensors", checker.tensor_count()},
                {"tolerance", arguments.tolerance},
                {"largest_error", largest_error},
                {"outputs", json_list(verdict.outputs, checked_output_json)},
                {"first_difference", verdict.culprit ? culprit_json(*verdict.culprit) : Json()}});
  } else {
    print_verdict(verdict, agrees, checker.tensor_count());
  }
  return agrees ? ExitCode::kSuccess : ExitCode::kResultsDiffer;
}

}  // namespace neurun::cli
