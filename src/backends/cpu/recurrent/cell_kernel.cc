#include "backends/cpu/recurrent/cell_kernel.h"

#include <algorithm>
#include <cstring>

#include "base/checked.h"
#include "base/rounding.h"

namespace neurun::core::cpu {
namespace {

constexpr Index kSumBytes = 4;

Index with_vector_room(Index bytes) {
  constexpr Index kWidestVector = 64;
  return round_up(bytes + kWidestVector, kWidestVector);
}

const TensorType& sequence_type(const Lowering& lowering) {
  return lowering.type(lowering.first_node().inputs[0]);
}

Index state_width(const Lowering& lowering) {
  return lowering.type(lowering.first_node().outputs[0]).shape.last();
}

}  // namespace

std::optional<CellActivationLoop> CellActivationLoop::of(ops::CellActivation activation) {
  using enum ops::CellActivation;
  using Loops = simd::FloatUnaryLoops;
  if (activation == kTanh) return CellActivationLoop{&Loops::tanh};
  if (activation == kSigmoid) return CellActivationLoop{&Loops::logistic};
  if (activation == kRelu) return CellActivationLoop{&Loops::clamp, Clamp::relu()};
  if (activation == kRelu1) return CellActivationLoop{&Loops::clamp, Clamp::relu1()};
  if (activation == kRelu6) return CellActivationLoop{&Loops::clamp, Clamp::relu6()};
  if (activation == kNone) return CellActivationLoop{&Loops::clamp};
  return std::nullopt;
}

void CellActivationLoop::operator()(const simd::Kernels& kernels, float* values,
                                    Index count) const {
  auto* row = reinterpret_cast<std::byte*>(values);
  (kernels.unary.*loop)({{row}, {}, row, 0, 1, count},
                        {.a = {}, .b = {}, .finish = {clamp.min, clamp.max}});
}

bool has_input(const Node& node, std::size_t input) {
  return input < node.inputs.size() && node.inputs[input] != kOmitted;
}

bool are_float32(const Graph& graph, const Node& node, std::initializer_list<std::size_t> inputs) {
  return std::ranges::all_of(inputs, [&](std::size_t input) {
    return !has_input(node, input) || graph.type(node.inputs[input]).dtype == DType::kFloat32;
  });
}

CellKernel::CellKernel(const Lowering& lowering, Cell cell, const GateConstants& input)
    : cell_(cell),
      sequence_(sequence_type(lowering).shape, cell.order),
      units_(cell.units.value_or(state_width(lowering))),
      input_size_(sequence_type(lowering).shape.last() * element_size(sequence_type(lowering))),
      output_size_(state_width(lowering) * element_size(sequence_type(lowering))),
      sums_size_(cell.gates * units_ * kSumBytes),
      state_stride_(with_vector_room(std::max(units_, state_width(lowering)) * kSumBytes)),
      fed_bytes_(with_vector_room(checked_mul(batches() * sequence_.steps(), sums_size_))),
      recalled_bytes_(with_vector_room(batches() * sums_size_)),
      input_(lowering, 0, sequence_type(lowering), input, batches() * sequence_.steps()),
      spare_bytes_(input_.scratch_bytes()) {
  for (const ValueId id : lowering.first_node().inputs) is_given_.push_back(id != kOmitted);
}

Gates CellKernel::make_gates(const Lowering& lowering, Index variant,
                             const GateConstants& constants) {
  const Node& node = lowering.first_node();
  const ValueId state = node.inputs[has_input(node, cell_.state) ? cell_.state : 0];
  Gates gates(lowering, 1 + variant, lowering.type(state), constants, batches());
  spare_bytes_ = std::max(spare_bytes_, gates.scratch_bytes());
  return gates;
}

void CellKernel::multiply(const Gates& gates, const Step& step, Rows in, Rows sums,
                          bool adds) const {
  gates.multiply(step.context.pool, {in.data, in.stride, batches(), sums.data, sums.stride,
                                     step.spare, adds, step.is_odd});
}

const std::byte* CellKernel::given(const RunContext& context, std::size_t input) const {
  return input < is_given_.size() && is_given_[input] ? context.addresses[input] : nullptr;
}

bool CellKernel::is_idle(const RunContext& context, Index batch) const {
  return given(context, cell_.lengths) != nullptr &&
         context.at<const std::int32_t>(cell_.lengths)[batch] == 0;
}

std::size_t CellKernel::scratch_bytes() const {
  return 2 * batches() * state_stride_ + recalled_bytes_ + fed_bytes_ + spare_bytes_;
}

void CellKernel::run(const RunContext& context) const {
  std::byte* recalled = context.scratch + 2 * batches() * state_stride_;
  std::byte* fed = recalled + recalled_bytes_;
  const Step step{.context = context,
                  .state = {context.scratch, state_stride_},
                  .memory = {context.scratch + batches() * state_stride_, state_stride_},
                  .fed = {fed, (sequence_.row(1, 0) - sequence_.row(0, 0)) * sums_size_},
                  .recalled = {recalled, sums_size_},
                  .spare = fed + fed_bytes_};
  const Index rows = batches() * sequence_.steps();
  std::fill(context.scratch, fed, std::byte{0});
  std::fill(fed + rows * sums_size_, step.spare, std::byte{0});
  input_.multiply(context.pool,
                  {context.addresses[0], input_size_, rows, fed, sums_size_, step.spare});

  const std::byte* first = given(context, cell_.state);
  for (Index batch = 0; batch < batches() && first != nullptr; ++batch) {
    if (!is_idle(context, batch))
      std::memcpy(step.state.at(batch), first + batch * output_size_, output_size_);
  }
  begin(step);
  run_steps(step);
  end(step);
  for (std::size_t index = cell_.outputs_every_step ? 1 : 0; index < 2; ++index) {
    for (Index batch = 0; batch < batches(); ++batch)
      std::memcpy(output(context, index) + batch * output_size_, step.state.at(batch),
                  output_size_);
  }
}

void CellKernel::run_steps(Step step) const {
  const auto* lengths = reinterpret_cast<const std::int32_t*>(given(step.context, cell_.lengths));
  if (lengths != nullptr) sequence_.check_lengths({lengths, static_cast<std::size_t>(batches())});
  std::byte* all_fed = step.fed.data;
  for (Index nth = 0; nth < sequence_.steps(); ++nth) {
    step.fed.data = all_fed + sequence_.row(0, nth) * sums_size_;
    step.is_odd = nth % 2 == 1;
    recall(step);
    for (Index batch = 0; batch < batches(); ++batch) {
      const bool runs = lengths == nullptr || sequence_.step(nth) < lengths[batch];
      if (runs) advance(step, batch);
      if (!cell_.outputs_every_step) continue;
      std::byte* result = output(step.context, 0) + sequence_.row(batch, nth) * output_size_;
      runs ? std::memcpy(result, step.state.at(batch), output_size_)
           : std::memset(result, 0, output_size_);
    }
  }
}

}  // namespace neurun::core::cpu
