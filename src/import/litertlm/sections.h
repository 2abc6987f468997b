// The header of a .litertlm bundle, which lists its sections.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/storage.h"

namespace neurun::core::litertlm {

/// The schema's numbers. A file may have others.
enum class SectionKind : std::uint8_t {
  kModel = 3,
  kSentencePiece = 4,
  kChatSettings = 5,
  kDeflatedTokenizer = 6,
};

/// The part that has the signatures for prefill and decode.
inline constexpr std::string_view kDecoderPart = "prefill_decode";

struct Section {
  SectionKind kind;
  /// The model that it is or belongs to, such as "embedder".
  std::string part;
  SharedBytes bytes;
};

bool is_bundle(const SharedBytes& bytes);

/// Reads nothing of the sections themselves.
std::vector<Section> read_sections(const SharedBytes& bundle);

}  // namespace neurun::core::litertlm
