// Every operation takes its right operands, and refuses a wrong number, type or rank of them.
#include <set>
#include <sstream>
#include <string_view>

#include "nnapi/client.h"

namespace neurun::test {
namespace {

/// Operands are a letter of kCodeLetters, a rank for a tensor, and perhaps a count: "F4*2 i > F4".
struct Form {
  std::int32_t code;
  const char* operands;
  bool takes_any_rank = false;
};

/// By OperandCode.
constexpr std::string_view kCodeLetters = "fiuFIQbWHBhCUYS";

const std::vector<Form>& forms() {
  // clang-format off
  static const std::vector<Form> all = {
    {ANEURALNETWORKS_ABS, "F5 > F5", true},
    {ANEURALNETWORKS_ADD, "F1*2 i > F1"},
    {ANEURALNETWORKS_ARGMAX, "F2 i > I1", true},
    {ANEURALNETWORKS_ARGMIN, "F2 i > I1", true},
    {ANEURALNETWORKS_AVERAGE_POOL_2D, "F4 i*6 > F4"},
    {ANEURALNETWORKS_AVERAGE_POOL_2D, "F4 i*6 b > F4"},
    {ANEURALNETWORKS_AVERAGE_POOL_2D, "F4 i*9 > F4"},
    {ANEURALNETWORKS_AVERAGE_POOL_2D, "F4 i*9 b > F4"},
    {ANEURALNETWORKS_AXIS_ALIGNED_BBOX_TRANSFORM, "F2*2 I1 F2 > F2"},
    {ANEURALNETWORKS_BATCH_MATMUL, "F3*2 b*2 > F3"},
    {ANEURALNETWORKS_BATCH_TO_SPACE_ND, "F4 I1 > F4"},
    {ANEURALNETWORKS_BATCH_TO_SPACE_ND, "F4 I1 b > F4"},
    {ANEURALNETWORKS_BIDIRECTIONAL_SEQUENCE_LSTM, "F3 F2*8 F1*7 F2 F1 F2*8 F1*7 F2 F1 F2*4 F3 F2*8 i f*2 b*2 F1*8 > F3*2"},
    {ANEURALNETWORKS_BIDIRECTIONAL_SEQUENCE_RNN, "F3 F2*2 F1 F2*3 F1 F2 F1*3 i b*2 > F3*2"},
    {ANEURALNETWORKS_BOX_WITH_NMS_LIMIT, "F2*2 I1 f i*2 f*3 > F1 F2 I1*2"},
    {ANEURALNETWORKS_CAST, "H2 > H2", true},
    {ANEURALNETWORKS_CHANNEL_SHUFFLE, "F4 i*2 > F4"},
    {ANEURALNETWORKS_CONCATENATION, "F2*2 i > F2"},
    {ANEURALNETWORKS_CONV_2D, "F4*2 F1 i*4 > F4"},
    {ANEURALNETWORKS_CONV_2D, "F4*2 F1 i*4 b > F4"},
    {ANEURALNETWORKS_CONV_2D, "F4*2 F1 i*7 > F4"},
    {ANEURALNETWORKS_CONV_2D, "F4*2 F1 i*7 b > F4"},
    {ANEURALNETWORKS_CONV_2D, "F4*2 F1 i*7 b i*2 > F4"},
    {ANEURALNETWORKS_DEPTHWISE_CONV_2D, "F4*2 F1 i*5 > F4"},
    {ANEURALNETWORKS_DEPTHWISE_CONV_2D, "F4*2 F1 i*5 b > F4"},
    {ANEURALNETWORKS_DEPTHWISE_CONV_2D, "F4*2 F1 i*8 > F4"},
    {ANEURALNETWORKS_DEPTHWISE_CONV_2D, "F4*2 F1 i*8 b > F4"},
    {ANEURALNETWORKS_DEPTHWISE_CONV_2D, "F4*2 F1 i*8 b i*2 > F4"},
    {ANEURALNETWORKS_DEPTH_TO_SPACE, "F4 i > F4"},
    {ANEURALNETWORKS_DEPTH_TO_SPACE, "F4 i b > F4"},
    {ANEURALNETWORKS_DEQUANTIZE, "Q4 > F4"},
    {ANEURALNETWORKS_DETECTION_POSTPROCESSING, "F3*2 F2 f*4 b i*3 f*2 b > F2 F3 I2 I1"},
    {ANEURALNETWORKS_DIV, "F4*2 i > F4"},
    {ANEURALNETWORKS_ELU, "F1 f > F1", true},
    {ANEURALNETWORKS_EMBEDDING_LOOKUP, "I1 F3 > F3"},
    {ANEURALNETWORKS_EQUAL, "F1*2 > B1", true},
    {ANEURALNETWORKS_EXP, "F5 > F5", true},
    {ANEURALNETWORKS_EXPAND_DIMS, "F2 i > F3", true},
    {ANEURALNETWORKS_FILL, "I1 f > F1"},
    {ANEURALNETWORKS_FLOOR, "F4 > F4"},
    {ANEURALNETWORKS_FULLY_CONNECTED, "F2*2 F1 i > F2"},
    {ANEURALNETWORKS_GATHER, "F2 i I1 > F2", true},
    {ANEURALNETWORKS_GENERATE_PROPOSALS, "F4*2 F2*2 f*2 i*2 f*2 b > F1 F2 I1"},
    {ANEURALNETWORKS_GREATER, "F1*2 > B1", true},
    {ANEURALNETWORKS_GREATER_EQUAL, "F1*2 > B1", true},
    {ANEURALNETWORKS_GROUPED_CONV_2D, "F4*2 F1 i*5 b > F4"},
    {ANEURALNETWORKS_GROUPED_CONV_2D, "F4*2 F1 i*8 b > F4"},
    {ANEURALNETWORKS_HARD_SWISH, "F1 > F1", true},
    {ANEURALNETWORKS_HASHTABLE_LOOKUP, "I1*2 F2 > F2 Q1"},
    {ANEURALNETWORKS_HEATMAP_MAX_KEYPOINT, "F4 F2 b > F2 F3"},
    {ANEURALNETWORKS_INSTANCE_NORMALIZATION, "F4 f*3 b > F4"},
    {ANEURALNETWORKS_L2_NORMALIZATION, "F4 > F4"},
    {ANEURALNETWORKS_L2_NORMALIZATION, "F4 i > F4"},
    {ANEURALNETWORKS_L2_POOL_2D, "F4 i*6 > F4"},
    {ANEURALNETWORKS_L2_POOL_2D, "F4 i*6 b > F4"},
    {ANEURALNETWORKS_L2_POOL_2D, "F4 i*9 > F4"},
    {ANEURALNETWORKS_L2_POOL_2D, "F4 i*9 b > F4"},
    {ANEURALNETWORKS_LESS, "F1*2 > B1", true},
    {ANEURALNETWORKS_LESS_EQUAL, "F1*2 > B1", true},
    {ANEURALNETWORKS_LOCAL_RESPONSE_NORMALIZATION, "F4 i f*3 > F4"},
    {ANEURALNETWORKS_LOCAL_RESPONSE_NORMALIZATION, "F4 i f*3 i > F4"},
    {ANEURALNETWORKS_LOG, "F5 > F5", true},
    {ANEURALNETWORKS_LOGICAL_AND, "B4*2 > B4", true},
    {ANEURALNETWORKS_LOGICAL_NOT, "B5 > B5", true},
    {ANEURALNETWORKS_LOGICAL_OR, "B4*2 > B4", true},
    {ANEURALNETWORKS_LOGISTIC, "F4 > F4"},
    {ANEURALNETWORKS_LOG_SOFTMAX, "F5 f i > F5", true},
    {ANEURALNETWORKS_LSH_PROJECTION, "F2 I2 F1 i > I1"},
    {ANEURALNETWORKS_LSTM, "F2*9 F1*7 F2 F1 F2*2 i f*2 > F2*4"},
    {ANEURALNETWORKS_LSTM, "F2*9 F1*7 F2 F1 F2*2 i f*2 F1*4 > F2*4"},
    {ANEURALNETWORKS_MAXIMUM, "F3*2 > F3", true},
    {ANEURALNETWORKS_MAX_POOL_2D, "F4 i*6 > F4"},
    {ANEURALNETWORKS_MAX_POOL_2D, "F4 i*6 b > F4"},
    {ANEURALNETWORKS_MAX_POOL_2D, "F4 i*9 > F4"},
    {ANEURALNETWORKS_MAX_POOL_2D, "F4 i*9 b > F4"},
    {ANEURALNETWORKS_MEAN, "F4 I1 i > F3"},
    {ANEURALNETWORKS_MINIMUM, "F3*2 > F3", true},
    {ANEURALNETWORKS_MIRROR_PAD, "F2 I2 i > F2", true},
    {ANEURALNETWORKS_MUL, "F4*2 i > F4"},
    {ANEURALNETWORKS_NEG, "F5 > F5", true},
    {ANEURALNETWORKS_NOT_EQUAL, "F1*2 > B1", true},
    {ANEURALNETWORKS_PACK, "i F1 > F2", true},
    {ANEURALNETWORKS_PAD, "F4 I2 > F4"},
    {ANEURALNETWORKS_PAD_V2, "F4 I2 f > F4"},
    {ANEURALNETWORKS_POW, "F2 F1 > F2", true},
    {ANEURALNETWORKS_PRELU, "F4 F3 > F4", true},
    {ANEURALNETWORKS_QUANTIZE, "F1 > Q1", true},
    {ANEURALNETWORKS_QUANTIZED_16BIT_LSTM, "Q2*9 I1*4 W2 Q2 > W2 Q2"},
    {ANEURALNETWORKS_QUANTIZED_LSTM, "S2 Y2*8 W1*3 I1*4 Y2 I1 S2 W2 W1*4 f*6 i f > S2 W2 S2"},
    {ANEURALNETWORKS_RANDOM_MULTINOMIAL, "F2 i I1 > I2"},
    {ANEURALNETWORKS_RANK, "F1 > i", true},
    {ANEURALNETWORKS_REDUCE_ALL, "B1 I1 b > B1"},
    {ANEURALNETWORKS_REDUCE_ANY, "B1 I1 b > B1"},
    {ANEURALNETWORKS_REDUCE_MAX, "F2 I1 b > F1"},
    {ANEURALNETWORKS_REDUCE_MIN, "F2 I1 b > F1"},
    {ANEURALNETWORKS_REDUCE_PROD, "F2 I1 b > F1"},
    {ANEURALNETWORKS_REDUCE_SUM, "F2 I1 b > F1"},
    {ANEURALNETWORKS_RELU, "F4 > F4"},
    {ANEURALNETWORKS_RELU1, "F4 > F4"},
    {ANEURALNETWORKS_RELU6, "F4 > F4"},
    {ANEURALNETWORKS_RESHAPE, "F4 I1 > F1"},
    {ANEURALNETWORKS_RESIZE_BILINEAR, "F4 i*2 > F4"},
    {ANEURALNETWORKS_RESIZE_BILINEAR, "F4 i*2 b > F4"},
    {ANEURALNETWORKS_RESIZE_BILINEAR, "F4 i*2 b*3 > F4"},
    {ANEURALNETWORKS_RESIZE_NEAREST_NEIGHBOR, "F4 i*2 b > F4"},
    {ANEURALNETWORKS_RESIZE_NEAREST_NEIGHBOR, "F4 i*2 b*3 > F4"},
    {ANEURALNETWORKS_REVERSE, "F1 I1 > F1", true},
    {ANEURALNETWORKS_RNN, "F2*3 F1 F2 i > F2*2"},
    {ANEURALNETWORKS_ROI_ALIGN, "F4 F2 I1 i*2 f*2 i*2 b > F4"},
    {ANEURALNETWORKS_ROI_POOLING, "F4 F2 I1 i*2 f*2 b > F4"},
    {ANEURALNETWORKS_RSQRT, "F5 > F5", true},
    {ANEURALNETWORKS_SELECT, "B1 F1*2 > F1", true},
    {ANEURALNETWORKS_SIN, "F5 > F5", true},
    {ANEURALNETWORKS_SLICE, "F1 I1*2 > F1", true},
    {ANEURALNETWORKS_SOFTMAX, "F2 f > F2"},
    {ANEURALNETWORKS_SOFTMAX, "F4 f i > F4"},
    {ANEURALNETWORKS_SPACE_TO_BATCH_ND, "F4 I1 I2 > F4"},
    {ANEURALNETWORKS_SPACE_TO_BATCH_ND, "F4 I1 I2 b > F4"},
    {ANEURALNETWORKS_SPACE_TO_DEPTH, "F4 i > F4"},
    {ANEURALNETWORKS_SPACE_TO_DEPTH, "F4 i b > F4"},
    {ANEURALNETWORKS_SPLIT, "F1 i*2 > F1*3", true},
    {ANEURALNETWORKS_SQRT, "F5 > F5", true},
    {ANEURALNETWORKS_SQUEEZE, "F4 I1 > F2"},
    {ANEURALNETWORKS_STRIDED_SLICE, "F2 I1*3 i*3 > F2"},
    {ANEURALNETWORKS_SUB, "F4*2 i > F4"},
    {ANEURALNETWORKS_SVDF, "F2*3 F1 F2 i*2 > F2*2"},
    {ANEURALNETWORKS_TANH, "F4 > F4"},
    {ANEURALNETWORKS_TILE, "F1 I1 > F1", true},
    {ANEURALNETWORKS_TOPK_V2, "F2 i > F2 I2", true},
    {ANEURALNETWORKS_TRANSPOSE, "F4 I1 > F4"},
    {ANEURALNETWORKS_TRANSPOSE_CONV_2D, "F4*2 F1 I1 i*4 b > F4"},
    {ANEURALNETWORKS_TRANSPOSE_CONV_2D, "F4*2 F1 i*7 b > F4"},
    {ANEURALNETWORKS_UNIDIRECTIONAL_SEQUENCE_LSTM, "F3 F2*8 F1*7 F2 F1 F2*2 i f*2 b F1*4 > F3"},
    {ANEURALNETWORKS_UNIDIRECTIONAL_SEQUENCE_RNN, "F3 F2*2 F1 F2 i*2 > F3"},
  };
  // clang-format on
  return all;
}

struct Operands {
  explicit Operands(const Form& form) : code(form.code) {
    std::istringstream words(form.operands);
    std::vector<Type>* list = &inputs;
    for (std::string word; words >> word;) {
      if (word == ">") {
        list = &outputs;
        continue;
      }
      const std::size_t star = word.find('*');
      const std::size_t rank = std::stoul("0" + word.substr(1));
      const Type type{static_cast<std::int32_t>(kCodeLetters.find(word[0])), Indexes(rank),
                      word.find_first_of("QWUYS") == 0 ? 0.125F : 0};
      list->insert(list->end(), star == std::string::npos ? 1 : std::stoul(word.substr(star + 1)),
                   type);
    }
  }

  [[nodiscard]] int add() const {
    Model model;
    Indexes input_indexes;
    Indexes output_indexes;
    for (const Type& type : inputs) input_indexes.push_back(model.operand(type));
    for (const Type& type : outputs) output_indexes.push_back(model.operand(type));
    return model.try_add(code, input_indexes, output_indexes);
  }

  std::int32_t code;
  std::vector<Type> inputs;
  std::vector<Type> outputs;
};

/// Expects every form to be refused after `change`, unless that returns false.
void expect_refused_after(bool (*change)(const Form&, Operands&)) {
  for (const Form& form : forms()) {
    Operands operands(form);
    if (!change(form, operands)) continue;
    EXPECT_EQ(operands.add(), kBadData) << form.code << ": " << form.operands;
  }
}

TEST(OperationValidation, EveryOperationTakesItsOperands) {
  std::set<std::int32_t> covered = {ANEURALNETWORKS_IF, ANEURALNETWORKS_WHILE};
  for (const Form& form : forms()) {
    EXPECT_EQ(Operands(form).add(), kOk) << form.code << ": " << form.operands;
    covered.insert(form.code);
  }
  EXPECT_EQ(covered.size(), 106);
}

TEST(OperationValidation, RefusesTooFewInputs) {
  expect_refused_after([](const Form& form, Operands& operands) {
    // Of the right forms only the shortest, since it may be another with an optional input less.
    for (const Form& other : forms()) {
      if (other.code == form.code && Operands(other).inputs.size() < operands.inputs.size())
        return false;
    }
    operands.inputs.pop_back();
    return true;
  });
}

TEST(OperationValidation, RefusesTooManyInputs) {
  expect_refused_after([](const Form& /*form*/, Operands& operands) {
    operands.inputs.insert(operands.inputs.end(), 7, Type(operands.inputs[0]));
    return true;
  });
}

TEST(OperationValidation, RefusesAWrongNumberOfOutputs) {
  expect_refused_after([](const Form& /*form*/, Operands& operands) {
    operands.outputs.clear();
    return true;
  });
  expect_refused_after([](const Form& form, Operands& operands) {
    operands.outputs.insert(operands.outputs.end(), 7, Type(operands.outputs[0]));
    return form.code != ANEURALNETWORKS_SPLIT;
  });
}

TEST(OperationValidation, RefusesAWrongTypeInEveryPlace) {
  for (const Form& form : forms()) {
    Operands operands(form);
    for (std::vector<Type>* list : {&operands.inputs, &operands.outputs}) {
      for (Type& type : *list) {
        const Type right = std::exchange(type, {ANEURALNETWORKS_UINT32});
        EXPECT_EQ(operands.add(), kBadData) << form.code << ", operand " << &type - list->data();
        type = right;
      }
    }
  }
}

TEST(OperationValidation, RefusesMixedPrecision) {
  expect_refused_after([](const Form& form, Operands& operands) {
    const bool has_two_floats = std::string_view(form.operands).starts_with("F") &&
                                operands.outputs[0].code == ANEURALNETWORKS_TENSOR_FLOAT32;
    operands.outputs[0] = {ANEURALNETWORKS_TENSOR_FLOAT16};
    return has_two_floats && form.code != ANEURALNETWORKS_CAST;
  });
}

TEST(OperationValidation, RefusesTooHighARank) {
  expect_refused_after([](const Form& form, Operands& operands) {
    operands.inputs[0].dimensions = Indexes(5);
    return !form.takes_any_rank;
  });
}

TEST(OperationValidation, RefusesUnknownCodesAndOperands) {
  Model model;
  const std::uint32_t tensor = model.operand(f32({1}));
  EXPECT_EQ(model.try_add(-1, {tensor}, {tensor}), kBadData);
  EXPECT_EQ(model.try_add(ANEURALNETWORKS_REVERSE + 1, {tensor}, {tensor}), kBadData);
  EXPECT_EQ(model.try_add(ANEURALNETWORKS_ABS, {1}, {tensor}), kBadData);
  EXPECT_EQ(model.try_add(ANEURALNETWORKS_ABS, {tensor}, {UINT32_MAX}), kBadData);
}

TEST(OperationValidation, RefusesQuantizationAndShapesThatDoNotFit) {
  Model m;
  const auto q8 = [&](Indexes shape, float scale) {
    return m.operand({ANEURALNETWORKS_TENSOR_QUANT8_ASYMM, std::move(shape), scale});
  };
  const auto real = [&](Indexes shape) { return m.operand(f32(std::move(shape))); };
  const std::uint32_t zero = m.integer(0);
  const std::uint32_t filter =
      m.operand({ANEURALNETWORKS_TENSOR_QUANT8_SYMM_PER_CHANNEL, {1, 1, 1, 1}});
  const float scale = 1;
  const ANeuralNetworksSymmPerChannelQuantParams on_last_axis{3, 1, &scale};
  ASSERT_EQ(ANeuralNetworksModel_setOperandSymmPerChannelQuantParams(m, filter, &on_last_axis),
            kOk);
  const std::vector<std::tuple<std::int32_t, Indexes, std::uint32_t>> cases = {
      {ANEURALNETWORKS_MUL, {q8({1}, 1), q8({1}, 1), zero}, q8({1}, 1)},
      {ANEURALNETWORKS_PACK, {zero, q8({1}, 1), q8({1}, 2)}, q8({2, 1}, 1)},
      {ANEURALNETWORKS_PACK, {zero, real({1}), real({1, 1})}, real({})},
      {ANEURALNETWORKS_REVERSE, {q8({1}, 1), m.operand(i32({1}))}, q8({1}, 2)},
      {ANEURALNETWORKS_REVERSE, {real({1}), m.operand(i32({2}))}, real({1})},
      {ANEURALNETWORKS_MIRROR_PAD, {real({4}), m.operand(i32({2, 2})), zero}, real({0})},
      {ANEURALNETWORKS_CAST, {real({2})}, real({3})},
      {ANEURALNETWORKS_FULLY_CONNECTED, {real({1, 5}), real({2, 3}), real({2}), zero}, real({})},
      {ANEURALNETWORKS_FULLY_CONNECTED, {real({1, 3}), real({2, 3}), real({3}), zero}, real({})},
      {ANEURALNETWORKS_CONV_2D,
       {q8({}, 1), filter, m.operand(i32({1})), zero, zero, zero, zero},
       q8({}, 1)},
  };
  for (const auto& [code, inputs, output] : cases) {
    EXPECT_EQ(m.try_add(code, inputs, {output}), kBadData) << code;
  }
}

}  // namespace
}  // namespace neurun::test
