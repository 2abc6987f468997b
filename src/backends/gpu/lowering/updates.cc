#include "backends/gpu/lowering/updates.h"

#include <kernel_library.h>

#include <algorithm>

#include "backends/gpu/lowering/indexing.h"
#include "backends/gpu/lowering/moves.h"
#include "ops/nn/token_cache.h"
#include "ops/tensor/slice.h"

namespace neurun::core::gpu {
namespace {

Move new_tokens(const Lowering& lowering, const Node& node) {
  const OpenShape tokens = lowering.shape(node.inputs[1]);
  return {.from = node.inputs[1],
          .to = node.outputs[0],
          .count = tokens.elements(),
          .run = tokens.last(),
          .to_index = place_of_token(lowering, node),
          .prepare = [&](Source& source) { add_first_place(source, lowering, node); }};
}

Move new_slice(const Lowering& lowering, const Node& node) {
  const OpenShape whole = lowering.shape(node.outputs[0]);
  const OpenShape part = lowering.shape(node.inputs[1]);
  Strides strides;
  Size run = 1;
  bool is_unbroken = true;
  for (int axis = 0; axis < whole.rank(); ++axis) strides.then(part[axis], whole.stride(axis));
  for (int axis = whole.rank() - 1; axis >= 0; --axis) {
    is_unbroken = is_unbroken && part[axis] == whole[axis];
    if (is_unbroken) run = run * part[axis];
  }
  const auto prepare = [&lowering, &node, whole, part](Source& source) {
    source.include(library::functions);
    source.add("DEVICE uint first_element(PARAMETERS) {\n  uint first = 0;");
    for (int axis = 0; axis < whole.rank(); ++axis) {
      if (part[axis] == whole[axis]) continue;
      source.line("  first += (uint)bounded_integer({}, 0, {} - {}) * {};",
                  source.lookup(lowering.tensor(node.inputs[2]), std::to_string(axis)), whole[axis],
                  part[axis], whole.stride(axis));
    }
    source.add("  return first;\n}");
  };
  return {.from = node.inputs[1],
          .to = node.outputs[0],
          .count = part.elements(),
          .run = run,
          .to_index = "first_element(ARGUMENTS) + " + strides.at("i"),
          .prepare = prepare};
}

void add_launch(const Lowering& lowering, const Move& move, Recipe& recipe) {
  recipe.launches.push_back(std::move(launch_moves(lowering, {&move, 1}).front()));
}

}  // namespace

bool is_update(const Op& op) {
  return op.is<ops::WriteTokens>() || op.is<ops::DynamicUpdateSlice>();
}

void carry_over(const Lowering& lowering, const Node& node, Recipe& recipe) {
  if (lowering.request.ports[lowering.request.port_of(node.outputs[0])].in_place) return;
  const OpenShape past = lowering.shape(node.inputs[0]);
  const OpenShape present = lowering.shape(node.outputs[0]);
  Move move{node.inputs[0], node.outputs[0], present.elements(), present.elements()};
  if (node.op.is<ops::WriteTokens>()) {
    move.run = present.last();
    move.from_index = fmt::format("i / {0} * {1} + i % {0}", present.stride(1), past.stride(1));
    move.inside = fmt::format("i % {} < {}", present.stride(1), past.stride(1));
  }
  add_launch(lowering, move, recipe);
}

void add_first_place(Source& source, const Lowering& lowering, const Node& node) {
  source.include(library::functions);
  source.line(
      "DEVICE uint first_place(PARAMETERS, uint batch) {{\n  const i64 place = {};\n"
      "  return (uint)checked(place >= 0 && place <= {} && place <= {} - {}, {}, place);\n}}",
      source.lookup(lowering.tensor(node.inputs[2]), "batch"), lowering.shape(node.inputs[0])[2],
      lowering.shape(node.outputs[0])[2], lowering.shape(node.inputs[1])[1],
      source.buffer(fault_word()));
}

std::string place_of_token(const Lowering& lowering, const Node& node) {
  const OpenShape tokens = lowering.shape(node.inputs[1]);
  const OpenShape present = lowering.shape(node.outputs[0]);
  Strides strides;
  for (const auto& [from, to] : {std::pair{0, 0}, {1, 2}, {2, 1}, {3, 3}}) {
    strides.then(tokens[from], present.stride(to));
  }
  return fmt::format("{} + first_place(ARGUMENTS, i / {}) * {}", strides.at("i"), tokens.stride(0),
                     tokens.last());
}

Recipe lower_update(const Lowering& lowering) {
  const Node& node = lowering.head();
  const bool writes_tokens = node.op.is<ops::WriteTokens>();
  Recipe recipe{writes_tokens ? "write tokens" : "update slice"};
  carry_over(lowering, node, recipe);
  if (recipe.launches.empty()) recipe.name += " in place";
  add_launch(lowering, writes_tokens ? new_tokens(lowering, node) : new_slice(lowering, node),
             recipe);
  if (writes_tokens) recipe.fault = kBadStart;
  return recipe;
}

}  // namespace neurun::core::gpu
