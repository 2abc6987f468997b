#pragma once

#include "ops/nn/attention.h"
#include "passes/rewriter.h"

namespace neurun::core {

/// An operand of one of attention's two products.
struct ProductOperand {
  enum class Role : std::uint8_t { kQuery, kKey, kValue };

  Role role;
  ValueId value;
  /// Whether it has its depth before its tokens.
  bool is_turned;
  /// The value whose axes the operation gets, but for the last.
  ValueId frame;
  /// The result of the product, if its leading axes are not the frame's. Else kOmitted.
  ValueId product;
};

/// Whether the frame's axes can describe the operand.
bool fits_frame(Rewriter& rewriter, const ProductOperand& operand);

struct HeadOperand {
  ValueId value;
  ops::HeadAxes axes;
};

/// Looks behind as many reshapes, transposes and repetitions of heads as ops::Attention can do
/// without, however they are combined. Factors of queries and keys go into the scale. It may emit a
/// reshape.
HeadOperand head_operand(Rewriter& rewriter, const ProductOperand& operand, float& scale);

}  // namespace neurun::core
