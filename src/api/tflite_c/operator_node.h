#pragma once

#include <deque>
#include <optional>
#include <span>
#include <vector>

#include "api/tflite_c/operator.h"
#include "api/tflite_c/reporter.h"
#include "api/tflite_c/tensor.h"
#include "base/buffer.h"
#include "graph/graph.h"

namespace neurun::tflite_c {

/// One use of a program's operator, with the context and the tensors that its functions expect.
class OperatorNode {
 public:
  OperatorNode(TfLiteOperator op, std::span<const std::byte> options, Reporter reporter);
  OperatorNode(const OperatorNode&) = delete;
  OperatorNode& operator=(const OperatorNode&) = delete;
  ~OperatorNode();

  static OperatorNode& of(const TfLiteContext* context) {
    return *static_cast<OperatorNode*>(context->impl_);
  }
  [[nodiscard]] const Reporter& reporter() const { return reporter_; }

  /// Tells it what the file declares, which infer() waits for.
  void connect(const core::Graph& graph, const core::Node& node);
  void infer(core::InferContext& context);
  void eval(const core::EvalContext& context);

 private:
  using Inputs = std::vector<std::optional<core::TensorView>>;

  /// A constant's pointer is set once, and the others' for each call.
  int add_port(const core::Graph& graph, core::ValueId id);
  int add_tensors(int count);
  TfLiteTensor& tensor_at(const TfLiteIntArray* indexes, std::size_t position);
  void resize(TfLiteTensor& tensor, std::span<const int> extents) const;
  [[nodiscard]] bool has_dynamic_output() const;
  /// Memory until the next `prepare`, for a tensor that has none.
  void lend_memory(TfLiteTensor& tensor);

  void prepare_for(const Inputs& inputs);
  void invoke(const Inputs& inputs);
  void invoke_for_shapes(const core::InferContext& context);
  void call(const decltype(TfLiteOperator::invoke)& function, std::string_view name);

  TfLiteOperator op_;
  std::vector<std::byte> options_;
  Reporter reporter_;
  TfLiteContext context_{};
  TfLiteNode node_{};
  /// Each owns its `dims`, and its data if owns_data().
  std::vector<TfLiteTensor> tensors_;
  /// What they point at.
  std::deque<Tensor> declarations_;
  std::vector<core::SharedBytes> constants_;
  std::vector<core::Buffer> loans_;

  std::optional<std::vector<core::Shape>> prepared_shapes_;
  bool is_invoking_ = false;
  /// Of the inputs whose results lie in the outputs already, since infer() needed their shapes.
  std::optional<core::Digest> invoked_on_;
};

}  // namespace neurun::tflite_c
