#include <flatbuffers/flexbuffers.h>

#include <algorithm>
#include <span>

#include "tensorflow/lite/c/c_api_opaque.h"
#include "tflite_c/client.h"

namespace neurun::test {
namespace {

/// Gives the input and the constant {10, 20} to "Mine", whose option byte is 5, and negates that.
ModelFile with_own_operator() {
  ModelFile file;
  file.subgraph().lists[slot::subgraph::kOperators].clear();
  file.add_tensor(kFloat32, {2});
  file.add_op(kCustom, {0, 1, -1}, {3}, "Mine").set_text(slot::op::kCustomOptions, "\x05");
  file.add_op(kNeg, {3}, {2});
  return file;
}

TfLiteTensor& tensor_in(TfLiteContext* context, const TfLiteIntArray* indexes, int position = 0) {
  return context->tensors[indexes->data[position]];
}

std::span<float> floats_of(const TfLiteTensor& tensor) {
  return {tensor.data.f, tensor.bytes / sizeof(float)};
}

TfLiteInterpreter* start_with(Client& client, const TfLiteRegistration& registration,
                              const char* name = "Mine") {
  TfLiteInterpreterOptionsAddCustomOp(client.options.get(), name, &registration, 1, 1);
  return client.start();
}

Floats answer(TfLiteInterpreter* interpreter, const Floats& input) {
  const auto size = static_cast<int>(input.size());
  EXPECT_EQ(TfLiteInterpreterResizeInputTensor(interpreter, 0, &size, 1), kTfLiteOk);
  EXPECT_EQ(TfLiteInterpreterAllocateTensors(interpreter), kTfLiteOk);
  EXPECT_EQ(put(TfLiteInterpreterGetInputTensor(interpreter, 0), input), kTfLiteOk);
  EXPECT_EQ(TfLiteInterpreterInvoke(interpreter), kTfLiteOk);
  return get(TfLiteInterpreterGetOutputTensor(interpreter, 0));
}

/// Reverses its input in a temporary, and adds its option, the constant's first, and its calls.
struct Reverser {
  static inline int alive = 0;
  float addend = 0;
  float first_constant = 0;
  int temporary = 0;

  static Reverser& of(TfLiteNode* node) { return *static_cast<Reverser*>(node->user_data); }
  static void* init(TfLiteContext* context, const char* options, size_t size) {
    ++alive;
    auto* made = new Reverser{size == 1 ? static_cast<float>(options[0]) : 0};
    context->AddTensors(context, 1, &made->temporary);
    return made;
  }
  static void free(TfLiteContext* /*context*/, void* state) {
    --alive;
    delete static_cast<Reverser*>(state);
  }
  static TfLiteStatus prepare(TfLiteContext* context, TfLiteNode* node) {
    const TfLiteTensor& input = tensor_in(context, node->inputs);
    TF_LITE_ENSURE(context, input.dims->data[0] < 9);
    TF_LITE_ENSURE_EQ(context, node->inputs->data[2], kTfLiteOptionalTensor);
    TF_LITE_ENSURE_EQ(context, tensor_in(context, node->inputs, 1).allocation_type, kTfLiteMmapRo);
    of(node).first_constant = tensor_in(context, node->inputs, 1).data.f[0];
    TfLiteIntArrayFree(node->temporaries);
    node->temporaries = TfLiteIntArrayCreate(1);
    node->temporaries->data[0] = of(node).temporary;
    TfLiteTensor& scratch = tensor_in(context, node->temporaries);
    scratch.type = kTfLiteFloat32;
    scratch.allocation_type = kTfLiteArenaRw;
    TF_LITE_ENSURE_OK(context,
                      context->ResizeTensor(context, &scratch, TfLiteIntArrayCopy(input.dims)));
    return context->ResizeTensor(context, &tensor_in(context, node->outputs),
                                 TfLiteIntArrayCopy(input.dims));
  }
  static TfLiteStatus invoke(TfLiteContext* context, TfLiteNode* node) {
    const std::span scratch = floats_of(tensor_in(context, node->temporaries));
    std::ranges::reverse_copy(floats_of(tensor_in(context, node->inputs)), scratch.begin());
    const float addend = of(node).addend++ + of(node).first_constant;
    std::ranges::transform(scratch, tensor_in(context, node->outputs).data.f,
                           [&](float x) { return x + addend; });
    return kTfLiteOk;
  }
  static TfLiteRegistration registration() {
    return {init, free, prepare, invoke, nullptr, 0, nullptr, 1};
  }
};

TfLiteStatus fill_with_sevens(TfLiteContext* context, TfLiteNode* node) {
  TfLiteTensor& output = tensor_in(context, node->outputs);
  std::ranges::fill(floats_of(output), 7);
  return context->ResizeTensor(context, &output,
                               TfLiteIntArrayCopy(tensor_in(context, node->inputs).dims));
}

TfLiteRegistration only(decltype(TfLiteRegistration::invoke) invoke) {
  return {nullptr, nullptr, nullptr, invoke, nullptr, 0, nullptr, 1};
}

TEST(RegisteredOperator, KeepsItsStateAndIsPreparedForEachShape) {
  {
    Client client(with_own_operator());
    TfLiteInterpreter* interpreter = start_with(client, Reverser::registration());
    client.model.reset();
    EXPECT_EQ(Reverser::alive, 1);
    EXPECT_EQ(answer(interpreter, {1, 2}), (Floats{-17, -16}));
    EXPECT_EQ(answer(interpreter, {1, 2, 3}), (Floats{-19, -18, -17}));
    EXPECT_EQ(answer(interpreter, {1, 2}), (Floats{-19, -18}));
    EXPECT_EQ(client.messages, "");

    const TfLiteTensor* inner = TfLiteInterpreterGetTensor(interpreter, 3);
    EXPECT_EQ(TfLiteTensorData(inner), nullptr);
    EXPECT_TRUE(client.was_told("until the next run"));
    EXPECT_EQ(answer(interpreter, {1, 2}), (Floats{-20, -19}));
    EXPECT_EQ(get(inner), (Floats{20, 19}));
  }
  EXPECT_EQ(Reverser::alive, 0);
}

TEST(RegisteredOperator, ComesBeforeNeurunsOwn) {
  flexbuffers::Builder options;
  options.Map([&] {
    options.Int("hadamard_size", 2);
    options.Vector("random_binary_vector", [&] {
      options.Int(1);
      options.Int(1);
    });
  });
  options.Finish();
  ModelFile file;
  file.subgraph().lists[slot::subgraph::kOperators].clear();
  file.add_op(kCustom, {0}, {2}, "aeq.hadamard_rotation")
      .set(slot::op::kCustomOptions, options.GetBuffer());
  Client client(file);
  EXPECT_EQ(answer(client.start(), {1, 1})[1], 0);
  EXPECT_EQ(answer(start_with(client, only(fill_with_sevens), "aeq.hadamard_rotation"), {1, 1}),
            (Floats{7, 7}));
}

TEST(RegisteredOperator, ItsRefusalFailsTheCallAndNotTheInterpreter) {
  Client client(with_own_operator());
  TfLiteInterpreter* interpreter = start_with(client, Reverser::registration());
  const int size = 9;
  ASSERT_EQ(TfLiteInterpreterResizeInputTensor(interpreter, 0, &size, 1), kTfLiteOk);
  EXPECT_EQ(TfLiteInterpreterAllocateTensors(interpreter), kTfLiteError);
  EXPECT_TRUE(client.was_told("< 9 is false"));
  EXPECT_TRUE(client.was_told("`prepare` of \"Mine\" failed"));
  EXPECT_EQ(answer(interpreter, {1, 2}), (Floats{-17, -16}));
}

TEST(RegisteredOperator, WithoutPrepareItsOutputIsAsDeclaredAndFixed) {
  Client client(with_own_operator());
  TfLiteInterpreter* interpreter = start_with(client, only(fill_with_sevens));
  EXPECT_EQ(answer(interpreter, {1, 2}), (Floats{-7, -7}));
  const int size = 3;
  TfLiteInterpreterResizeInputTensor(interpreter, 0, &size, 1);
  ASSERT_EQ(TfLiteInterpreterAllocateTensors(interpreter), kTfLiteOk);
  EXPECT_EQ(TfLiteInterpreterInvoke(interpreter), kTfLiteError);
  EXPECT_TRUE(client.was_told("must make it dynamic"));
}

TEST(RegisteredOperator, WithoutInvokeItCannotRun) {
  Client client(with_own_operator());
  EXPECT_EQ(TfLiteInterpreterInvoke(start_with(client, only(nullptr))), kTfLiteError);
  EXPECT_TRUE(client.was_told("is missing"));
}

/// Gives the elements that are above its option byte, and counts its calls.
TfLiteStatus keep_those_above(void* calls, TfLiteOpaqueContext* context, TfLiteOpaqueNode* node) {
  ++*static_cast<int*>(calls);
  const void* options = nullptr;
  int size = 0;
  TfLiteOpaqueNodeGetCustomInitialData(node, &options, &size);
  const TfLiteOpaqueTensor* input = TfLiteOpaqueNodeGetInput(context, node, 0);
  Floats kept(static_cast<std::size_t>(TfLiteOpaqueTensorDim(input, 0)));
  TfLiteOpaqueTensorCopyToBuffer(input, kept.data(), TfLiteOpaqueTensorByteSize(input));
  std::erase_if(
      kept, [&](float x) { return x <= static_cast<float>(*static_cast<const char*>(options)); });
  TfLiteIntArray* shape = TfLiteIntArrayCreate(1);
  shape->data[0] = static_cast<int>(kept.size());
  TfLiteOpaqueTensor* output = TfLiteOpaqueNodeGetOutput(context, node, 0);
  TfLiteOpaqueContextResizeTensor(context, output, shape);
  return TfLiteOpaqueTensorCopyFromBuffer(output, kept.data(), kept.size() * sizeof(float));
}

TEST(RegisteredOperator, AnOpaqueOneShapesItsOutputByDataInOneCallARun) {
  int calls = 0;
  const std::unique_ptr<TfLiteOperator, Deleter<TfLiteOperatorDelete>> op(
      TfLiteOperatorCreate(kTfLiteBuiltinCustom, "Mine", 1, &calls));
  Client client(with_own_operator());
  TfLiteInterpreterOptionsAddOperator(client.options.get(), op.get());
  TfLiteOperatorSetPrepare(op.get(), [](TfLiteOpaqueContext* context, TfLiteOpaqueNode* node) {
    TfLiteOpaqueTensorSetAllocationTypeToDynamic(TfLiteOpaqueNodeGetOutput(context, node, 0));
    return TfLiteOpaqueNodeGetInput(context, node, 2) == nullptr ? kTfLiteOk : kTfLiteError;
  });
  TfLiteOperatorSetInvokeWithData(op.get(), keep_those_above);
  TfLiteInterpreter* interpreter = client.start();
  EXPECT_EQ(answer(interpreter, {6, 7}), (Floats{-6, -7}));
  EXPECT_EQ(answer(interpreter, {5, 8}), Floats{-8});
  EXPECT_EQ(answer(interpreter, {5, 8}), Floats{-8});
  EXPECT_EQ(answer(interpreter, {1, 2}), Floats{});
  EXPECT_EQ(answer(interpreter, {9, 2, 6}), (Floats{-9, -6}));
  EXPECT_EQ(calls, 5);
}

}  // namespace
}  // namespace neurun::test
