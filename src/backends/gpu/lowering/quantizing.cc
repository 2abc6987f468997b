#include "backends/gpu/lowering/quantizing.h"

#include <kernel_library.h>

#include <algorithm>
#include <bit>

#include "base/rounding.h"

namespace neurun::core::gpu {
namespace {

/// `add_rule` writes ENCODING_OF, STEP_OF and keep_encoding() for library/quantize.cl.
void add_quantization(const Lowering& lowering, ValueId input, Size batches, Size length,
                      const Tensor& steps, FunctionRef<void(Source&)> add_rule, Recipe& recipe) {
  constexpr Index kMostParts = 64;
  const Abilities& abilities = lowering.target.abilities;
  const Index width = widest_dividing(length, 4);
  const Index most_threads = std::min<Index>(abilities.most_threads, abilities.is_gpu ? 256 : 8);
  const Index pieces = length.fixed_or(Index{1} << 16) / width;
  const auto threads = static_cast<Index>(
      std::min(std::bit_floor<std::uint64_t>(most_threads), std::bit_ceil<std::uint64_t>(pieces)));
  const Index parts =
      std::clamp<Index>(pieces / (4 * threads), 1, ceil_div(kMostParts, batches.fixed_or(4)));
  const Tensor ranges = take_scratch(recipe, kF32, parts > 1 ? 2 * batches.value * parts : 0);
  for (int pass = parts > 1 ? 0 : 1; pass < 2; ++pass) {
    Source source = lowering.source();
    source.define("WIDTH", width);
    source.define("LENGTH", length);
    source.define("PARTS", parts);
    source.define("ONLY_MEASURES", pass == 0);
    if (parts > 1) source.define("RANGES", source.buffer(ranges.argument));
    source.add_reader("read_input", lowering.tensor(input), width);
    if (pass == 1) {
      source.add_writer("write_steps", steps, width);
      add_rule(source);
    }
    source.include(library::combine);
    source.include(library::quantize);
    recipe.launches.push_back(std::move(source).launch(
        {batches.value * parts, threads, std::max(8 * threads, kVectorBytes)}));
  }
}

}  // namespace

void add_step_rule(Source& source, const Target& target, ops::InputQuantization rule) {
  const bool is_symmetric = rule != ops::InputQuantization::kAsymmetric;
  source.define("WIDE", target.abilities.has_double && !is_symmetric ? "double" : "float");
  source.define("ENCODING_OF", is_symmetric ? "symmetric_encoding" : "asymmetric_encoding");
  source.define("IS_SYMMETRIC", is_symmetric);
  source.define("STEP_OF", "hybrid_step");
  source.include(library::encodings);
}

void quantize_batches(const Lowering& lowering, ValueId input, Size batches, Size length,
                      ops::InputQuantization rule, const Tensor& steps, const Tensor& encodings,
                      Recipe& recipe) {
  const auto add_rule = [&](Source& source) {
    add_step_rule(source, lowering.target, rule);
    source.add("DEVICE void keep_encoding(PARAMETERS, uint batch, Encoding encoding) {");
    source.add("  const float both[2] = {encoding.scale, encoding.zero};");
    source.store(encodings, 2, "both", "2 * batch");
    source.add("}");
  };
  add_quantization(lowering, input, batches, length, steps, add_rule, recipe);
}

Recipe lower_dynamic_quantize(const Lowering& lowering) {
  const Node& node = lowering.head();
  const auto add_rule = [&](Source& source) {
    source.define("WIDE", "float");
    source.define("ENCODING_OF", "unsigned_encoding");
    source.define("STEP_OF", "unsigned_step");
    source.include(library::encodings);
    source.add("DEVICE void keep_encoding(PARAMETERS, uint batch, Encoding encoding) {");
    source.store(lowering.tensor(node.outputs[1]), 1, "&encoding.scale", "0");
    source.store(lowering.tensor(node.outputs[2]), 1, "&encoding.zero", "0");
    source.add("}");
  };
  Recipe recipe{"dynamic quantize"};
  add_quantization(lowering, node.inputs[0], 1, lowering.shape(node.inputs[0]).elements(),
                   lowering.tensor(node.outputs[0]), add_rule, recipe);
  return recipe;
}

}  // namespace neurun::core::gpu
