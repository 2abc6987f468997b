// Opening a language model from a file, or from an exporter's folder.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "graph/model.h"

namespace neurun::core::decode {

/// What the files beside a model say, where its graph may not.
struct Hints {
  std::optional<std::int64_t> key_heads{};
  std::optional<std::int64_t> head_size{};
  /// The most tokens that it was made for.
  std::optional<std::int64_t> context{};
};

struct Source {
  Model model;
  Hints hints;
};

Source open_source(const std::string& path);

}  // namespace neurun::core::decode
