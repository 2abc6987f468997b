#include "decode/ports.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "graph/unsupported.h"

namespace neurun::core::decode {
namespace {

constexpr auto kRolesByName = std::to_array<std::pair<std::string_view, Role>>({
    {"input_ids", Role::kTokens},
    {"tokens", Role::kTokens},
    {"token_ids", Role::kTokens},
    {"position_ids", Role::kPositions},
    {"input_pos", Role::kPositions},
    {"positions", Role::kPositions},
    {"attention_mask", Role::kTokenMask},
    {"mask", Role::kCausalMask},
    {"attn_mask", Role::kCausalMask},
    {"embeddings", Role::kEmbedded},
    {"per_layer_embeddings", Role::kEmbedded},
    {"use_cache_branch", Role::kHasPast},
    {"token_type_ids", Role::kZeros},
    {"num_logits_to_keep", Role::kOne},
});

bool is_integer(DType dtype) { return dtype == DType::kInt32 || dtype == DType::kInt64; }

bool suits(Role role, const TensorType& type) {
  if (!type.shape.has_rank()) return false;
  const int rank = type.shape.rank();
  switch (role) {
    case Role::kTokens:
    case Role::kPositions:
    case Role::kZeros:
      return is_integer(type.dtype) && (rank == 1 || rank == 2);
    case Role::kTokenMask:
      return is_integer(type.dtype) && rank == 2;
    case Role::kCausalMask:
      return rank >= 2 && (type.dtype == DType::kFloat32 || type.dtype == DType::kBool);
    case Role::kEmbedded:
      return rank >= 3;
    case Role::kHasPast:
      return type.dtype == DType::kBool;
    default:
      return is_integer(type.dtype);
  }
}

ValueId port_named(const std::vector<Signature::Port>& ports, std::string_view name) {
  const auto found = std::ranges::find(ports, name, &Signature::Port::name);
  return found != ports.end() ? found->value : kOmitted;
}

/// The output that an input gets its next value from, or kOmitted.
ValueId present_of(const Signature& signature, std::string_view name) {
  for (const std::string_view past : {"past_key_values", "past"}) {
    if (!name.starts_with(past)) continue;
    const std::string present = fmt::format("present{}", name.substr(past.size()));
    if (const ValueId id = port_named(signature.outputs, present); id != kOmitted) return id;
  }
  return port_named(signature.outputs, name);
}

/// The graph that makes such an input of one token.
std::uint32_t embedder_for(const Model& model, std::string_view name) {
  const auto is_per_layer = [](std::string_view text) {
    return text.find("per_layer") != std::string_view::npos;
  };
  for (const Signature& signature : model.signatures) {
    const Graph& graph = model.graphs[signature.graph];
    if (signature.name.find("embedder") == std::string::npos ||
        is_per_layer(signature.name) != is_per_layer(name) || graph.inputs().size() != 1 ||
        graph.outputs().size() != 1) {
      continue;
    }
    const TensorType& token = graph.type(graph.inputs()[0]);
    if (is_integer(token.dtype) && token.shape.is_concrete() && token.shape.elements() == 1)
      return signature.graph;
  }
  fail(ErrorCode::kUnsupported, "it takes {}, but has no embedder that makes them", quote(name));
}

Ports ports_of(const Model& model, const Signature& signature) {
  const Graph& graph = model.graphs[signature.graph];
  if (const std::string_view lack = why_unsupported(graph); !lack.empty())
    fail(ErrorCode::kUnsupported, "{}", lack);
  Ports ports{.graph = signature.graph, .logits = port_named(signature.outputs, "logits")};
  for (const auto& [name, id] : signature.inputs) {
    require(graph.is_input(id), "{} is not an input of its graph", quote(name));
    const auto* known = std::ranges::find(kRolesByName, name, [](auto row) { return row.first; });
    if (known == kRolesByName.end()) {
      const ValueId present = present_of(signature, name);
      if (present == kOmitted || !graph.is_output(present)) {
        fail(ErrorCode::kUnsupported, "its input {} is not tokens, positions, a mask or a cache",
             quote(name));
      }
      ports.cache[name] = {id, present};
    } else if (suits(known->second, graph.type(id))) {
      const Role role = known->second;
      ports.given[id] = {role, role == Role::kEmbedded ? embedder_for(model, name) : 0};
    } else {
      fail(ErrorCode::kUnsupported, "its input {} is {}", quote(name), graph.type(id));
    }
  }
  if (ports.input(Role::kTokens) == kOmitted && ports.input(Role::kEmbedded) == kOmitted)
    fail(ErrorCode::kUnsupported, "it has no input for tokens");
  if (ports.cache.empty())
    fail(ErrorCode::kUnsupported, "it has no key-value cache: export it with past");
  require(ports.cache.size() + ports.given.size() == graph.inputs().size(),
          "its inputs do not each have one name");
  return ports;
}

Signature main_signature(const Graph& graph) {
  Signature signature;
  for (const ValueId id : graph.inputs()) signature.inputs.push_back({graph.value(id).name, id});
  for (const ValueId id : graph.outputs()) signature.outputs.push_back({graph.value(id).name, id});
  return signature;
}

}  // namespace

ValueId Ports::input(Role role) const {
  const auto found =
      std::ranges::find(given, role, [](const auto& input) { return input.second.role; });
  return found != given.end() ? found->first : kOmitted;
}

std::vector<Ports> find_ports(const Model& model) {
  std::vector<Ports> all;
  const auto add = [&](const Signature& signature) {
    require(std::ranges::count(all, signature.graph, &Ports::graph) == 0,
            "the signature {} shares its graph with another", quote(signature.name));
    all.push_back(with_context([&] { return "the signature " + quote(signature.name); },
                               [&] { return ports_of(model, signature); }));
  };
  const auto step = std::ranges::find(model.signatures, "decode", &Signature::name);
  if (step == model.signatures.end()) {
    all.push_back(ports_of(model, main_signature(model.graphs[0])));
  } else {
    add(*step);
    for (const Signature& signature : model.signatures) {
      const std::string& name = signature.name;
      const bool has_length =
          name.starts_with("prefill_") &&
          name.find_first_not_of("0123456789", name.find('_') + 1) == std::string::npos;
      if (name == "prefill" || has_length) add(signature);
    }
  }
  const ValueId logits = all.front().logits;
  if (logits == kOmitted || !model.graphs[all.front().graph].is_output(logits))
    fail(ErrorCode::kUnsupported, "it has no output named \"logits\"");
  return all;
}

}  // namespace neurun::core::decode
