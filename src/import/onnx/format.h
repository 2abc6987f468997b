#pragma once

#include "import/format.h"

namespace neurun::core::onnx {

const Format& format();

}  // namespace neurun::core::onnx
