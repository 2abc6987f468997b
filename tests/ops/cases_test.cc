#include "ops/cases.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <random>

#include "base/error.h"
#include "ops/convert/convert.h"
#include "ops/nn/convolution.h"
#include "ops/text_tensor.h"
#include "support/environment.h"
#include "support/inferred_types.h"
#include "tensor/values.h"

namespace neurun::core::ops {
namespace {

constexpr std::int64_t kMostElements = 1 << 14;

Operands inputs_of(const Case& row) {
  Operands inputs;
  for (const std::string_view text : row.inputs) {
    inputs.push_back(text == "-" ? std::nullopt : std::optional(parse_tensor(text)));
  }
  return inputs;
}

std::vector<TensorType> output_types_of(const Case& row) {
  std::vector<TensorType> types;
  types.reserve(row.outputs.size());
  for (const std::string_view text : row.outputs) types.push_back(parse_tensor(text).type);
  return types;
}

void expect_near(const std::vector<double>& actual, const std::vector<double>& expected) {
  for (std::size_t i = 0; i < expected.size(); ++i) {
    const bool same =
        actual[i] == expected[i] || (std::isnan(actual[i]) && std::isnan(expected[i]));
    const bool near = std::isfinite(expected[i]) &&
                      std::abs(actual[i] - expected[i]) <= 2e-6 * std::abs(expected[i]);
    EXPECT_TRUE(same || near) << fmt::format("element {} is {}, not {}", i, actual[i], expected[i]);
  }
}

void expect_same(TensorView actual, TensorView expected) {
  ASSERT_EQ(to_string(actual.type()), to_string(expected.type()));
  if (expected.dtype() == DType::kString) {
    EXPECT_TRUE(std::ranges::equal(actual.as<std::string_view>(), expected.as<std::string_view>()));
  } else if (expected.dtype() == DType::kComplex64) {
    EXPECT_TRUE(std::ranges::equal(actual.bytes(), expected.bytes()));
  } else if (is_float(expected.dtype())) {
    expect_near(read_reals(actual), read_reals(expected));
  } else {
    EXPECT_EQ(read_integers(actual), read_integers(expected));
  }
}

void check(const Case& row) {
  SCOPED_TRACE(fmt::format("{}: {}", row.op.name(), row.name));
  const Operands inputs = inputs_of(row);
  const std::vector<TensorType> types = output_types_of(row);
  try {
    const auto results =
        run_op(row.op, inputs, types, kMostElements).value_or(std::vector<OwnedTensor>());
    ASSERT_EQ(row.refusal, "") << "it was not refused";
    ASSERT_EQ(results.size(), row.outputs.size());
    for (std::size_t i = 0; i < results.size(); ++i)
      expect_same(results[i].view(), parse_tensor(row.outputs[i]).view());
  } catch (const Error& error) {
    EXPECT_TRUE(!row.refusal.empty() &&
                std::string_view(error.what()).find(row.refusal) != std::string_view::npos)
        << error.what();
  }
}

/// Whether the case's type for an output is one choice of several, and not the default.
bool is_chosen(const Case& row, const TensorType& declared, DType inferred) {
  const auto is_one_of = [&](std::initializer_list<std::string_view> names) {
    return std::ranges::count(names, row.op.name()) > 0;
  };
  if (is_one_of({"ArgReduce", "Bucketize", "Rank", "ShapeOf", "TopK", "Unique", "Where"})) {
    return inferred == DType::kInt64 && is_integer(declared.dtype);
  }
  if (is_one_of({"Dequantize", "MaxPoolWithArgmax"})) return inferred == DType::kFloat32;
  return declared.is_quantized() && is_integer(inferred);
}

void check_inferred_types(Case row) {
  SCOPED_TRACE(fmt::format("{}: {}", row.op.name(), row.name));
  const std::vector<TensorType> declared = output_types_of(row);
  if (row.op.is<Cast>()) row.op = Cast{declared[0].dtype};
  if (row.op.is<Bitcast>()) row.op = Bitcast{declared[0].dtype};
  const Operands inputs = inputs_of(row);
  // A layer keeps its sums only if its output is declared so.
  const bool is_layer = row.op.is<Conv2D>() || row.op.is<FullyConnected>();
  if (is_layer && keeps_sums(inputs[0]->type, declared[0])) return;
  std::vector<const TensorType*> input_types;
  for (const auto& input : inputs) input_types.push_back(input ? &input->type : nullptr);
  const auto inferred = test::inferred_types(row.op, input_types, declared.size());
  for (std::size_t i = 0; i < declared.size(); ++i) {
    EXPECT_TRUE(inferred[i].dtype == declared[i].dtype ||
                is_chosen(row, declared[i], inferred[i].dtype))
        << fmt::format("output {} is {}, not {}", i, inferred[i], declared[i]);
  }
  // Only Quantize has no scale to go by.
  if (!row.op.is<Quantize>()) {
    EXPECT_NO_THROW(run_op(row.op, inputs, inferred, kMostElements));
  }
}

/// Makes small and extreme changes to a case's tensors.
class Mutator {
 public:
  explicit Mutator(std::uint32_t seed) : random_(seed) {}

  void mutate(Operands& inputs, std::vector<TensorType>& outputs) {
    if (inputs.empty() || outputs.empty()) return;
    std::optional<OwnedTensor>& input = inputs[below(inputs.size())];
    if (!input) return;
    switch (below(12)) {
      case 0:
        input.reset();
        break;
      case 1:
        outputs[below(outputs.size())] = {any_dtype()};
        break;
      case 2:
        retype_all(inputs, outputs, input->type.dtype);
        break;
      case 3:
        replace_extent(inputs, input->type.shape.last());
        break;
      case 4:
      case 5:
      case 6:
        reshape(*input);
        break;
      default:
        change_element(*input);
    }
  }

 private:
  std::size_t below(std::size_t bound) { return random_() % bound; }
  DType any_dtype() {
    return static_cast<DType>(below(static_cast<std::size_t>(DType::kString) + 1));
  }

  /// Keeps the values where it can, so that the checks on them are passed as often as before.
  static void remake(OwnedTensor& tensor, const TensorType& type) {
    type.check();
    require(type.shape.elements() <= kMostElements, "too large to test");
    OwnedTensor remade(type);
    if (is_integer(tensor.type.dtype) && is_integer(type.dtype)) {
      std::vector<std::int64_t> values = read_integers(tensor.view());
      values.resize(remade.view().size(), 1);
      write_integers(remade.edit(), values);
    }
    tensor = std::move(remade);
  }

  void retype_all(Operands& inputs, std::vector<TensorType>& outputs, DType from) {
    const DType to = any_dtype();
    const Quantization quant{.scale = is_integer(to) && below(2) == 0 ? 0.5F : 0};
    for (std::optional<OwnedTensor>& input : inputs) {
      if (input && input->type.dtype == from) remake(*input, {to, input->type.shape, quant});
    }
    for (TensorType& output : outputs) {
      if (output.dtype == from) output = {to, {}, quant};
    }
  }

  void replace_extent(Operands& inputs, std::int64_t from) {
    const auto to = static_cast<std::int64_t>(below(4));
    for (std::optional<OwnedTensor>& input : inputs) {
      if (!input) continue;
      Shape shape = input->type.shape;
      for (int axis = 0; axis < shape.rank(); ++axis) {
        if (shape[axis] == from) shape[axis] = to;
      }
      remake(*input, input->type.with_shape(shape));
    }
  }

  void reshape(OwnedTensor& tensor) {
    constexpr std::array<std::int64_t, 7> kExtents{0, 0, 1, 2, 3, 4, std::int64_t{1} << 30U};
    Shape shape = tensor.type.shape;
    const auto axis = static_cast<int>(below(static_cast<std::size_t>(shape.rank()) + 1));
    const bool erases = axis < shape.rank() && below(4) != 0;
    if (erases) shape.erase(axis);
    if (!erases || below(4) != 0) shape.insert(axis, kExtents.at(below(kExtents.size())));
    remake(tensor, tensor.type.with_shape(shape));
  }

  void change_element(OwnedTensor& tensor) {
    constexpr std::array<std::int64_t, 11> kIntegers{
        0, 1, 2, 3, -1, -2, 7, INT32_MAX, INT32_MIN, INT64_MAX, INT64_MIN};
    constexpr double kInfinity = std::numeric_limits<double>::infinity();
    constexpr std::array kReals{
        0.0,   -1.0,      1e-42,      3e38,
        -3e38, kInfinity, -kInfinity, std::numeric_limits<double>::quiet_NaN()};
    if (tensor.bytes.empty()) return;
    const TensorType scalar{tensor.type.dtype};
    const MutableView element(scalar,
                              tensor.bytes.data() + below(tensor.view().size()) * scalar.bytes());
    if (is_float(scalar.dtype)) write_reals(element, std::array{kReals.at(below(kReals.size()))});
    if (is_integer(scalar.dtype))
      write_integers(element, std::array{kIntegers.at(below(kIntegers.size()))});
  }

  std::mt19937 random_;
};

/// How many mutants of the case ran to the end. The others must have been refused with an Error.
int run_mutants(const Case& row, Mutator& mutator) {
  constexpr int kMutants = 60;
  const Operands original_inputs = inputs_of(row);
  const std::vector<TensorType> original_outputs = output_types_of(row);
  int completed = 0;
  for (int mutant = 0; mutant < kMutants; ++mutant) {
    Operands inputs = original_inputs;
    std::vector<TensorType> outputs = original_outputs;
    try {
      for (int changes = 1 + mutant % 4; changes > 0; --changes) mutator.mutate(inputs, outputs);
      if (run_op(row.op, inputs, outputs, kMostElements)) ++completed;
    } catch (const Error& error) {
      EXPECT_EQ(error.code(), ErrorCode::kInvalidModel) << row.name << ": " << error.what();
    }
  }
  return completed;
}

struct Table {
  const char* name;
  std::vector<Case> (*cases)();
};

class Operations : public testing::TestWithParam<Table> {};

TEST_P(Operations, GiveTheKnownResultOrRefusal) {
  for (const Case& row : GetParam().cases()) check(row);
}

TEST_P(Operations, InferTheTypesThatAreLeftOut) {
  for (const Case& row : GetParam().cases()) {
    if (row.refusal.empty()) check_inferred_types(row);
  }
}

TEST_P(Operations, RunOrRefuseChangedOperands) {
  Mutator mutator(test::seed());
  const std::vector<Case> rows = GetParam().cases();
  int completed = 0;
  for (const Case& row : rows) completed += run_mutants(row, mutator);
  EXPECT_GT(completed, std::ssize(rows)) << "too few mutants reached eval()";
}

INSTANTIATE_TEST_SUITE_P(
    , Operations,
    testing::Values(Table{"Layers", layer_cases}, Table{"Images", image_cases},
                    Table{"Blocks", block_cases}, Table{"Sampling", sampling_cases},
                    Table{"Arithmetic", arithmetic_cases}, Table{"Reductions", reduction_cases},
                    Table{"Movement", movement_cases}, Table{"Indexing", indexing_cases}),
    [](const auto& table) { return table.param.name; });

}  // namespace
}  // namespace neurun::core::ops
