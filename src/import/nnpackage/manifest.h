#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace neurun::core::nnpackage {

/// An input or output of one of the package's models, by position.
struct Port {
  std::uint32_t model;
  std::uint32_t index;
};

/// As a MANIFEST writes it, such as "1:0:2".
std::string to_string(Port port);

struct Manifest {
  struct Connection {
    Port output;
    Port input;
  };
  std::vector<std::string> models;
  /// Files in the metadata folder.
  std::vector<std::string> configs;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<Connection> connections;
};

Manifest parse_manifest(std::string_view text);

/// Turns the settings of Samsung's runtime, lines of NAME=VALUE, into options. Those that have no
/// counterpart are dropped.
std::vector<std::pair<std::string, std::string>> parse_config(std::string_view text);

}  // namespace neurun::core::nnpackage
