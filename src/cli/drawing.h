// Marks on an RGB picture.
#pragma once

#include "findings.h"
#include "picture.h"

namespace neurun::cli {

void draw(Picture& picture, const Detection& detection);
/// Stretches the mask over the picture, and tints all but the background.
void draw(Picture& picture, const Mask& mask);

}  // namespace neurun::cli
