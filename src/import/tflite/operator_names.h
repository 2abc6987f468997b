#pragma once

#include <cstdint>
#include <string>

namespace neurun::core::tflite {

/// The schema's name, such as "CONV_2D", or words that give the number if it is newer than neurun.
std::string builtin_name(std::int32_t code, bool circle);

}  // namespace neurun::core::tflite
