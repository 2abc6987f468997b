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

TEST_F(Environment, SamsungsVariablesChooseBackends) {
  const std::vector<std::tuple<const char*, const char*, const char*>> cases = {
      {"BACKENDS", "reference;cpu", "reference reference "},
      {"BACKENDS", "acl_neon;reference;", "cpu cpu "},
      {"BACKENDS", "cpu;cuda;acl_cl", "cpu cpu "},
      {"OP_BACKEND_ALLOPS", "reference", "reference reference "},
      {"OP_BACKEND_Conv2D", "reference", "reference cpu "},
      {"OP_BACKEND_MaxPool2D", "reference", "cpu reference "},
      {"OP_BACKEND_AvgPool2D", "reference", "cpu cpu "},
      {"OP_BACKEND_MAP", "0=acl_neon;1=reference", "cpu reference "},
      {"DISABLE_COMPILE", "1", "reference reference "},
      {"DISABLE_COMPILE", "0", "cpu cpu "},
      {"EXECUTOR", "Linear", "cpu cpu "},
      {"EXECUTOR", "Parallel", "cpu cpu "},
  };
  for (const auto& [name, value, backends] : cases) {
    const Variable variable(name, value);
    EXPECT_EQ(backends_in(log_of_compiling(model)), backends) << name << "=" << value;
  }
}

TEST_F(Environment, SamsungsSchedulerIsPlacementByMeasurement) {
  const Variable cache("NEURUN_CACHE_DIR", "off");
  const Variable scheduler("USE_SCHEDULER", "1");
  const std::string log = log_of_compiling(model);
  EXPECT_NE(log.find("[auto"), std::string::npos) << log;
}

TEST_F(Environment, DevicesAndOurOwnVariablesComeFirst) {
  const Variable samsungs("DISABLE_COMPILE", "1");
  const Variable ours("NEURUN_BACKENDS", "cpu");
  EXPECT_EQ(backends_in(log_of_compiling(model)), "cpu cpu ");
  EXPECT_EQ(backends_in(log_of_compiling(model, kOk, "neurun-reference")), "reference reference ");
}

TEST_F(Environment, WhatIsUnknownIsRefused) {
  const std::vector<std::tuple<const char*, const char*, int, const char*>> cases = {
      {"EXECUTOR", "Fast", kBadData, "Linear, Dataflow, Parallel"},
      {"BACKENDS", "npu", kBadData, "cpu, reference"},
      {"OP_BACKEND_MAP", "first=cpu", kBadData, "OP_BACKEND_MAP"},
      {"NEURUN_THREADS", "many", kBadData, "NEURUN_THREADS"},
  };
  for (const auto& [name, value, result, message] : cases) {
    const Variable variable(name, value);
    const std::string log = log_of_compiling(model, result);
    EXPECT_NE(log.find(message), std::string::npos) << log;
  }
}

TEST_F(Environment, GraphsAreDrawnOnRequest) {
  const auto size_of_drawing = [&](const char* level) {
    const Variable variable("GRAPH_DOT_DUMP", level);
    log_of_compiling(model);
    const std::uintmax_t size = std::filesystem::file_size("after_lower.dot");
    std::filesystem::remove("after_lower.dot");
    return size;
  };
  EXPECT_LT(size_of_drawing("1"), size_of_drawing("2"));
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
