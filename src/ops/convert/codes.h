// Small unsigned numbers, packed into uint8 or uint32 words along the last axis.
#pragma once

#include <cstdint>
#include <string_view>

#include "ops/context.h"

namespace neurun::core::ops {

/// Each group of codes is the digits of one number, lowest first. The numbers follow each other in
/// as few bits as the largest needs, lowest bit first. Each row starts a new word.
struct CodeGroups {
  std::int64_t radix = 2;
  std::int64_t size = 1;

  /// Of a group. Throws unless the radix is from 2 to 256, and an int64 holds radix^size.
  [[nodiscard]] int bits() const;
  [[nodiscard]] std::int64_t words_for(std::int64_t codes, DType word) const;
  void fields(auto&& f) const {
    f("radix", radix);
    f("size", size);
  }
};

/// (uint8 codes) -> words, which are uint8 unless the output is declared. A code that is not below
/// the radix is an error.
struct PackCodes {
  static constexpr std::string_view kName = "PackCodes";
  CodeGroups groups{};

  void fields(auto&& f) const { f("groups", groups); }
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

/// (words, count) -> so many uint8 codes for each row.
struct UnpackCodes {
  static constexpr std::string_view kName = "UnpackCodes";
  CodeGroups groups{};

  void fields(auto&& f) const { f("groups", groups); }
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

}  // namespace neurun::core::ops
