#include "ops/cases.h"
#include "ops/nn/convolution.h"
#include "ops/nn/convolution_3d.h"
#include "ops/nn/matmul.h"
#include "ops/nn/transpose_conv.h"

namespace neurun::core::ops {

std::vector<Case> layer_cases() {
  const auto same = [](int stride_y, int stride_x) {
    return Window2D{{stride_y, 1, Padding::kSame}, {stride_x, 1, Padding::kSame}};
  };
  const auto along_x = [](WindowAxis x) { return Window2D{.x = x}; };
  const FullyConnected dense;
  // clang-format off
  return {
      {"valid, with bias and clamp", Conv2D{.clamp = {0, 30}},
       {"f32[1,3,3,1]", "f32[1,2,2,1] 1 2 3 4", "f32[1] -30"}, {"f32[1,2,2,1] 0 7 27 30"}},
      {"same never pads below zero", Conv2D{same(10, 10)},
       {"f32[1,17,18,1]", "f32[1,3,3,1] 1 0 0 0 0 0 0 0 0"}, {"f32[1,2,2,1] 0 10 180 190"}},
      {"unequal strides", Conv2D{same(1, 2)}, {"f32[1,2,4,1]", "f32[1,2,3,1] 1"},
       {"f32[1,2,2,1] 18 18 15 13"}},
      {"dilation and explicit padding", Conv2D{along_x({1, 2, Padding::kExplicit, 1, 2})},
       {"f32[1,1,3,1] 1 2 3", "f32[1,1,2,1] 1 10"}, {"f32[1,1,4,1] 20 31 2 3"}},
      {"groups and batches", Conv2D{}, {"f32[2,1,1,4]", "f32[2,1,1,2] 1 2 3 4", "-"},
       {"f32[2,1,1,2] 2 18 14 46"}},
      {"padding is the zero point", Conv2D{same(1, 1)},
       {"u8[1,1,2,1]{1,100} 101 103", "u8[1,1,3,1]{1,10} 11 12 13", "i32[1] 4"},
       {"u8[1,1,2,1]{1,7} 22 18"}},
      {"per channel, halves to even", Conv2D{},
       {"i8[1,1,2,1]{1,0} 5 7", "i8[2,1,1,1]{@0,0.5,100} 1 -1"},
       {"i8[1,1,2,2]{1,0} 2 -128 4 -128"}},
      {"sums, padded with a given zero point", Conv2D{same(1, 1)},
       {"u8[1,1,2,1]{1,0} 101 103", "u8[1,1,3,1]{1,10} 11 12 13", "i32[1] 4", "u8[] 100"},
       {"i32[1,1,2,1] 15 11"}},
      {"sums as floats", Conv2D{.clamp = Clamp::relu()},
       {"i8[1,1,2,1]{0.5,1} 5 7", "i8[2,1,1,1]{@0,0.5,2} 1 -1", "f32[2] 0.25 5"},
       {"f32[1,1,2,2] 1.25 1 1.75 0"}},
      {"sums with given scales", dense,
       {"u8[1,2]{1,0} 3 5", "i8[2,2]{1,0} 1 2 3 4", "i32[2] 1 2", "u8[] 1", "f32[2] 0.5 2"},
       {"f32[1,2] 5.5 48"}},
      {"exact integers", Conv2D{}, {"i32[1,1,1,2] 4097 1", "i32[1,1,1,2] 4097 2"},
       {"i32[1,1,1,1] 16785411"}},
      {"a zero point for floats", dense, {"f32[1,1]", "f32[1,1]", "-", "f32[]"}, {"f32[]"},
       "takes a zero point and scales"},
      {"scales for other channels", dense, {"u8[1,1]{1,0}", "u8[3,1]{1,0}", "-", "-", "f32[2]"},
       {"f32[]"}, "must have 3 elements"},
      {"no batches", Conv2D{}, {"f32[0,3,3,1]", "f32[2,2,2,1]"}, {"f32[0,2,2,2]"}},
      {"only padding", Conv2D{along_x({1, 1, Padding::kExplicit, 1, 0})},
       {"f32[1,1,0,1]", "f32[1,1,1,1]", "f32[1] 3"}, {"f32[1,1,1,1] 3"}},
      {"channels", Conv2D{}, {"f32[1,1,1,3]", "f32[2,1,1,2]"}, {"f32[]"},
       "do not fit 3 input channels"},
      {"outputs for each group", Conv2D{}, {"f32[1,1,1,4]", "f32[3,1,1,2]"}, {"f32[]"},
       "do not fit"},
      {"bias", Conv2D{}, {"f32[1,1,1,1]", "f32[2,1,1,1]", "f32[1]"}, {"f32[]"},
       "must have 2 elements"},
      {"stride", Conv2D{same(0, 1)}, {"f32[1,1,1,1]", "f32[1,1,1,1]"}, {"f32[]"}, "stride 0"},
      {"window", Conv2D{}, {"f32[1,1,1,1]", "f32[1,3,3,1]"}, {"f32[]"}, "does not fit"},
      {"no scale", Conv2D{}, {"i8[1,1,1,1]", "i8[1,1,1,1]{1,0}"}, {"i8[]{1,0}"},
       "quantized per tensor"},
      {"scales along the inputs", Conv2D{}, {"i8[1,1,1,2]{1,0}", "i8[1,1,1,2]{@3,1,2}"},
       {"i8[]{1,0}"}, "only axis 0"},

      {"3x1, stride 2, same", DepthwiseConv2D{same(2, 2)},
       {"f32[1,4,3,1]", "f32[1,3,1,1] 1 10 100"}, {"f32[1,2,2,1] 630 852 96 118"}},
      {"the shapes give the multiplier", DepthwiseConv2D{},
       {"f32[1,1,1,2] 1 10", "f32[1,1,1,4] 1 2 3 4"}, {"f32[1,1,1,4] 1 2 30 40"}},
      {"per channel", DepthwiseConv2D{},
       {"i8[1,1,1,2]{1,1} 3 5", "i8[1,1,1,2]{@3,1,0.25} 3", "i32[2] 1 4"},
       {"i8[1,1,1,2]{1,0} 7 4"}},
      {"channels", DepthwiseConv2D{}, {"f32[1,1,1,2]", "f32[1,1,1,3]"}, {"f32[]"}, "do not fit"},

      {"rows", dense, {"f32[1,2,2]", "f32[1,2] 1 10", "f32[1] 0.5"}, {"f32[2,1] 10.5 32.5"}},
      {"keep_dims", FullyConnected{true}, {"f16[1,2,5]", "f16[1,5] 1"}, {"f16[1,2,1] 10 35"}},
      {"8-bit sums wrap", dense, {"i8[1]{1,0} 1", "i8[1,1]{1,0} 1", "i32[1] 2147483647"},
       {"i8[1,1]{1,0} -128"}},
      {"16x8 sums do not", dense, {"i16[1]{1,0} 1", "i8[1,1]{1,0} 1", "i64[1] 4294967295"},
       {"i16[1,1]{1048576,0} 4096"}},
      {"quantized clamp", FullyConnected{.clamp = Clamp::relu6()},
       {"u8[2]{1,9} 0 99", "u8[1,1]{1,0} 1"}, {"u8[2,1]{0.5,10} 10 22"}},
      {"dequantized weights", dense, {"f32[2] 127 0.4", "i8[1,2]{0.5,0} 2 4"}, {"f32[1,1] 127.8"}},
      {"symmetric, by row", FullyConnected{.hybrid = InputQuantization::kSymmetric},
       {"f32[3,2] 127 0.4 -254 3.2 0 0", "i8[1,2]{0.5,0} 2 4"}, {"f32[3,1] 127 -246 0"}},
      {"asymmetric", FullyConnected{.hybrid = InputQuantization::kAsymmetric},
       {"f32[3] 200 -55 0.6", "i8[1,3]{1,0} 1"}, {"f32[1,1] 146"}},
      {"depth", dense, {"f32[5]", "f32[1,2]"}, {"f32[]"}, "do not fit"},
      {"float weights for integers", dense, {"i8[1]{1,0}", "f32[1,1]"}, {"i8[]{1,0}"},
       "quantized in 8 bits"},

      {"2x4, stride 2, same", TransposeConv2D{same(2, 2)},
       {"f32[1,1,2,1] 1 10", "f32[1,2,4,1] 1 2 3 4 5 6 7 8", "i32[4] 1 2 4 1"},
       {"f32[1,2,4,1] 2 13 24 30 6 57 68 70"}},
      {"no output shape", TransposeConv2D{along_x({2})},
       {"f32[1,1,2,1] 1 10", "f32[1,1,3,1] 1 2 3", "-", "f32[1] 1"}, {"f32[1,1,5,1] 2 3 14 21 31"}},
      {"outputs past the last tap", TransposeConv2D{along_x({2, 1, Padding::kExplicit, 0, -1})},
       {"f32[1,1,2,2]", "f32[1,1,1,2] 1 10"}, {"f32[1,1,4,1] 10 0 32 0"}},
      {"quantized", TransposeConv2D{}, {"u8[1,1,2,1]{1,5} 6 7", "i8[2,1,2,1]{@0,1,2} 1 2 3 4"},
       {"u8[1,1,3,2]{1,1} 2 7 5 21 5 17"}},
      {"negative extent", TransposeConv2D{}, {"f32[1,1,1,1]", "f32[1,1,1,1]", "i32[4] 1 -1 1 1"},
       {"f32[]"}, "out of range"},

      {"depth and channels", Conv3D{},
       {"f32[1,3,1,1,1] 1 2 3", "f32[2,1,1,1,2] 1 10 100 1000", "f32[2] 1 0"},
       {"f32[1,2,1,1,2] 202 2010 303 3020"}},
      {"depth and channels", TransposeConv3D{{.z = {2}}},
       {"f32[1,2,1,1,2] 1 2 3 4", "f32[2,1,1,1,2] 1 10 100 1000", "i32[5] 1 4 1 1 1"},
       {"f32[1,4,1,1,1] 21 2100 43 4300"}},

      {"plain", BatchMatMul{}, {"f32[2,3]", "f32[3,2]"}, {"f32[2,2] 10 13 28 40"}},
      {"both transposed", BatchMatMul{true, true}, {"f32[3,2]", "f32[2,3]"},
       {"f32[2,2] 10 28 13 40"}},
      {"both broadcast", BatchMatMul{}, {"f32[2,1,1,2] 1 2 3 4", "f32[2,2,1] 1 0 0 1"},
       {"f32[2,2,1,1] 1 2 3 4"}},
      {"no depth", BatchMatMul{}, {"f32[2,0]", "f32[0,1]"}, {"f32[2,1] 0 0"}},
      {"per column", BatchMatMul{}, {"i8[1,2]{1,1} 2 3", "i8[2,2]{@1,1,2} 1 2 3 4"},
       {"i8[1,2]{1,0} 7 20"}},
      {"int16 by int16", BatchMatMul{}, {"i16[1,4]{1,0} -32768", "i16[4,1]{1,0} -32768"},
       {"i16[1,1]{1048576,0} 4096"}},
      {"plain sums", BatchMatMul{}, {"i8[1,2] 100", "i8[2,1] 100"}, {"i32[1,1] 20000"}},
      {"hybrid rows are transposed first", BatchMatMul{true, false, InputQuantization::kSymmetric},
       {"f32[2,2] 127 -254 0.4 3.2", "i8[2,1]{1,0} 1 2"}, {"f32[2,1] 127 -246"}},
      {"depth", BatchMatMul{}, {"f32[2,3]", "f32[2,3]"}, {"f32[]"}, "cannot be multiplied"},
  };
  // clang-format on
}

}  // namespace neurun::core::ops
