#pragma once

#include "import/nnapi/operand.h"
#include "neurun/options.h"

namespace neurun::nnapi {

/// What the variables of Samsung's neurun ask for: EXECUTOR, BACKENDS, OP_BACKEND_*,
/// DISABLE_COMPILE and GRAPH_DOT_DUMP. A backend or executor that this machine lacks is replaced by
/// the default, with a line in the log. An unknown value is an error.
Options samsung_options(const Definition& model);

}  // namespace neurun::nnapi
