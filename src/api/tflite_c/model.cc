#include "api/tflite_c/model.h"

#include "api/model_impl.h"
#include "api/tflite_c/operator_node.h"
#include "import/load.h"

namespace neurun::tflite_c {
namespace {

struct RegisteredOp {
  static constexpr std::string_view kName = "Custom";
  /// Nothing says that it keeps no state, so it is called once a run, and in the file's order.
  static constexpr bool kStateful = true;
  std::string name;
  std::shared_ptr<OperatorNode> node;

  void fields(auto&& f) const { f("name", name); }
  void infer(core::InferContext& context) const { node->infer(context); }
  void eval(const core::EvalContext& context) const { node->eval(context); }
};

Model load_with(const core::ModelSource& source,
                std::span<const std::shared_ptr<const TfLiteOperator>> operators,
                const Reporter& reporter) {
  core::CustomOps factories;
  for (const auto& op : operators) {
    factories[op->name] = [&](std::span<const std::byte> options) {
      return RegisteredOp{op->name, std::make_shared<OperatorNode>(*op, options, reporter)};
    };
  }
  core::Model model = core::load_model(source, factories);
  for (const core::Graph& graph : model.graphs) {
    for (const core::NodeId id : graph.node_ids()) {
      const core::Node& node = graph.node(id);
      if (const auto* op = node.op.as<RegisteredOp>()) op->node->connect(graph, node);
    }
  }
  return ModelMaker::from(std::move(model));
}

}  // namespace
}  // namespace neurun::tflite_c

TfLiteModel::TfLiteModel(neurun::core::ModelSource source) : source_(std::move(source)) {
  try {
    alone_ = with({}, {});
  } catch (const neurun::Error& error) {
    if (error.code() != neurun::ErrorCode::kUnsupported) throw;
  }
}

neurun::Model TfLiteModel::with(std::span<const std::shared_ptr<const TfLiteOperator>> operators,
                                const neurun::tflite_c::Reporter& reporter) const {
  return operators.empty() && alone_ ? *alone_
                                     : neurun::tflite_c::load_with(source_, operators, reporter);
}
