#include "neurun/execution.h"

#include <map>

#include "api/bridge.h"
#include "api/graph_session.h"
#include "api/model_impl.h"

namespace neurun {
namespace {

/// What the executions of a model's signatures have in common.
struct SharedState {
  SharedState(CompiledModel of_model, const std::shared_ptr<const core::CompiledModel>& compiled)
      : model(std::move(of_model)), engine(compiled) {}

  CompiledModel model;
  core::Instance engine;
  std::map<std::uint32_t, GraphSession> sessions;
};

std::size_t place_of(const std::vector<std::size_t>& places, std::size_t index, const char* what) {
  if (index >= places.size()) {
    core::fail(ErrorCode::kInvalidArgument, "there is no {} {}: the model has {}", what, index,
               places.size());
  }
  return places[index];
}

}  // namespace

struct Execution::Impl {
  static std::unique_ptr<Impl> open(std::shared_ptr<SharedState> state, std::string_view name) {
    const Model::Impl& source = *state->model.model().impl_;
    const std::size_t entry = source.find(name);
    const Route& route = source.routes[entry];
    GraphSession& session =
        state->sessions
            .try_emplace(route.graph, source.model, route.graph, source.states[route.graph],
                         state->engine, state->model.impl_->compiled->budget())
            .first->second;
    return std::make_unique<Impl>(Impl{std::move(state), source.signatures[entry], route, session});
  }

  [[nodiscard]] std::size_t input(std::size_t index) const {
    return place_of(route.inputs, index, "input");
  }
  [[nodiscard]] std::size_t output(std::size_t index) const {
    return place_of(route.outputs, index, "output");
  }

  std::shared_ptr<SharedState> state;
  const Signature& signature;
  const Route& route;
  GraphSession& session;
};

Execution::Execution(const CompiledModel& model, std::string_view signature)
    : impl_(guarded([&] {
        const std::string& unsupported = model.model().signature(signature).unsupported;
        if (!signature.empty() && !unsupported.empty()) {
          core::fail(ErrorCode::kUnsupported, "signature {}: {}", core::quote(signature),
                     unsupported);
        }
        return Impl::open(std::make_shared<SharedState>(model, model.impl_->compiled), signature);
      })) {}

Execution::Execution(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
Execution::Execution(Execution&& other) noexcept = default;
Execution& Execution::operator=(Execution&& other) noexcept = default;
Execution::~Execution() = default;

Execution Execution::with_signature(std::string_view name) {
  return guarded([&] { return Execution(Impl::open(impl_->state, name)); });
}

const Signature& Execution::signature() const { return impl_->signature; }

void Execution::resize_input(std::size_t index, std::span<const std::int64_t> shape) {
  impl_->session.resize_input(impl_->input(index), concrete_shape(shape));
}

std::span<const std::int64_t> Execution::input_shape(std::size_t index) const {
  return dims_of(impl_->session.input_shape(impl_->input(index)));
}

MutableTensorRef Execution::input(std::size_t index) {
  return guarded([&] { return to_ref(impl_->session.own_input(impl_->input(index))); });
}

void Execution::set_input(std::size_t index, const TensorRef& tensor) {
  guarded([&] { impl_->session.set_input(impl_->input(index), tensor); });
}

void Execution::bind_input(std::size_t index, const TensorRef& tensor) {
  impl_->session.bind_input(impl_->input(index), tensor);
}

void Execution::bind_output(std::size_t index, std::span<std::byte> buffer) {
  impl_->session.bind_output(impl_->output(index), buffer);
}

bool Execution::can_update_in_place(std::size_t input, std::size_t output) const {
  return impl_->session.can_update_in_place(impl_->input(input), impl_->output(output));
}

void Execution::bind_device_input(std::size_t index, const TensorRef& tensor) {
  impl_->session.bind_input(impl_->input(index), tensor, true);
}

void Execution::bind_device_output(std::size_t index, std::span<std::byte> buffer) {
  impl_->session.bind_output(impl_->output(index), buffer, true);
}

void Execution::prepare() {
  guarded([&] { impl_->session.prepare_unless_placeholders(); });
}

const PlanReport& Execution::report() {
  return *guarded([&] { return &impl_->session.prepare().report(); });
}

std::span<const std::int64_t> Execution::output_shape(std::size_t index) {
  return guarded([&] { return dims_of(impl_->session.output_shape(impl_->output(index))); });
}

void Execution::run(const RunOptions& options) {
  guarded([&] { impl_->session.run(to_core(options)); });
}

bool Execution::has_outputs() const { return impl_->session.has_outputs(); }

TensorRef Execution::output(std::size_t index) const {
  return to_ref(impl_->session.output(impl_->output(index)));
}

MutableTensorRef Execution::state(std::size_t index) {
  return guarded([&] { return to_ref(impl_->session.state(index)); });
}

std::span<const std::int64_t> Execution::state_shape(std::size_t index) const {
  return dims_of(impl_->session.state_shape(index));
}

void Execution::resize_state(std::size_t index, std::span<const std::int64_t> shape) {
  guarded([&] { impl_->session.resize_state(index, concrete_shape(shape)); });
}

void Execution::reset_state_tensors() {
  guarded([&] { impl_->session.reset_state_tensors(); });
}

void Execution::reset_state() {
  guarded([&] {
    for (auto& [graph, session] : impl_->state->sessions) {
      session.forget_string_outputs();
      session.reset_state_tensors();
    }
    impl_->state->engine.resources().clear();
  });
}

}  // namespace neurun
