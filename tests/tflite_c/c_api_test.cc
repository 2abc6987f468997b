// The suite LikeTfLite also passes on TensorFlow Lite's own library, with that in LD_PRELOAD.

#include <gtest/gtest.h>

#include <array>
#include <cstring>
#include <filesystem>
#include <memory>

#include "api/running_sum.h"
#include "tensorflow/lite/delegates/xnnpack/xnnpack_delegate.h"
#include "tflite_c/client.h"

namespace neurun::test {
namespace {

std::ptrdiff_t thread_count() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
}

TEST(LikeTfLite, HandlesAndAddressesOutliveRuns) {
  Client client;
  TfLiteInterpreter* interpreter = client.start();
  ASSERT_EQ(TfLiteInterpreterGetInputTensorCount(interpreter), 1);
  auto* x = static_cast<float*>(TfLiteTensorData(TfLiteInterpreterGetInputTensor(interpreter, 0)));
  const TfLiteTensor* output = TfLiteInterpreterGetOutputTensor(interpreter, 0);
  const float* y = output->data.f;
  for (const float value : {1.0F, 5.0F}) {
    x[0] = x[1] = value;
    ASSERT_EQ(TfLiteInterpreterInvoke(interpreter), kTfLiteOk);
    EXPECT_EQ(get(output), (Floats{10 + value, 20 + value}));
    EXPECT_EQ(y[1], 20 + value);
  }
  EXPECT_EQ(TfLiteTensorType(output), kTfLiteFloat32);
  EXPECT_EQ(TfLiteInterpreterOutputTensorIndices(interpreter)[0], 2);
  EXPECT_EQ(get(TfLiteInterpreterGetTensor(interpreter, 1)), (Floats{10, 20}));
}

TEST(LikeTfLite, ResizingNeedsAllocationAndKeepsHandles) {
  Client client;
  TfLiteInterpreter* interpreter = client.start();
  TfLiteTensor* input = TfLiteInterpreterGetInputTensor(interpreter, 0);
  const TfLiteTensor* output = TfLiteInterpreterGetOutputTensor(interpreter, 0);
  const Ints unfit{3};
  ASSERT_EQ(TfLiteInterpreterResizeInputTensor(interpreter, 0, unfit.data(), 1), kTfLiteOk);
  EXPECT_EQ(TfLiteInterpreterAllocateTensors(interpreter), kTfLiteError);
  const Ints shape{2, 2};
  ASSERT_EQ(TfLiteInterpreterResizeInputTensor(interpreter, 0, shape.data(), 2), kTfLiteOk);
  EXPECT_EQ(TfLiteInterpreterInvoke(interpreter), kTfLiteError);
  EXPECT_TRUE(client.was_told("not ready"));
  ASSERT_EQ(TfLiteInterpreterAllocateTensors(interpreter), kTfLiteOk);
  EXPECT_EQ(TfLiteTensorNumDims(output), 2);
  EXPECT_EQ(TfLiteTensorDim(output, 0), 2);
  EXPECT_EQ(put(input, {1, 2}), kTfLiteError);
  ASSERT_EQ(put(input, {1, 2, 3, 4}), kTfLiteOk);
  ASSERT_EQ(TfLiteInterpreterInvoke(interpreter), kTfLiteOk);
  EXPECT_EQ(get(output), (Floats{11, 22, 13, 24}));
}

TEST(LikeTfLite, QuantizationIsInTheCallAndTheFields) {
  ModelFile file;
  file.store(kInt8, {2}, "\1\2")
      .table(slot::tensor::kQuantization)
      .set(slot::quantization::kScales, Floats{0.5})
      .set(slot::quantization::kZeroPoints, std::vector<std::int64_t>{3});
  file.dequantize_constant();
  Client client(file);
  const TfLiteTensor* tensor = TfLiteInterpreterGetTensor(client.start(), 1);
  EXPECT_EQ(TfLiteTensorQuantizationParams(tensor).scale, 0.5);
  EXPECT_EQ(TfLiteTensorQuantizationParams(tensor).zero_point, 3);
  EXPECT_STREQ(TfLiteTypeGetName(tensor->type), "INT8");
  ASSERT_EQ(tensor->quantization.type, kTfLiteAffineQuantization);
  EXPECT_EQ(static_cast<TfLiteAffineQuantization*>(tensor->quantization.params)->scale->data[0],
            0.5);
}

TEST(LikeTfLite, RunsASignature) {
  ModelFile file;
  file.tensor(0)
      .set(slot::tensor::kShape, Ints{1, 1})
      .set(slot::tensor::kShapeSignature, Ints{-1, 1});
  Flat& signature =
      file.root.append(slot::model::kSignatures).set_text(slot::signature::kName, "add");
  signature.append(slot::signature::kInputs).set_text(slot::port::kName, "x");
  signature.append(slot::signature::kOutputs)
      .set_text(slot::port::kName, "y")
      .set(slot::port::kTensor, 2);
  Client client(file);
  TfLiteInterpreter* interpreter = client.start();
  ASSERT_EQ(TfLiteInterpreterGetSignatureCount(interpreter), 1);
  EXPECT_STREQ(TfLiteInterpreterGetSignatureKey(interpreter, 0), "add");
  EXPECT_EQ(TfLiteInterpreterGetSignatureRunner(interpreter, "other"), nullptr);
  TfLiteSignatureRunner* runner = TfLiteInterpreterGetSignatureRunner(interpreter, "add");
  EXPECT_STREQ(TfLiteSignatureRunnerGetOutputName(runner, 0), "y");
  EXPECT_EQ(TfLiteSignatureRunnerGetInputTensor(runner, "other"), nullptr);
  const Ints shape{2, 1};
  ASSERT_EQ(TfLiteSignatureRunnerResizeInputTensor(runner, "x", shape.data(), 2), kTfLiteOk);
  ASSERT_EQ(TfLiteSignatureRunnerAllocateTensors(runner), kTfLiteOk);
  ASSERT_EQ(put(TfLiteSignatureRunnerGetInputTensor(runner, "x"), {1, 2}), kTfLiteOk);
  ASSERT_EQ(TfLiteSignatureRunnerInvoke(runner), kTfLiteOk);
  EXPECT_EQ(get(TfLiteSignatureRunnerGetOutputTensor(runner, "y")), (Floats{11, 21, 12, 22}));
  TfLiteSignatureRunnerDelete(runner);
}

TEST(TfLiteC, AnUnsupportedSignatureLeavesTheOthers) {
  ModelFile file;
  const Flat sum = file.subgraph();
  file.add_op(kCustom, {0}, {}, "FlexSave");
  file.root.append(slot::model::kSubgraphs) = sum;
  file.root.append(slot::model::kSignatures).set_text(slot::signature::kName, "save");
  file.root.append(slot::model::kSignatures)
      .set_text(slot::signature::kName, "add")
      .set(slot::signature::kSubgraph, 1);
  Client client(file);
  client.interpreter.reset(TfLiteInterpreterCreate(client.model.get(), client.options.get()));
  TfLiteInterpreter* interpreter = client.interpreter.get();
  EXPECT_EQ(TfLiteInterpreterGetSignatureRunner(interpreter, "save"), nullptr);
  EXPECT_TRUE(client.was_told("FlexSave"));
  EXPECT_EQ(TfLiteInterpreterAllocateTensors(interpreter), kTfLiteError);
  TfLiteSignatureRunner* runner = TfLiteInterpreterGetSignatureRunner(interpreter, "add");
  ASSERT_EQ(TfLiteSignatureRunnerAllocateTensors(runner), kTfLiteOk);
  EXPECT_EQ(TfLiteSignatureRunnerInvoke(runner), kTfLiteOk);
}

TEST(LikeTfLite, DataIsAlignedTo64Bytes) {
  Client client;
  TfLiteInterpreter* interpreter = client.start();
  for (const Ints& shape : {Ints{1, 2}, Ints{5, 2}, Ints{9, 2}, Ints{100'000, 2}}) {
    TfLiteInterpreterResizeInputTensor(interpreter, 0, shape.data(), 2);
    ASSERT_EQ(TfLiteInterpreterAllocateTensors(interpreter), kTfLiteOk);
    for (const int index : {0, 2}) {
      const TfLiteTensor* tensor = TfLiteInterpreterGetTensor(interpreter, index);
      EXPECT_EQ(reinterpret_cast<std::uintptr_t>(tensor->data.raw) % 64, 0);
    }
  }
}

TEST(LikeTfLite, VariableTensorsAreReadSetAndZeroed) {
  Client client(running_sum());
  TfLiteInterpreter* interpreter = client.start();
  const auto add_one = [&] {
    put(TfLiteInterpreterGetInputTensor(interpreter, 0), {1});
    EXPECT_EQ(TfLiteInterpreterInvoke(interpreter), kTfLiteOk) << client.messages;
    return get(TfLiteInterpreterGetOutputTensor(interpreter, 0))[0];
  };
  EXPECT_EQ(add_one(), 1);
  ASSERT_EQ(TfLiteInterpreterGetVariableTensorCount(interpreter), 1);
  TfLiteTensor* state = TfLiteInterpreterGetVariableTensor(interpreter, 0);
  EXPECT_EQ(get(state), Floats{1});
  float* kept = state->data.f;
  *kept = 10;
  TfLiteInterpreterAllocateTensors(interpreter);
  EXPECT_EQ(add_one(), 11);
  EXPECT_EQ(*kept, 11);
  TfLiteInterpreterResetVariableTensors(interpreter);
  EXPECT_EQ(*kept, 0);
  EXPECT_EQ(add_one(), 1);
  for (const Ints& shape : {Ints{2, 1}, Ints{1, 1}}) {
    TfLiteInterpreterResizeInputTensor(interpreter, 0, shape.data(), 2);
  }
  TfLiteInterpreterAllocateTensors(interpreter);
  EXPECT_EQ(add_one(), 1);
}

TEST(LikeTfLite, AVariableTensorMayBeAnInput) {
  ModelFile file = running_sum();
  file.subgraph().set(slot::subgraph::kInputs, Ints{0, 4});
  Client client(file);
  TfLiteInterpreter* interpreter = client.start();
  TfLiteTensor* state = TfLiteInterpreterGetInputTensor(interpreter, 1);
  put(state, {10});
  for (const float sum : {11.0F, 12.0F}) {
    put(TfLiteInterpreterGetInputTensor(interpreter, 0), {1});
    ASSERT_EQ(TfLiteInterpreterInvoke(interpreter), kTfLiteOk);
    EXPECT_EQ(get(state), Floats{sum});
  }
  TfLiteInterpreterResetVariableTensors(interpreter);
  EXPECT_EQ(get(state), Floats{0});
}

TEST(TfLiteC, PlaceholderExtentsThatDoNotFitFailOnlyTheRun) {
  ModelFile file;
  file.tensor(0).set(slot::tensor::kShape, Ints{3}).set(slot::tensor::kShapeSignature, Ints{-1});
  Client client(file);
  TfLiteInterpreter* interpreter = client.start();
  EXPECT_EQ(TfLiteInterpreterInvoke(interpreter), kTfLiteError);
  EXPECT_TRUE(client.was_told("float32[3]"));
  const Ints shape{2};
  TfLiteInterpreterResizeInputTensor(interpreter, 0, shape.data(), 1);
  TfLiteInterpreterAllocateTensors(interpreter);
  put(TfLiteInterpreterGetInputTensor(interpreter, 0), {1, 2});
  ASSERT_EQ(TfLiteInterpreterInvoke(interpreter), kTfLiteOk);
  EXPECT_EQ(get(TfLiteInterpreterGetOutputTensor(interpreter, 0)), (Floats{11, 22}));
}

/// Gives its one string back.
ModelFile string_echo() {
  constexpr std::int32_t kReshape = 22;
  constexpr std::int8_t kInt32 = 2;
  ModelFile file;
  for (const std::size_t index : {0U, 2U}) {
    file.tensor(index).set(slot::tensor::kType, kString).set(slot::tensor::kShape, Ints{1});
  }
  file.store(kInt32, {1}, bytes_of(Ints{1}));
  file.subgraph().lists[slot::subgraph::kOperators].clear();
  file.add_op(kReshape, {0, 1}, {2});
  return file;
}

std::string echoed(TfLiteInterpreter* interpreter) {
  EXPECT_EQ(TfLiteInterpreterInvoke(interpreter), kTfLiteOk);
  const TfLiteTensor* output = TfLiteInterpreterGetOutputTensor(interpreter, 0);
  return {output->data.raw, output->bytes};
}

TEST(LikeTfLite, StringsArePacked) {
  Client client(string_echo());
  TfLiteInterpreter* interpreter = client.start();
  TfLiteTensor* input = TfLiteInterpreterGetInputTensor(interpreter, 0);
  const std::string packed = bytes_of(Ints{1, 12, 15}) + "abc";
  ASSERT_EQ(TfLiteTensorRealloc(packed.size(), input), kTfLiteOk);
  ASSERT_EQ(TfLiteTensorCopyFromBuffer(input, packed.data(), packed.size()), kTfLiteOk);
  EXPECT_EQ(echoed(interpreter), packed);
}

TEST(LikeTfLite, AProgramMayReplaceAStringTensorsMemory) {
  std::string packed = bytes_of(Ints{1, 12, 14}) + "go";
  Client client(string_echo());
  TfLiteInterpreter* interpreter = client.start();
  TfLiteTensor* input = TfLiteInterpreterGetInputTensor(interpreter, 0);
  std::free(std::exchange(input->data.raw, packed.data()));
  input->bytes = packed.size();
  input->allocation_type = kTfLiteMmapRo;
  std::free(std::exchange(input->dims, static_cast<TfLiteIntArray*>(std::malloc(2 * sizeof(int)))));
  input->dims->size = input->dims->data[0] = 1;
  EXPECT_EQ(echoed(interpreter), packed);
}

TEST(TfLiteC, BadlyPackedStringsAreRefused) {
  Client client(string_echo());
  TfLiteTensor* input = TfLiteInterpreterGetInputTensor(client.start(), 0);
  for (const Ints& words : {Ints{1, 12, 99}, Ints{7}, Ints{1, 12, 8}, Ints{0, 8}}) {
    TfLiteTensorRealloc(words.size() * sizeof(int), input);
    TfLiteTensorCopyFromBuffer(input, words.data(), input->bytes);
    EXPECT_EQ(TfLiteInterpreterInvoke(client.interpreter.get()), kTfLiteError);
  }
}

TEST(TfLiteC, TheDelegateGivesItsThreadCount) {
  Client client;
  TfLiteXNNPackDelegateOptions options = TfLiteXNNPackDelegateOptionsDefault();
  options.num_threads = 3;
  TfLiteDelegate* delegate = TfLiteXNNPackDelegateCreate(&options);
  TfLiteInterpreterOptionsAddDelegate(client.options.get(), delegate);
  TfLiteInterpreterOptionsSetNumThreads(client.options.get(), 1);
  TfLiteInterpreter* interpreter = client.start();
  const std::ptrdiff_t before = thread_count();
  const Ints shape{1 << 20, 2};
  TfLiteInterpreterResizeInputTensor(interpreter, 0, shape.data(), 2);
  TfLiteInterpreterAllocateTensors(interpreter);
  EXPECT_EQ(TfLiteInterpreterInvoke(interpreter), kTfLiteOk);
  EXPECT_EQ(thread_count() - before, 2);
  EXPECT_EQ(client.messages, "");
  TfLiteXNNPackDelegateDelete(delegate);
}

/// Negates the sum, tensor 2, again and again into the tensors after it.
ModelFile negations(int count) {
  ModelFile file;
  for (int i = 2; i < 2 + count; ++i) {
    file.add_tensor(kFloat32, {2});
    file.add_op(kNeg, {i}, {i + 1});
  }
  file.subgraph().set(slot::subgraph::kOutputs, Ints{2 + count});
  return file;
}

TEST(TfLiteC, AnInnerTensorHasItsShapeBeforeARunAndItsDataAfter) {
  Client client(negations(1));
  TfLiteInterpreter* interpreter = client.start();
  const TfLiteTensor* sum = TfLiteInterpreterGetTensor(interpreter, 2);
  const float* data = sum->data.f;
  TfLiteTensor* input = TfLiteInterpreterGetInputTensor(interpreter, 0);
  ASSERT_EQ(put(input, {1, 2}), kTfLiteOk);
  ASSERT_EQ(TfLiteInterpreterInvoke(interpreter), kTfLiteOk);
  EXPECT_EQ(data[1], 22);
  EXPECT_EQ(TfLiteInterpreterGetOutputTensorCount(interpreter), 1);

  const Ints shape{2, 2};
  ASSERT_EQ(TfLiteInterpreterResizeInputTensor(interpreter, 0, shape.data(), 2), kTfLiteOk);
  ASSERT_EQ(TfLiteInterpreterAllocateTensors(interpreter), kTfLiteOk);
  EXPECT_EQ(TfLiteTensorByteSize(sum), 16);
  ASSERT_EQ(put(input, {1, 2, 3, 4}), kTfLiteOk);
  ASSERT_EQ(TfLiteInterpreterInvoke(interpreter), kTfLiteOk);
  EXPECT_EQ(get(sum), (Floats{11, 22, 13, 24}));
}

TEST(TfLiteC, EveryInnerTensorCanBeAskedForAfterARun) {
  Client client(negations(9));
  TfLiteInterpreter* interpreter = client.start();
  for (const float x : {1.0F, 5.0F}) {
    ASSERT_EQ(put(TfLiteInterpreterGetInputTensor(interpreter, 0), {x, x}), kTfLiteOk);
    ASSERT_EQ(TfLiteInterpreterInvoke(interpreter), kTfLiteOk);
    for (int i = 2; i < (x == 1 ? 9 : 12); ++i) {
      const float sign = i % 2 == 0 ? 1 : -1;
      EXPECT_EQ(get(TfLiteInterpreterGetTensor(interpreter, i)),
                (Floats{sign * (10 + x), sign * (20 + x)}));
    }
  }
  EXPECT_EQ(client.messages, "");
}

TEST(TfLiteC, SaysWhatItLeavesUnused) {
  Client client;
  const TfLiteRegistration registration{};
  TfLiteInterpreterOptionsAddBuiltinOp(client.options.get(), kAdd, &registration, 1, 1);
  TfLiteInterpreterOptionsSetUseNNAPI(client.options.get(), true);
  client.start();
  EXPECT_TRUE(client.was_told("operator is left unused"));
  EXPECT_TRUE(client.was_told("delegate is left unused"));
}

TEST(TfLiteC, ABadModelIsNullWithItsCause) {
  ModelFile file;
  file.add_op(kCustom, {2}, {}, "100%s unknown");
  const Client client(file);
  EXPECT_EQ(TfLiteInterpreterCreate(client.model.get(), client.options.get()), nullptr);
  EXPECT_TRUE(client.was_told("100%s unknown"));
  EXPECT_EQ(TfLiteModelCreate(client.bytes.data(), client.bytes.size() / 2), nullptr);
  EXPECT_EQ(TfLiteModelCreateFromFile("missing.tflite"), nullptr);
}

TEST(TfLiteC, MisuseIsAnErrorAndNoCrash) {
  Client client;
  TfLiteInterpreter* interpreter = client.start();
  client.model.reset();
  const Ints negative{-2};
  EXPECT_EQ(TfLiteInterpreterResizeInputTensor(interpreter, 0, negative.data(), 1), kTfLiteError);
  EXPECT_EQ(TfLiteInterpreterResizeInputTensor(interpreter, 0, nullptr, 1), kTfLiteError);
  EXPECT_EQ(TfLiteInterpreterResizeInputTensor(interpreter, 1, negative.data(), 0), kTfLiteError);
  EXPECT_EQ(TfLiteInterpreterGetInputTensor(interpreter, -1), nullptr);
  EXPECT_EQ(TfLiteInterpreterGetOutputTensor(interpreter, 1), nullptr);
  EXPECT_EQ(TfLiteInterpreterGetTensor(interpreter, 3), nullptr);
  EXPECT_EQ(put(TfLiteInterpreterGetTensor(interpreter, 1), {1, 2}), kTfLiteError);
  EXPECT_EQ(put(nullptr, {1, 2}), kTfLiteError);
  EXPECT_EQ(TfLiteInterpreterCancel(interpreter), kTfLiteError);
  EXPECT_EQ(TfLiteInterpreterCreate(nullptr, nullptr), nullptr);
  EXPECT_EQ(TfLiteInterpreterInvoke(nullptr), kTfLiteError);
  EXPECT_EQ(TfLiteInterpreterInvoke(interpreter), kTfLiteOk);
}

}  // namespace
}  // namespace neurun::test
