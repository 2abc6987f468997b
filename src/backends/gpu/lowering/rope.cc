#include "backends/gpu/lowering/rope.h"

#include <algorithm>

#include "backends/gpu/lowering/elementwise.h"
#include "backends/gpu/lowering/indexing.h"
#include "ops/nn/rope.h"

namespace neurun::core::gpu {

Refusal rope_refusal(const Graph& graph, const Node& node) {
  const auto is_real = [&](ValueId id) { return is_float(graph.type(id).dtype); };
  return std::ranges::all_of(node.inputs, is_real) && is_real(node.outputs[0])
             ? Refusal()
             : "it has a kernel only for floats";
}

void add_rope(Source& source, const Lowering& lowering, const Node& node, std::string_view name,
              Index width) {
  const auto& op = *node.op.as<ops::Rope>();
  const OpenShape shape = lowering.shape(node.inputs[0]);
  const Index turning = op.width_in(shape.values());
  const Index apart = op.interleaved ? 1 : turning / 2;
  const auto entry = [&](std::size_t input) {
    const OpenShape table = lowering.shape(node.inputs[input]);
    const Index entries = table.last().value;
    const Strides rows =
        Strides::broadcasting(table.without_last(1), shape.without_last(1), entries);
    const std::string pair = op.interleaved ? "column / 2" : fmt::format("column % {}u", apart);
    const std::string own = entries == turning ? "column" : pair;
    return source.lookup(lowering.precise(node.inputs[input]),
                         rows.at("row") + " + " + (entries == 1 ? "0" : own));
  };
  const Tensor input = lowering.tensor(node.inputs[0]);
  source.line("DEVICE void {}(PARAMETERS, uint i, float* values) {{\n  const uint row = i / {}u;",
              name, shape.last().value);
  source.load(input, width, "values", "i");
  source.line(
      "  EACH(j, {}) {{\n"
      "    const uint column = (i - row * {}u) / {}u * {}u + j;\n"
      "    if (column >= {}u) continue;\n"
      "    const bool is_first = column / {}u % 2 == 0;",
      width, shape.last().value, width, width, turning, apart);
  const std::string other =
      source.lookup(input, fmt::format("is_first ? i + j + {0}u : i + j - {0}u", apart));
  const std::string sine = entry(1);
  source.line(
      "    const float other = {};\n"
      "    values[j] = values[j] * {} + (is_first ? -other : other) * {};\n  }}\n}}",
      other, entry(2), sine);
}

Recipe lower_rope(const Lowering& lowering) {
  const Node& node = lowering.head();
  const OpenShape shape = lowering.shape(node.outputs[0]);
  const Index width = widest_dividing(shape.last(), 4);
  const Epilogue epilogue = epilogue_of(lowering);
  Source source = lowering.source();
  add_rope(source, lowering, node, "turn", width);
  add_finish(source, lowering, epilogue, lowering.output(), width);
  source.add(
      "DEVICE void element(PARAMETERS, uint i) {\n  float values[WIDTH];\n  AWAIT_INPUTS();\n"
      "  turn(ARGUMENTS, i, values);\n  finish(ARGUMENTS, i, values);\n}");
  return {"rope" + epilogue.name(lowering.graph()),
          {std::move(source).map(shape.elements(), width)}};
}

}  // namespace neurun::core::gpu
