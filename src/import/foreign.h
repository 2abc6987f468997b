#pragma once

#include <cstddef>
#include <span>
#include <string_view>

namespace neurun::core {

/// Refuses bytes that are in none of `formats`, saying what they seem to be instead.
[[noreturn]] void refuse_foreign_file(std::span<const std::byte> bytes, std::string_view formats);

}  // namespace neurun::core
