#include "decode/layout.h"

#include <algorithm>

#include "base/error.h"
#include "decode/cache_writers.h"
#include "decode/last_token.h"
#include "decode/ports.h"
#include "device/device.h"
#include "graph/dead_code.h"
#include "ops/convert/convert.h"

namespace neurun::core::decode {
namespace {

/// For a model whose cache can have any length.
constexpr std::int64_t kUsualMaxTokens = 4096;
constexpr std::int64_t kLargestMaxTokens = std::int64_t{1} << 24U;

/// Of a cache whose length the file fixes: the axis along which one token is written.
std::optional<int> written_axis(const Graph& graph, Ports::Passed passed) {
  if (!writes_in_place(graph, passed)) return std::nullopt;
  const Shape& whole = graph.type(passed.past).shape;
  const Shape& part = graph.type(writer_of(graph, passed)->inputs[1]).shape;
  std::optional<int> found;
  for (int axis = 0; part.rank() == whole.rank() && axis < whole.rank(); ++axis) {
    if (part[axis] == whole[axis]) continue;
    if (found || part[axis] != 1) return std::nullopt;
    found = axis;
  }
  return found;
}

/// All its extents are known but that of the tokens.
CacheSlot describe_slot(const Graph& graph, const std::string& name, Ports::Passed passed,
                        const Hints& hints) {
  CacheSlot slot{name, graph.type(passed.past)};
  Shape& shape = slot.type.shape;
  const auto refuse = [&] {
    fail(ErrorCode::kUnsupported,
         "the cache {} is {}, and no genai_config.json or config.json beside it says more",
         quote(name), graph.type(passed.past));
  };
  if (shape.rank() == 0 || slot.type.dtype == DType::kString) refuse();
  if (shape[0] == Shape::kUnknown) shape[0] = 1;
  // ONNX's is [batch, heads, tokens, depth].
  if (shape.rank() == 4 && shape[2] == Shape::kUnknown) {
    if (shape[1] == Shape::kUnknown) shape[1] = hints.key_heads.value_or(Shape::kUnknown);
    if (shape[3] == Shape::kUnknown) shape[3] = hints.head_size.value_or(Shape::kUnknown);
  }
  const auto open = std::ranges::count(shape, Shape::kUnknown);
  if (open > 1) refuse();
  slot.token_axis =
      open == 0 ? written_axis(graph, passed)
                : static_cast<int>(std::ranges::find(shape, Shape::kUnknown) - shape.begin());
  return slot;
}

/// How many tokens the file has room for, if it fixes that.
std::optional<std::int64_t> fixed_capacity(const Graph& graph, const Ports& ports,
                                           std::span<const CacheSlot> slots) {
  std::optional<std::int64_t> least;
  const auto note = [&](std::int64_t extent) {
    if (extent != Shape::kUnknown) least = std::min(extent, least.value_or(extent));
  };
  for (const Role role : {Role::kCausalMask, Role::kTokenMask}) {
    if (const ValueId mask = ports.input(role); mask != kOmitted)
      note(graph.type(mask).shape.last());
  }
  for (const CacheSlot& slot : slots) {
    if (slot.token_axis) note(slot.type.shape[*slot.token_axis]);
  }
  if (!least && std::ranges::all_of(slots, [](const CacheSlot& slot) { return !slot.token_axis; }))
    fail(ErrorCode::kUnsupported, "nothing tells how many tokens its cache holds");
  return least;
}

void set_capacity(Layout& layout, std::optional<std::int64_t> fixed, const Hints& hints,
                  std::optional<std::int64_t> asked) {
  const std::int64_t most =
      std::min(fixed.value_or(hints.context.value_or(kLargestMaxTokens)), kLargestMaxTokens);
  require(most > 0, "its cache has room for no token");
  layout.max_tokens = asked.value_or(fixed ? most : std::min(most, kUsualMaxTokens));
  if (layout.max_tokens < 1 || layout.max_tokens > most) {
    fail(ErrorCode::kInvalidArgument, "max_tokens is {}, but must be from 1 to {}",
         layout.max_tokens, most);
  }
  layout.capacity = fixed.value_or(layout.max_tokens);
  for (CacheSlot& slot : layout.slots) {
    if (slot.token_axis && slot.type.shape[*slot.token_axis] == Shape::kUnknown)
      slot.type.shape[*slot.token_axis] = layout.capacity;
    slot.type.check();
  }
}

std::optional<std::int64_t> length_of(const Graph& graph, const Ports& ports) {
  const ValueId tokens = ports.input(Role::kTokens);
  const std::int64_t length = tokens != kOmitted
                                  ? graph.type(tokens).shape.last()
                                  : graph.type(ports.input(Role::kEmbedded)).shape[1];
  require(length != 0, "it takes no token");
  return length != Shape::kUnknown ? std::optional(length) : std::nullopt;
}

ValueId as_float32(Graph& graph, ValueId logits) {
  const TensorType type = graph.type(logits);
  if (type.dtype == DType::kFloat32) return logits;
  const ValueId wide = graph.add_value({{DType::kFloat32, type.shape}});
  graph.add_node({type.is_quantized() ? Op(ops::Dequantize{}) : Op(ops::Cast{}), {logits}, {wide}});
  return wide;
}

Stage make_stage(Graph& graph, const Ports& ports, const Layout& layout) {
  Stage stage{ports.graph, length_of(graph, ports), layout.stages.empty()};
  if (stage.gives_logits && stage.length.value_or(1) != 1)
    fail(ErrorCode::kUnsupported, "it takes {} tokens at a time, and never one", *stage.length);
  std::map<ValueId, Ports::Given> roles = ports.given;
  std::vector<ValueId> outputs;
  for (const CacheSlot& slot : layout.slots) {
    const Ports::Passed passed = ports.cache.at(slot.name);
    const bool is_padded = layout.addressing == Addressing::kPadded;
    if (is_padded) roles[passed.past] = {Role::kPastShape, outputs.size()};
    roles[is_padded ? write_at_end(graph, passed) : passed.past] = {Role::kCache, outputs.size()};
    outputs.push_back(passed.present);
  }
  if (stage.gives_logits) outputs.push_back(as_float32(graph, ports.logits));
  graph.set_outputs(outputs);
  if (stage.gives_logits && !stage.length) {
    remove_dead_code(graph);
    keep_last_token(graph, outputs.back());
  }
  for (const ValueId id : graph.inputs()) {
    const auto role = roles.find(id);
    require(role != roles.end(), "{} has no name in the signature", describe(graph, id));
    stage.inputs.push_back({role->second.role, graph.type(id), role->second.index});
  }
  return stage;
}

void expect_same_cache(const Graph& graph, const Ports& ports, std::span<const CacheSlot> slots) {
  const auto is_there = [&](const CacheSlot& slot) {
    const auto found = ports.cache.find(slot.name);
    return found != ports.cache.end() && graph.type(found->second.past).same_encoding(slot.type) &&
           graph.type(found->second.present).same_encoding(slot.type) &&
           graph.type(found->second.past).shape.admits(slot.type.shape);
  };
  if (ports.cache.size() != slots.size() || !std::ranges::all_of(slots, is_there))
    fail(ErrorCode::kUnsupported, "the cache that it gives is not the one that it takes");
}

}  // namespace

std::vector<std::vector<Resident>> residents_of(const Layout& layout, std::size_t graph_count) {
  // A padded slot moves by a token at a time, and must stay aligned even as halves.
  const auto slides_oddly = [&](const CacheSlot& slot) {
    const Shape& shape = slot.type.shape;
    return layout.addressing == Addressing::kPadded &&
           shape.product(slot.token_axis.value_or(0) + 1, shape.rank()) *
                   std::min<std::size_t>(size_of(slot.type.dtype), 2) %
                   DeviceBackend::kLeastAlignment !=
               0;
  };
  if (std::ranges::any_of(layout.slots, slides_oddly)) return {};
  std::vector<std::vector<Resident>> residents(graph_count);
  for (const Stage& stage : layout.stages) {
    for (ValueId position = 0; position < stage.inputs.size(); ++position) {
      const StageInput& input = stage.inputs[position];
      if (input.role != Role::kCache) continue;
      residents[stage.graph].push_back(
          {position, static_cast<ValueId>(input.index), layout.slots[input.index].is_in_place});
    }
  }
  return residents;
}

Layout adapt(Source& source, std::optional<std::int64_t> max_tokens) {
  Model& model = source.model;
  const std::vector<Ports> ways_in = find_ports(model);
  const Ports& step = ways_in.front();
  const Graph& step_graph = model.graphs[step.graph];
  Layout layout;
  for (const auto& [name, passed] : step.cache)
    layout.slots.push_back(describe_slot(step_graph, name, passed, source.hints));
  const std::optional<std::int64_t> fixed = fixed_capacity(step_graph, step, layout.slots);
  set_capacity(layout, fixed, source.hints, max_tokens);
  for (const Ports& ports : ways_in)
    expect_same_cache(model.graphs[ports.graph], ports, layout.slots);
  if (!fixed && model.signatures.empty())
    layout.addressing = best_addressing(step_graph, step, layout.slots);

  for (CacheSlot& slot : layout.slots) {
    const auto is_in_place = [&](const Ports& ports) {
      return writes_in_place(model.graphs[ports.graph], ports.cache.at(slot.name));
    };
    slot.is_in_place = layout.addressing == Addressing::kPadded ||
                       (layout.addressing == Addressing::kFixed && slot.token_axis &&
                        std::ranges::all_of(ways_in, is_in_place));
  }
  for (const Ports& ports : ways_in)
    layout.stages.push_back(make_stage(model.graphs[ports.graph], ports, layout));
  // They name outputs that are gone.
  model.signatures.clear();
  return layout;
}

}  // namespace neurun::core::decode
