#pragma once

#include <cstddef>
#include <span>
#include <string_view>

#include "base/storage.h"

namespace neurun::core {

/// Refuses bytes that are in none of `formats`, saying what they seem to be instead.
[[noreturn]] void refuse_foreign_file(const SharedBytes& bytes, std::string_view formats);

}  // namespace neurun::core
