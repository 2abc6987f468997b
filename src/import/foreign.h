#pragma once

#include <cstddef>
#include <span>

namespace neurun::core {

/// Refuses bytes that are no model, saying what they seem to be instead.
[[noreturn]] void refuse_foreign_file(std::span<const std::byte> bytes);

}  // namespace neurun::core
