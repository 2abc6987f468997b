// Memory from files and from descriptors.
#include <sys/mman.h>
#include <unistd.h>

#include <array>

#include "nnapi/client.h"

namespace neurun::test {
namespace {

constexpr int kReadWrite = PROT_READ | PROT_WRITE;

Descriptor open_descriptor() {
  Descriptor descriptor;
  EXPECT_EQ(ANeuralNetworksMemoryDesc_create(descriptor.out()), kOk);
  return descriptor;
}

/// For input 0 and output 0.
Memory memory_for(const Compilation& compilation) {
  const Descriptor descriptor = open_descriptor();
  EXPECT_EQ(ANeuralNetworksMemoryDesc_addInputRole(descriptor, compilation, 0, 1), kOk);
  EXPECT_EQ(ANeuralNetworksMemoryDesc_addOutputRole(descriptor, compilation, 0, 0.5F), kOk);
  EXPECT_EQ(ANeuralNetworksMemoryDesc_finish(descriptor), kOk);
  Memory memory;
  EXPECT_EQ(ANeuralNetworksMemory_createFromDesc(descriptor, memory.out()), kOk);
  return memory;
}

/// Runs a doubling model on a memory that holds two floats. Empty if that fails.
Floats doubled(const Compilation& compilation, const Memory& memory, std::size_t length = 0) {
  const Type type = f32({2});
  const ANeuralNetworksOperandType c_type = type.c();
  Floats output(2);
  Execution execution(compilation);
  EXPECT_EQ(ANeuralNetworksExecution_setInputFromMemory(execution, 0, &c_type, memory, 0, length),
            kOk);
  execution.output(0, output);
  return execution.compute() == kOk ? output : Floats();
}

TEST(FileMemory, RefusesWhatCannotBeMapped) {
  const int file = memfd_create("nnapi_test", 0);
  ASSERT_EQ(ftruncate(file, 16), 0);
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe(ends.data()), 0);
  const auto create = [](std::size_t size, int protection, int descriptor, std::size_t offset) {
    return ANeuralNetworksMemory_createFromFd(size, protection, descriptor, offset, Memory().out());
  };
  EXPECT_EQ(create(16, PROT_READ, file, 0), kOk);
  EXPECT_EQ(create(0, PROT_READ, file, 0), kBadData);
  EXPECT_EQ(create(17, PROT_READ, file, 0), kBadData);
  EXPECT_EQ(create(16, PROT_READ, file, SIZE_MAX), kBadData);
  EXPECT_EQ(create(16, PROT_EXEC, file, 0), kBadData);
  EXPECT_EQ(create(16, PROT_READ, -1, 0), kBadData);
  EXPECT_EQ(create(16, PROT_READ, ends[0], 0), ANEURALNETWORKS_UNMAPPABLE);
  for (const int descriptor : {file, ends[0], ends[1]}) close(descriptor);
}

TEST(FileMemory, KeepsToItsProtectionAndOffset) {
  const Compilation compilation = doubling_model().compile();
  const Memory read_only = memory_with({1, 2}, PROT_READ, 5001);
  EXPECT_EQ(doubled(compilation, read_only, 8), (Floats{2, 4}));
  const Execution execution(compilation);
  EXPECT_EQ(ANeuralNetworksExecution_setOutputFromMemory(execution, 0, nullptr, read_only, 0, 8),
            kBadData);
  EXPECT_EQ(ANeuralNetworksExecution_setInputFromMemory(execution, 0, nullptr, read_only, 4, 8),
            kBadData);
  EXPECT_EQ(ANeuralNetworksExecution_setInputFromMemory(execution, 0, nullptr,
                                                        memory_with({1, 2}, PROT_NONE), 0, 8),
            kBadData);
  EXPECT_EQ(ANeuralNetworksMemory_copy(memory_with({1, 2}, kReadWrite), read_only), kBadData);
}

TEST(FileMemory, HoldsConstantsAfterItsHandleIsFreed) {
  Model model;
  const std::uint32_t constant = model.operand(f32({2}));
  ASSERT_EQ(ANeuralNetworksModel_setOperandValueFromMemory(
                model, constant, memory_with({9, 3, 4}, PROT_READ, 1), 4, 8),
            kOk);
  model.add(ANEURALNETWORKS_MUL, {model.input(f32({2})), constant, model.integer(0)},
            {model.output(f32({2}))});
  model.finish();
  EXPECT_EQ(run<float>(model.compile(), Floats{1, 2}, 2), (Floats{3, 8}));
}

TEST(MemoryDescriptors, CheckTheirRolesAndTheirState) {
  const Compilation compilation = doubling_model().compile();
  const Descriptor descriptor = open_descriptor();
  const auto add_role = [&](const Compilation& of, std::uint32_t index, float frequency) {
    return ANeuralNetworksMemoryDesc_addInputRole(descriptor, of, index, frequency);
  };
  const std::uint32_t three = 3;
  EXPECT_EQ(ANeuralNetworksMemoryDesc_finish(descriptor), kBadData);
  EXPECT_EQ(add_role(doubling_model().start_compilation(), 0, 1), kBadData);
  EXPECT_EQ(add_role(compilation, 1, 1), kBadData);
  EXPECT_EQ(add_role(compilation, 0, 0), kBadData);
  EXPECT_EQ(add_role(compilation, 0, 1.5F), kBadData);
  EXPECT_EQ(add_role(compilation, 0, 1), kOk);
  EXPECT_EQ(add_role(compilation, 0, 1), kBadData);
  EXPECT_EQ(add_role(doubling_model(i32({2})).compile(), 0, 1), kBadData);
  EXPECT_EQ(add_role(doubling_model(f32({3})).compile(), 0, 1), kBadData);
  EXPECT_EQ(ANeuralNetworksMemoryDesc_setDimensions(descriptor, 1, &three), kBadData);
  EXPECT_EQ(ANeuralNetworksMemory_createFromDesc(descriptor, Memory().out()), kBadState);
  EXPECT_EQ(ANeuralNetworksMemoryDesc_finish(descriptor), kOk);
  EXPECT_EQ(ANeuralNetworksMemoryDesc_finish(descriptor), kBadState);
  EXPECT_EQ(ANeuralNetworksMemoryDesc_addOutputRole(descriptor, compilation, 0, 1), kBadState);
  EXPECT_EQ(ANeuralNetworksMemoryDesc_setDimensions(descriptor, 0, nullptr), kBadState);
}

TEST(OperandMemory, IsOnlyForItsRoles) {
  const Compilation compilation = doubling_model().compile();
  const Memory memory = memory_for(compilation);
  EXPECT_EQ(
      ANeuralNetworksExecution_setInputFromMemory(Execution(compilation), 0, nullptr, memory, 0, 8),
      kBadData);
  EXPECT_EQ(ANeuralNetworksExecution_setInputFromMemory(Execution(doubling_model().compile()), 0,
                                                        nullptr, memory, 0, 0),
            kBadData);
  Model model;
  EXPECT_EQ(
      ANeuralNetworksModel_setOperandValueFromMemory(model, model.operand(f32({2})), memory, 0, 8),
      kBadData);
}

TEST(OperandMemory, CanBeReadOnlyAfterASuccessfulWrite) {
  const Compilation compilation = doubling_model().compile();
  const Memory memory = memory_for(compilation);
  const Memory file = memory_with({1, 2}, kReadWrite);
  EXPECT_EQ(doubled(compilation, memory), Floats());
  EXPECT_EQ(ANeuralNetworksMemory_copy(memory, file), kBadData);
  EXPECT_EQ(ANeuralNetworksMemory_copy(file, memory), kOk);
  EXPECT_EQ(doubled(compilation, memory), (Floats{2, 4}));
  EXPECT_EQ(ANeuralNetworksMemory_copy(memory_with({1}, PROT_READ), memory), kBadData);
  EXPECT_EQ(doubled(compilation, memory), Floats());
}

TEST(OperandMemory, OfUnknownShapeTakesThatOfItsLastWrite) {
  const Compilation compilation = doubling_model(f32({0})).compile();
  const Memory memory = memory_for(compilation);
  EXPECT_EQ(ANeuralNetworksMemory_copy(memory_with({1, 2}, PROT_READ), memory), kBadData);
  for (const Floats& input : {Floats{1, 2, 3}, Floats{1, 2}}) {
    const Type type = f32({static_cast<std::uint32_t>(input.size())});
    Execution execution(compilation);
    execution.input(0, input, &type);
    ASSERT_EQ(ANeuralNetworksExecution_setOutputFromMemory(execution, 0, nullptr, memory, 0, 0),
              kOk);
    ASSERT_EQ(execution.compute(), kOk);
    const Memory copy = memory_for(compilation);
    EXPECT_EQ(ANeuralNetworksMemory_copy(memory, copy), kOk);
    EXPECT_EQ(doubled(compilation, copy), input.size() == 2 ? (Floats{4, 8}) : Floats());
  }
}

}  // namespace
}  // namespace neurun::test
