// Where options come from. Options::set() and list_options() read the same table.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "base/cpu_info.h"
#include "neurun/options.h"
#include "plan/executor_kind.h"

namespace neurun::core {

/// Checks `options`, and fills its unset members from the NEURUN_* variables.
Options with_environment(Options options);

/// Fills the unset members of `options` from Model::default_options. A model is untrusted, so it
/// has no say in the memory limit or in what files are written.
Options with_model_defaults(Options options,
                            std::span<const std::pair<std::string, std::string>> defaults);

Isa isa_named(std::string_view name);
ExecutorKind executor_named(std::string_view name);

}  // namespace neurun::core
