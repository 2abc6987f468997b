#include "api/tflite_c/interpreter.h"

#include <algorithm>
#include <cstdlib>
#include <set>

#include "base/error.h"
#include "base/thread_pool.h"

using neurun::ErrorCode;
using neurun::tflite_c::Tensor;

namespace {

/// None leaves it to the variable.
std::optional<int> thread_count(const TfLiteInterpreterOptions& options) {
  const int asked = std::max(options.threads, options.delegate_threads);
  const char* variable = std::getenv("NEURUN_THREADS");
  if (asked < 0 && variable != nullptr && *variable != '\0') return std::nullopt;
  return std::clamp(asked, 1, neurun::core::ThreadPool::kMaxThreads);
}

neurun::TensorRef read_only(const neurun::MutableTensorRef& tensor) {
  return {tensor.dtype, tensor.shape, tensor.bytes};
}

/// A shape that only a run can tell is left as it is.
void make_room(Tensor& result, std::span<const std::int64_t> shape) {
  if (std::ranges::all_of(shape, [](auto extent) { return extent >= 0; })) result.reshape(shape);
  result.allocate();
}

}  // namespace

void TfLiteInterpreterOptions::add(const TfLiteDelegate* delegate) {
  if (delegate == nullptr) return;
  if (delegate->owner != &TfLiteDelegate::kOurs) {
    has_foreign_delegate = true;
  } else if (delegate->threads > 0) {
    delegate_threads = delegate->threads;
  }
}

TfLiteSignatureRunner::TfLiteSignatureRunner(TfLiteInterpreter& owner,
                                             const neurun::Signature& signature)
    : interpreter_(&owner), signature_(&signature) {
  std::set<const Tensor*> seen;
  for (const bool is_input : {true, false}) {
    const auto& infos = is_input ? signature.inputs : signature.outputs;
    std::vector<Port>& ports = is_input ? inputs_ : outputs_;
    for (const neurun::TensorInfo& info : infos) {
      ports.push_back({info.alias.c_str(), &owner.handle(signature.graph, info), ports.size()});
      ports.back().is_state =
          std::ranges::count(signature.states, info.index, &neurun::TensorInfo::index) != 0;
      if (seen.insert(ports.back().tensor).second && !is_input) results_.push_back(ports.back());
    }
    if (signature.name.empty()) continue;
    std::ranges::sort(ports, {}, [](const Port& port) { return std::string_view(port.alias); });
  }
}

void TfLiteSignatureRunner::resize(const Port& input, std::span<const int> extents) {
  if (std::ranges::equal(extents, input.tensor->shape())) return;
  const neurun::Dims shape(extents.begin(), extents.end());
  execution_->resize_input(input.position, shape);
  input.tensor->reshape(shape);
  interpreter_->is_allocated_[signature_->graph] = false;
  interpreter_->has_results_ &= signature_->graph != 0;
}

void TfLiteSignatureRunner::prepare() {
  for (const Port& input : inputs_) execution_->resize_input(input.position, input.tensor->shape());
  execution_->prepare();
  if (signature_->graph != 0) return;
  for (const auto& [position, tensor] : interpreter_->shown_inner_) {
    make_room(*tensor, interpreter_->runners_.front().execution().output_shape(position));
  }
}

void TfLiteSignatureRunner::repeat() {
  give_inputs();
  execution_->run();
}

void TfLiteSignatureRunner::allocate() {
  if (interpreter_->is_allocated_[signature_->graph]) {
    // TensorFlow Lite cannot tell whether strings have changed size, so it always reallocates.
    const auto has_strings = [](const Port& input) { return input.tensor->holds_strings(); };
    if (std::ranges::any_of(inputs_, has_strings)) reset_state_tensors();
    return;
  }
  prepare();
  for (const Port& input : inputs_) input.tensor->allocate();
  for (const Port& result : results_)
    make_room(*result.tensor, execution_->output_shape(result.position));
  reset_state_tensors();
  interpreter_->is_allocated_[signature_->graph] = true;
}

void TfLiteSignatureRunner::reset_state_tensors() {
  interpreter_->give_states();
  execution_->reset_state_tensors();
  take_states();
}

void TfLiteSignatureRunner::take_states() {
  interpreter_->take_states();
  for (const Port& input : inputs_) {
    if (input.is_state) input.tensor->take(read_only(execution_->input(input.position)));
  }
}

void TfLiteSignatureRunner::give_inputs() {
  for (const Port& input : inputs_) {
    Tensor& tensor = *input.tensor;
    tensor.allocate();
    execution_->resize_input(input.position, tensor.shape());
    if (tensor.holds_strings()) {
      execution_->set_input(input.position, neurun::tensor_ref(tensor.strings(), tensor.shape()));
    } else if (input.is_state) {
      execution_->set_input(input.position, tensor.numbers());
    } else {
      execution_->bind_input(input.position, tensor.numbers());
    }
  }
}

void TfLiteSignatureRunner::run_into_outputs() {
  for (const Port& result : results_) {
    if (result.tensor->holds_strings()) continue;
    execution_->bind_output(result.position, result.tensor->room());
  }
  try {
    execution_->run({.cancelled = &interpreter_->cancelled_});
  } catch (const neurun::Error&) {
    // With outputs, the only fault is a result that outgrew its tensor.
    if (!execution_->has_outputs()) throw;
  }
  for (const Port& result : results_) result.tensor->take(execution_->output(result.position));
}

void TfLiteSignatureRunner::invoke() {
  if (!interpreter_->is_allocated_[signature_->graph]) {
    neurun::core::fail(ErrorCode::kInvalidArgument, "the model is not ready: allocate its tensors");
  }
  interpreter_->cancelled_ = false;
  interpreter_->has_run_ = true;
  interpreter_->give_states();
  give_inputs();
  // Signatures of one graph share its bindings, and the tensors' memory can move.
  const auto unbind = [](TfLiteSignatureRunner* self) {
    for (const Port& result : self->results_) self->execution_->bind_output(result.position, {});
  };
  const std::unique_ptr<TfLiteSignatureRunner, decltype(unbind)> bindings(this, unbind);
  const bool is_main = signature_->graph == 0;
  interpreter_->has_results_ &= !is_main;
  run_into_outputs();
  if (is_main) interpreter_->take_inner_tensors();
  interpreter_->has_results_ |= is_main;
  take_states();
}

TfLiteInterpreter::TfLiteInterpreter(const TfLiteModel& model,
                                     const TfLiteInterpreterOptions& options)
    : model_(model.with(options.operators, options.reporter)),
      options_(options),
      is_allocated_(model_.graph_count()) {
  const neurun::Signature& main = model_.signature();
  runners_.emplace_back(*this, main);
  for (const neurun::Signature& signature : model_.signatures()) {
    runners_.emplace_back(*this, signature);
  }
  for (const auto& input : main.inputs) input_indexes_.push_back(static_cast<int>(input.index));
  for (const auto& output : main.outputs) output_indexes_.push_back(static_cast<int>(output.index));
  for (const auto& state : main.states) state_indexes_.push_back(static_cast<int>(state.index));
  std::ranges::sort(state_indexes_);
  mention_what_is_unused();
  compile();
}

void TfLiteInterpreter::add_delegate(const TfLiteDelegate* delegate) {
  const std::optional<int> before = thread_count(options_);
  options_.add(delegate);
  mention_what_is_unused();
  if (thread_count(options_) == before) return;
  if (has_run_ && model_.is_stateful()) {
    reporter().report("a delegate's thread count is left unused, since the model has state by now");
  } else {
    compile();
  }
}

void TfLiteInterpreter::give_states() {
  for (const auto& [position, tensor] : shown_states_) {
    std::ranges::copy(tensor->numbers().bytes,
                      runners_.front().execution().state(position).bytes.begin());
  }
}

void TfLiteInterpreter::take_states() {
  for (const auto& [position, tensor] : shown_states_) {
    tensor->take(read_only(runners_.front().execution().state(position)));
  }
}

void TfLiteInterpreter::mention_what_is_unused() {
  if (std::exchange(options_.has_foreign_delegate, false)) {
    reporter().report("a delegate is left unused; for a GPU, set NEURUN_BACKENDS=auto");
  }
  if (std::exchange(options_.has_foreign_builtin, false)) {
    reporter().report("a registered builtin operator is left unused, and neurun's own runs");
  }
}

void TfLiteInterpreter::compile() {
  const neurun::CompiledModel compiled(kept_.empty() ? model_ : model_.with_outputs(kept_),
                                       {.threads = thread_count(options_)});
  neurun::Execution root(compiled);
  for (TfLiteSignatureRunner& runner : runners_) {
    runner.open(root.with_signature(runner.signature().name));
  }
}

Tensor& TfLiteInterpreter::handle(std::uint32_t graph, const neurun::TensorInfo& info) {
  return tensors_.try_emplace({graph, info.index}, info).first->second;
}

Tensor* TfLiteInterpreter::tensor(int index) {
  if (listed_.empty()) listed_ = model_.tensors();
  if (index < 0 || index >= std::ssize(listed_)) return nullptr;
  const auto& [info, role, sparsity, block_size] = listed_[static_cast<std::size_t>(index)];
  const bool is_new = !tensors_.contains({0, info.index});
  Tensor& tensor = handle(0, info);
  if (is_new && role == neurun::TensorRole::kConstant && !tensor.holds_strings()) {
    tensor.point_at_constant(model_.constant(info.index).bytes);
  }
  const std::vector<neurun::TensorInfo>& states = model_.signature().states;
  const auto state = std::ranges::find(states, info.index, &neurun::TensorInfo::index);
  const auto position = static_cast<std::size_t>(state - states.begin());
  if (state != states.end() && role != neurun::TensorRole::kInput && !tensor.holds_strings() &&
      !shown_states_.contains(position)) {
    tensor.take(read_only(runners_.front().execution().state(position)));
    tensor.allocation_type = kTfLiteArenaRwPersistent;
    shown_states_.emplace(position, &tensor);
  }
  if (is_new && role == neurun::TensorRole::kComputed) show_inner(info.index, tensor);
  tensor.is_variable = state != states.end() || role == neurun::TensorRole::kVariable;
  return &tensor;
}

void TfLiteInterpreter::show_inner(std::uint32_t index, Tensor& tensor) {
  // A program that wants more than a few wants them all, and should not wait for each to compile.
  constexpr std::size_t kMostSingles = 4;
  const bool has_state = has_run_ && model_.is_stateful();
  if (std::ranges::count(kept_, index) == 0) {
    if (has_state) {
      reporter().report(
          "an inner tensor has no data: on a model with state, ask before the first run");
      return;
    }
    kept_.push_back(index);
    for (const neurun::TensorDetails& other : listed_) {
      const bool is_new =
          other.role == neurun::TensorRole::kComputed && !tensors_.contains({0, other.info.index});
      if (is_new && kept_.size() > kMostSingles) kept_.push_back(other.info.index);
    }
    compile();
  }
  const auto place = static_cast<std::size_t>(std::ranges::find(kept_, index) - kept_.begin());
  shown_inner_.emplace(output_indexes_.size() + place, &tensor);
  TfLiteSignatureRunner& main = runners_.front();
  if (!has_results_) {
    if (is_allocated_[0]) main.prepare();
  } else if (has_state || !options_.operators.empty()) {
    reporter().report("an inner tensor has no data until the next run, since none can be repeated");
  } else {
    if (!main.execution().has_outputs()) main.repeat();
    tensor.take(main.execution().output(output_indexes_.size() + place));
  }
}

void TfLiteInterpreter::take_inner_tensors() {
  for (const auto& [position, tensor] : shown_inner_) {
    tensor->take(runners_.front().execution().output(position));
  }
}

bool TfLiteInterpreter::cancel() {
  if (options_.can_cancel) cancelled_ = true;
  return options_.can_cancel;
}
