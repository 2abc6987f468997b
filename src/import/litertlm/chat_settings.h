// What a bundle says of how to prompt its model, and when to stop.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/storage.h"

namespace neurun::core::litertlm {

/// The schema's LlmMetadata. Whatever is not said is empty or zero.
struct ChatSettings {
  /// Given in one of the two ways.
  struct Tokens {
    std::vector<std::int32_t> ids{};
    std::string text{};
  };
  /// What stands around a message.
  struct Affixes {
    std::string prefix{};
    std::string suffix{};
  };
  struct Turns {
    Affixes user{};
    Affixes model{};
    Affixes system{};
  };
  struct Sampling {
    bool is_greedy = false;
    std::int32_t top_k = 0;
    float top_p = 0;
    float temperature = 0;
  };

  Tokens start{};
  std::vector<Tokens> stops{};
  std::vector<std::int32_t> suppressed{};
  std::string jinja_template{};
  /// The older form of a template.
  std::optional<Turns> turns{};
  std::optional<Sampling> sampling{};
  std::int32_t max_tokens = 0;
};

ChatSettings parse_chat_settings(const SharedBytes& protobuf);

}  // namespace neurun::core::litertlm
