// A bundle's tokenizer and chat settings, as the files that a Hugging Face folder has for them.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "import/litertlm/sections.h"

namespace neurun::core::litertlm {

std::vector<std::string> attached_names(std::span<const Section> sections);
std::optional<SharedBytes> read_attached(std::span<const Section> sections, std::string_view name);

}  // namespace neurun::core::litertlm
