#pragma once

#include "import/format.h"

namespace neurun::core::litertlm {

/// LiteRT-LM's bundles. The decoder's signatures keep their names, and those of the models that
/// feed it are named for their part, as in "embedder/decode_embedder".
const Format& format();

}  // namespace neurun::core::litertlm
