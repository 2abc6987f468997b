// The objects behind the C API's handles.
#pragma once

#include <atomic>
#include <deque>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "api/tflite_c/model.h"
#include "api/tflite_c/reporter.h"
#include "api/tflite_c/tensor.h"
#include "neurun/execution.h"

struct TfLiteInterpreterOptions {
  /// Negative for the default.
  int threads = -1;
  int delegate_threads = -1;
  bool has_foreign_delegate = false;
  bool has_foreign_builtin = false;
  bool can_cancel = false;
  neurun::tflite_c::Reporter reporter;
  std::vector<std::shared_ptr<const TfLiteOperator>> operators;

  void add(const TfLiteDelegate* delegate);
};

/// Another library's delegate also starts with a pointer, which tells the two apart.
struct TfLiteDelegate {
  static constexpr char kOurs = 0;
  const char* owner = &kOurs;
  int threads = 0;
};

/// One signature, the main one included. Its interpreter owns it.
struct TfLiteSignatureRunner {
 public:
  struct Port {
    const char* alias;
    neurun::tflite_c::Tensor* tensor;
    /// In the signature.
    std::size_t position;
    /// Of an input that runs change.
    bool is_state = false;
  };

  TfLiteSignatureRunner(TfLiteInterpreter& owner, const neurun::Signature& signature);

  void open(neurun::Execution execution) { execution_ = std::move(execution); }
  [[nodiscard]] neurun::Execution& execution() { return *execution_; }
  [[nodiscard]] TfLiteInterpreter& interpreter() const { return *interpreter_; }
  [[nodiscard]] const neurun::Signature& signature() const { return *signature_; }
  /// In the order that the API numbers them.
  [[nodiscard]] const std::vector<Port>& inputs() const { return inputs_; }
  [[nodiscard]] const std::vector<Port>& outputs() const { return outputs_; }

  void resize(const Port& input, std::span<const int> extents);
  void allocate();
  void invoke();
  void reset_state_tensors();
  /// Plans, and gives the inner tensors their shapes.
  void prepare();
  /// Runs again, and leaves the outputs' handles alone.
  void repeat();

 private:
  void give_inputs();
  void run_into_outputs();
  void take_states();

  TfLiteInterpreter* interpreter_;
  const neurun::Signature* signature_;
  std::optional<neurun::Execution> execution_;
  std::vector<Port> inputs_;
  std::vector<Port> outputs_;
  /// Each output's tensor once, unless it is an input too.
  std::vector<Port> results_;
};

struct TfLiteInterpreter {
 public:
  TfLiteInterpreter(const TfLiteModel& model, const TfLiteInterpreterOptions& options);
  TfLiteInterpreter(const TfLiteInterpreter&) = delete;
  TfLiteInterpreter& operator=(const TfLiteInterpreter&) = delete;
  ~TfLiteInterpreter() = default;

  [[nodiscard]] const neurun::tflite_c::Reporter& reporter() const { return options_.reporter; }
  /// The main one comes first.
  [[nodiscard]] std::deque<TfLiteSignatureRunner>& runners() { return runners_; }
  [[nodiscard]] const std::vector<int>& input_indexes() const { return input_indexes_; }
  [[nodiscard]] const std::vector<int>& output_indexes() const { return output_indexes_; }
  /// Of the main graph's variable tensors, ascending.
  [[nodiscard]] const std::vector<int>& state_indexes() const { return state_indexes_; }
  /// Of the main graph. Null if there is none.
  neurun::tflite_c::Tensor* tensor(int index);

  void add_delegate(const TfLiteDelegate* delegate);
  /// False unless the options allow it.
  bool cancel();

 private:
  friend struct TfLiteSignatureRunner;

  void compile();
  void mention_what_is_unused();
  /// These two copy between the engine's state and the handles that the program has asked for.
  void give_states();
  void take_states();
  /// Makes runs give an inner tensor, and fills it in as far as that can be done now.
  void show_inner(std::uint32_t index, neurun::tflite_c::Tensor& tensor);
  void take_inner_tensors();
  neurun::tflite_c::Tensor& handle(std::uint32_t graph, const neurun::TensorInfo& info);

  neurun::Model model_;
  TfLiteInterpreterOptions options_;
  std::map<std::pair<std::uint32_t, std::uint32_t>, neurun::tflite_c::Tensor> tensors_;
  std::vector<neurun::TensorDetails> listed_;
  std::deque<TfLiteSignatureRunner> runners_;
  std::vector<int> input_indexes_;
  std::vector<int> output_indexes_;
  std::vector<int> state_indexes_;
  /// By their positions among the main signature's states.
  std::map<std::size_t, neurun::tflite_c::Tensor*> shown_states_;
  /// The inner tensors that follow the main graph's outputs in the compiled model, and the handles
  /// of those that the program has asked for, by their positions among all its outputs.
  std::vector<std::uint32_t> kept_;
  std::map<std::size_t, neurun::tflite_c::Tensor*> shown_inner_;
  bool has_run_ = false;
  /// Whether the main graph's last run ended well, at the present shapes.
  bool has_results_ = false;
  /// For each graph.
  std::vector<bool> is_allocated_;
  std::atomic<bool> cancelled_ = false;
};
