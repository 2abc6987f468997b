#include "backends/cpu/elementwise/chain.h"

#include <algorithm>
#include <array>

#include "backends/cpu/elementwise/short_rows.h"
#include "base/error.h"
#include "ops/math/binary.h"
#include "ops/math/unary.h"

namespace neurun::core::cpu {
namespace {

std::string short_name(const Op& op) {
  if (const auto* unary = op.as<ops::Unary>()) return std::string(to_string(unary->kind));
  if (const auto* binary = op.as<ops::Binary>()) return std::string(to_string(binary->kind));
  return std::string(op.name());
}

}  // namespace

struct ElementwiseChain::PreparedStep final : Prepared {
  PreparedStep(const Lowering& lowering, std::span<const NodeId> nodes)
      : step(make_step(lowering.graph(), nodes, lowering.kernels.widest())) {
    step.params.table = step.table.data();
    for (const NodeId id : nodes) name += "+" + short_name(lowering.graph().node(id).op);
  }

  static std::shared_ptr<const PreparedStep> of(const Lowering& lowering,
                                                std::span<const NodeId> nodes) {
    const Graph& graph = lowering.graph();
    const auto make = [&] { return std::make_shared<PreparedStep>(lowering, nodes); };
    const auto varies = [&](NodeId id) {
      return Preparations::reads_what_varies(graph, graph.node(id));
    };
    if (std::ranges::any_of(nodes, varies)) return make();
    return lowering.prepare(graph.node(nodes.front()), std::ssize(nodes), make);
  }

  ElementwiseStep step;
  std::string name;
};

std::string ElementwiseChain::name() const {
  std::string text;
  for (const Step& step : steps_) text += step.prepared->name;
  return text;
}

ElementwiseChain::ElementwiseChain(const Lowering& lowering, std::span<const NodeId> nodes,
                                   int column_axis, ValueId held)
    : lanes_(lowering.kernels.widest().lanes) {
  if (nodes.empty()) return;
  const Graph& graph = lowering.graph();
  const TensorType& output = graph.type(graph.node(nodes.back()).outputs[0]);
  element_size_ = element_size(output);
  steps_.reserve(nodes.size());
  const auto source = [&](ValueId id) -> Source {
    if (id == kOmitted) return {};
    if (id == held)
      return {.kind = Source::Kind::kHeld, .element_size = element_size(graph.type(id))};
    return source_for(lowering, id, output.shape, column_axis);
  };
  while (!nodes.empty()) {
    const std::size_t length = step_from(graph, nodes.front(), [&](NodeId id) {
                                 return std::binary_search(nodes.begin(), nodes.end(), id);
                               }).size();
    const auto prepared = PreparedStep::of(lowering, nodes.first(length));
    const ElementwiseStep& given = prepared->step;
    const ValueId result = graph.node(nodes[length - 1]).outputs[0];
    Step step{prepared,        given.loop,      given.params,
              source(given.a), source(given.b), element_size(graph.type(result))};
    widest_result_ = std::max(widest_result_, step.result_size);
    if (step.a.repeats) {
      std::swap(step.a, step.b);
      std::swap(step.params.a, step.params.b);
      step.loop = given.reversed_loop;
    }
    steps_.push_back(std::move(step));
    held = result;
    nodes = nodes.subspan(length);
  }
}

ElementwiseChain::Source ElementwiseChain::source_for(const Lowering& lowering, ValueId id,
                                                      const Shape& output, int column_axis) {
  Shape shape = lowering.type(id).shape;
  while (shape.rank() < output.rank()) shape.insert(0, 1);
  const int rank = output.rank();
  Source source{.kind = Source::Kind::kPort,
                .port = lowering.request.port_of(id),
                .element_size = element_size(lowering.type(id)),
                .repeats = shape.product(column_axis, rank) < output.product(column_axis, rank)};
  Index stride = lowering.pitch(id) * shape.product(column_axis, rank - 1);
  for (int axis = column_axis - 1; axis >= 0; --axis) {
    const Axis next{output[axis], shape[axis] == 1 ? 0 : stride};
    stride *= shape[axis];
    if (next.extent == 1) continue;
    if (!source.axes.empty() &&
        next.stride == source.axes.back().stride * source.axes.back().extent) {
      source.axes.back().extent *= next.extent;
    } else {
      source.axes.push_back(next);
    }
  }
  return source;
}

/// Where a result of this element size has the piece's first column in `row`.
ElementwiseChain::Place ElementwiseChain::place_for(Index size, const Piece& piece,
                                                    Index row) const {
  const Block& block = piece.block;
  const Place first = size == element_size_
                          ? Place{block.data + block.columns.begin * size, block.stride}
                          : Place{piece.buffer, block.columns.size() * size};
  return {first.data + (row - block.rows.begin) * first.stride, first.stride};
}

/// The operand from `row` on. Shortens `run` to the rows that follow at one stride.
simd::Operand ElementwiseChain::locate(const Source& source, std::span<std::byte* const> addresses,
                                       const Piece& piece, Index row, Index& run) const {
  if (source.kind == Source::Kind::kNone) return {};
  if (source.kind == Source::Kind::kHeld) {
    const Place held = place_for(source.element_size, piece, row);
    return {held.data, held.stride};
  }
  const Index column = source.repeats ? 0 : piece.block.columns.begin * source.element_size;
  simd::Operand operand{addresses[source.port] + column, 0, source.repeats};
  if (source.axes.empty()) return operand;
  operand.stride = source.axes[0].stride;
  for (const Axis& axis : source.axes) {
    const Index at = row < axis.extent ? row : row % axis.extent;
    if (&axis == source.axes.data()) run = std::min(run, axis.extent - at);
    operand.data += at * axis.stride;
    row = row < axis.extent ? 0 : row / axis.extent;
  }
  return operand;
}

void ElementwiseChain::run_step(const Step& step, std::span<std::byte* const> addresses,
                                const Piece& piece) const {
  const Block& block = piece.block;
  for (Index row = block.rows.begin; row < block.rows.end;) {
    Index run = block.rows.end - row;
    const simd::Operand a = locate(step.a, addresses, piece, row, run);
    const simd::Operand b = locate(step.b, addresses, piece, row, run);
    const Place out = place_for(step.result_size, piece, row);
    run_on_any_rows({step.loop, step.params, step.a.element_size, step.result_size, lanes_,
                     step.b.element_size},
                    {a, b, out.data, out.stride, run, block.columns.size()});
    row += run;
  }
}

void ElementwiseChain::for_each_operand(std::span<std::byte* const> addresses, Range rows,
                                        FunctionRef<void(const std::byte*, Index)> visit) const {
  for (const Step& step : steps_) {
    for (const Source* source : {&step.a, &step.b}) {
      if (source->kind != Source::Kind::kPort || source->axes.size() != 1) continue;
      const Index stride = source->axes[0].stride;
      visit(addresses[source->port] + rows.begin * stride, rows.size() * stride);
    }
  }
}

void ElementwiseChain::run(std::span<std::byte* const> addresses, const Block& block) const {
  if (steps_.size() <= 1) {
    if (!steps_.empty()) run_step(steps_[0], addresses, {block, nullptr});
    return;
  }
  // In pieces that stay in the first-level cache from step to step.
  constexpr Index kPieceBytes = 12 << 10;
  alignas(64) std::array<std::byte, kPieceBytes> buffer;
  const Index columns = std::min(block.columns.size(), kPieceBytes / widest_result_);
  const Index rows = kPieceBytes / widest_result_ / columns;
  for (Index row = block.rows.begin; row < block.rows.end; row += rows) {
    for (Index column = block.columns.begin; column < block.columns.end; column += columns) {
      const Block piece{block.data + (row - block.rows.begin) * block.stride,
                        block.stride,
                        {row, std::min(row + rows, block.rows.end)},
                        {column, std::min(column + columns, block.columns.end)}};
      for (const Step& step : steps_) run_step(step, addresses, {piece, buffer.data()});
    }
  }
}

}  // namespace neurun::core::cpu
