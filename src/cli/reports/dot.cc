#include "cli/reports/dot.h"

#include "cli/text.h"

namespace neurun::cli {
namespace {

constexpr std::string_view kDotStart =
    "digraph model {\n"
    "  node [shape=box, style=\"filled,rounded\", fillcolor=white, fontname=Helvetica];\n"
    "  edge [fontname=Helvetica, fontsize=10];\n";

/// A Graphviz string that shows the lines as they are.
std::string dot_lines(const std::vector<std::string>& lines) {
  return '"' +
         joined(lines, "\\n",
                [](const std::string& line) {
                  return replaced(replaced(replaced(printable(line), "\\", "\\\\"), "\"", "\\\""),
                                  "&", "&amp;");
                }) +
         '"';
}

std::string dot_box(const std::string& id, std::vector<std::string> lines, const StepReport* step) {
  if (step == nullptr) return fmt::format("  {} [label={}];\n", id, dot_lines(lines));
  lines.push_back(fmt::format("{}: {}", step->backend, step->kernel));
  return fmt::format("  {} [label={}, tooltip={}, fillcolor=\"{}\"];\n", id, dot_lines(lines),
                     dot_lines({step->reason}), backend_colour(step->backend));
}

std::string graph_dot(const Listing& listing, std::size_t index, const Signature& signature) {
  const ListedGraph& graph = listing.graphs[index];
  std::string dot;
  std::map<std::int32_t, std::string> sources;
  const auto port = [&](const char* kind, const TensorInfo& info) {
    std::string id = fmt::format("g{}{}{}", index, kind, info.index);
    dot += fmt::format("  {} [shape=ellipse, label={}];\n", id, dot_lines({info.alias}));
    return id;
  };
  const auto edge = [&](std::int32_t tensor, const std::string& to) {
    if (const auto from = sources.find(tensor); from != sources.end() && tensor >= 0) {
      dot += fmt::format("  {} -> {} [label={}];\n", from->second, to,
                         dot_lines({graph.type_of(tensor)}));
    }
  };
  const auto node_id = [&](std::size_t node) { return fmt::format("g{}n{}", index, node); };

  for (const auto& [info, role, sparsity, block_size] : graph.tensors) {
    if (role == TensorRole::kInput)
      sources[static_cast<std::int32_t>(info.index)] = port("i", info);
  }
  for (std::size_t node = 0; node < graph.operations.size(); ++node) {
    const auto& [info, step] = graph.operations[node];
    dot += dot_box(node_id(node), {fmt::format("{}: {}", node, info.name)},
                   step ? &listing.profile.steps[*step].report : nullptr);
    for (const std::int32_t output : info.outputs) sources[output] = node_id(node);
  }
  for (std::size_t node = 0; node < graph.operations.size(); ++node) {
    for (const std::int32_t input : graph.operations[node].info.inputs) edge(input, node_id(node));
  }
  if (index != signature.graph) return dot;
  for (const TensorInfo& output : signature.outputs) {
    edge(static_cast<std::int32_t>(output.index), port("o", output));
  }
  return dot;
}

}  // namespace

std::string operations_dot(const Listing& listing, const Signature& signature) {
  std::string dot(kDotStart);
  if (listing.graphs.size() == 1) return dot + graph_dot(listing, 0, signature) + "}\n";
  for (std::size_t i = 0; i < listing.graphs.size(); ++i) {
    dot += fmt::format("subgraph cluster_{0} {{\n  label=\"graph {0}\";\n{1}}}\n", i,
                       graph_dot(listing, i, signature));
  }
  return dot + "}\n";
}

std::string steps_dot(const Profile& profile) {
  std::string dot(kDotStart);
  for (std::size_t i = 0; i < profile.steps.size(); ++i) {
    const StepReport& step = profile.steps[i].report;
    dot += dot_box(fmt::format("s{}", i),
                   {fmt::format("step {}: {}", i, output_of(step)), operations_of(step)}, &step);
    for (const std::uint32_t earlier : step.dependencies)
      dot += fmt::format("  s{} -> s{};\n", earlier, i);
  }
  return dot + "}\n";
}

}  // namespace neurun::cli
