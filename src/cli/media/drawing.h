// Marks on an RGB picture.
#pragma once

#include "cli/media/picture.h"
#include "cli/reports/findings.h"

namespace neurun::cli {

void draw(Picture& picture, const Detection& detection);
/// Stretches the mask over the picture, and tints all but the background.
void draw(Picture& picture, const Mask& mask);

}  // namespace neurun::cli
