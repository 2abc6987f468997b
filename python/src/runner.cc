#include "runner.h"

#include <algorithm>
#include <cstring>
#include <stdexcept>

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

std::span<const std::int64_t> Runner::Port::given_shape() const {
  return side == Side::kInput ? execution->input_shape(position) : execution->state_shape(position);
}

MutableTensorRef Runner::Port::memory() const {
  return side == Side::kInput ? execution->input(position) : execution->state(position);
}

void Runner::Port::copy_from(const TensorRef& tensor) {
  if (side == Side::kInput) {
    execution->set_input(position, tensor);
    borrowed.reset();
  } else if (!tensor.bytes.empty()) {
    std::memmove(memory().bytes.data(), tensor.bytes.data(), tensor.bytes.size());
  }
}

Runner::Runner(Model model, Options options, bool watches_subgraphs)
    : model_(watches_subgraphs ? watched_.watch(std::move(model)) : std::move(model)),
      options_(std::move(options)),
      is_stateful_(model_.is_stateful()),
      subgraphs_(model_.graph_count()) {
  without_gil(
      [&](Interrupter& /*unused*/) { executions_.emplace_back(CompiledModel(model_, options_)); });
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
  const auto add = [&](Side side, const std::vector<TensorInfo>& infos) {
    for (std::size_t i = 0; i < infos.size(); ++i) {
      graph.ports.try_emplace(infos[i].index, Port{&added, side, i, ArrayType(infos[i].dtype)});
    }
  };
  add(Side::kInput, signature.inputs);
  add(Side::kState, signature.states);
  add(Side::kOutput, signature.outputs);
  graph.takes_strings =
      std::ranges::count(signature.inputs, DType::kString, &TensorInfo::dtype) != 0;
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

Runner::Port& Runner::settable(std::int64_t index, std::int64_t graph) {
  Port* port = find_port(index, graph);
  if (port == nullptr || port->side == Side::kOutput) {
    throw Error(ErrorCode::kInvalidArgument, "it is not an input or a variable");
  }
  return *port;
}

void Runner::require_idle() const {
  if (!busy_.is_set()) return;
  throw std::runtime_error(
      "this interpreter is running, on another thread or under a signal handler");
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

void Runner::allocate(std::int64_t graph) {
  Subgraph& allocated = subgraph(graph);
  require_idle();
  require_no_views();
  if (allocated.execution == nullptr) return;
  if (!allocated.is_allocated) {
    run_exclusively([&](Interrupter& /*unused*/) { allocated.execution->prepare(); });
  }
  // LiteRT cannot tell whether strings have changed size, so it always reallocates for them.
  if (!allocated.is_allocated || allocated.takes_strings)
    allocated.execution->reset_state_tensors();
  allocated.is_allocated = true;
}

void Runner::resize(std::int64_t index, std::span<const std::int64_t> shape,
                    std::int64_t graph) try {
  require_idle();
  require_no_views();
  Port* port = find_port(index, graph);
  if (port == nullptr) throw Error(ErrorCode::kInvalidArgument, "it is not an input or a variable");
  // Programs resize outputs too, to no effect.
  if (port->side == Side::kOutput || std::ranges::equal(shape, port->given_shape())) return;
  can_repeat_run_ = false;
  if (port->side == Side::kInput) {
    port->execution->resize_input(port->position, shape);
    port->borrowed.reset();
  } else {
    port->execution->resize_state(port->position, shape);
  }
  Subgraph& resized = subgraph(graph);
  resized.is_allocated = resized.knows_caches = false;
  resized.unbind_results();
} catch (const Error& error) {
  throw std::runtime_error("cannot resize " + tensor_called(index) + ": " + error.what());
}

void Runner::set_tensor(std::int64_t index, nb::handle value, std::int64_t graph) {
  require_allocated(graph);
  setting(index, [&] {
    Port& input = settable(index, graph);
    const ArrayArgument argument(value, input.type);
    // Only now, because converting the value can run Python code and so other threads.
    require_idle();
    end_loans(subgraph(graph));
    const auto shape = input.given_shape();
    if (!std::ranges::equal(argument.tensor().shape, shape)) {
      throw Error(ErrorCode::kInvalidArgument, "Dimension mismatch: expected the shape " +
                                                   format_dims(shape) + ", not " +
                                                   format_dims(argument.tensor().shape));
    }
    can_repeat_run_ = false;
    input.copy_from(argument.tensor());
  });
}

void Runner::invoke(std::optional<double> timeout, std::int64_t graph) {
  Subgraph& invoked = subgraph(graph);
  if (!invoked.is_allocated) {
    throw std::runtime_error("the model is not ready: call allocate_tensors()");
  }
  const auto deadline = deadline_after(timeout);
  require_idle();
  require_no_views();
  can_repeat_run_ = false;
  invoked.unbind_results();
  end_loans(invoked);
  memory_.start_call();
  run_exclusively([&](Interrupter& signals) {
    invoked.execution->run(
        {.deadline = deadline, .cancelled = &cancelled_, .interrupter = &signals});
  });
  can_repeat_run_ = true;
}

nb::object Runner::get_tensor(std::int64_t index, std::int64_t graph) {
  require_idle();
  const Port* port = find_port(index, graph);
  if (port == nullptr) return get_inner_tensor(index, graph);
  require_allocated(graph);
  if (port->borrowed.is_valid()) return memory_.copy(port->type, port->borrowed_tensor());
  if (port->side != Side::kOutput) {
    const MutableTensorRef own = port->memory();
    return memory_.copy(port->type, {.dtype = own.dtype, .shape = own.shape, .bytes = own.bytes});
  }
  if (port->is_cache) regain_results(subgraph(graph));
  if (port->execution->has_outputs()) {
    return memory_.copy(port->type, port->execution->output(port->position));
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
  if (const std::optional<TensorRef> seen = watched_.find(index, graph)) {
    return ArrayType(seen->dtype).to_array(*seen);
  }
  if (graph != 0 || inside.roles[tensor] != TensorRole::kComputed) {
    throw std::invalid_argument(tensor_called(index) +
                                " cannot be read: it is a handle, is unused, or is in a subgraph "
                                "that has not run with experimental_preserve_all_tensors=True");
  }
  if (!can_repeat_run_ || views_ > 0 || executions_.size() > 1 || is_stateful_) {
    throw std::invalid_argument(tensor_called(index) +
                                " is an inner one, which was not kept: create the Interpreter with "
                                "experimental_preserve_all_tensors=True");
  }
  end_loans(inside);
  keep(tensor);
  return get_tensor(index, 0);
}

void Runner::keep(std::uint32_t tensor) {
  Model keeping = model_.with_outputs({&tensor, 1});
  std::optional<Execution> repeated;
  run_exclusively([&](Interrupter& signals) {
    repeated.emplace(CompiledModel(keeping, options_));
    for (std::size_t i = 0; i < repeated->signature().inputs.size(); ++i) {
      const MutableTensorRef given = executions_.front().input(i);
      repeated->resize_input(i, given.shape);
      repeated->set_input(i, {.dtype = given.dtype, .shape = given.shape, .bytes = given.bytes});
    }
    repeated->run({.cancelled = &cancelled_, .interrupter = &signals});
  });
  // The ports so far keep their positions, so they stay good.
  model_ = std::move(keeping);
  executions_.front() = std::move(*repeated);
  add_ports(executions_.front());
  subgraphs_.front().knows_caches = false;
}

nb::object Runner::view(std::int64_t index, nb::handle self) {
  require_idle();
  Port* port = find_port(index, 0);
  if (port == nullptr || !port->type.is_numeric() ||
      (port->side == Side::kOutput && !port->execution->has_outputs())) {
    return get_tensor(index, 0);
  }
  require_allocated(0);
  end_loans(subgraph(0));
  if (port->side != Side::kOutput) {
    can_repeat_run_ = false;
    const MutableTensorRef own = port->memory();
    return port->type.view(own.bytes, own.shape, Lease::make(self, views_));
  }
  const TensorRef result = port->execution->output(port->position);
  if (port->shown_version != version_) port->shown.assign(result.bytes.begin(), result.bytes.end());
  port->shown_version = version_;
  return port->type.view(port->shown, result.shape, Lease::make(self, views_));
}

void Runner::reset_all_variables() {
  require_idle();
  for (Execution& execution : executions_) execution.reset_state_tensors();
}

std::optional<Dims> Runner::shape(std::int64_t index, std::int64_t graph) {
  require_idle();
  const Port* port = find_port(index, graph);
  if (port == nullptr) {
    const std::optional<TensorRef> seen = watched_.find(index, graph);
    return seen ? std::optional(Dims(seen->shape.begin(), seen->shape.end())) : std::nullopt;
  }
  if (port->side == Side::kOutput && !is_allocated(graph)) return std::nullopt;
  const auto known = port->side != Side::kOutput ? port->given_shape()
                                                 : port->execution->output_shape(port->position);
  if (!is_concrete(known)) return std::nullopt;
  return Dims(known.begin(), known.end());
}

}  // namespace neurun::python
