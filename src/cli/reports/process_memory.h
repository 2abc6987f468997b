#pragma once

#include <string>

#include "cli/json.h"
#include "neurun/model.h"

namespace neurun::cli {

/// What this process holds in RAM, in parts that add up to `resident`.
struct ProcessMemory {
  static ProcessMemory measure(const CompiledModel& model);

  [[nodiscard]] std::string text() const;
  void add_to(Json& json) const;

  std::size_t peak = 0;
  std::size_t resident = 0;
  /// The program and its libraries.
  std::size_t code = 0;
  /// The model's, cut down to what is resident.
  MemoryReport model{};
  /// The graph, the plans, the stacks, and what the allocator has not given back.
  std::size_t rest = 0;
};

}  // namespace neurun::cli
