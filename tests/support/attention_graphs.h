// Attention and rotary embeddings as operations, with any attributes and new inputs.
#pragma once

#include "support/random_graph.h"

namespace neurun::test {

core::ValueId any_attention(RandomGraph& g);
core::ValueId any_rope(RandomGraph& g);

}  // namespace neurun::test
