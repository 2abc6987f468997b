#include <fmt/format.h>

#include <algorithm>

#include "cli/commands/commands.h"
#include "cli/media/files.h"
#include "cli/reports/dot.h"

namespace neurun::cli {
namespace {

constexpr double kTrialSeconds = 10;

/// A plan covers one graph up to its first control flow. To see the rest, the model has to run.
Profile find_steps(Session& session, const PlanReport& plan) {
  if (!plan.is_partial && session.model().graph_count() == 1) return Profile::of(plan);
  ModelArguments limited = session.arguments();
  limited.timeout_seconds = limited.timeout_seconds.value_or(kTrialSeconds);
  Profiler profiler;
  try {
    timed_run(session.execution(), limited, &profiler);
  } catch (const Error& error) {
    note(fmt::format("some steps are missing, because a trial run failed: {}", error.what()));
  }
  return profiler.profile();
}

/// The chosen signature, with the planned shapes of outputs for which the file declares none.
Signature planned_signature(Session& session) {
  Signature signature = session.execution().signature();
  for (std::size_t i = 0; i < signature.outputs.size(); ++i) {
    TensorInfo& output = signature.outputs[i];
    if (!output.shape_signature.empty()) continue;
    const auto shape = session.execution().output_shape(i);
    output.shape_signature = output.shape = Dims(shape.begin(), shape.end());
  }
  return signature;
}

/// Commonest first.
std::vector<std::pair<std::string, int>> operation_counts(const Listing& listing) {
  std::map<std::string, int> counts;
  for (const ListedGraph& graph : listing.graphs) {
    for (const ListedOperation& operation : graph.operations) ++counts[operation.info.name];
  }
  std::vector<std::pair<std::string, int>> sorted(counts.begin(), counts.end());
  std::ranges::stable_sort(sorted, {}, [](const auto& count) { return -count.second; });
  return sorted;
}

std::uint64_t total_macs(const Profile& profile) {
  double macs = 0;
  for (const ProfiledStep& step : profile.steps) macs += step.macs();
  return static_cast<std::uint64_t>(macs);
}

/// Such as "[batch,3,?,?]", or nothing if no extent has a name.
std::string extent_names(const TensorMetadata& about) {
  // Some exporters write whole formulas.
  constexpr std::size_t kLongest = 32;
  const auto is_named = [](const DeclaredExtent& extent) {
    return !extent.name.empty() && extent.name.size() <= kLongest;
  };
  if (!about.shape || std::ranges::none_of(*about.shape, is_named)) return "";
  return fmt::format("[{}]",
                     joined(*about.shape, ",", [&](const DeclaredExtent& extent) -> std::string {
                       if (extent.size >= 0) return std::to_string(extent.size);
                       return is_named(extent) ? extent.name : "?";
                     }));
}

/// A value can be a whole vocabulary.
std::string property_text(const std::pair<std::string, std::string>& property) {
  constexpr std::size_t kLongest = 40;
  const auto& [key, value] = property;
  return printable(value.size() > kLongest ? fmt::format("{} ({})", key, format_bytes(value.size()))
                                           : key + "=" + value);
}

std::string port_notes(const TensorInfo& info, const TensorMetadata& about) {
  std::vector<std::string> notes;
  const auto numbers = [](const std::vector<double>& list) {
    return joined(list, ",", [](double number) { return fmt::format("{:g}", number); });
  };
  if (std::string names = extent_names(about); !names.empty()) notes.push_back(std::move(names));
  const auto& [scales, zero_points, axis] = info.quantization;
  if (scales.size() == 1)
    notes.push_back(fmt::format("scale {:g}, zero point {}", scales[0], zero_points[0]));
  if (scales.size() > 1) notes.push_back(fmt::format("scales along axis {}", axis));
  if (!about.mean.empty())
    notes.push_back(fmt::format("mean {}, std {}", numbers(about.mean), numbers(about.deviation)));
  if (about.sample_rate != 0) notes.push_back(fmt::format("{} Hz", about.sample_rate));
  if (!about.labels_file.empty()) notes.push_back("labels in " + about.labels_file);
  if (!about.description.empty()) notes.push_back(about.description);
  return joined(notes, "; ", printable);
}

void print_ports(const Signature& signature, const Metadata& metadata) {
  std::vector<Row> rows;
  const auto add = [&](const char* side, const std::vector<TensorInfo>& infos,
                       const std::vector<TensorMetadata>& about) {
    for (std::size_t i = 0; i < infos.size(); ++i) {
      rows.push_back({fmt::format("  {} {}", side, i), printable(infos[i].alias),
                      format_type(infos[i].dtype, infos[i].shape_signature),
                      port_notes(infos[i], i < about.size() ? about[i] : TensorMetadata{})});
    }
  };
  add("input", signature.inputs, metadata.inputs);
  add("output", signature.outputs, metadata.outputs);
  fmt::print("\n{}\n", signature.name.empty() ? "Inputs and outputs"
                                              : "Signature " + printable(signature.name));
  print_table("<<<<", rows);
}

void print_contents(Session& session, const Listing& listing,
                    const std::optional<PlanReport>& plan) {
  const Metadata& metadata = session.metadata();
  std::vector<Row> rows{{"Model", printable(session.arguments().path)},
                        {"Name", printable(metadata.name)},
                        {"Description", printable(metadata.description)},
                        {"Version", printable(metadata.version)},
                        {"Author", printable(metadata.author)},
                        {"License", printable(metadata.license)},
                        {"Producer", printable(metadata.producer)},
                        {"Properties", joined(metadata.properties, ", ", property_text)},
                        {"Metadata", joined(metadata.entries, ", ", printable)},
                        {"Attached", joined(metadata.files, ", ", printable)},
                        {"State", session.model().is_stateful() ? "kept from run to run" : ""},
                        {"Operations", joined(operation_counts(listing), ", ",
                                              [](const auto& count) {
                                                return fmt::format("{} {}", count.second,
                                                                   printable(count.first));
                                              })},
                        {"Weights", format_bytes(listing.constant_bytes)}};
  if (plan) {
    if (!plan->is_partial) rows.back()[1] += ", packed into " + format_bytes(plan->weight_bytes);
    rows.push_back({"Arithmetic", fmt::format("{} multiply-adds, in {}",
                                              fmt::group_digits(total_macs(listing.profile)),
                                              counted(listing.profile.steps.size(), "step"))});
    if (!plan->steps.empty()) rows.push_back({"Arena", arena_text(*plan)});
  }
  std::erase_if(rows, [](const Row& row) { return row[1].empty(); });
  print_table("<<", rows);

  const Signature chosen = plan ? planned_signature(session) : session.execution().signature();
  print_ports(chosen, metadata);
  for (const Signature& signature : session.model().signatures()) {
    if (signature.name != chosen.name) print_ports(signature, {});
  }
}

void print_operations(const Listing& listing) {
  bool lacks_a_step = false;
  for (std::size_t index = 0; index < listing.graphs.size(); ++index) {
    const ListedGraph& graph = listing.graphs[index];
    std::vector<Row> rows{{"node", "operation", "output", "step", "backend", "kernel", "why"}};
    for (const auto& [info, place] : graph.operations) {
      rows.push_back({std::to_string(rows.size() - 1), printable(info.name),
                      info.outputs.empty() ? "" : graph.type_of(info.outputs[0]),
                      place ? std::to_string(*place) : "-"});
      lacks_a_step |= !place;
      if (!place) continue;
      const StepReport& step = listing.profile.steps[*place].report;
      if (std::string& type = rows.back()[2]; type.ends_with("[]") && step.origins.size() == 1)
        type = output_of(step);
      rows.back().insert(rows.back().end(),
                         {step.backend, printable(step.kernel), printable(step.reason)});
    }
    fmt::print("\n{}", listing.graphs.size() == 1 ? "" : fmt::format("Graph {}\n", index));
    print_table("><<><<<", rows);
  }
  if (lacks_a_step) {
    fmt::print(
        "\nA node without a step became a constant or a part of a neighbour, is control flow, "
        "or was not reached.\n");
  }
}

Json ports_json(const std::vector<TensorInfo>& infos, const std::vector<TensorMetadata>& abouts) {
  Json ports = Json::array();
  for (const TensorInfo& info : infos) {
    const auto& [scales, zero_points, axis] = info.quantization;
    Json port{{"name", info.alias},
              {"index", info.index},
              {"dtype", to_string(info.dtype)},
              {"shape", info.shape},
              {"shape_signature", info.shape_signature},
              {"quantization", {{"scales", scales}, {"zero_points", zero_points}, {"axis", axis}}}};
    if (ports.size() < abouts.size()) {
      const TensorMetadata& about = abouts[ports.size()];
      port["metadata"] = {{"name", about.name},
                          {"description", about.description},
                          {"mean", about.mean},
                          {"std", about.deviation},
                          {"sample_rate", about.sample_rate},
                          {"labels_file", about.labels_file}};
      if (about.shape) {
        port["metadata"]["extent_names"] =
            json_list(*about.shape, [](const DeclaredExtent& extent) { return Json(extent.name); });
      }
    }
    ports.push_back(std::move(port));
  }
  return ports;
}

Json nodes_json(const Listing& listing) {
  Json nodes = Json::array();
  for (std::size_t graph = 0; graph < listing.graphs.size(); ++graph) {
    std::size_t index = 0;
    for (const auto& [info, place] : listing.graphs[graph].operations) {
      const StepReport* step = place ? &listing.profile.steps[*place].report : nullptr;
      nodes.push_back({{"graph", graph},
                       {"node", index++},
                       {"operation", info.name},
                       {"inputs", info.inputs},
                       {"outputs", info.outputs},
                       {"step", or_null(place)},
                       {"backend", place ? Json(step->backend) : Json()},
                       {"kernel", place ? Json(step->kernel) : Json()},
                       {"reason", place ? Json(step->reason) : Json()}});
    }
  }
  return nodes;
}

Json contents_json(Session& session, const Listing& listing, const PlanReport& plan) {
  const Metadata& about = session.metadata();
  const Signature chosen = planned_signature(session);
  Json counts = Json::object();
  for (const auto& [name, count] : operation_counts(listing)) counts[name] = count;
  Json memory = memory_json(plan);
  memory["weight_bytes"] = listing.constant_bytes;
  std::size_t place = 0;
  return {{"model", session.arguments().path},
          {"metadata",
           {{"name", about.name},
            {"description", about.description},
            {"version", about.version},
            {"author", about.author},
            {"license", about.license},
            {"producer", about.producer},
            {"domain", about.domain},
            {"properties", std::map(about.properties.begin(), about.properties.end())},
            {"entries", about.entries},
            {"files", about.files}}},
          {"is_stateful", session.model().is_stateful()},
          {"inputs", ports_json(chosen.inputs, about.inputs)},
          {"outputs", ports_json(chosen.outputs, about.outputs)},
          {"signatures", json_list(session.model().signatures(),
                                   [](const Signature& each) -> Json {
                                     return {{"name", each.name},
                                             {"graph", each.graph},
                                             {"inputs", ports_json(each.inputs, {})},
                                             {"outputs", ports_json(each.outputs, {})}};
                                   })},
          {"operations", counts},
          {"macs", total_macs(listing.profile)},
          {"memory", memory},
          {"nodes", nodes_json(listing)},
          {"steps", json_list(listing.profile.steps,
                              [&](const auto& step) { return step_json(step, place++); })}};
}

}  // namespace

ExitCode execute(const InspectArguments& arguments) {
  const bool prints_dot = arguments.dot == "-";
  const bool prints_text = !prints_dot && !arguments.model.json;
  if (prints_dot && arguments.model.json) refuse("--json and --dot - cannot share the output");
  Session session(arguments.model, Purpose::kExamine);
  PlanReport plan;
  try {
    plan = session.execution().report();
  } catch (const Error&) {
    // The inputs' shapes are often why, and the user needs them for --shape.
    if (prints_text) print_contents(session, Listing(session.model(), {}), std::nullopt);
    throw;
  }
  const Listing listing(session.model(), find_steps(session, plan));

  if (!arguments.dot.empty()) {
    const std::string dot = arguments.lowered
                                ? steps_dot(listing.profile)
                                : operations_dot(listing, session.execution().signature());
    if (prints_dot) {
      fmt::print("{}", dot);
    } else {
      write_file(arguments.dot, dot);
    }
  }
  if (arguments.model.json) print_json(contents_json(session, listing, plan));
  if (prints_text) {
    print_contents(session, listing, plan);
    print_operations(listing);
  }
  return ExitCode::kSuccess;
}

}  // namespace neurun::cli
