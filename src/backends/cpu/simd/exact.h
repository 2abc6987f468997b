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

/// From [rows][depth] and [depth][columns] to [rows][columns]. Only the left side has strides.
struct WrappingProduct {
  const std::byte* left;
  Index row_stride;
  Index depth_stride;
  const std::byte* right;
  std::byte* out;
  Index rows;
  Index depth;
  Index columns;
};

struct ExactLoops {
  std::array<IntegerLoops, kIntegerNumbers> integers;
  ElementwiseLoop logical_not;
  LoopPair logical_and, logical_or;
  /// For integers of 4 and of 8 bytes.
  std::array<void (*)(const WrappingProduct&), 2> multiply;
};

struct ChoiceLoops {
  std::array<CompareLoops, kNumbers> compare;
  CompareLoops compare_halves;
  /// For elements of 1, 2, 4 and 8 bytes. The condition is the first operand.
  std::array<ChoiceLoop, 4> select;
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

/// One output pixel: rows x columns pixels, each channel times its own weight. Steps count floats.
struct Correlation {
  const float* in;
  const float* weights;
  const float* bias;  ///< May be null.
  float* out;
  Index channels;
  Index rows;
  Index columns;
  Index row_step;
  Index column_step;
  Index weight_row_step;
  Finish finish;
};

/// Where a pixel's channel beats the best so far, it becomes that, and `place` becomes its place.
/// The first NaN beats all.
struct Contest {
  const float* pixel;
  Index channels;
  std::int32_t place;
  float* best;
  std::int32_t* places;
};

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
  /// For rows of at least 16 floats, with beta >= 0. The output may be the input.
  void (*log_softmax)(const RowBlock& block, float beta);
  void (*correlate)(const Correlation& sum);
  void (*compete)(const Contest& contest);
};

/// Float32 loops that read float16. They need Kernels::lanes columns.
struct HalfLoops {
  /// These round their results to float16. The rare ones are null, and binary ones do not clamp. A
  /// `b` that is absent stands for `alpha`.
  FloatUnaryLoops unary;
  FloatBinaryLoops binary;
  /// To float32 totals. The width, or with a stride of 1 the length, is at least 16.
  FoldLoop sum, max, min;
  /// To float16, for rows of 16 to kLongestSoftmax elements, with beta > 0.
  void (*softmax)(const RowBlock& block, float beta);

  static constexpr Index kLongestSoftmax = 4096;
};

struct CastLoops {
  /// [from][to]. Floats truncate and saturate, and integers wrap around.
  std::array<std::array<ElementwiseLoop, kNumbers>, kNumbers> between;
  /// For integers of 8 and 16 bits, by number, with a float `b`: (a - alpha) * b.
  std::array<ElementwiseLoop, 4> scale_up;
  /// The way back: a / b, rounded half to even, plus the whole number `alpha`, is cast.
  std::array<ElementwiseLoop, 4> scale_down;
  /// For at least Kernels::lanes floats: a * a.scale + alpha, clamped.
  ElementwiseLoop scale_and_shift;
  const HalfLoops* halves;
};

}  // namespace neurun::core::simd
