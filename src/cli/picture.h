#pragma once

#include <string_view>

#include "arguments.h"
#include "neurun/execution.h"

namespace neurun::cli {

/// Whether `contents` starts as a JPEG, PNG or BMP file does.
bool is_picture(std::string_view contents);

/// Decodes a picture, resizes it to an input and stores it there. Without a normalization, 8-bit
/// inputs get the pixels as they are (int8: less 128), and the others -1 to 1.
void set_picture(Execution& execution, std::size_t input, std::string_view contents,
                 const Normalization& normalization);

}  // namespace neurun::cli
