// Activation functions that converters write as arithmetic.
#include <cmath>
#include <numbers>

#include "passes/pattern.h"
#include "passes/rules.h"

namespace neurun::core {
namespace patterns {
namespace {

Pattern over(const Pattern& x, double divisor) { return (x / divisor) | (x * (1 / divisor)); }

struct Gelu {
  Pattern x = any();
  Pattern root = std::sqrt(2 / std::numbers::pi);
  Pattern cubic = 0.044715;
  Pattern inner = (root * (x + ((cubic * cube(x)) | (cubic * x * x * x)))) |
                  product(root, x, 1 + product(cubic, x, x));
  Pattern by_tanh = product(0.5, x, 1 + unary(ops::UnaryKind::kTanh, inner));
  Pattern by_erf = product(0.5, x, 1 + unary(ops::UnaryKind::kErf, over(x, std::numbers::sqrt2)));
};

Pattern clamped(const Pattern& x, Clamp bounds) {
  return operation<ops::Unary>({x}, [bounds](const ops::Unary& op) {
    return op.kind == ops::UnaryKind::kClamp && op.clamp == bounds;
  });
}

struct HardSwish {
  Pattern x = any();
  Pattern gate = clamped(x + 3, Clamp::relu6());
  Pattern whole = Pattern::one_of({over(x * gate, 6), x * over(gate, 6), over(x, 6) * gate,
                                   x * clamped(over(x, 6) + 0.5, {0, 1})});
};

}  // namespace
}  // namespace patterns

bool fuse_function(Rewriter& rewriter, const Node& node) {
  if (!node.op.is<ops::Binary>()) return false;
  static const patterns::Gelu gelu;
  static const patterns::HardSwish hard_swish;
  const TensorType out = rewriter.type(node.outputs[0]);
  const auto finds = [&](const patterns::Pattern& formula, const patterns::Pattern& x,
                         ops::UnaryKind kind) {
    const auto match = patterns::Match::of(rewriter, formula, node.outputs[0]);
    if (!match || rewriter.type((*match)[x]).shape != out.shape) return false;
    rewriter.emit(ops::Unary{kind}, {(*match)[x]}, out);
    return true;
  };
  return finds(gelu.by_tanh, gelu.x, ops::UnaryKind::kGeluTanh) ||
         finds(gelu.by_erf, gelu.x, ops::UnaryKind::kGelu) ||
         finds(hard_swish.whole, hard_swish.x, ops::UnaryKind::kHardSwish);
}

}  // namespace neurun::core
