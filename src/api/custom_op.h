#pragma once

#include "import/load.h"
#include "neurun/custom_op.h"

namespace neurun {

/// The result refers to `registry`.
core::CustomOps to_core(const CustomOpRegistry& registry);

}  // namespace neurun
