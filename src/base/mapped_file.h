#pragma once

#include <string>

#include "base/storage.h"

namespace neurun::core {

/// Maps a whole regular file for reading. An empty file gives no bytes.
SharedBytes map_file(const std::string& path);

}  // namespace neurun::core
