// Loops over integers and bools, casts, comparisons and reductions. They take any count.
#pragma once

#include "backends/cpu/simd/kernels.h"

namespace neurun::core::simd {

/// Tables by number are for int8, uint8, int16, uint16, int32, uint32, int64, bool, float and
/// double. A bool is any byte.
inline constexpr std::size_t kIntegerNumbers = 7;
inline constexpr std::size_t kNumbers = 10;

/// A loop, and the one that computes b op a.
struct LoopPair {
  ElementwiseLoop forward;
  ElementwiseLoop reversed;
};

/// Results wrap around.
struct IntegerLoops {
  ElementwiseLoop abs, neg, sign, square;
  ElementwiseLoop clamp;  ///< The table holds the two bounds.
  LoopPair add, sub, mul, maximum, minimum, squared_difference, bit_and, bit_or, bit_xor;
  /// To the left, a count outside the width gives zero. To the right it is clamped.
  LoopPair left_shift, right_shift;
  /// Dividing by zero gives zero.
  LoopPair div, floor_div, floor_mod, trunc_mod;
};

/// Each operand is dense, or with a stride of 0 repeats one element.
struct ChoiceRun {
  std::array<const std::byte*, 3> operands;
  std::array<Index, 3> strides;
  Index count;
  std::byte* out;
};
using ChoiceLoop = void (*)(const ChoiceRun&);

struct CompareLoops {
  ChoiceLoop equal, not_equal, less, less_equal;
};

struct ExactLoops {
  std::array<IntegerLoops, kIntegerNumbers> integers;
  ElementwiseLoop logical_not;
  LoopPair logical_and, logical_or;
};

struct ChoiceLoops {
  std::array<CompareLoops, kNumbers> compare;
  /// For elements of 1, 2, 4 and 8 bytes. The condition is the first operand.
  std::array<ChoiceLoop, 4> select;
};

struct CastLoops {
  /// [from][to]. Floats truncate and saturate, and integers wrap around.
  std::array<std::array<ElementwiseLoop, kNumbers>, kNumbers> between;
};

/// From [count][length][stride] elements to [count][stride] totals, in the first `width` columns.
struct FoldBlock {
  /// Any narrower block is as wide as its stride. A total then does not depend on the width.
  static constexpr Index kLeastPart = 256;

  const std::byte* in;
  std::byte* out;
  Index count;
  Index length;
  Index stride;
  Index width;
};
using FoldLoop = void (*)(const FoldBlock&);

struct FoldLoops {
  /// For floats, uint8 and the signed integers. NaN wins a maximum and a minimum.
  struct Kinds {
    FoldLoop sum;  ///< Bytes add up in int32, and wider integers in int64.
    FoldLoop product;
    FoldLoop max;
    FoldLoop min;
    void (*arg)(const ArgBlock&);  ///< For any `inner`.
  };
  std::array<Kinds, kNumbers> by_number;
};

}  // namespace neurun::core::simd
