#include "backends/cpu/attention/token_cache_kernel.h"

#include "ops/nn/token_cache.h"

namespace neurun::core::cpu {
namespace {

class TokenCacheKernel final : public Kernel {
 public:
  TokenCacheKernel(const Lowering& lowering, const Node& node)
      : writer_(lowering.type(node.inputs[0]), lowering.type(node.inputs[1]).shape,
                lowering.type(node.outputs[0]).shape) {}

  [[nodiscard]] std::string name() const override { return "write tokens"; }

  void run(const RunContext& context) const override {
    writer_.write(context.addresses[0], context.addresses[1], context.at<const std::int64_t>(2),
                  context.addresses.back());
  }

 private:
  ops::TokenWriter writer_;
};

}  // namespace

std::unique_ptr<const Kernel> make_token_cache_kernel(const Lowering& lowering) {
  return std::make_unique<TokenCacheKernel>(lowering, lowering.first_node());
}

}  // namespace neurun::core::cpu
