#include "runner.h"

#include <algorithm>
#include <memory>
#include <stdexcept>

#include "running.h"

namespace neurun::python {
namespace {

/// Counts one array over a runner's memory, and keeps that runner alive.
class Lease {
 public:
  Lease(nb::handle runner, std::size_t& count) : runner_(nb::borrow(runner)), count_(&count) {
    ++*count_;
  }
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  ~Lease() { --*count_; }

  static nb::capsule make(nb::handle runner, std::size_t& count) {
    return {new Lease(runner, count),
            [](void* lease) noexcept { delete static_cast<Lease*>(lease); }};
  }

 private:
  nb::object runner_;
  std::size_t* count_;
};

std::string tensor_called(std::int64_t index) { return "tensor " + std::to_string(index); }

}  // namespace

Runner::Runner(Model model, Options options)
    : model_(std::move(model)), options_(std::move(options)), subgraphs_(model_.graph_count()) {
  executions_.emplace_back([&] {
    const nb::gil_scoped_release released;
    return CompiledModel(model_, options_);
  }());
  for (const Signature& signature : model_.signatures()) {
    if (signature.graph != 0)
      executions_.push_back(executions_.front().with_signature(signature.name));
  }
  for (Execution& execution : executions_) add_ports(execution);
}

void Runner::add_ports(Execution& added) {
  const Signature& signature = added.signature();
  Subgraph& graph = subgraphs_[signature.graph];
  graph.execution = &added;
  for (const bool is_input : {true, false}) {
    const std::vector<TensorInfo>& infos = is_input ? signature.inputs : signature.outputs;
    for (std::size_t i = 0; i < infos.size(); ++i) {
      graph.ports.try_emplace(infos[i].index, Port{&added, is_input, i, ArrayType(infos[i].dtype)});
    }
  }
}

Runner::Subgraph& Runner::subgraph(std::int64_t graph) {
  if (graph < 0 || graph >= std::ssize(subgraphs_)) {
    throw std::invalid_argument("Invalid subgraph index " + std::to_string(graph) +
                                ": the model has " + std::to_string(subgraphs_.size()));
  }
  return subgraphs_[static_cast<std::size_t>(graph)];
}

Runner::Port* Runner::find_port(std::int64_t index, std::int64_t graph) {
  auto& ports = subgraph(graph).ports;
  const auto found = ports.find(index);
  return found == ports.end() ? nullptr : &found->second;
}

void Runner::require_idle() const {
  if (busy_) throw std::runtime_error("another thread is using this interpreter");
}

void Runner::require_no_views() const {
  if (views_ == 0) return;
  throw std::runtime_error(
      "There is at least 1 reference to internal data in the interpreter, an array from tensor() "
      "or a slice of one. Keep the function that tensor() returns, not its result");
}

void Runner::require_allocated(std::int64_t graph) {
  if (!is_allocated(graph)) {
    throw nb::value_error("the tensors are unallocated: call allocate_tensors() first");
  }
}

void Runner::run_exclusively(auto&& work) {
  require_idle();
  require_no_views();
  ++version_;
  cancelled_ = false;
  busy_ = true;
  const std::unique_ptr<bool, void (*)(bool*)> busy(&busy_, [](bool* flag) { *flag = false; });
  without_gil(work);
}

void Runner::allocate(std::int64_t graph) {
  Subgraph& allocated = subgraph(graph);
  require_idle();
  require_no_views();
  if (allocated.is_allocated || allocated.execution == nullptr) return;
  run_exclusively([&] { allocated.execution->prepare(); });
  allocated.is_allocated = true;
}

void Runner::resize(std::int64_t index, const Dims& shape, std::int64_t graph) try {
  require_idle();
  require_no_views();
  const Port* port = find_port(index, graph);
  if (port == nullptr) throw Error(ErrorCode::kInvalidArgument, "it is not an input");
  // Programs resize outputs too, to no effect.
  if (!port->is_input || std::ranges::equal(shape, port->execution->input_shape(port->position))) {
    return;
  }
  can_repeat_run_ = false;
  port->execution->resize_input(port->position, shape);
  subgraph(graph).is_allocated = false;
} catch (const Error& error) {
  throw std::runtime_error("cannot resize " + tensor_called(index) + ": " + error.what());
}

void Runner::set_tensor(std::int64_t index, nb::handle value, std::int64_t graph) try {
  require_allocated(graph);
  const Port* input = find_port(index, graph);
  if (input == nullptr || !input->is_input) {
    throw Error(ErrorCode::kInvalidArgument, "it is not an input");
  }
  const ArrayArgument argument(value, input->type);
  // Only now, because converting the value can run Python code and so other threads.
  require_idle();
  const auto shape = input->execution->input_shape(input->position);
  if (!std::ranges::equal(argument.tensor().shape, shape)) {
    throw Error(ErrorCode::kInvalidArgument, "Dimension mismatch: expected the shape " +
                                                 format_dims(shape) + ", not " +
                                                 format_dims(argument.tensor().shape));
  }
  can_repeat_run_ = false;
  input->execution->set_input(input->position, argument.tensor());
} catch (const Error& error) {
  throw Error(error.code(), "Cannot set " + tensor_called(index) + ": " + error.what());
}

void Runner::invoke(std::optional<double> timeout, std::int64_t graph) {
  const Subgraph& invoked = subgraph(graph);
  if (!invoked.is_allocated) {
    throw std::runtime_error("the model is not ready: call allocate_tensors()");
  }
  const RunOptions options{.deadline = deadline_after(timeout), .cancelled = &cancelled_};
  can_repeat_run_ = false;
  run_exclusively([&] { invoked.execution->run(options); });
  can_repeat_run_ = true;
}

nb::object Runner::get_tensor(std::int64_t index, std::int64_t graph) {
  require_idle();
  const Port* port = find_port(index, graph);
  if (port == nullptr) return get_inner_tensor(index, graph);
  require_allocated(graph);
  if (port->is_input) {
    const MutableTensorRef own = port->execution->input(port->position);
    return port->type.to_array({.dtype = own.dtype, .shape = own.shape, .bytes = own.bytes});
  }
  if (port->execution->has_outputs()) {
    return port->type.to_array(port->execution->output(port->position));
  }
  const TensorInfo& declared = port->execution->signature().outputs[port->position];
  return port->type.zeros(shape(index, graph).value_or(declared.shape));
}

nb::object Runner::get_inner_tensor(std::int64_t index, std::int64_t graph) {
  Subgraph& inside = subgraph(graph);
  const auto graph_index = static_cast<std::uint32_t>(graph);
  if (inside.roles.empty()) {
    for (const TensorDetails& tensor : model_.tensors(graph_index))
      inside.roles.push_back(tensor.role);
  }
  if (index < 0 || index >= std::ssize(inside.roles)) {
    throw std::invalid_argument("Invalid tensor index " + std::to_string(index) +
                                ": the graph has " + std::to_string(inside.roles.size()));
  }
  const auto tensor = static_cast<std::uint32_t>(index);
  if (inside.roles[tensor] == TensorRole::kConstant) {
    const TensorRef constant = model_.constant(tensor, graph_index);
    return ArrayType(constant.dtype).to_array(constant);
  }
  if (graph != 0 || inside.roles[tensor] != TensorRole::kComputed) {
    throw std::invalid_argument(
        tensor_called(index) +
        " cannot be read: it is state, is unused, or is inside another subgraph");
  }
  if (!can_repeat_run_ || views_ > 0 || executions_.size() > 1 || model_.is_stateful()) {
    throw std::invalid_argument(tensor_called(index) +
                                " is an inner one, which was not kept: create the Interpreter with "
                                "experimental_preserve_all_tensors=True");
  }
  keep(tensor);
  return get_tensor(index, 0);
}

void Runner::keep(std::uint32_t tensor) {
  Model keeping = model_.with_outputs({&tensor, 1});
  std::optional<Execution> repeated;
  run_exclusively([&] {
    repeated.emplace(CompiledModel(keeping, options_));
    for (std::size_t i = 0; i < repeated->signature().inputs.size(); ++i) {
      const MutableTensorRef given = executions_.front().input(i);
      repeated->resize_input(i, given.shape);
      repeated->set_input(i, {.dtype = given.dtype, .shape = given.shape, .bytes = given.bytes});
    }
    repeated->run({.cancelled = &cancelled_});
  });
  // The ports so far keep their positions, so they stay good.
  model_ = std::move(keeping);
  executions_.front() = std::move(*repeated);
  add_ports(executions_.front());
}

nb::object Runner::view(std::int64_t index, nb::handle self) {
  require_idle();
  Port* port = find_port(index, 0);
  if (port == nullptr || !port->type.is_numeric() ||
      !(port->is_input || port->execution->has_outputs())) {
    return get_tensor(index, 0);
  }
  require_allocated(0);
  if (port->is_input) {
    can_repeat_run_ = false;
    const MutableTensorRef own = port->execution->input(port->position);
    return port->type.view(own.bytes, own.shape, Lease::make(self, views_));
  }
  const TensorRef result = port->execution->output(port->position);
  if (port->shown_version != version_) port->shown.assign(result.bytes.begin(), result.bytes.end());
  port->shown_version = version_;
  return port->type.view(port->shown, result.shape, Lease::make(self, views_));
}

void Runner::reset_all_variables() {
  require_idle();
  executions_.front().reset_state();
}

std::optional<Dims> Runner::shape(std::int64_t index, std::int64_t graph) {
  require_idle();
  const Port* port = find_port(index, graph);
  if (port == nullptr || !(port->is_input || is_allocated(graph))) return std::nullopt;
  const auto known = port->is_input ? port->execution->input_shape(port->position)
                                    : port->execution->output_shape(port->position);
  if (std::ranges::any_of(known, [](auto extent) { return extent < 0; })) return std::nullopt;
  return Dims(known.begin(), known.end());
}

}  // namespace neurun::python
