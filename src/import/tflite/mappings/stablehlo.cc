// The operators of StableHLO that LiteRT runs. Those that call subgraphs are with control flow.
#include "import/tflite/mappings/stablehlo.h"

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

#include "base/error.h"
#include "import/tflite/mappings/mappings.h"
#include "ops/math/binary.h"
#include "ops/math/random.h"
#include "ops/tensor/indexed_slices.h"
#include "ops/tensor/pad.h"
#include "ops/tensor/rearrange.h"
#include "ops/tensor/slice.h"

namespace neurun::core::tflite {
namespace {

/// StableHLO's arithmetic also takes bools.
template <ops::BinaryKind kOfNumbers, ops::BinaryKind kOfBools>
void stablehlo_binary(OperatorImport& op) {
  op.emit(ops::Binary{op.input_type(0).dtype == DType::kBool ? kOfBools : kOfNumbers});
}

void import_stablehlo_pad(OperatorImport& op) {
  enum Slot : std::uint8_t { kLow, kHigh, kInterior };
  const Table options = op.options(Options::kStablehloPad);
  const std::size_t rank = options.count(kLow);
  const std::vector<std::int64_t> low = read_amounts(options, kLow, rank, 0);
  const std::vector<std::int64_t> high = read_amounts(options, kHigh, rank, 0);
  std::vector<std::int64_t> dilations = read_amounts(options, kInterior, rank, 0);
  std::vector<std::int64_t> margins;
  for (std::size_t axis = 0; axis < rank; ++axis) {
    margins.insert(margins.end(), {low[axis], high[axis]});
    ++dilations[axis];
  }
  Chain chain(op);
  add_padding(op, chain, dilations, margins);
  chain.finish();
}

/// Gather's and scatter's options have these four in a row.
ops::SliceAxes read_slice_axes(const Table& options, int first_slot) {
  require(options.is_present(), "its options are missing");
  return {.within = options.vector<std::int64_t>(first_slot),
          .dropped = options.vector<std::int64_t>(first_slot + 1),
          .indexed = options.vector<std::int64_t>(first_slot + 2),
          .vector_axis = options.scalar<std::int64_t>(first_slot + 3)};
}

void import_stablehlo_gather(OperatorImport& op) {
  enum Slot : std::uint8_t { kAxes = 0, kExtents = 4, kSorted = 5 };
  const Table options = op.options(Options::kStablehloGather);
  options.pass_over({kSorted});  // A promise, which only allows shortcuts.
  op.emit(ops::GatherSlices{read_slice_axes(options, kAxes),
                            Shape(options.vector<std::int64_t>(kExtents))});
}

void import_stablehlo_scatter(OperatorImport& op) {
  enum Slot : std::uint8_t { kSorted = 0, kAxes = 1, kUnique = 5, kCombiner = 6 };
  const Table options = op.options(Options::kScatter);
  options.pass_over({kSorted, kUnique});  // Promises, which only allow shortcuts.
  op.emit(
      ops::ScatterSlices{read_slice_axes(options, kAxes), read_combiner(op, options, kCombiner)});
}

// Only the declared shape says how many numbers are wanted.
void import_random_bits(OperatorImport& op) {
  enum Algorithm : std::uint8_t { kDefault, kPhilox, kThreefry };
  const std::uint8_t algorithm = op.options(Options::kRngBitGenerator).choice(0);
  require(algorithm <= kThreefry, "the algorithm numbered {} is unknown", algorithm);
  const Value& bits = op.graph().value(op.output(1));
  op.emit(ops::RandomBits{
      algorithm == kThreefry ? ops::RandomAlgorithm::kThreefry : ops::RandomAlgorithm::kPhilox,
      bits.default_shape.value_or(bits.type.shape)});
}

constexpr std::array kStablehloMappings = [] {
  using enum ops::BinaryKind;
  return std::array{
      Mapping{"STABLEHLO_ADD", stablehlo_binary<kAdd, kLogicalOr>},
      Mapping{"STABLEHLO_AND", stablehlo_binary<kBitwiseAnd, kLogicalAnd>},
      Mapping{"STABLEHLO_GATHER", import_stablehlo_gather},
      Mapping{"STABLEHLO_MAXIMUM", stablehlo_binary<kMaximum, kLogicalOr>},
      Mapping{"STABLEHLO_MINIMUM", stablehlo_binary<kMinimum, kLogicalAnd>},
      Mapping{"STABLEHLO_MULTIPLY", stablehlo_binary<kMul, kLogicalAnd>},
      Mapping{"STABLEHLO_PAD", import_stablehlo_pad},
      Mapping{"STABLEHLO_REDUCE_WINDOW", import_stablehlo_reduce_window},
      Mapping{"STABLEHLO_RNG_BIT_GENERATOR", import_random_bits},
      Mapping{"STABLEHLO_SCATTER", import_stablehlo_scatter},
      Mapping{"STABLEHLO_SHIFT_LEFT", stablehlo_binary<kLeftShift, kLeftShift>},
  };
}();

}  // namespace

std::optional<ops::ReduceKind> read_combiner(const OperatorImport& op, const Table& options,
                                             int slot) {
  using enum ops::ReduceKind;
  constexpr std::array<std::pair<std::string_view, ops::ReduceKind>, 12> kKinds{{
      {"ADD", kSum},
      {"STABLEHLO_ADD", kSum},
      {"MUL", kProduct},
      {"STABLEHLO_MULTIPLY", kProduct},
      {"MAXIMUM", kMax},
      {"STABLEHLO_MAXIMUM", kMax},
      {"MINIMUM", kMin},
      {"STABLEHLO_MINIMUM", kMin},
      {"LOGICAL_AND", kAll},
      {"STABLEHLO_AND", kAll},
      {"LOGICAL_OR", kAny},
      {"STABLEHLO_OR", kAny},
  }};
  const std::string_view name = op.sole_operator_of(options, slot);
  if (name.empty()) return std::nullopt;
  for (const auto& [known, kind] : kKinds) {
    if (known == name) return kind;
  }
  fail(ErrorCode::kUnsupported, "elements cannot be combined by {}", quote(name));
}

std::vector<std::int64_t> read_amounts(const Table& options, int slot, std::size_t count,
                                       std::int64_t fallback) {
  std::vector<std::int64_t> amounts = options.vector<std::int64_t>(slot);
  if (amounts.empty()) amounts.assign(count, fallback);
  require(amounts.size() == count && count <= std::size_t{2} * Shape::kMaxRank,
          "field {} of its options has {} numbers, which do not fit the rank", slot,
          amounts.size());
  for (const std::int64_t amount : amounts) {
    require(std::in_range<std::int32_t>(amount), "{} in its options is out of range", amount);
  }
  return amounts;
}

void add_padding(OperatorImport& op, Chain& chain, std::span<const std::int64_t> dilations,
                 std::span<const std::int64_t> margins) {
  if (std::ranges::any_of(dilations, [](std::int64_t dilation) { return dilation != 1; })) {
    chain.then(ops::Dilate{}, {op.integers(dilations), op.input(1)});
  }
  // Cuts come last, since one may reach into what the other end adds.
  if (std::ranges::any_of(margins, [](std::int64_t margin) { return margin > 0; })) {
    std::vector<std::int64_t> added(margins.begin(), margins.end());
    for (std::int64_t& margin : added) margin = std::max<std::int64_t>(margin, 0);
    const TensorType pairs{DType::kInt64, {std::ssize(dilations), 2}};
    chain.then(ops::Pad{}, {op.constant<std::int64_t>(pairs, added), op.input(1)});
  }
  if (std::ranges::any_of(margins, [](std::int64_t margin) { return margin < 0; })) {
    std::vector<std::int64_t> begins;
    std::vector<std::int64_t> ends;
    for (std::size_t i = 0; i < margins.size(); i += 2) {
      begins.push_back(std::max<std::int64_t>(-margins[i], 0));
      ends.push_back(margins[i + 1] < 0 ? margins[i + 1] : Shape::kMaxElements);
    }
    const std::vector<std::int64_t> steps(begins.size(), 1);
    chain.then(ops::StridedSlice{}, {op.integers(begins), op.integers(ends), op.integers(steps)});
  }
}

std::span<const Mapping> stablehlo_mappings() { return kStablehloMappings; }

}  // namespace neurun::core::tflite
