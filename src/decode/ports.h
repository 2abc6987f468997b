// Telling what a language model's inputs and outputs are, by their names.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "decode/layout.h"

namespace neurun::core::decode {

/// One way into a model that reads tokens.
struct Ports {
  struct Passed {
    ValueId past;
    ValueId present;
  };
  struct Given {
    Role role;
    /// As StageInput::index.
    std::size_t index = 0;
  };

  std::uint32_t graph = 0;
  /// By the input's name.
  std::map<std::string, Passed> cache{};
  /// All other inputs.
  std::map<ValueId, Given> given{};
  ValueId logits = kOmitted;

  /// The first input that has the role, or kOmitted.
  [[nodiscard]] ValueId input(Role role) const;
};

/// The decode signature and then the prefill ones, or else the main graph. The first has logits.
std::vector<Ports> find_ports(const Model& model);

}  // namespace neurun::core::decode
