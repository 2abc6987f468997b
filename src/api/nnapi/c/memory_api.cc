#include "api/nnapi/c/handles.h"

using neurun::nnapi::array_of;
using neurun::nnapi::create;
using neurun::nnapi::Direction;
using neurun::nnapi::Memory;
using neurun::nnapi::MemoryDescriptor;
using neurun::nnapi::require_pointers;
using neurun::nnapi::result_of;

int ANeuralNetworksMemory_createFromFd(size_t size, int protect, int fd, size_t offset,
                                       ANeuralNetworksMemory** memory) {
  return create(__func__, memory,
                [&] { return std::make_shared<Memory>(size, protect, fd, offset); });
}

int ANeuralNetworksMemory_createFromDesc(const ANeuralNetworksMemoryDesc* desc,
                                         ANeuralNetworksMemory** memory) {
  return create(__func__, memory, [&] { return std::make_shared<Memory>(desc->descriptor); }, desc);
}

int ANeuralNetworksMemory_copy(const ANeuralNetworksMemory* src, const ANeuralNetworksMemory* dst) {
  return result_of(__func__, [&] {
    require_pointers(src, dst);
    dst->shared->copy_from(*src->shared);
  });
}

void ANeuralNetworksMemory_free(ANeuralNetworksMemory* memory) { delete memory; }

int ANeuralNetworksMemoryDesc_create(ANeuralNetworksMemoryDesc** desc) {
  return create(__func__, desc, [&] { return MemoryDescriptor(); });
}

int ANeuralNetworksMemoryDesc_addInputRole(ANeuralNetworksMemoryDesc* desc,
                                           const ANeuralNetworksCompilation* compilation,
                                           uint32_t index, float frequency) {
  return result_of(__func__, [&] {
    require_pointers(desc, compilation);
    desc->descriptor.add_role(compilation->shared, Direction::kInput, index, frequency);
  });
}

int ANeuralNetworksMemoryDesc_addOutputRole(ANeuralNetworksMemoryDesc* desc,
                                            const ANeuralNetworksCompilation* compilation,
                                            uint32_t index, float frequency) {
  return result_of(__func__, [&] {
    require_pointers(desc, compilation);
    desc->descriptor.add_role(compilation->shared, Direction::kOutput, index, frequency);
  });
}

int ANeuralNetworksMemoryDesc_setDimensions(ANeuralNetworksMemoryDesc* desc, uint32_t rank,
                                            const uint32_t* dimensions) {
  return result_of(__func__, [&] {
    require_pointers(desc);
    desc->descriptor.set_dimensions(array_of(dimensions, rank));
  });
}

int ANeuralNetworksMemoryDesc_finish(ANeuralNetworksMemoryDesc* desc) {
  return result_of(__func__, [&] {
    require_pointers(desc);
    desc->descriptor.finish();
  });
}

void ANeuralNetworksMemoryDesc_free(ANeuralNetworksMemoryDesc* desc) { delete desc; }
