#include "backends/reference/reference_backend.h"

#include "base/float_mode.h"

namespace neurun::core {
namespace {

class ReferenceKernel final : public Kernel {
 public:
  ReferenceKernel(const Graph& graph, const Node& node, std::span<const Port> ports)
      : op_(node.op), input_count_(node.inputs.size()) {
    held_.reserve(ports.size());
    types_.reserve(ports.size());
    for (const Port& port : ports) {
      types_.push_back(port.value == kOmitted ? nullptr
                                              : &held_.emplace_back(graph.type(port.value)));
    }
  }

  [[nodiscard]] std::string name() const override { return std::string(op_.name()); }

  void run(const RunContext& context) const override {
    // As when a constant is folded or a shape is inferred. A custom operator runs here too.
    const CallersFloatMode as_outside_runs;
    op_.eval(EvalContext(types_, context.addresses, input_count_, &context.resources));
  }

 private:
  Op op_;
  std::size_t input_count_;
  std::vector<TensorType> held_;
  std::vector<const TensorType*> types_;
};

class ReferenceBackend final : public HostBackend {
 public:
  [[nodiscard]] std::string_view name() const override { return "reference"; }

  [[nodiscard]] std::optional<std::string> refusal(const Graph& /*graph*/,
                                                   NodeId /*node*/) const override {
    return std::nullopt;
  }

  [[nodiscard]] std::unique_ptr<const Kernel> lower(const LowerRequest& request) const override {
    const Node& node = request.graph.node(request.group.nodes.front());
    return std::make_unique<ReferenceKernel>(request.graph, node, request.ports);
  }
};

}  // namespace

std::shared_ptr<const Backend> make_reference_backend() {
  return std::make_shared<ReferenceBackend>();
}

}  // namespace neurun::core
