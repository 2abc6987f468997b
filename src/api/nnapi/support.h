// Which operations a list of devices can run.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "import/nnapi/operand.h"

namespace neurun::nnapi {

/// Such a one hands what it lacks to the reference backend, and so runs everything.
bool has_host_backend(std::span<const std::string> backends);

/// For each operation, whether it can be compiled. A GPU claims only those whose shapes and
/// parameters the model fixes.
std::vector<bool> supported_operations(const Definition& model,
                                       std::span<const std::string> backends);

}  // namespace neurun::nnapi
