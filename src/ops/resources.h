#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <vector>

#include "tensor/tensor_type.h"

namespace neurun::core {

/// What stateful operations keep from one run of an execution to the next. A handle to a resource
/// is an int32 tensor of one element, which holds its key.
class Resources {
 public:
  struct Variable {
    TensorType type;
    std::vector<std::byte> bytes;
  };

  std::map<std::int32_t, Variable> variables;
};

}  // namespace neurun::core
