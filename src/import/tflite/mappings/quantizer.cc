// The custom operator that AI Edge Quantizer writes.
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "base/error.h"
#include "base/rounding.h"
#include "import/tflite/mappings/chain.h"
#include "import/tflite/mappings/mappings.h"
#include "ops/nn/convolution.h"
#include "ops/nn/matmul.h"
#include "ops/tensor/join.h"
#include "ops/tensor/reshape.h"
#include "ops/tensor/slice.h"

namespace neurun::core::tflite {
namespace {

/// Sylvester's matrix, with every entry of the size `scale`.
ValueId hadamard_matrix(OperatorImport& op, std::uint32_t size, float scale) {
  std::vector<float> entries;
  for (std::uint32_t row = 0; row < size; ++row) {
    for (std::uint32_t column = 0; column < size; ++column) {
      entries.push_back(std::popcount(row & column) % 2 == 0 ? scale : -scale);
    }
  }
  return op.constant<float>({DType::kFloat32, {size, size}}, entries);
}

// A Hadamard matrix is the Kronecker product of smaller ones. So the rotation is a few small matrix
// products, which every backend has fast kernels for.
void import_hadamard_rotation(OperatorImport& op) {
  constexpr int kMostFactorBits = 4;
  const FlexOptions& options = op.flex_options();
  options.pass_over("random_binary_vector");  // The quantizer writes ones, and LiteRT uses none.
  const std::int32_t size = options.integer("hadamard_size");
  require(size > 0 && std::has_single_bit(static_cast<std::uint32_t>(size)),
          "its size, {}, is no power of two", size);
  int bits = std::countr_zero(static_cast<std::uint32_t>(size));
  const auto next_factor = [&](int least_bits) {
    const int share = ceil_div(bits, std::max(ceil_div(bits, kMostFactorBits), 1));
    const int taken = std::min(std::max(share, least_bits), bits);
    bits -= taken;
    return 1U << static_cast<unsigned>(taken);
  };

  // Splitting the last axis alone makes sure that no rotation spans two rows.
  Chain chain(op);
  const TensorType extents{DType::kInt64};
  const ValueId shape = chain.shape();
  const ValueId rows = op.compute(
      ops::StridedSlice{}, {shape, op.integers({0}), op.integers({-1}), op.integers({1})}, extents);
  chain.then(ops::Reshape{},
             {op.compute(ops::Concat{}, {rows, op.integers({Shape::kUnknown, size})}, extents)});

  std::int64_t done = next_factor(4);  // Wide enough to fill the later products' vectors.
  chain.then(ops::FullyConnected{}, {hadamard_matrix(op, static_cast<std::uint32_t>(done),
                                                     1 / std::sqrt(static_cast<float>(size)))});
  ValueId result = chain.value();
  while (bits > 0) {
    const std::uint32_t factor = next_factor(1);
    const ValueId stacked = op.compute(
        ops::Reshape{}, {result, op.integers({Shape::kUnknown, factor, done})}, op.output_type());
    result =
        op.compute(ops::BatchMatMul{}, {hadamard_matrix(op, factor, 1), stacked}, op.output_type());
    done *= factor;
  }
  op.emit(ops::Reshape{}, {result, shape});
}

constexpr std::array kQuantizerMappings = {
    Mapping{"aeq.hadamard_rotation", import_hadamard_rotation, /*custom=*/true},
};

}  // namespace

std::span<const Mapping> quantizer_mappings() { return kQuantizerMappings; }

}  // namespace neurun::core::tflite
