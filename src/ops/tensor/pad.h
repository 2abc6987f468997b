#pragma once

#include <cstdint>
#include <string_view>

#include "ops/context.h"

namespace neurun::core::ops {

enum class PadMode : std::uint8_t {
  kConstant,
  kReflect,    ///< Mirrors without repeating the edge.
  kSymmetric,  ///< Mirrors, edge included.
};
std::string_view to_string(PadMode mode);

/// (input, amounts [rank,2], value). The value is one stored element; omitted, it is the output's
/// zero point. The input's elements are copied as they are stored.
struct Pad {
  static constexpr std::string_view kName = "Pad";
  PadMode mode = PadMode::kConstant;

  void fields(auto&& f) const { f("mode", mode); }
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

}  // namespace neurun::core::ops
