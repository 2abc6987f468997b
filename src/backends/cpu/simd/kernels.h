// The vector loops of one instruction set. They know pointers and sizes, and nothing of graphs.
//
// Strides and offsets are in bytes. No loop touches memory outside its operands, unless it says
// so: a run that does not fill its last vector is finished by one that overlaps the one before.
// So, unless a loop says otherwise, it needs at least Kernels::lanes channels or columns.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "base/cpu_info.h"

namespace neurun::core::simd {

using Index = std::ptrdiff_t;

enum class Element : std::uint8_t { kFloat, kInt8, kUInt8 };

/// How a float result is stored. An 8-bit one is rounded half to even, and must be below 2^31 in
/// magnitude. Its zero point and bounds are those of uint8, and `flip` (0x80) makes int8 of that.
struct Finish {
  float min = 0;
  float max = 0;
  std::int16_t zero_point = 0;
  std::uint8_t lowest = 0;
  std::uint8_t highest = 0;
  std::uint8_t flip = 0;
};

// In screen.h.
struct Screening;
struct ScreenLoops;

/// The left side of a matrix product, read in place from an image. Row i starts at row_offsets[i],
/// or without those at i * row_stride. From there it is `run` elements at each of the segments.
struct GemmRows {
  const std::byte* data;
  Index count;
  Index row_stride = 0;
  const Index* row_offsets = nullptr;
  const Index* segments;
  Index segment_count;
  Index run;
  const Screening* screening = nullptr;  ///< For the products of ScreenLoops.
};

/// `width` columns of the right side, as [segment][run][vector][lane]. The last vector holds the
/// last `lanes` columns, so it may repeat some of the one before. A lone vector may be part full.
struct GemmPanel {
  const std::byte* weights;
  Index width;
  /// What will be read next, as large as this panel. It is fetched meanwhile. May be null.
  const std::byte* upcoming;
};

struct FloatGemm {
  GemmRows rows;
  GemmPanel panel;
  const float* bias;  ///< Null, or for at least `lanes` columns.
  std::byte* out;
  Index out_stride;
  const std::byte* addend = nullptr;  ///< May be `out`. Needs a full vector of columns.
  Index addend_stride = 0;
  Finish finish;
};

/// Exact in int32. The rows hold what IntegerGemmKernels::convert() makes, each run counted in
/// groups; the weights are int8, with a group of consecutive ones in each lane.
struct IntegerGemm {
  GemmRows rows;
  GemmPanel panel;
  const std::int32_t* bias;
  const std::int32_t* row_bias;  ///< May be null.
  const float* scales;           ///< Null stores the int32 sums.
  std::byte* out;
  Index out_stride;
  Finish finish;
  /// Null, or for each column what multiplies the row's bias.
  const std::int32_t* row_factors = nullptr;
  /// If set, it is added to the scaled sums, and they are stored as FloatGemm stores its own.
  const float* float_bias = nullptr;
  const std::byte* addend = nullptr;
  Index addend_stride = 0;
  /// Null, or with `float_bias` what multiplies the scales for each row.
  const float* row_scales = nullptr;
};

struct IntegerGemmKernels {
  Index group;         ///< Products that are summed at once: 2, 4 or 8.
  Index element_size;  ///< Of a converted element: 1, or 2 without dot-product instructions.
  bool is_signed;      ///< Whether converted elements are int8 rather than uint8.
  /// Any count. `flip` is 0x80 to change the signedness.
  void (*convert)(const std::byte* in, Index count, std::uint8_t flip, std::byte* out);
  /// `factor` times the sum of each row, whose run counts elements. Reads up to a vector past runs,
  /// and writes up to a vector past the sums.
  void (*sum_rows)(const GemmRows& rows, std::int32_t factor, std::int32_t* sums);
  void (*multiply)(const IntegerGemm& gemm);
};

/// Products of bfloat16 pairs, summed in float32. Null where the CPU has none.
struct BFloatKernels {
  /// Rounds any count of floats. The third argument is as in IntegerGemmKernels, and unused.
  void (*convert)(const std::byte* in, Index count, std::uint8_t flip, std::byte* out);
  /// A step along the rows, and a lane of the weights, is a pair.
  void (*multiply)(const FloatGemm& gemm);
};

/// For float products whose panels hold one kind of 16-bit floats.
struct HalfGemmKernels {
  static constexpr Index kMostRows = 4;

  /// So many vectors of floats. False if any has changed.
  bool (*narrow)(const std::byte* floats, Index vectors, std::byte* halves);
  /// Takes only the first kMostRows. If there are more, it leaves the panel's floats in `widened`.
  void (*multiply)(const FloatGemm& gemm, std::byte* widened);
};

struct Extremes {
  float low = 0;
  float high = 0;
  bool is_finite = true;
};

/// As ops::StepEncoding, for the extremes of the values that it is used on.
struct StepScale {
  float inverse;
  float zero_point;
  float lowest;
};

/// What int8 steps stand for. The scale is NaN if the floats were not all finite.
struct StepMeaning {
  float scale = 0;
  std::int32_t zero_point = 0;
};

/// Each row becomes (sums - zero point * weight_sums) * scale * scales + bias. At least `lanes` of
/// each array are read.
struct HybridSums {
  const std::byte* sums;
  Index sums_stride;
  Index rows;
  Index columns;
  /// One for each row.
  const StepMeaning* meanings;
  /// What IntegerGemmKernels::convert() added to the steps.
  std::int32_t offset;
  const std::int32_t* weight_sums;
  const float* scales;
  const float* bias;  ///< Null adds to what is in `out`.
  std::byte* out;
  Index out_stride;
};

/// Floats to int8 and sums back, for any count.
struct HybridLoops {
  void (*widen_extremes)(const float* values, Index count, Extremes& extremes);
  /// Writes at least `lanes` bytes.
  void (*quantize)(const float* values, Index count, const StepScale& scale, std::byte* out);
  void (*scale_sums)(const HybridSums& block, const Finish& finish);
};

/// `count` neighbouring outputs of a depthwise convolution, for all channels.
struct DepthwiseBlock {
  /// [rows][columns] input pixels, to each of which `offset` is added. Output i reads the columns
  /// from i * step on, as many as the kernel has taps.
  const std::byte* const* pixels;
  Index offset;
  Index rows;
  Index channels;
  /// [vector][rows][taps][lane]. For 8 bits they are whole numbers, which float32 sums exactly.
  const float* weights;
  /// For each vector, the bias. For 8 bits also a second bias that is added last, and the scale.
  const float* terms;
  std::byte* out;
  Index out_stride;
  Index count;
  Finish finish;
};

struct DepthwiseKernel {
  static constexpr std::array<Index, 4> kWidths{1, 4, 6, 8};
  Index taps;
  Index step;
  /// By width, which is at least the block's count.
  std::array<void (*)(const DepthwiseBlock&), kWidths.size()> run;
};

/// One row of an 8-bit depthwise convolution's outputs, from planes: input rows whose every element
/// holds the bytes of four rows, so that a dot product takes them all.
struct DotDepthwiseRow {
  /// Output i reads each plane's columns from i * step on. Up to kWidest - 1 more are computed.
  const std::byte* planes;
  const Index* plane_offsets;
  Index plane_count;
  Index column_stride;
  Index channels;
  const std::byte* weights;  ///< [vector][plane][tap][lane][4] of int8.
  const std::int32_t* biases;
  const float* scales;
  std::byte* out;
  Index out_stride;
  Index count;
  Finish finish;

  static constexpr Index kWidest = 8;
};

/// Null without dot-product instructions.
struct DotDepthwiseLoops {
  /// Makes `count` elements of a plane, each byte converted as IntegerGemmKernels::convert() does.
  void (*interleave)(const std::byte* const* rows, Index count, std::uint8_t flip, std::byte* out);
  /// [3 or 5 taps][a step of 1 or 2].
  std::array<std::array<void (*)(const DotDepthwiseRow&), 2>, 2> rows;
};

/// `count` outputs of a pool, each over rows x columns input pixels.
struct PoolWindow {
  const std::byte* first;
  Index rows;
  Index row_stride;
  Index columns;
  Index column_stride;
  Index channels;
  std::int32_t bias;  ///< Added to an 8-bit result before it is scaled.
  float scale;
  std::byte* out;
  Finish finish;
  Index count;
  Index step;  ///< From one output's window to the next's.
  Index out_stride;
};

/// Winograd's F(outputs, taps) along one axis.
struct WinogradAxis {
  Index outputs;
  Index taps;
  [[nodiscard]] constexpr Index points() const { return outputs + taps - 1; }
};

/// Tiles that are alike, and the bytes from one to the next: in the image, and among the points.
struct TileSeries {
  Index count;
  Index image_step;
  Index point_step;
};

/// From a pixel for each point, to `channels` elements for each point. 8-bit pixels are taken as
/// the uint8 of (stored ^ flip), and need twice `lanes` channels.
struct WinogradInput {
  const std::byte* const* pixels;
  Index channels;
  std::uint8_t flip;
  std::byte* out;
  Index point_stride;
};

/// One tile of a panel's outputs, from [point] x [vector][lane] products.
struct WinogradTile {
  const std::byte* products;
  Index point_stride;
  Index width;
  const std::byte* bias;  ///< Of the products' type.
  const float* scales;    ///< For 8 bits.
  std::byte* out;
  Index rows;
  Index row_stride;
  Index columns;
  Index column_stride;
  Finish finish;
};

/// For floats, or for 8 bits with int16 points and int32 products. Those wrap around, and yet the
/// result is exact within the bounds given here.
struct WinogradKernels {
  static constexpr Index kMostPoints = 64;

  WinogradAxis y;
  WinogradAxis x;
  /// From [tap][size] bytes of floats or int16 to [point][size]; `size` is whole vectors.
  void (*transform_weights)(const std::byte* in, Index size, std::byte* out);
  void (*transform_input)(const WinogradInput& first, const TileSeries& series);
  void (*transform_output)(const WinogradTile& first, const TileSeries& series);
  std::int32_t largest_weight = 0;
  std::int32_t largest_sum = 0;
  /// For floats: undoes transform_weights(), for `size` bytes of each point.
  void (*recover_weights)(const std::byte* in, Index point_stride, Index size,
                          std::byte* out) = nullptr;
};

/// Rows of an elementwise operand. With `repeats`, a row is one element that stands for all.
struct Operand {
  const std::byte* data = nullptr;
  Index stride = 0;
  bool repeats = false;
};

/// `out` may be `a` or `b`. Only `b` may repeat.
struct ElementwiseBlock {
  Operand a;
  Operand b;
  std::byte* out;
  Index out_stride;
  Index rows;
  Index columns;
};

/// As ops::Multiplier, with an exponent of at most kLargestExponent.
struct FixedMultiplier {
  static constexpr std::int32_t kLargestExponent = 14;
  std::int32_t mantissa = 0;
  std::int32_t exponent = 0;
};

/// The numbers of an elementwise operation. An 8-bit operand is read as (stored ^ flip) - zero.
struct ElementwiseParams {
  struct Side {
    float scale = 1;
    float zero = 0;
    std::uint8_t flip = 0;
    FixedMultiplier fixed{};  ///< For int16.
    bool is_subtracted = false;
  };
  Side a;
  Side b;
  float alpha = 0;
  Finish finish;
  const std::uint8_t* table = nullptr;  ///< As Kernels::prepare_table() leaves it.
  FixedMultiplier fixed{};              ///< Of an int16 result.
};

using ElementwiseLoop = void (*)(const ElementwiseBlock&, const ElementwiseParams&);

struct FloatUnaryLoops {
  ElementwiseLoop abs, ceil, clamp, elu, exp, floor, gelu, gelu_tanh, hard_swish, leaky_relu, log,
      logistic, neg, round, rsqrt, sqrt, square, swish, tanh;
  ElementwiseLoop acos, asin, atan, cos, erf, expm1, log1p, sign, sin, softplus;
  /// From and to float16.
  ElementwiseLoop widen, narrow;
};

/// The reversed ones compute b op a.
struct FloatBinaryLoops {
  ElementwiseLoop add, sub, reversed_sub, mul, div, reversed_div, maximum, minimum,
      squared_difference, prelu, pow, reversed_pow;
  ElementwiseLoop half_power;  ///< pow, where b is 0.5.
  ElementwiseLoop floor_div, reversed_floor_div, floor_mod, reversed_floor_mod;
};

struct QuantizedLoops {
  ElementwiseLoop add;       ///< a * a.scale + b * b.scale.
  ElementwiseLoop mul;       ///< a * b * a.scale.
  ElementwiseLoop quantize;  ///< Float a / a.scale, halves away from zero.
  ElementwiseLoop quantize_to_even;
  ElementwiseLoop dequantize;  ///< a * a.scale, as a float.
  ElementwiseLoop look_up;     ///< Any number of columns.
  /// By real value, in double precision. The output's scale is `alpha`.
  ElementwiseLoop maximum, minimum, squared_difference, prelu;
};

/// Without zero points, in the fixed point of ops::Binary. Finish::min and max bound the result.
struct Int16Loops {
  ElementwiseLoop add, mul, rescale;
  /// As in QuantizedLoops, with the zero point in a.zero.
  ElementwiseLoop quantize, quantize_to_even, dequantize;
};

/// Dense rows of any length, each reduced or normalised on its own.
struct RowBlock {
  const std::byte* in;
  std::byte* out;
  Index rows;
  Index columns;
};

/// For [rows][columns][inner] elements, the column of the first largest or smallest, or NaN. There
/// are at most 2^22 columns, and `inner` is 1 or at least `lanes`.
struct ArgBlock {
  RowBlock block;
  Index inner;
  bool largest;
  bool wide;  ///< Whether indexes are int64 rather than int32.
};

/// Each row is divided by its root mean square, after it has lost its mean if `centres`.
struct NormTerms {
  bool centres;
  float epsilon;
  /// For each column. Either may be null.
  const float* scales;
  const float* shifts;
};

/// Down the columns of dense rows of floats.
struct ColumnLoops {
  /// The output is two rows: the means, and the sums of the squared deviations from them.
  void (*moments)(const RowBlock& block);
  /// (x - centre) * scale + shift, with `terms` as those three rows. The output may be the input.
  void (*rescale)(const RowBlock& block, const float* terms, const Finish& finish);
};

struct RowLoops {
  void (*sum)(const RowBlock& block, float scale);
  void (*max)(const RowBlock& block);
  void (*min)(const RowBlock& block);
  /// For rows of at least `lanes` floats, which lie `stride` apart.
  void (*sum_of_squares)(const RowBlock& block, Index stride);
  /// Each row's (stored ^ flip) are summed, or their largest taken. That plus `bias` is scaled.
  void (*reduce_8_bit)(const RowBlock& block, bool takes_largest, std::uint8_t flip,
                       std::int32_t bias, float scale, const Finish& finish);
  /// The output may be the input.
  void (*normalize)(const RowBlock& block, const NormTerms& terms);
  /// With beta >= 0.
  void (*softmax)(const RowBlock& block, float beta);
  /// Each element weighs weights[largest - element], and the output's scale is `out_scale`.
  void (*softmax_8_bit)(const RowBlock& block, std::uint8_t flip, const std::int32_t* weights,
                        float out_scale, const Finish& finish);
  /// By Element.
  std::array<void (*)(const ArgBlock&), 3> arg_reduce;
};

/// What an integer LSTM cell does with its sums.
struct IntegerCell {
  std::array<FixedMultiplier, 4> input;
  std::array<FixedMultiplier, 4> recurrent;
  FixedMultiplier hidden;
  std::int32_t cell_bits;
  std::int32_t cell_clip;
  Finish finish;
};

/// One step of a plain cell. Sums are [gate][unit]. Every array has room for a vector more.
struct CellLoops {
  void (*lstm)(const float* sums, Index units, float cell_clip, float* cell, float* output);
  /// `cell` holds int16 values, and `output` is int8.
  void (*integer_lstm)(const IntegerCell& params, const std::int32_t* input_sums,
                       const std::int32_t* recurrent_sums, Index units, std::int32_t* cell,
                       std::byte* output);
  /// `resets_sum` is as in ops::Gru.
  void (*gru)(const float* fed, const float* recalled, Index units, bool resets_sum, float* state);
  /// The state times the reset gate.
  void (*gru_reset)(const float* fed, const float* recalled, Index units, const float* state,
                    float* out);
};

/// out = a + (b - a) * weight, without a fused multiply-add.
struct Blend {
  const float* a;
  const float* b;
  float weight;
  Index count;
  std::byte* out;
};

/// A coordinate c lies at the pixel (c + before) * factor + after, but not outside the bounds.
struct GridAxis {
  float before;
  float factor;
  float after;
  float lowest;
  float highest;
  float extent;
};

/// Bilinear samples of one dense image, with zeros around it.
struct GridPoints {
  const float* image;
  Index channels;
  const float* grid;  ///< x and y for each point.
  Index count;
  GridAxis x;
  GridAxis y;
  float* out;
};

struct ResizeLoops {
  /// For each of `pixels`, blends two pixels of `row` into the next of `out`. Both have room for a
  /// vector past their end.
  void (*blend_pixels)(const float* row, const Index* lows, const Index* highs,
                       const float* weights, Index pixels, Index channels, float* out);
  void (*blend_rows)(const Blend& blend);
  void (*blend_rows_8_bit)(const Blend& blend, float scale, const Finish& finish);
  void (*sample_grid)(const GridPoints& points);
};

/// Fourier transforms of half as many real signals as a vector has floats, one in each lane. They
/// are computed in double precision, since a spectrum's weakest bins are what its logarithm shows.
struct FourierBlock {
  static constexpr Index kLargestFactor = 13;

  const float* samples;  ///< [2 * half][lane].
  const float* window;   ///< A factor for each sample. May be null.
  Index half;            ///< None of its prime factors is above kLargestFactor.
  const double*
      roots;  ///< The real and imaginary part of exp(-pi i k / half), for k below 2 * half.
  /// Each index below `half` with its digits reversed. Their bases are those factors, ascending.
  const std::int32_t* reversed;
  double* work;  ///< As many as the samples.
  float* bins;   ///< [half + 1][real, imaginary][lane]. May be `samples`.
};

struct AttentionLoops;
struct BlockLoops;
// In exact.h.
struct ExactLoops;
struct CastLoops;
struct ChoiceLoops;
struct FoldLoops;

struct Kernels {
  /// The features that these loops use. Kernels with the same ones pack weights alike.
  Isa isa;
  Index lanes;  ///< Floats in a vector.
  /// Vectors in a panel. The last may have up to `most_panel_vectors`.
  Index panel_vectors;
  Index float_panel_vectors;
  Index most_panel_vectors;

  void (*gemm)(const FloatGemm& gemm);
  /// For fewer columns than lanes and runs of at least a vector. The weights are [column][segment]
  /// and then whole vectors, of which the last ends with the run and is zero where it overlaps.
  void (*narrow_gemm)(const FloatGemm& gemm);
  HalfGemmKernels float16_weights;
  HalfGemmKernels bfloat16_weights;
  IntegerGemmKernels integer;
  /// A quicker form of those for most inputs. Null unless the CPU has AVX2 and no dot products.
  const ScreenLoops* screen;
  /// Always with 2-byte elements, which may be any int16.
  IntegerGemmKernels pairs;
  /// As pairs.multiply, but the weights are int16 too. It takes no biases and stores the sums.
  void (*multiply_shorts)(const IntegerGemm& gemm);
  /// How many of `integer`'s products take as long as one of those.
  Index cost_of_shorts;
  BFloatKernels bfloat;
  HybridLoops hybrid;
  const BlockLoops* blocks;

  /// By Element. The longest come first. The last has one tap, and so fits any window.
  std::array<std::array<DepthwiseKernel, 6>, 3> depthwise;
  /// By Element, and then for int16 without a zero point.
  std::array<void (*)(const PoolWindow&), 4> sum_pool;
  std::array<void (*)(const PoolWindow&), 4> max_pool;
  DotDepthwiseLoops dot_depthwise;
  std::array<WinogradKernels, 7> winograd;
  /// For images of one column, where a transform along one axis leaves room for more points.
  std::array<WinogradKernels, 6> line_winograd;
  std::array<WinogradKernels, 2> integer_winograd;

  FloatUnaryLoops unary;
  FloatBinaryLoops binary;
  QuantizedLoops quantized;
  Int16Loops int16;
  const ExactLoops* exact;
  const CastLoops* cast;
  const ChoiceLoops* choice;
  const FoldLoops* fold;
  /// Rewrites a table of 256 bytes, followed by as much room, for QuantizedLoops::look_up.
  void (*prepare_table)(std::uint8_t* table);
  RowLoops row;
  ColumnLoops column;
  ResizeLoops resize;
  CellLoops cell;
  const AttentionLoops* attention;
  void (*fourier)(const FourierBlock& block);

  /// out[c][r] = in[r][c], for any number of 4-byte elements.
  void (*transpose)(const std::byte* in, Index in_stride, Index rows, Index columns, std::byte* out,
                    Index out_stride);
  /// The same for elements of 1, 2 and 8 bytes.
  decltype(transpose) transpose_bytes, transpose_shorts, transpose_longs;
};

/// The best loops of each vector width, widest first, from features that this CPU has.
std::vector<Kernels> kernels_for(Isa isa, bool allows_bfloat);

/// Whether this CPU takes twice as long over a 512-bit vector as over a 256-bit one.
bool splits_wide_vectors();

}  // namespace neurun::core::simd
