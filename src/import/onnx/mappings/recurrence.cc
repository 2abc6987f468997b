#include "import/onnx/mappings/recurrence.h"

#include <algorithm>
#include <cctype>

namespace neurun::core::onnx {
namespace {

using ops::CellActivation;
using ops::CellFunction;

struct NamedActivation {
  std::string_view name;
  CellActivation kind;
  /// The defaults of those that it takes.
  std::optional<float> alpha{};
  std::optional<float> beta{};
};

constexpr std::array<NamedActivation, 11> kNamedActivations{{
    {"relu", CellActivation::kRelu},
    {"tanh", CellActivation::kTanh},
    {"sigmoid", CellActivation::kSigmoid},
    {"affine", CellActivation::kAffine, 1.0F, 0.0F},
    {"leakyrelu", CellActivation::kLeakyRelu, 0.01F},
    {"thresholdedrelu", CellActivation::kThresholdedRelu, 1.0F},
    {"scaledtanh", CellActivation::kScaledTanh, 1.0F, 1.0F},
    {"hardsigmoid", CellActivation::kHardSigmoid, 0.2F, 0.5F},
    {"elu", CellActivation::kElu, 1.0F},
    {"softsign", CellActivation::kSoftsign},
    {"softplus", CellActivation::kSoftplus},
}};

const NamedActivation& activation_named(std::string_view name) {
  const auto lower = [](char c) {
    return static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  };
  for (const NamedActivation& known : kNamedActivations) {
    if (std::ranges::equal(name, known.name, {}, lower)) return known;
  }
  fail(ErrorCode::kUnsupported, "the activation {} is not supported", quote(name));
}

}  // namespace

/// Each takes the next alpha and the next beta only if it has one.
std::vector<CellFunction> Recurrence::activations(const std::vector<CellFunction>& defaults) const {
  const std::vector<float> alphas = op_.numbers("activation_alpha").value_or(std::vector<float>());
  const std::vector<float> betas = op_.numbers("activation_beta").value_or(std::vector<float>());
  const auto take = [](std::span<const float>& left, std::optional<float> fallback) {
    if (!fallback || left.empty()) return fallback.value_or(0);
    return std::exchange(left, left.subspan(1)).front();
  };
  std::span alphas_left(alphas);
  std::span betas_left(betas);
  std::vector<CellFunction> functions;
  for (const std::string_view name :
       op_.texts("activations").value_or(std::vector<std::string_view>())) {
    const NamedActivation& named = activation_named(name);
    functions.emplace_back(named.kind).alpha = take(alphas_left, named.alpha);
    functions.back().beta = take(betas_left, named.beta);
  }
  if (functions.empty()) {
    functions = defaults;
    functions.insert(functions.end(), defaults.begin(), defaults.end());
  }
  require(functions.size() >= directions() * defaults.size(), "it has {} activations, but needs {}",
          functions.size(), directions() * defaults.size());
  return functions;
}

Recurrence::Recurrence(Operator& op, std::int64_t gates, int units_axis)
    : op_(op),
      x_(op.input(kX).with_rank(3)),
      gates_(gates),
      direction_(op.choice<Direction>("direction", {{"forward", Direction::kForward},
                                                    {"reverse", Direction::kReverse},
                                                    {"bidirectional", Direction::kBoth}})),
      batch_axis_(op.flag("layout") ? 0 : 1) {
  if (x_.dtype() != DType::kFloat32)
    fail(ErrorCode::kUnsupported, "a cell of {} is not supported", x_.dtype());
  const Extent stored = op.input(kRecurrent).with_rank(3).extent(units_axis);
  units_ =
      op.integer("hidden_size", stored.is_known() ? std::optional(stored.number) : std::nullopt);
  require(units_ > 0 && units_ <= INT32_MAX, "it has {} units", units_);
  const std::optional<float> limit = op.optional_number("clip");
  require(limit.value_or(1) > 0, "the clip {} must be positive", limit.value_or(1));
  clip_ = limit.value_or(0);
}

Tensor Recurrence::lengths() const {
  return op_.has(kLengths) ? cast(op_.input(kLengths), DType::kInt32) : Tensor();
}

Tensor Recurrence::blocks_of(const Tensor& given, int rank, std::int64_t blocks,
                             std::int64_t direction, std::int64_t first, std::int64_t count) const {
  if (!given) return given;
  const Tensor all = given.with_rank(rank).plain();
  expect_extent(all, 0, directions());
  expect_extent(all, 1, blocks * units_);
  const Value whole = all.builder().graph().value(all.id());
  if (!whole.constant) {
    const Tensor own = squeeze(slice(all, 0, direction, direction + 1), {0});
    return slice(own, 0, first * units_, (first + count) * units_);
  }
  // A slice of the file's bytes, so that each gate is read only once.
  Shape shape = whole.type.shape;
  shape.erase(0);
  shape[0] = count * units_;
  const std::size_t size = whole.type.bytes() / (directions() * blocks);
  return all.builder().constant(
      whole.type.with_shape(shape),
      whole.constant->slice((direction * blocks + first) * size, count * size));
}

Tensor Recurrence::weights(Input input, std::int64_t direction) const {
  return blocks_of(op_.input(input), 3, gates_, direction, 0, gates_);
}

Tensor Recurrence::bias(std::int64_t direction, bool is_recurrent) const {
  return blocks_of(op_.optional(kBias), 2, 2 * gates_, direction, is_recurrent ? gates_ : 0,
                   gates_);
}

Tensor Recurrence::state(Input input, std::int64_t direction) const {
  if (!op_.has(input)) return {};
  const Tensor all = op_.input(input).with_rank(3);
  const int axis = 1 - batch_axis_;
  expect_extent(all, axis, directions());
  return squeeze(slice(all, axis, direction, direction + 1), {axis});
}

void Recurrence::emit(const Op& cell, const Tensors& inputs, std::size_t states) {
  std::vector<Result> results(1 + states, {Extents{x_.extent(batch_axis_), units_}, x_.encoding()});
  results[0].shape = Extents{x_.extent(0), x_.extent(1), units_};
  const Tensors outputs = x_.builder().emit_all(cell, inputs, std::move(results));
  for (std::size_t i = 0; i < outputs.size(); ++i)
    outputs_.at(i).push_back(i == 0 ? outputs[0]
                                    : unsqueeze(outputs[i], Integers{1 - batch_axis_}));
}

/// The directions lie side by side, where the next layer almost always wants them.
void Recurrence::give_outputs() {
  const Tensor steps =
      reshape(concat(outputs_[0], 2), Extents{x_.extent(0), x_.extent(1), directions(), units_});
  op_.give(0, batch_axis_ == 0 ? steps : swap_axes(steps, 1, 2));
  for (std::size_t i = 1; i < outputs_.size() && !outputs_.at(i).empty(); ++i)
    op_.give(i, concat(outputs_.at(i), 1 - batch_axis_));
}

void Recurrence::expect_extent(const Tensor& tensor, int axis, std::int64_t wanted) {
  const Extent extent = tensor.extent(axis);
  require(!extent.is_known() || extent.is(wanted),
          "axis {} of one of its weights or states has the extent {}, but must have {}", axis,
          extent.number, wanted);
}

}  // namespace neurun::core::onnx
