// Describing and compiling models, rightly and wrongly.
#include <sys/mman.h>

#include <array>
#include <cmath>

#include "nnapi/client.h"

namespace neurun::test {
namespace {

TEST(Devices, DescribeThemselves) {
  std::uint32_t count = 0;
  ASSERT_EQ(ANeuralNetworks_getDeviceCount(&count), kOk);
  ANeuralNetworksDevice* past_the_last = nullptr;
  EXPECT_EQ(ANeuralNetworks_getDevice(count, &past_the_last), kBadData);
  for (const char* name : {"neurun-cpu", "neurun-reference"}) {
    const ANeuralNetworksDevice* device = device_named(name);
    std::int32_t type = 0;
    std::int64_t level = 0;
    const char* version = "";
    EXPECT_EQ(ANeuralNetworksDevice_getType(device, &type), kOk);
    EXPECT_EQ(ANeuralNetworksDevice_getFeatureLevel(device, &level), kOk);
    EXPECT_EQ(ANeuralNetworksDevice_getVersion(device, &version), kOk);
    EXPECT_EQ(ANeuralNetworksDevice_wait(device), kOk);
    EXPECT_EQ(type, ANEURALNETWORKS_DEVICE_CPU);
    EXPECT_EQ(level, ANeuralNetworks_getRuntimeFeatureLevel());
    EXPECT_STRNE(version, "");
    EXPECT_EQ(run<float>(doubling_model().compile(name), Floats{1, 2}, 2), (Floats{2, 4}));
  }
}

TEST(Devices, ListsAreChecked) {
  const Model model = doubling_model();
  const ANeuralNetworksDevice* cpu = device_named("neurun-cpu");
  const std::array<const ANeuralNetworksDevice*, 3> list = {cpu, cpu, nullptr};
  const std::array results = {kBadData, kOk, kBadData, kNull};
  for (std::uint32_t count = 0; count < results.size(); ++count) {
    bool supported = false;
    EXPECT_EQ(ANeuralNetworksModel_getSupportedOperationsForDevices(model, list.data(), count,
                                                                    &supported),
              results[count]);
    EXPECT_EQ(supported, count == 1);
    EXPECT_EQ(
        ANeuralNetworksCompilation_createForDevices(model, list.data(), count, Compilation().out()),
        results[count]);
  }
}

TEST(Devices, DoNotSupportAVendorsOperation) {
  constexpr std::int32_t kOemOperation = 10000;
  Model model;
  const std::uint32_t middle = model.operand(f32({1}));
  model.add(kOemOperation, {middle}, {model.output(f32({1}))});
  model.add(ANEURALNETWORKS_ABS, {model.input(f32({1}))}, {middle});
  model.finish();
  const ANeuralNetworksDevice* cpu = device_named("neurun-cpu");
  std::array<bool, 2> supported{};
  EXPECT_EQ(ANeuralNetworksModel_getSupportedOperationsForDevices(model, &cpu, 1, supported.data()),
            kOk);
  EXPECT_EQ(supported, (std::array{false, true}));
  const Compilation compilation = model.start_compilation();
  EXPECT_EQ(ANeuralNetworksCompilation_finish(compilation), kBadData);
  EXPECT_EQ(ANeuralNetworksCompilation_finish(compilation), kBadState);
  EXPECT_EQ(ANeuralNetworksBurst_create(compilation, Burst().out()), kBadState);
}

TEST(Operands, BadTypesAreRefused) {
  const std::vector<Type> types = {
      {-1},
      {ANEURALNETWORKS_MODEL + 1},
      {ANEURALNETWORKS_INT32, {1}},
      {ANEURALNETWORKS_FLOAT32, {}, 1},
      {ANEURALNETWORKS_TENSOR_FLOAT32, {1}, 0, 1},
      {ANEURALNETWORKS_TENSOR_QUANT8_ASYMM, {1}, 0},
      {ANEURALNETWORKS_TENSOR_QUANT8_ASYMM, {1}, NAN},
      {ANEURALNETWORKS_TENSOR_QUANT8_ASYMM, {1}, 1, 256},
      {ANEURALNETWORKS_TENSOR_QUANT8_ASYMM, {1}, 1, -1},
      {ANEURALNETWORKS_TENSOR_QUANT8_ASYMM_SIGNED, {1}, 1, 128},
      {ANEURALNETWORKS_TENSOR_QUANT8_SYMM, {1}, 1, 1},
      {ANEURALNETWORKS_TENSOR_QUANT16_SYMM, {1}, -1},
      {ANEURALNETWORKS_TENSOR_QUANT16_ASYMM, {1}, 1, 65536},
      {ANEURALNETWORKS_TENSOR_QUANT8_SYMM_PER_CHANNEL, {1}, 1},
      f32({1U << 30U}),
      f32({UINT32_MAX, UINT32_MAX, UINT32_MAX}),
      f32(Indexes(13, 1)),
  };
  const Model model;
  for (const Type& type : types) {
    const ANeuralNetworksOperandType c_type = type.c();
    EXPECT_EQ(ANeuralNetworksModel_addOperand(model, &c_type), kBadData) << &type - types.data();
  }
  const ANeuralNetworksOperandType no_dimensions{ANEURALNETWORKS_TENSOR_INT32, 1, nullptr, 0, 0};
  EXPECT_EQ(ANeuralNetworksModel_addOperand(model, &no_dimensions), kBadData);
  const std::uint32_t extent = 1;
  const ANeuralNetworksOperandType no_count{ANEURALNETWORKS_TENSOR_INT32, 0, &extent, 0, 0};
  EXPECT_EQ(ANeuralNetworksModel_addOperand(model, &no_count), kBadData);
}

TEST(Operands, BadValuesAreRefused) {
  Model model;
  model.operand(f32({2}));
  model.operand(f32({0}));
  const Floats data(3);
  const Memory memory = memory_with(data, PROT_READ);
  for (const auto& [index, length] :
       {std::pair{-1, 8U}, {2, 8U}, {0, 4U}, {0, 12U}, {0, 0U}, {1, 4U}}) {
    EXPECT_EQ(ANeuralNetworksModel_setOperandValue(model, index, data.data(), length), kBadData);
    EXPECT_EQ(ANeuralNetworksModel_setOperandValueFromMemory(model, index, memory, 0, length),
              kBadData);
  }
  EXPECT_EQ(ANeuralNetworksModel_setOperandValueFromMemory(model, 0, memory, 8, 8), kBadData);
  EXPECT_EQ(ANeuralNetworksModel_setOperandValueFromMemory(model, 0, memory, SIZE_MAX - 3, 8),
            kBadData);
  EXPECT_EQ(ANeuralNetworksModel_setOperandValueFromModel(model, 0, Model()), kBadState);
  EXPECT_EQ(ANeuralNetworksModel_setOperandValueFromModel(model, 2, doubling_model()), kBadData);
}

TEST(Operands, BadScalesPerChannelAreRefused) {
  Model model;
  model.operand({ANEURALNETWORKS_TENSOR_QUANT8_SYMM_PER_CHANNEL, {2, 0}});
  model.operand(f32({2}));
  const Floats scales = {1, 1, 0};
  const auto set = [&](int index, ANeuralNetworksSymmPerChannelQuantParams parameters) {
    return ANeuralNetworksModel_setOperandSymmPerChannelQuantParams(model, index, &parameters);
  };
  EXPECT_EQ(set(0, {0, 2, scales.data()}), kOk);
  EXPECT_EQ(set(1, {0, 2, scales.data()}), kBadData);
  EXPECT_EQ(set(2, {0, 2, scales.data()}), kBadData);
  EXPECT_EQ(set(0, {0, 1, scales.data()}), kBadData);
  EXPECT_EQ(set(0, {1, 0, scales.data()}), kBadData);
  EXPECT_EQ(set(0, {2, 2, scales.data()}), kBadData);
  EXPECT_EQ(set(0, {0, 2, &scales[1]}), kBadData);
  EXPECT_EQ(set(0, {0, 2, nullptr}), kBadData);
}

TEST(Operands, SmallConstantsAreCopiedAndLargeOnesReferenced) {
  for (const std::uint32_t count : {32U, 33U}) {
    Floats constant(count, 1);
    Model model;
    const std::uint32_t index = model.operand(f32({count}));
    ASSERT_EQ(
        ANeuralNetworksModel_setOperandValue(model, index, constant.data(), count * sizeof(float)),
        kOk);
    constant[0] = 5;
    model.add(ANEURALNETWORKS_ADD, {model.input(f32({1})), index, model.integer(0)},
              {model.output(f32({count}))});
    model.finish();
    EXPECT_EQ(run<float>(model.compile(), Floats{1}, count)[0], count == 32 ? 2 : 6);
  }
}

TEST(Models, InputsAndOutputsAreChecked) {
  Model model;
  model.operand(f32({1}));
  model.operand(f32({1}));
  model.integer(0);
  const auto identify = [&](std::uint32_t input, std::uint32_t output) {
    return ANeuralNetworksModel_identifyInputsAndOutputs(model, 1, &input, 1, &output);
  };
  EXPECT_EQ(identify(0, 0), kBadData);
  EXPECT_EQ(identify(2, 1), kBadData);
  EXPECT_EQ(identify(0, 3), kBadData);
  EXPECT_EQ(identify(0, 1), kOk);
  EXPECT_EQ(identify(0, 1), kBadData);
}

TEST(Models, BadGraphsAreRefusedForGood) {
  const std::vector<void (*)(Model&)> faults = {
      [](Model& m) { m.operand(f32({1})); },
      [](Model& m) { m.output(f32({1})); },
      [](Model& m) { m.add(ANEURALNETWORKS_ABS, {0}, {1}); },
      [](Model& m) { m.add(ANEURALNETWORKS_ABS, {1}, {0}); },
      [](Model& m) { m.add(ANEURALNETWORKS_ABS, {m.operand(f32({1}))}, {2}); },
      [](Model& m) { m.input({ANEURALNETWORKS_TENSOR_QUANT8_SYMM_PER_CHANNEL, {1}}); },
      [](Model& m) { m.input({ANEURALNETWORKS_TENSOR_INT32, {1}, 1, 1}); },
      [](Model& m) { m.input({ANEURALNETWORKS_MODEL}); },
  };
  for (const auto& fault : faults) {
    Model model;
    const std::uint32_t input = model.input(f32({1}));
    model.add(ANEURALNETWORKS_ABS, {input}, {model.output(f32({1}))});
    fault(model);
    EXPECT_EQ(model.try_finish(), kBadData) << &fault - faults.data();
    EXPECT_EQ(ANeuralNetworksModel_finish(model), kBadState);
    EXPECT_EQ(ANeuralNetworksCompilation_create(model, Compilation().out()), kBadState);
  }
  EXPECT_EQ(ANeuralNetworksModel_finish(Model()), kBadData);
}

TEST(Models, AreFrozenByFinish) {
  Model model = doubling_model();
  const ANeuralNetworksOperandType type{};
  const ANeuralNetworksSymmPerChannelQuantParams scales{};
  const std::uint32_t index = 0;
  EXPECT_EQ(ANeuralNetworksModel_addOperand(model, &type), kBadState);
  EXPECT_EQ(ANeuralNetworksModel_setOperandValue(model, 0, nullptr, 0), kBadState);
  EXPECT_EQ(ANeuralNetworksModel_setOperandValueFromMemory(model, 0, memory_with({1, 2}, PROT_READ),
                                                           0, 8),
            kBadState);
  EXPECT_EQ(ANeuralNetworksModel_setOperandValueFromModel(model, 0, model), kBadState);
  EXPECT_EQ(ANeuralNetworksModel_setOperandSymmPerChannelQuantParams(model, 0, &scales), kBadState);
  EXPECT_EQ(model.try_add(ANEURALNETWORKS_ABS, {0}, {2}), kBadState);
  EXPECT_EQ(ANeuralNetworksModel_identifyInputsAndOutputs(model, 1, &index, 1, &index), kBadState);
  EXPECT_EQ(ANeuralNetworksModel_relaxComputationFloat32toFloat16(model, true), kBadState);
  EXPECT_EQ(ANeuralNetworksModel_finish(model), kBadState);
}

TEST(Compilations, CheckTheirHintsAndTheirState) {
  const Model model = doubling_model();
  const Compilation compilation = model.start_compilation("neurun-cpu");
  const std::array<std::uint8_t, ANEURALNETWORKS_BYTE_SIZE_OF_CACHE_TOKEN> token{};
  const auto expect_hints = [&](int result) {
    EXPECT_EQ(
        ANeuralNetworksCompilation_setPreference(compilation, ANEURALNETWORKS_PREFER_LOW_POWER),
        result);
    EXPECT_EQ(ANeuralNetworksCompilation_setPriority(compilation, ANEURALNETWORKS_PRIORITY_HIGH),
              result);
    EXPECT_EQ(ANeuralNetworksCompilation_setCaching(compilation, ".", token.data()), result);
    EXPECT_EQ(ANeuralNetworksCompilation_setTimeout(compilation, 1), result);
    EXPECT_EQ(ANeuralNetworksCompilation_finish(compilation), result);
  };
  const auto expect_preferences = [&](std::uint32_t index, int result) {
    for (const auto query : {ANeuralNetworksCompilation_getPreferredMemoryAlignmentForInput,
                             ANeuralNetworksCompilation_getPreferredMemoryAlignmentForOutput,
                             ANeuralNetworksCompilation_getPreferredMemoryPaddingForInput,
                             ANeuralNetworksCompilation_getPreferredMemoryPaddingForOutput}) {
      std::uint32_t bytes = 0;
      EXPECT_EQ(query(compilation, index, &bytes), result);
      EXPECT_EQ(bytes != 0 && (bytes & (bytes - 1)) == 0, result == kOk);
    }
  };
  EXPECT_EQ(ANeuralNetworksCompilation_setPreference(compilation, 3), kBadData);
  EXPECT_EQ(ANeuralNetworksCompilation_setPreference(compilation, -1), kBadData);
  EXPECT_EQ(ANeuralNetworksCompilation_setPriority(compilation, 91), kBadData);
  EXPECT_EQ(ANeuralNetworksCompilation_setTimeout(model.start_compilation(), 1), kBadData);
  ANeuralNetworksExecution* execution = nullptr;
  EXPECT_EQ(ANeuralNetworksExecution_create(compilation, &execution), kBadState);
  expect_preferences(0, kBadState);
  expect_hints(kOk);
  expect_hints(kBadState);
  expect_preferences(0, kOk);
  expect_preferences(1, kBadData);
}

TEST(Compilations, OfWhatCannotRunFailToCompute) {
  using Q8 = std::vector<std::uint8_t>;
  static const Type byte{ANEURALNETWORKS_TENSOR_QUANT8_ASYMM, {1, 1}, 1};
  static const Type coarse{ANEURALNETWORKS_TENSOR_QUANT8_ASYMM, {1, 1}, 2};
  const std::vector<void (*)(Model&)> faults = {
      [](Model& m) { m.add(ANEURALNETWORKS_ABS, {m.input(f32({2}))}, {m.output(f32({3}))}); },
      [](Model& m) { m.add(ANEURALNETWORKS_RELU, {m.input(byte)}, {m.output(coarse)}); },
      [](Model& m) { m.add(ANEURALNETWORKS_LOGISTIC, {m.input(byte)}, {m.output(byte)}); },
      [](Model& m) {
        m.add(ANEURALNETWORKS_ADD, {m.input(byte), m.input(byte), m.integer(4)}, {m.output(byte)});
      },
      [](Model& m) {
        m.add(ANEURALNETWORKS_ADD, {m.input(i32({1})), m.input(i32({1})), m.integer(1)},
              {m.output(i32({1}))});
      },
      [](Model& m) {
        m.add(ANEURALNETWORKS_ADD, {m.input(f32({2})), m.input(f32({3})), m.integer(0)},
              {m.output(f32({0}))});
      },
      [](Model& m) {
        m.add(ANEURALNETWORKS_SPLIT, {m.input(f32({4})), m.integer(0), m.integer(2)},
              {m.output(f32({0}))});
      },
      [](Model& m) {
        const std::uint32_t bias = m.constant({ANEURALNETWORKS_TENSOR_INT32, {1}, 2}, Integers{1});
        m.add(ANEURALNETWORKS_FULLY_CONNECTED,
              {m.input(byte), m.constant(byte, Q8{1}), bias, m.integer(0)}, {m.output(byte)});
      },
  };
  for (const auto& fault : faults) {
    Model model;
    fault(model);
    model.finish();
    Execution execution(model.compile());
    ASSERT_EQ(ANeuralNetworksExecution_enableInputAndOutputPadding(execution, true), kOk);
    const Floats input(4);
    Floats output(4);
    for (int index = 0; index < model.input_count(); ++index) execution.input(index, input);
    execution.output(0, output);
    EXPECT_EQ(execution.compute(), kFailed) << &fault - faults.data();
  }
}

}  // namespace
}  // namespace neurun::test
