// The product of two matrices, in each arithmetic.
#pragma once

#include <memory>

#include "backends/cpu/layers/panels.h"
#include "ops/nn/matmul.h"

namespace neurun::core::cpu {

/// One of a BatchMatMul's products.
struct MatrixSizes {
  MatrixSizes(const Lowering& lowering, const Node& node);

  ops::BatchMatMul op;
  TensorType a;
  TensorType b;
  TensorType out;
  Index rows;
  Index columns;
  Index depth;
  bool is_right_constant;
  /// 4-byte steps along a row, as the loops read it. For 8 bits, room for a column twice over.
  Index steps;
  const simd::Kernels& kernels;

  /// The bytes of one of a panel's vectors, and of the widest panel.
  [[nodiscard]] Index vector_size() const { return 4 * steps * kernels.lanes; }
  [[nodiscard]] Index panel_size() const { return kernels.most_panel_vectors * vector_size(); }
};

class MatrixProduct {
 public:
  MatrixProduct() = default;
  MatrixProduct(const MatrixProduct&) = delete;
  MatrixProduct& operator=(const MatrixProduct&) = delete;
  virtual ~MatrixProduct() = default;

  /// For prepare_left() and multiply(), which share it.
  [[nodiscard]] virtual Index scratch_bytes() const = 0;
  /// The left matrix as multiply() takes it: itself, or a copy in the scratch.
  virtual const std::byte* prepare_left(const std::byte* left, std::byte* scratch) const = 0;
  /// The panel as multiply() takes it, which for a constant is in `packed`. `spare` is as large as
  /// the widest.
  virtual const std::byte* pack(const Panel& panel, const std::byte* right, std::byte* packed,
                                std::byte* spare) const = 0;
  /// `product` is the start of the whole result.
  virtual void multiply(const std::byte* left, const Panel& panel, const std::byte* packed,
                        std::byte* product, std::byte* scratch) const = 0;
};

/// `sizes` outlives it.
std::unique_ptr<const MatrixProduct> make_matrix_product(const MatrixSizes& sizes);

}  // namespace neurun::core::cpu
