// What small text models make their features with.
#pragma once

#include <cstdint>
#include <string_view>

#include "ops/context.h"

namespace neurun::core::ops {

enum class LshKind : std::uint8_t {
  kBits,           ///< [H*B]: every bit on its own.
  kBuckets,        ///< [H]: a function's bits as one number, the first bit highest.
  kOffsetBuckets,  ///< [H]: the same, plus 2^B times the function's number.
};
std::string_view to_string(LshKind kind);

/// (seeds [H,B], input [N,...], weights [N]) -> int32. Each of H functions has B <= 32 bits. A bit
/// is set if the weighted sum over the input's rows of a signed FarmHash fingerprint, of the
/// float32 seed followed by the row's bytes, is positive. The weights are optional.
struct LshProjection {
  static constexpr std::string_view kName = "LshProjection";
  LshKind kind = LshKind::kBits;

  void fields(auto&& f) const { f("kind", kind); }
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

/// (text) -> strings [K]: every run of `words` words of the first string, with up to `max_skip`
/// words left out between two, joined by spaces. A run comes after those that extend it. A text of
/// fewer words gives none. Stateful, because Resources owns the new strings.
struct SkipGram {
  static constexpr std::string_view kName = "SkipGram";
  static constexpr bool kStateful = true;
  static constexpr std::int32_t kMaxWords = 64;
  static constexpr std::int64_t kMaxBytes = std::int64_t{1} << 26;  ///< Of all runs, shorter too.
  std::int32_t words = 1;
  std::int32_t max_skip = 0;
  bool shorter_too = false;

  void fields(auto&& f) const {
    f("words", words);
    f("max_skip", max_skip);
    f("shorter_too", shorter_too);
  }
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

}  // namespace neurun::core::ops
