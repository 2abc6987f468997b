#include "backends/gpu/lowering/elementwise.h"

#include <kernel_library.h>

#include <array>
#include <cctype>
#include <map>

#include "backends/gpu/lowering/formulas.h"
#include "backends/gpu/lowering/indexing.h"
#include "ops/math/binary.h"
#include "ops/math/unary.h"
#include "ops/nn/block_weights.h"

namespace neurun::core::gpu {
namespace {

std::string short_name(const Op& op) {
  if (const auto* unary = op.as<ops::Unary>()) return std::string(to_string(unary->kind));
  if (const auto* binary = op.as<ops::Binary>()) return std::string(to_string(binary->kind));
  if (op.is<ops::BlockMatMul>()) return "twin";
  std::string name(op.name());
  name[0] = static_cast<char>(std::tolower(name[0]));
  return name;
}

std::string_view computed_type(const Lowering& lowering, ValueId id) {
  return element_of(lowering.type(id).dtype)->computed;
}

/// Writes the statements for `width` elements from index `i` on. Each value is an array.
class ChainWriter {
 public:
  ChainWriter(Source& source, const Lowering& lowering, Index width)
      : source_(source), lowering_(lowering), width_(width) {}

  void name(ValueId id, std::string array) { arrays_[id] = std::move(array); }
  [[nodiscard]] const std::string& array_of(ValueId id) const { return arrays_.at(id); }

  void write(const Node& node) {
    const ValueId output = node.outputs[0];
    const TensorType& type = lowering_.type(output);
    const Formula formula = *formula_of(lowering_.graph(), node);
    std::array<std::string, 4> terms;
    for (std::size_t i = 0; i < (node.op.keeps_bytes() ? 1 : node.inputs.size()); ++i) {
      const ValueId input = node.inputs[i];
      const ValueId whole = node.op.keeps_bytes() ? input : output;
      terms.at(i) = (arrays_.contains(input) ? array_of(input) : fetch(input, whole)) + "[j]";
    }
    if (!formula.fault.empty()) terms[3] = source_.buffer(fault_word());
    std::string value =
        fmt::format(fmt::runtime(formula.pattern), terms[0], terms[1], terms[2], terms[3]);
    if (formula.is_tabulated) {
      const auto make = [&] { return lowering_.upload(table_of(lowering_.graph(), node)); };
      value = source_.lookup(lowering_.table(node, 0, *element_of(type.dtype), make), value);
    }
    if (type.dtype == DType::kFloat16) value = fmt::format("WIDEN_f16(NARROW_f16({}))", value);
    name(output, declare(output));
    source_.line("  EACH(j, {}) {}[j] = {};", width_, array_of(output), value);
  }

 private:
  std::string declare(ValueId id) {
    std::string array = fmt::format("values{}", declared_++);
    source_.line("  {} {}[{}];", computed_type(lowering_, id), array, width_);
    return array;
  }

  std::string fetch(ValueId id, ValueId whole) {
    const Tensor tensor = lowering_.precise(id);
    const Strides strides = Strides::broadcasting(lowering_.shape(id), lowering_.shape(whole));
    std::string array = declare(id);
    if (strides.run() % width_ == 0) {
      source_.load(tensor, width_, array, strides.at("i"));
    } else {
      const std::string index = strides.at(strides.repeats() % width_ == 0 ? "i" : "i + j");
      source_.line("  EACH(j, {}) {}[j] = {};", width_, array, source_.lookup(tensor, index));
    }
    return array;
  }

  Source& source_;
  const Lowering& lowering_;
  Index width_;
  std::map<ValueId, std::string> arrays_;
  int declared_ = 0;
};

}  // namespace

std::string Epilogue::name(const Graph& graph) const {
  std::string text;
  for (const NodeId id : nodes) text += "+" + short_name(graph.node(id).op);
  return text;
}

void add_epilogue(Source& source, const Lowering& lowering, const Epilogue& epilogue, Index width,
                  std::string_view function) {
  const ValueId last = epilogue.last(lowering.graph());
  if (!epilogue.nodes.empty()) source.include(library::functions);
  source.line("DEVICE void {}(PARAMETERS, uint i, const {}* firsts, {}* lasts) {{", function,
              computed_type(lowering, epilogue.first), computed_type(lowering, last));
  ChainWriter writer(source, lowering, width);
  writer.name(epilogue.first, "firsts");
  for (const NodeId id : epilogue.nodes) {
    const Node& node = lowering.graph().node(id);
    if (node.outputs[0] == epilogue.second) {
      writer.name(epilogue.second, fmt::format("(firsts + {})", width));
    } else {
      writer.write(node);
    }
  }
  source.line("  EACH(j, {}) lasts[j] = {}[j];\n}}", width, writer.array_of(last));
}

void add_formula(Source& source, const Lowering& lowering, const Node& node, Index width,
                 std::string_view function) {
  source.include(library::functions);
  source.line("DEVICE void {}(PARAMETERS, uint i, {}* values) {{", function,
              computed_type(lowering, node.outputs[0]));
  ChainWriter writer(source, lowering, width);
  writer.write(node);
  source.line("  EACH(j, {}) values[j] = {}[j];\n}}", width, writer.array_of(node.outputs[0]));
}

void add_finish(Source& source, const Lowering& lowering, const Epilogue& epilogue,
                const Tensor& output, Index width) {
  source.define("WIDTH", width);
  source.define("RESULT", computed_type(lowering, epilogue.first));
  source.define("FINAL", output.element.computed);
  add_epilogue(source, lowering, epilogue, width, "epilogue");
  source.add_writer("write_output", output, width);
  source.include(library::finish);
}

Recipe lower_elementwise(const Lowering& lowering) {
  const Graph& graph = lowering.graph();
  const Tensor output = lowering.output();
  const ValueId last = lowering.request.ports.back().value;
  // A reshape can hide what divides the count, but all values have the same.
  Size count = lowering.shape(last).elements();
  for (const NodeId id : lowering.request.group.nodes) {
    count.unit = std::max(count.unit, lowering.shape(graph.node(id).outputs[0]).elements().unit);
  }
  const Index width = widest_dividing(count, output.element.size < 4 ? 8 : 4);

  Source source = lowering.source();
  source.define("WIDTH", width);
  source.include(library::functions);
  source.add("DEVICE void element(PARAMETERS, uint i) {\n  AWAIT_INPUTS();");
  ChainWriter writer(source, lowering, width);
  for (const NodeId id : lowering.request.group.nodes) writer.write(graph.node(id));
  source.store(output, width, writer.array_of(last), "i");
  source.add("}");

  Recipe recipe{short_name(lowering.head().op) + epilogue_of(lowering).name(graph),
                {std::move(source).map(count, width)}};
  recipe.fault = formula_of(graph, lowering.head())->fault;
  return recipe;
}

}  // namespace neurun::core::gpu
