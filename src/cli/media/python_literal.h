#pragma once

#include <string_view>

#include "cli/json.h"

namespace neurun::cli {

/// Reads JSON, or what Python's repr() makes of the same things. Discarded if it is neither.
Json parse_python_literal(std::string_view text);

}  // namespace neurun::cli
