// What it takes to drive a language model: its graphs, what each input wants, and its cache.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "decode/source.h"
#include "plan/residence.h"

namespace neurun::core::decode {

/// Where the tokens lie in the cache.
enum class Addressing : std::uint8_t {
  /// The cache has one shape, and the graph writes each token at its position.
  kFixed,
  /// The cache has one shape and is padded at the start. The graph writes at its end, and the
  /// driver moves it along its memory, so no token is ever copied.
  kPadded,
  /// The cache is as long as its tokens, and each run copies it.
  kGrowing,
};

/// A tensor that one run leaves for the next.
struct CacheSlot {
  std::string name;
  /// With room for all tokens.
  TensorType type;
  /// None for a recurrent state.
  std::optional<int> token_axis{};
  /// Whether the result may have the input's memory, and then differs only in the new tokens.
  bool is_in_place = false;
};

enum class Role : std::uint8_t {
  kTokens,
  kPositions,
  /// [1, places]: ones where the cache has a token, the new ones included.
  kTokenMask,
  /// [..., tokens, places]: which places each new token sees.
  kCausalMask,
  /// What another graph makes of each token.
  kEmbedded,
  /// Whether the cache has any token.
  kHasPast,
  kZeros,
  kOne,
  kCache,
  /// With kPadded: the cache without the new tokens, of which only the shape is read.
  kPastShape,
};

struct StageInput {
  Role role;
  /// As declared.
  TensorType type;
  /// Of the slot, or of the embedder's graph.
  std::size_t index = 0;
};

/// A graph that reads tokens. Its outputs are the slots in order, and then any logits.
struct Stage {
  std::uint32_t graph = 0;
  /// How many tokens it takes. None if any number.
  std::optional<std::int64_t> length{};
  bool gives_logits = false;
  std::vector<StageInput> inputs{};
};

struct Layout {
  Addressing addressing = Addressing::kFixed;
  std::int64_t max_tokens = 0;
  /// The tokens that the cache has room for: at least max_tokens.
  std::int64_t capacity = 0;
  std::vector<CacheSlot> slots{};
  /// The first gives logits, for the last token alone if it can.
  std::vector<Stage> stages{};
};

/// As CompileSettings::residents: the slots. Empty if a device could not address them.
std::vector<std::vector<Resident>> residents_of(const Layout& layout, std::size_t graph_count);

/// Finds all that by the names that exporters give to inputs and outputs, and edits the graphs to
/// suit it. Throws kUnsupported for a model that it cannot drive.
Layout adapt(Source& source, std::optional<std::int64_t> max_tokens);

}  // namespace neurun::core::decode
