#include "ops/cases.h"
#include "ops/nn/block_weights.h"

namespace neurun::core::ops {

std::vector<Case> block_cases() {
  using enum InputQuantization;
  const BlockFormat nibbles{.bits = 4, .depth = 3, .block = 2};
  const BlockFormat bytes{.bits = 8, .is_signed = true, .depth = 4, .block = 2};
  // The codes 9 10 0 and 15 8 7, each row padded with a 15.
  constexpr std::string_view kCodes = "u8[2,2] 169 240 143 247";
  constexpr std::string_view kScales = "f32[2,2] 1 0.5 2 4";
  // clang-format off
  return {
      {"offset codes and a short last block", BlockDecode{nibbles}, {kCodes, kScales},
       {"f32[2,3] 1 2 -4 14 0 -4"}},
      {"zero points", BlockDecode{nibbles}, {kCodes, kScales, "u8[2,2] 9 2 0 7"},
       {"f32[2,3] 0 1 -1 30 16 0"}},
      {"signed pairs of bits", BlockDecode{{2, true, 4, 4}},
       {"u8[1,1] 228", "f16[1,1] 2", "f32[1,1] 0.5"}, {"f32[1,4] -1 1 -5 -3"}},
      {"with bias and clamp", BlockMatMul{.format = nibbles, .clamp = Clamp::relu()},
       {"f32[2,1,3] 1 10 100 1 1 0", kCodes, kScales, "-", "f32[2] 400 1"},
       {"f32[2,1,2] 21 0 403 15"}},
      {"the input is rounded by row", BlockMatMul{bytes, kSymmetric},
       {"f32[4] 254 3 0.9921875 0.5", "u8[1,4] 1 255 128 2", "f32[1,2] 1 1"}, {"f32[1] 250"}},
      {"or by block", BlockMatMul{bytes, kSymmetric, true},
       {"f32[4] 254 3 0.9921875 0.5", "u8[1,4] 1 255 128 2", "f32[1,2] 1 1"}, {"f32[1] 124"}},
      {"but then symmetrically", BlockMatMul{bytes, kAsymmetric, true},
       {"f32[4]", "u8[1,4]", "f32[1,2]"}, {"f32[1]"}, "only symmetric"},
      {"too few bytes", BlockMatMul{bytes}, {"f32[4]", "u8[1,3]", "f32[1,2]"}, {"f32[1]"},
       "3 bytes cannot hold 4 codes"},
      {"another depth", BlockMatMul{nibbles}, {"f32[4]", kCodes, kScales}, {"f32[2]"},
       "rows of 3 weights do not fit"},
      {"rows from either end", BlockGather{nibbles, true}, {"i32[1,2] -1 0", kCodes, kScales},
       {"f32[1,2,3] 14 0 -4 1 2 -4"}},
      {"no such row", BlockGather{nibbles}, {"i32[] -1", kCodes, kScales}, {"f32[3]"},
       "out of range"},
  };
  // clang-format on
}

}  // namespace neurun::core::ops
