#pragma once

#include "cli/media/picture.h"

namespace neurun::cli {

/// Bilinearly, with a filter that widens when it shrinks, as Pillow's does. stb's resizer aborts on
/// ordinary sizes.
Picture resized(const Picture& from, int width, int height);

}  // namespace neurun::cli
