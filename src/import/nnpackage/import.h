#pragma once

#include "import/load.h"
#include "import/nnpackage/package.h"

namespace neurun::core::nnpackage {

/// A package of one model gives that model. With several, the main graph calls theirs and joins
/// them as the MANIFEST says. The result has not been verified.
Model import_package(Package& package, const CustomOps& custom_ops);

}  // namespace neurun::core::nnpackage
