#include <gtest/gtest.h>

#include "cpu/differential.h"
#include "ops/math/binary.h"
#include "ops/math/reduce.h"
#include "ops/math/unary.h"
#include "ops/nn/matmul.h"
#include "ops/nn/resize.h"
#include "ops/nn/softmax.h"
#include "ops/nn/transpose_conv.h"

namespace neurun::test {
namespace {

using namespace core;  // NOLINT(google-build-using-namespace)

ValueId small_image(RandomGraph& g, int channels) {
  return g.any_input({g.one_of({1, 1, 1, 2, 3}), g.between(1, 13), g.between(1, 21), channels});
}

TEST(CpuLayers, Convolution) {
  check_against_reference({120, {"conv 3x3", "narrow conv"}}, [](RandomGraph& g) {
    const int groups = g.chance(15) ? g.between(2, 3) : 1;
    const ValueId x = small_image(g, groups * g.between(1, g.chance(50) ? 4 : 20));
    const int height = g.between(1, 4);
    const int width = g.between(1, 5);
    return std::vector{g.conv(x, groups * (g.channels() / groups + 1) - (groups == 1 ? 1 : 0),
                              height, width, g.window(x, height, width), groups)};
  });
}

TEST(CpuLayers, PointwiseConvolution) {
  check_against_reference({40}, [](RandomGraph& g) {
    const ValueId x = small_image(g, g.channels());
    return std::vector{g.conv(x, g.channels(), 1, 1, RandomGraph::same(g.between(1, 2)))};
  });
}

TEST(CpuLayers, ConvolutionOfALongSignal) {
  check_against_reference({10}, [](RandomGraph& g) {
    const ValueId x = g.any_input({g.between(1, 2), 1, g.between(500, 3000), g.between(1, 3)});
    const int taps = g.between(2, 60);
    ops::Window2D window = g.window(x, 1, taps);
    window.y = {};
    return std::vector{g.conv(x, g.between(1, 10), 1, taps, window)};
  });
}

TEST(CpuLayers, Winograd) {
  const Differential test{20,
                          {"F(4x4,3x3)", "F(2x2,3x3)", "F(2x2,5x5)", "F(1x2,1x7)", "F(4x1,3x1)"}};
  int turn = 0;
  check_against_reference(test, [&](RandomGraph& g) {
    constexpr std::array<std::array<int, 3>, 7> kWindows{
        {{3, 3, 19}, {3, 3, 7}, {5, 5, 11}, {1, 7, 13}, {7, 1, 13}, {1, 3, 15}, {3, 1, 15}}};
    const auto [height, width, side] = kWindows.at(turn++ / 3 % kWindows.size());
    const ValueId x = g.any_input(
        {g.chance(85) ? 1 : 2, side + g.between(0, 2), side + g.between(0, 2), g.between(40, 70)});
    const ValueId y = g.conv(x, g.between(40, 70), height, width,
                             g.chance(70) ? RandomGraph::same() : ops::Window2D{});
    return std::vector{g.chance(30) ? g.activation(y) : y};
  });
}

TEST(CpuLayers, WinogradOnLines) {
  const Differential test{36,
                          {"F(5x1,2x1)", "F(6x1,3x1)", "F(6x1,5x1)", "F(4x1,7x1)", "F(4x1,9x1)",
                           "F(5x1,11x1)", "F(4x1,15x1)", "leaky_relu > winograd"},
                          {DType::kFloat32}};
  int turn = 0;
  check_against_reference(test, [&](RandomGraph& g) {
    constexpr std::array kTaps{2, 3, 5, 7, 9, 11, 13, 15, 21};
    const int taps = kTaps.at(turn++ % kTaps.size());
    const bool is_long = turn % 10 == 2;
    const int length = is_long ? 5000 : g.between(400, 600);
    const int padding = g.chance(70) ? taps / 2 : 0;
    const int dilation = g.one_of({1, 1, 2, 3, 5});
    const ops::WindowAxis axis{.dilation = dilation,
                               .before = padding * dilation,
                               .after = g.between(0, padding) * dilation};
    const bool is_row = is_long || g.chance(75);
    const int batches = g.chance(85) ? 1 : 2;
    ValueId x = g.any_input({batches, is_row ? 1 : length, is_row ? length : 1, g.between(50, 70)});
    if (is_long) x = g.add(ops::Unary{.kind = ops::UnaryKind::kLeakyRelu, .alpha = 0.1F}, {x});
    const int outputs = g.between(50, 70);
    const ValueId y = is_row ? g.conv(x, outputs, 1, taps, {.x = axis})
                             : g.conv(x, outputs, taps, 1, {.y = axis});
    return std::vector{g.chance(30) ? g.binary(ops::BinaryKind::kAdd, y, g.input(g.type(y))) : y};
  });
}

TEST(CpuLayers, FewOutputsOfLongWindows) {
  check_against_reference({30, {"narrow conv"}, {DType::kFloat32}}, [](RandomGraph& g) {
    const ValueId x = g.any_input({1, g.between(1, 4), g.between(40, 60), g.between(1, 12)});
    const int height = g.between(1, 3);
    const int width = g.between(15, 39);
    return std::vector{g.conv(x, g.between(1, 8), height, width, g.window(x, height, width))};
  });
}

/// Rows of more tiles than a batch holds, so that batches start and end inside a row.
TEST(CpuLayers, WinogradOnWideImages) {
  check_against_reference({6, {"F(4x4,3x3)"}, {DType::kFloat32, DType::kInt8}}, [](RandomGraph& g) {
    const int channels = g.dtype() == DType::kFloat32 ? 32 : 64;
    const ValueId x = g.any_input({1, g.between(10, 13), g.between(201, 260), channels});
    return std::vector{g.conv(x, 32, 3, 3, g.chance(50) ? RandomGraph::same() : ops::Window2D{})};
  });
}

/// Weights of one sign at full size, so that the sums come near what the transform can hold or pass
/// it.
TEST(CpuLayers, IntegerWinogradNeverWraps) {
  check_against_reference({6, {"F(4x4,3x3)"}, {DType::kInt8, DType::kUInt8}}, [](RandomGraph& g) {
    const int channels = 2 * g.between(40, 130);
    const int side = g.between(16, 18);
    const ValueId x = g.any_input({1, side, side, channels});
    const TensorType stored{g.dtype(),
                            {32, 3, 3, channels},
                            {1e-5F, g.dtype() == DType::kInt8 ? 0 : g.one_of({0, 128})}};
    std::vector<double> weights(stored.shape.elements());
    for (double& weight : weights) weight = g.between(100, 255) * 1e-5;
    TensorType out = g.encoding();
    out.quant.scale = 0.1F;
    return std::vector{
        g.add(ops::Conv2D{RandomGraph::same()}, {x, g.constant(stored, weights)}, out)};
  });
}

TEST(CpuLayers, DepthwiseOfLines) {
  check_against_reference({16, {"depthwise 1x7"}}, [](RandomGraph& g) {
    const ValueId x = g.any_input({1, 1, g.between(40, 150), g.between(100, 300)});
    const int width = g.one_of({3, 6, 7, 7, 9, 10, 14, 15, 31});
    return std::vector{g.depthwise(x, 1, width, g.window(x, 1, width))};
  });
}

TEST(CpuLayers, DepthwiseOfManyChannels) {
  check_against_reference({40, {}, {DType::kInt8, DType::kUInt8}}, [](RandomGraph& g) {
    const ValueId x =
        g.any_input({g.between(1, 2), g.between(1, 20), g.between(1, 20), g.between(16, 80)});
    const int height = g.one_of({3, 3, 5, 5, 2, 4, 9});
    const int width = g.one_of({3, 5});
    return std::vector{g.depthwise(x, height, width, g.window(x, height, width))};
  });
}

TEST(CpuLayers, Depthwise) {
  check_against_reference({120, {"depthwise 5x5", "channels"}}, [](RandomGraph& g) {
    const int multiplier = g.chance(15) ? g.between(2, g.one_of({3, 20})) : 1;
    const ValueId x = small_image(g, g.channels());
    const int height = g.between(1, 5);
    const int width = g.one_of({3, 3, 5, 5, 1, 2, 7});
    return std::vector{g.depthwise(x, height, width, g.window(x, height, width), multiplier)};
  });
}

TEST(CpuLayers, FullyConnected) {
  check_against_reference({50}, [](RandomGraph& g) {
    Shape shape = g.any_shape();
    if (g.chance(20)) shape = {g.between(1, 3), g.between(200, 1100)};
    return std::vector{g.dense(g.any_input(shape), g.channels())};
  });
}

TEST(CpuLayers, FullyConnectedWithComputedWeights) {
  check_against_reference({30, {"matmul"}, {DType::kFloat32}}, [](RandomGraph& g) {
    const int depth = g.channels();
    const int outputs = g.channels();
    return std::vector{
        g.add(ops::FullyConnected{g.chance(50), g.clamp()},
              {g.any_input({g.between(1, 2), g.between(1, 4), depth}),
               g.any_input({outputs, depth}), g.chance(70) ? g.any_input({outputs}) : kOmitted})};
  });
}

TEST(CpuLayers, HybridAndInt16) {
  check_against_reference(
      {110,
       {"hybrid conv 1x1", "int16 conv", "steps > depthwise", "int16 depthwise"},
       {DType::kInt8}},
      [](RandomGraph& g) {
        const bool is_hybrid = g.chance(50);
        const auto wide = [&](const Shape& shape) {
          return is_hybrid ? floats(shape) : TensorType{DType::kInt16, shape, {1e-4F}};
        };
        const ops::InputQuantization hybrid =
            g.one_of({ops::InputQuantization::kSymmetric, ops::InputQuantization::kAsymmetric});
        const int channels = g.chance(15) ? g.between(300, 700) : g.channels();
        const bool is_depthwise = g.chance(30);
        const int outputs = is_depthwise ? channels * g.one_of({1, 1, 2}) : g.channels();
        const ValueId x =
            g.input(wide({g.between(1, 2), g.between(1, 7), g.between(1, 7), channels}));
        const ValueId bias = g.any_constant(
            {is_hybrid ? DType::kFloat32 : DType::kInt64, {outputs}}, is_hybrid ? 1 : 1e6);
        if (is_depthwise) {
          return std::vector{g.add(ops::DepthwiseConv2D{g.window(x, 3, 3), g.clamp(), hybrid},
                                   {x, g.weights({1, 3, 3, outputs}, 3), bias}, wide({}))};
        }
        if (g.chance(50)) {
          return std::vector{g.add(ops::FullyConnected{true, g.clamp(), hybrid},
                                   {x, g.weights({outputs, channels}, 0), bias}, wide({}))};
        }
        const int side = g.between(1, 3);
        return std::vector{g.add(ops::Conv2D{g.window(x, side, side), g.clamp(), hybrid},
                                 {x, g.weights({outputs, side, side, channels}, 0), bias},
                                 wide({}))};
      });
}

TEST(CpuLayers, HybridWithResidual) {
  check_against_reference({20, {"hybrid conv 1x1+add"}, {DType::kInt8}}, [](RandomGraph& g) {
    const int rows = g.between(1, 40);
    const int depth = g.channels();
    const int outputs = g.between(16, 150);
    const ValueId x = g.input(floats({rows, depth}));
    const ValueId residual = g.input(floats({rows, outputs}));
    const ValueId product = g.add(
        ops::FullyConnected{true, {}, ops::InputQuantization::kAsymmetric},
        {x, g.weights({outputs, depth}, 0), g.any_constant(floats({outputs}), 1)}, floats({}));
    return std::vector{g.add(ops::Binary{ops::BinaryKind::kAdd, g.clamp()}, {product, residual})};
  });
}

TEST(CpuLayers, TransposedConvolution) {
  check_against_reference({50}, [](RandomGraph& g) {
    const ValueId x = small_image(g, g.between(1, 12));
    const Shape taps{g.between(1, 12), g.between(2, 5), g.between(2, 5), g.shape(x)[3]};
    const auto axis = [&](std::int64_t most) {
      return ops::WindowAxis{.stride = g.between(1, most),
                             .padding = g.one_of({ops::Padding::kSame, ops::Padding::kExplicit})};
    };
    const std::vector<ValueId> in = g.weighted(x, taps, 0);
    return std::vector{g.add(ops::TransposeConv2D{{axis(taps[1]), axis(taps[2])}, g.clamp()},
                             {x, in[1], kOmitted, in[2]}, g.encoding())};
  });
}

TEST(CpuLayers, TransposedConvolutionInGroups) {
  check_against_reference({30, {"depthwise", "conv"}}, [](RandomGraph& g) {
    const int groups = g.between(2, 9);
    const int depth = g.one_of({1, 1, 3});
    const ValueId x = small_image(g, groups * depth);
    const Shape taps{std::int64_t{groups} * g.between(1, 2), g.between(1, 3), g.between(2, 5),
                     depth};
    const auto axis = [&](std::int64_t most) {
      const int stride = g.between(1, most);
      return ops::WindowAxis{.stride = stride, .dilation = stride == 1 ? g.between(1, 3) : 1};
    };
    const std::vector<ValueId> in = g.weighted(x, taps, 0);
    return std::vector{g.add(ops::TransposeConv2D{{axis(taps[1]), axis(taps[2])}, g.clamp()},
                             {x, in[1], kOmitted, in[2]}, g.encoding())};
  });
}

/// As in an inverse short-time Fourier transform.
TEST(CpuLayers, TransposedConvolutionWithALongStride) {
  check_against_reference({4, {}, {DType::kFloat32}}, [](RandomGraph& g) {
    const ValueId x = g.any_input({1, 1, g.between(2, 9), 10});
    const std::vector<ValueId> in = g.weighted(x, {1, 1, g.one_of({400, 512}), 10}, 0);
    return std::vector{g.add(ops::TransposeConv2D{{.x = {.stride = 128}}}, {x, in[1]})};
  });
}

TEST(CpuLayers, ProductWithAConstant) {
  check_against_reference({20, {"conv 1x1"}}, [](RandomGraph& g) {
    const bool transposed = g.chance(50);
    const int depth = g.channels();
    const ValueId a = g.any_input({2, g.between(1, 9), depth});
    const ValueId b =
        transposed ? g.weights({g.channels(), depth}, 0) : g.weights({1, depth, g.channels()}, 2);
    return std::vector{g.add(ops::BatchMatMul{false, transposed}, {a, b}, g.encoding())};
  });
}

TEST(CpuLayers, RowsTimesAStackOfConstants) {
  check_against_reference({20, {"conv 1x1"}}, [](RandomGraph& g) {
    const int matrices = g.between(1, 5);
    const int depth = g.channels();
    const bool is_wide = g.dtype() == DType::kInt8 && g.chance(50);
    const TensorType rows = is_wide ? TensorType{DType::kInt16, {matrices, 1, depth}, {1e-4F}}
                                    : g.encoding({matrices, 1, depth});
    const bool transposed = g.chance(50);
    const ValueId b = transposed ? g.weights({matrices, g.channels(), depth}, 1)
                                 : g.weights({matrices, depth, g.channels()}, 2);
    return std::vector{g.add(ops::BatchMatMul{false, transposed}, {g.input(rows), b})};
  });
}

TEST(CpuLayers, Int16MatMul) {
  check_against_reference({30, {"matmul"}, {DType::kInt8}}, [](RandomGraph& g) {
    const int depth = g.chance(25) ? g.between(500, 1100) : g.channels();
    const int matrices = g.between(1, 3);
    const bool transposed = g.chance(50);
    const TensorType right{
        DType::kInt16,
        transposed ? Shape{matrices, g.channels(), depth} : Shape{matrices, depth, g.channels()},
        {1e-5F}};
    const ValueId left = g.input({DType::kInt16, {matrices, g.between(1, 9), depth}, {1e-5F}});
    return std::vector{g.add(ops::BatchMatMul{false, transposed},
                             {left, g.chance(50) ? g.input(right) : g.any_constant(right, 0.4)},
                             TensorType{DType::kInt16, {}, {1e-4F}})};
  });
}

TEST(CpuLayers, Pools) {
  check_against_reference({80, {"max", "mean"}}, [](RandomGraph& g) {
    return std::vector{g.pool(small_image(g, g.channels()))};
  });
}

TEST(CpuLayers, Reductions) {
  check_against_reference({80, {"row mean", "sum"}}, [](RandomGraph& g) {
    using enum ops::ReduceKind;
    const ValueId x = g.any_input(g.any_shape());
    const int rank = g.shape(x).rank();
    std::vector<std::int64_t> axes{g.between(0, rank - 1)};
    while (axes.back() + 1 < rank && g.chance(50)) axes.push_back(axes.back() + 1);
    const ops::ReduceKind kind = g.one_of({kMean, kMean, kSum, kMax});
    return std::vector{g.add(ops::Reduce{kind, g.chance(50)}, {x, g.integers(axes)},
                             kind == kMax ? g.type(x) : g.encoding())};
  });
}

TEST(CpuLayers, Softmax) {
  check_against_reference({40}, [](RandomGraph& g) {
    const ValueId x =
        g.any_input(g.chance(15) ? Shape{g.between(1, 3), g.between(900, 2200)} : g.any_shape());
    TensorType shares = g.type(x);
    if (!g.is_float()) shares.quant = {1.0F / 256, g.dtype() == DType::kInt8 ? -128 : 0};
    return std::vector{g.add(ops::Softmax{.beta = g.one_of({1.0F, 0.3F, 9.0F})}, {x}, shares)};
  });
}

TEST(CpuLayers, Resize) {
  check_against_reference({40, {"bilinear", "nearest"}}, [](RandomGraph& g) {
    const ValueId x = small_image(g, g.channels());
    const int mode = g.between(0, 2);
    const ops::Resize resize{g.one_of({ops::ResizeKind::kBilinear, ops::ResizeKind::kNearest}),
                             mode == 1, mode == 2};
    return std::vector{g.add(resize, {x, g.integers({g.between(1, 30), g.between(1, 30)})})};
  });
}

TEST(CpuLayers, ArgMax) {
  check_against_reference({50, {"row argmax", "argmin"}}, [](RandomGraph& g) {
    Shape shape = g.any_shape();
    const int axis = g.chance(50) ? shape.rank() - 1 : g.between(0, shape.rank() - 1);
    shape[shape.rank() - 1] += axis + 1 < shape.rank() ? 3 : 0;
    shape[axis] += 1;
    return std::vector{g.add(ops::ArgReduce{g.chance(50)}, {g.any_input(shape), g.integers({axis})},
                             TensorType{g.one_of({DType::kInt32, DType::kInt64})})};
  });
}

TEST(CpuLayers, BatchMatMul) {
  check_against_reference({40}, [](RandomGraph& g) {
    const ops::BatchMatMul op{g.chance(30), g.chance(50)};
    const int depth = g.between(1, 40);
    const int batch = g.between(1, 4);
    const auto operand = [&](int rows, int columns, bool transposed) {
      Shape shape = transposed ? Shape{columns, rows} : Shape{rows, columns};
      if (g.chance(80)) shape.insert(0, g.chance(80) ? batch : 1);
      if (shape.rank() == 3 && g.chance(30)) shape.insert(0, 2);
      return g.any_input(shape);
    };
    const ValueId a = operand(g.between(1, 30), depth, op.transpose_a);
    return std::vector{g.add(op, {a, operand(depth, g.channels(), op.transpose_b)}, g.encoding())};
  });
}

}  // namespace
}  // namespace neurun::test
