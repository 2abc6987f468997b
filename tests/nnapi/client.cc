#include "nnapi/client.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>

namespace neurun::test {
namespace {

std::uint32_t count_of(const Indexes& indexes) {
  return static_cast<std::uint32_t>(indexes.size());
}

/// The API wants an address even for an empty list.
const std::uint32_t* address_of(const Indexes& indexes) {
  static constexpr std::uint32_t kNothing = 0;
  return indexes.empty() ? &kNothing : indexes.data();
}

}  // namespace

std::uint32_t Model::operand(const Type& type) {
  const ANeuralNetworksOperandType c_type = type.c();
  EXPECT_EQ(ANeuralNetworksModel_addOperand(*this, &c_type), kOk);
  return operand_count_++;
}

std::uint32_t Model::constant_bytes(const Type& type, std::string bytes) {
  const std::uint32_t index = operand(type);
  const std::string& kept =
      *constants_.emplace_back(std::make_unique<std::string>(std::move(bytes)));
  EXPECT_EQ(ANeuralNetworksModel_setOperandValue(*this, index, kept.data(), kept.size()), kOk);
  return index;
}

std::uint32_t Model::reference(const Model& model) {
  const std::uint32_t index = operand({ANEURALNETWORKS_MODEL});
  EXPECT_EQ(ANeuralNetworksModel_setOperandValueFromModel(*this, index, model), kOk);
  return index;
}

int Model::try_add(std::int32_t code, const Indexes& inputs, const Indexes& outputs) {
  return ANeuralNetworksModel_addOperation(*this, code, count_of(inputs), address_of(inputs),
                                           count_of(outputs), address_of(outputs));
}

int Model::try_finish() {
  EXPECT_EQ(
      ANeuralNetworksModel_identifyInputsAndOutputs(*this, count_of(inputs_), address_of(inputs_),
                                                    count_of(outputs_), address_of(outputs_)),
      kOk);
  return ANeuralNetworksModel_finish(*this);
}

Compilation Model::start_compilation(const std::string& device) const {
  Compilation compilation;
  if (device.empty()) {
    EXPECT_EQ(ANeuralNetworksCompilation_create(*this, compilation.out()), kOk);
  } else {
    const ANeuralNetworksDevice* chosen = device_named(device);
    EXPECT_EQ(ANeuralNetworksCompilation_createForDevices(*this, &chosen, 1, compilation.out()),
              kOk);
  }
  return compilation;
}

Compilation Model::compile(const std::string& device) const {
  Compilation compilation = start_compilation(device);
  EXPECT_EQ(ANeuralNetworksCompilation_finish(compilation), kOk);
  return compilation;
}

Indexes Execution::shape(int index, int result) const {
  std::uint32_t rank = 0;
  EXPECT_EQ(ANeuralNetworksExecution_getOutputOperandRank(*this, index, &rank), result);
  Indexes dimensions(rank);
  EXPECT_EQ(ANeuralNetworksExecution_getOutputOperandDimensions(*this, index, dimensions.data()),
            result);
  return dimensions;
}

const ANeuralNetworksDevice* device_named(const std::string& name) {
  ANeuralNetworksDevice* device = nullptr;
  for (std::uint32_t i = 0; ANeuralNetworks_getDevice(i, &device) == kOk; ++i) {
    const char* found = nullptr;
    if (ANeuralNetworksDevice_getName(device, &found) == kOk && name == found) return device;
  }
  ADD_FAILURE() << "no device " << name;
  return nullptr;
}

Model doubling_model(const Type& type) {
  Model model;
  const std::uint32_t input = model.input(type);
  model.add(ANEURALNETWORKS_ADD, {input, input, model.integer(0)}, {model.output(type)});
  model.finish();
  return model;
}

Variable::Variable(const char* name, const char* value) : name_(name) {
  if (const char* before = secure_getenv(name)) before_ = before;
  setenv(name, value, 1);
}

Variable::~Variable() { before_.empty() ? unsetenv(name_) : setenv(name_, before_.c_str(), 1); }

Memory memory_with(const Floats& elements, int protection, std::size_t skipped_bytes) {
  const int file = memfd_create("nnapi_test", 0);
  const std::size_t size = elements.size() * sizeof(float);
  EXPECT_EQ(pwrite(file, elements.data(), size, static_cast<off_t>(skipped_bytes)), size);
  Memory memory;
  EXPECT_EQ(ANeuralNetworksMemory_createFromFd(size, protection, file, skipped_bytes, memory.out()),
            kOk);
  close(file);
  return memory;
}

}  // namespace neurun::test
