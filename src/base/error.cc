#include "base/error.h"

#include <fmt/format.h>

namespace neurun::core {

void throw_formatted(ErrorCode code, fmt::string_view format, fmt::format_args args) {
  throw Error(code, fmt::vformat(format, args));
}

std::string quote(std::string_view text) { return fmt::format("{:?}", text); }

}  // namespace neurun::core
