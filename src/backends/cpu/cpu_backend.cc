#include "backends/cpu/cpu_backend.h"

#include "base/error.h"

namespace neurun::core {
namespace {

class CpuBackend final : public Backend {
 public:
  [[nodiscard]] std::string_view name() const override { return "cpu"; }

  [[nodiscard]] std::optional<std::string> refusal(const Graph& /*graph*/,
                                                   NodeId /*node*/) const override {
    return "it has no kernel for this operation";
  }

  [[nodiscard]] std::unique_ptr<const Kernel> lower(
      const LowerRequest& /*request*/) const override {
    fail(ErrorCode::kUnsupported, "the cpu backend has no kernel for this operation");
  }
};

}  // namespace

std::shared_ptr<const Backend> make_cpu_backend(Isa /*isa*/) {
  return std::make_shared<CpuBackend>();
}

}  // namespace neurun::core
