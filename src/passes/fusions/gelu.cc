#include <cmath>
#include <numbers>

#include "passes/pattern.h"
#include "passes/rules.h"

namespace neurun::core {
namespace patterns {
namespace {

struct Gelu {
  Pattern x = any();
  Pattern root = std::sqrt(2 / std::numbers::pi);
  Pattern cubic = 0.044715;
  Pattern inner = (root * (x + ((cubic * cube(x)) | (cubic * x * x * x)))) |
                  product(root, x, 1 + product(cubic, x, x));
  Pattern by_tanh = product(0.5, x, 1 + unary(ops::UnaryKind::kTanh, inner));
};

}  // namespace
}  // namespace patterns

bool fuse_gelu(Rewriter& rewriter, const Node& node) {
  if (!node.op.is<ops::Binary>()) return false;
  static const patterns::Gelu gelu;
  const TensorType out = rewriter.type(node.outputs[0]);
  const auto match = patterns::Match::of(rewriter, gelu.by_tanh, node.outputs[0]);
  if (!match || rewriter.type((*match)[gelu.x]).shape != out.shape) return false;
  rewriter.emit(ops::Unary{ops::UnaryKind::kGeluTanh}, {(*match)[gelu.x]}, out);
  return true;
}

}  // namespace neurun::core
