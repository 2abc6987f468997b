#pragma once

#include "import/format.h"

namespace neurun::core::tflite {

/// .tflite and .circle files.
const Format& format();

}  // namespace neurun::core::tflite
