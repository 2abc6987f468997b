// From options to a compiled model: the step that every public API shares.
#pragma once

#include <memory>

#include "exec/compiled_model.h"
#include "neurun/options.h"

namespace neurun::core {

/// Unset members of `options`, which has been checked, take their defaults. The fallback backend
/// is last in the order, unless `options` names it sooner.
CompileSettings to_settings(const Options& options);

/// Writes the Graphviz file that `options` asks for, if any.
void write_dot_file(const Model& model, const Options& options);

/// Completes `options` from the variables and the model, then compiles and calls write_dot_file().
std::shared_ptr<const CompiledModel> compile(Model model, const Options& options,
                                             std::vector<std::vector<Resident>> residents = {});

}  // namespace neurun::core
