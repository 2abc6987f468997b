// The calls of signature runners, which do not copy the caches that programs pass in and out.

#include <algorithm>
#include <functional>
#include <numeric>

#include "runner.h"
#include "running.h"

namespace neurun::python {
namespace {

bool is_large(const ArrayType& type, std::span<const std::int64_t> shape) {
  constexpr double kLeastBytes = 64 << 10;
  const auto element = static_cast<double>(size_of(type.dtype()));
  return type.is_plain() && is_concrete(shape) &&
         std::accumulate(shape.begin(), shape.end(), element, [](double size, std::int64_t extent) {
           return size * static_cast<double>(extent);
         }) >= kLeastBytes;
}

/// Whether the shapes are the same, but for one length that may have grown, to at most double.
bool continues(std::span<const std::int64_t> before, std::span<const std::int64_t> after) {
  if (before.size() != after.size()) return false;
  const auto [old, grown] = std::ranges::mismatch(before, after);
  return old == before.end() ||
         (*old < *grown && *grown - *old <= *old && std::equal(old + 1, before.end(), grown + 1));
}

}  // namespace

void Runner::Subgraph::find_caches() {
  std::vector<std::pair<Port*, std::span<const std::int64_t>>> results;
  for (auto& [index, port] : ports) {
    port.is_cache = false;
    if (port.side != Side::kOutput) continue;
    const auto shape = port.execution->output_shape(port.position);
    if (is_large(port.type, shape)) results.emplace_back(&port, shape);
  }
  bool has_other_input = false;
  for (auto& [index, port] : ports) {
    if (port.side != Side::kInput) continue;
    const auto given = port.given_shape();
    for (const auto& [result, shape] : results) {
      if (result->type.dtype() == port.type.dtype() && continues(given, shape) &&
          is_large(port.type, given)) {
        port.is_cache = result->is_cache = true;
      }
    }
    has_other_input |= !port.is_cache;
  }
  // Without something like a token, it is more likely a picture that is being filtered.
  for (auto& [index, port] : ports) port.is_cache &= has_other_input;
  knows_caches = true;
}

void Runner::Subgraph::unbind_results() {
  if (!std::exchange(has_given_results, false)) return;
  for (auto& [index, port] : ports) {
    if (port.side == Side::kOutput) port.execution->bind_output(port.position, {});
  }
}

TensorRef Runner::Port::borrowed_tensor() const {
  return {.dtype = type.dtype(), .shape = given_shape(), .bytes = borrowed_bytes};
}

void Runner::Port::take(const ArrayArgument& argument) {
  const TensorRef& tensor = argument.tensor();
  if (!is_cache || !argument.is_aligned()) return copy_from(tensor);
  execution->bind_input(position, tensor);
  borrowed_bytes = tensor.bytes;
  borrowed = argument.array();
}

void Runner::regain_results(Subgraph& graph) {
  if (!graph.has_given_results) return;
  const bool has_run = graph.execution->has_outputs();
  graph.unbind_results();
  if (!has_run) return;
  const BusyMark::Scope busy(busy_);
  run_without_gil([&](Interrupter& signals) { graph.execution->run({.interrupter = &signals}); });
}

void Runner::end_loans(Subgraph& graph) {
  if (!graph.has_loans) return;
  regain_results(graph);
  for (auto& [index, port] : graph.ports) {
    if (port.borrowed.is_valid()) port.copy_from(port.borrowed_tensor());
  }
  graph.has_loans = false;
}

nb::list Runner::call(std::int64_t graph, const std::vector<std::int64_t>& inputs,
                      const nb::list& values, const std::vector<std::int64_t>& outputs) {
  Subgraph& called = subgraph(graph);
  std::deque<ArrayArgument> arguments;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    setting(inputs[i], [&] { arguments.emplace_back(values[i], settable(inputs[i], graph).type); });
  }
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    resize(inputs[i], arguments[i].tensor().shape, graph);
  }
  allocate(graph);
  // A run of a model with state cannot be repeated, to regain its results.
  if (!called.knows_caches && !is_stateful_) called.find_caches();

  can_repeat_run_ = false;
  called.unbind_results();
  called.has_loans = true;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    setting(inputs[i], [&] { settable(inputs[i], graph).take(arguments[i]); });
  }
  memory_.start_call();
  std::vector<nb::object> arrays(outputs.size());
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const Port* port = find_port(outputs[i], graph);
    if (port == nullptr || port->side != Side::kOutput || !port->is_cache) continue;
    arrays[i] = memory_.empty(port->type, port->execution->output_shape(port->position));
    called.has_given_results = true;
    port->execution->bind_output(port->position, bytes_of(arrays[i]));
  }
  run_exclusively([&](Interrupter& signals) {
    run_into_arrays(*called.execution, {.cancelled = &cancelled_, .interrupter = &signals});
  });
  can_repeat_run_ = true;

  nb::list results;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (!arrays[i].is_valid()) {
      results.append(get_tensor(outputs[i], graph));
      continue;
    }
    const Port& port = *find_port(outputs[i], graph);
    const TensorRef result = port.execution->output(port.position);
    results.append(holds(arrays[i], result) ? arrays[i] : memory_.copy(port.type, result));
  }
  return results;
}

}  // namespace neurun::python
