#pragma once

#include "import/format.h"

namespace neurun::core::nnpackage {

/// Folders and zip archives. A package of one model gives that model. With several, the main graph
/// calls theirs and joins them as the MANIFEST says.
const Format& format();

}  // namespace neurun::core::nnpackage
