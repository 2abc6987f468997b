#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "graph/graph.h"

namespace neurun::core {

/// A named way into a model.
struct Signature {
  struct Port {
    std::string name;
    ValueId value;
  };
  std::string name;
  std::uint32_t graph = 0;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
};

/// A file that a model was read from. Its graphs are the model's from `first_graph` on.
struct SourceFile {
  SharedBytes bytes;
  std::size_t first_graph = 0;
};

/// What every front end produces. Graph 0 is the main one; control flow and signatures name others.
struct Model {
  static constexpr int kMaxNesting = 64;

  std::vector<Graph> graphs;
  std::vector<Signature> signatures{};
  /// Named blobs that the file carries for its users.
  std::vector<std::pair<std::string, SharedBytes>> metadata{};
  /// Options that the model's package asks for, as (name, value). The caller's own come first.
  std::vector<std::pair<std::string, std::string>> default_options{};
  std::vector<SourceFile> files{};
};

}  // namespace neurun::core
