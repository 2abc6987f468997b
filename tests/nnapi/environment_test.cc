// Where operations run, as the log tells it, and the variables that decide it.
#include <filesystem>
#include <sstream>

#include "nnapi/client.h"

namespace neurun::test {
namespace {

/// Operation 0 is a convolution and operation 1 a pool.
Model convolution_and_pool(std::int32_t code = ANEURALNETWORKS_TENSOR_FLOAT32,
                           bool is_nchw = false) {
  const bool is_quantized = code == ANEURALNETWORKS_TENSOR_QUANT8_ASYMM;
  const std::size_t size = code == ANEURALNETWORKS_TENSOR_FLOAT32 ? 4 : 2;
  const float scale = is_quantized ? 1 : 0;
  const Type image{code, {1, 4, 4, 4}, scale};
  Model m;
  const std::uint32_t filter =
      m.constant({code, {4, 1, 1, 4}, scale}, std::vector<char>(is_quantized ? 16 : 16 * size));
  const std::uint32_t bias =
      m.constant({is_quantized ? ANEURALNETWORKS_TENSOR_INT32 : code, {4}, scale},
                 std::vector<char>(is_quantized ? 16 : 4 * size));
  const std::uint32_t middle = m.operand(image);
  const std::uint32_t one = m.integer(1);
  const std::uint32_t two = m.integer(2);
  m.add(ANEURALNETWORKS_CONV_2D,
        {m.input(image), filter, bias, one, one, one, one, m.flag(is_nchw)}, {middle});
  m.add(ANEURALNETWORKS_MAX_POOL_2D, {middle, one, one, one, two, two, one, m.flag(is_nchw)},
        {m.output(image)});
  m.finish();
  return m;
}

std::string log_of_compiling(const Model& model, int result = kOk, const std::string& device = "") {
  const Variable log("NEURUN_LOG", "1");
  testing::internal::CaptureStderr();
  const int finished = ANeuralNetworksCompilation_finish(model.start_compilation(device));
  std::string text = testing::internal::GetCapturedStderr();
  EXPECT_EQ(finished, result) << text;
  return text;
}

/// The backend of each step that has `operation` in its line, such as "cpu reference ".
std::string backends_in(const std::string& log, const std::string& operation = "operation") {
  std::string backends;
  std::istringstream lines(log);
  for (std::string line; std::getline(lines, line);) {
    if (line.find(operation) != std::string::npos)
      backends += line.substr(line.rfind(' ') + 1) + " ";
  }
  return backends;
}

struct Environment : testing::Test {
  Variable unset{"NEURUN_BACKENDS", ""};
  Model model = convolution_and_pool();
};

TEST_F(Environment, EveryTypeAndLayoutReachesTheTunedKernels) {
  for (const std::int32_t code : {ANEURALNETWORKS_TENSOR_FLOAT32, ANEURALNETWORKS_TENSOR_FLOAT16,
                                  ANEURALNETWORKS_TENSOR_QUANT8_ASYMM}) {
    for (const bool is_nchw : {false, true}) {
      const std::string log = log_of_compiling(convolution_and_pool(code, is_nchw));
      // Only the casts from and to float16 may run elsewhere.
      EXPECT_NE(backends_in(log).find("cpu"), std::string::npos) << log;
      EXPECT_EQ(backends_in(log, "Conv2D") + backends_in(log, "Pool2D"), "") << log;
    }
  }
}

TEST_F(Environment, OurVariablesChooseBackends) {
  const std::vector<std::tuple<const char*, const char*, const char*>> cases = {
      {"NEURUN_BACKENDS", "reference,cpu", "reference reference "},
      {"NEURUN_OP_BACKENDS", "Conv2D=reference", "reference cpu "},
      {"NEURUN_OP_BACKENDS", "1=reference", "cpu reference "},
      {"NEURUN_EXECUTOR", "parallel", "cpu cpu "},
  };
  for (const auto& [name, value, backends] : cases) {
    const Variable variable(name, value);
    EXPECT_EQ(backends_in(log_of_compiling(model)), backends) << name << "=" << value;
  }
}

TEST_F(Environment, OtherProgramsVariablesHaveNoEffect) {
  const std::string usual = log_of_compiling(model);
  for (const char* name :
       {"EXECUTOR", "BACKENDS", "USE_SCHEDULER", "FP16_ENABLE", "DISABLE_COMPILE", "GRAPH_DOT_DUMP",
        "OP_BACKEND_ALLOPS", "OP_BACKEND_Conv2D"}) {
    for (const char* value : {"1", "reference", "docker"}) {
      const Variable variable(name, value);
      EXPECT_EQ(log_of_compiling(model), usual) << name << "=" << value;
    }
  }
}

TEST_F(Environment, DevicesComeBeforeVariables) {
  const Variable ours("NEURUN_BACKENDS", "cpu");
  EXPECT_EQ(backends_in(log_of_compiling(model, kOk, "neurun-reference")), "reference reference ");
}

TEST_F(Environment, WhatIsUnknownIsRefused) {
  for (const char* name : {"NEURUN_EXECUTOR", "NEURUN_BACKENDS", "NEURUN_THREADS"}) {
    const Variable variable(name, "many");
    const std::string log = log_of_compiling(model, kBadData);
    EXPECT_NE(log.find(name), std::string::npos) << log;
  }
}

TEST_F(Environment, GraphsAreDrawnOnRequest) {
  const Variable file("NEURUN_DOT_FILE", "compiled.dot");
  const auto size_of_drawing = [&](const char* with_constants) {
    const Variable variable("NEURUN_DOT_CONSTANTS", with_constants);
    log_of_compiling(model);
    const std::uintmax_t size = std::filesystem::file_size("compiled.dot");
    std::filesystem::remove("compiled.dot");
    return size;
  };
  EXPECT_LT(size_of_drawing("off"), size_of_drawing("on"));
}

TEST_F(Environment, RefusalsAreExplainedOnlyOnRequest) {
  for (const char* level : {"0", "1"}) {
    const Variable log("NEURUN_LOG", level);
    Model bad;
    const std::uint32_t tensor = bad.operand(i32({2}));
    testing::internal::CaptureStderr();
    EXPECT_EQ(bad.try_add(ANEURALNETWORKS_EXP, {tensor}, {tensor}), kBadData);
    EXPECT_EQ(testing::internal::GetCapturedStderr(),
              *level == '0' ? ""
                            : "neurun: ANeuralNetworksModel_addOperation: EXP: input 0 is "
                              "TENSOR_INT32[2] but must be TENSOR_FLOAT32 or TENSOR_FLOAT16\n");
  }
}

TEST_F(Environment, TheMemoryLimitIsAResultCode) {
  const Variable limit("NEURUN_MEMORY_LIMIT", "1");
  log_of_compiling(model, ANEURALNETWORKS_OUT_OF_MEMORY);
}

}  // namespace
}  // namespace neurun::test
