// The part of CUDA's driver API that is used. It is declared here so that building needs no
// toolkit.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "backends/gpu/driver.h"
#include "backends/gpu/drivers/shared_library.h"

namespace neurun::core::gpu::cuda {

using Status = int;
using Pointer = std::uint64_t;
struct Context;
struct Module;
struct Function;
struct NativeStream;
struct Event;
struct NativeGraph;
struct GraphNode;
struct GraphExec;

inline constexpr Status kOutOfMemory = 2;
inline constexpr Status kNotReady = 600;

struct KernelNodeParameters {
  Function* function;
  std::array<unsigned, 3> grid;
  std::array<unsigned, 3> block;
  unsigned shared_bytes;
  Pointer** arguments;
  void** extra;
};

struct LaunchAttribute {
  int id;
  alignas(8) std::array<int, 16> value;
};

struct LaunchSettings {
  std::array<unsigned, 3> grid;
  std::array<unsigned, 3> block;
  unsigned shared_bytes;
  NativeStream* stream;
  const LaunchAttribute* attributes;
  unsigned attribute_count;
};

struct EdgeData {
  std::uint8_t from_port;
  std::uint8_t to_port;
  std::uint8_t type;
  std::array<std::uint8_t, 5> reserved;
};

#define NEURUN_CUDA(name, symbol, ...) \
  Status (*name)(__VA_ARGS__) = library.get<Status(__VA_ARGS__)>(symbol)

struct Api {
  using Nodes = GraphNode* const*;
  using LaunchWith = Status(const LaunchSettings*, Function*, Pointer**, void**);
  using AddEdges = Status(NativeGraph*, Nodes, Nodes, const EdgeData*, std::size_t);

  SharedLibrary library{{"libcuda.so.1"}, "install NVIDIA's driver"};
  NEURUN_CUDA(init, "cuInit", unsigned);
  NEURUN_CUDA(driver_version, "cuDriverGetVersion", int*);
  NEURUN_CUDA(error_text, "cuGetErrorString", Status, const char**);
  NEURUN_CUDA(device_count, "cuDeviceGetCount", int*);
  NEURUN_CUDA(device_at, "cuDeviceGet", int*, int);
  NEURUN_CUDA(device_name, "cuDeviceGetName", char*, int, int);
  NEURUN_CUDA(device_attribute, "cuDeviceGetAttribute", int*, int, int);
  NEURUN_CUDA(retain_context, "cuDevicePrimaryCtxRetain", Context**, int);
  NEURUN_CUDA(push_context, "cuCtxPushCurrent_v2", Context*);
  NEURUN_CUDA(pop_context, "cuCtxPopCurrent_v2", Context**);
  NEURUN_CUDA(memory_info, "cuMemGetInfo_v2", std::size_t*, std::size_t*);
  NEURUN_CUDA(allocate, "cuMemAlloc_v2", Pointer*, std::size_t);
  NEURUN_CUDA(free, "cuMemFree_v2", Pointer);
  NEURUN_CUDA(allocate_host, "cuMemHostAlloc", std::byte**, std::size_t, unsigned);
  NEURUN_CUDA(free_host, "cuMemFreeHost", std::byte*);
  NEURUN_CUDA(map_host, "cuMemHostGetDevicePointer_v2", Pointer*, std::byte*, unsigned);
  NEURUN_CUDA(pointer_attribute, "cuPointerGetAttribute", Pointer*, int, Pointer);
  NEURUN_CUDA(copy_to_device, "cuMemcpyHtoD_v2", Pointer, const std::byte*, std::size_t);
  NEURUN_CUDA(copy_on_device, "cuMemcpyDtoD_v2", Pointer, Pointer, std::size_t);
  NEURUN_CUDA(fill, "cuMemsetD8_v2", Pointer, unsigned char, std::size_t);
  NEURUN_CUDA(load_module, "cuModuleLoadData", Module**, const char*);
  NEURUN_CUDA(unload_module, "cuModuleUnload", Module*);
  NEURUN_CUDA(find_function, "cuModuleGetFunction", Function**, Module*, const char*);
  NEURUN_CUDA(set_attribute, "cuFuncSetAttribute", Function*, int, int);
  NEURUN_CUDA(create_stream, "cuStreamCreate", NativeStream**, unsigned);
  NEURUN_CUDA(destroy_stream, "cuStreamDestroy_v2", NativeStream*);
  NEURUN_CUDA(wait_for_stream, "cuStreamSynchronize", NativeStream*);
  NEURUN_CUDA(create_event, "cuEventCreate", Event**, unsigned);
  NEURUN_CUDA(destroy_event, "cuEventDestroy_v2", Event*);
  NEURUN_CUDA(record_event, "cuEventRecord", Event*, NativeStream*);
  NEURUN_CUDA(query_event, "cuEventQuery", Event*);
  NEURUN_CUDA(wait_for_event, "cuEventSynchronize", Event*);
  NEURUN_CUDA(elapsed_ms, "cuEventElapsedTime", float*, Event*, Event*);
  NEURUN_CUDA(create_graph, "cuGraphCreate", NativeGraph**, unsigned);
  NEURUN_CUDA(destroy_graph, "cuGraphDestroy", NativeGraph*);
  NEURUN_CUDA(add_kernel, "cuGraphAddKernelNode", GraphNode**, NativeGraph*, Nodes, std::size_t,
              const KernelNodeParameters*);
  NEURUN_CUDA(add_event, "cuGraphAddEventRecordNode", GraphNode**, NativeGraph*, Nodes, std::size_t,
              Event*);
  NEURUN_CUDA(instantiate, "cuGraphInstantiateWithFlags", GraphExec**, NativeGraph*, std::uint64_t);
  NEURUN_CUDA(destroy_exec, "cuGraphExecDestroy", GraphExec*);
  NEURUN_CUDA(update_kernel, "cuGraphExecKernelNodeSetParams", GraphExec*, GraphNode*,
              const KernelNodeParameters*);
  NEURUN_CUDA(launch_graph, "cuGraphLaunch", GraphExec*, NativeStream*);
  /// Null before CUDA 11.8.
  LaunchWith* launch = library.find<LaunchWith>("cuLaunchKernelEx");
  /// Null before CUDA 12.3.
  AddEdges* add_edges = library.find<AddEdges>("cuGraphAddDependencies_v2");
};

#undef NEURUN_CUDA

const Api& api();

/// Throws unless `status` is success. `action` completes "CUDA could not".
void check(Status status, std::string_view action);

/// Makes a context the thread's for a while, and then gives the caller's own back.
class Current {
 public:
  explicit Current(Context* context) : is_pushed_(api().push_context(context) == 0) {}
  Current(const Current&) = delete;
  Current& operator=(const Current&) = delete;
  ~Current() {
    Context* ours = nullptr;
    if (is_pushed_) api().pop_context(&ours);
  }

 private:
  bool is_pushed_;
};

template <class Object>
struct Destroy {
  void operator()(Object* object) const {
    const Current current(context);
    function(object);
  }

  Context* context = nullptr;
  Status (*function)(Object*) = nullptr;
};

template <class Object>
using Owned = std::unique_ptr<Object, Destroy<Object>>;

/// Calls one of the functions that give their handle first.
template <class Object, class... Parameters>
Owned<Object> create(Context* context, std::string_view action, Status (*destroy)(Object*),
                     Status (*function)(Object**, Parameters...), auto... arguments) {
  const Current current(context);
  Object* object = nullptr;
  check(function(&object, arguments...), action);
  return {object, {context, destroy}};
}

/// Memory of the device, or of the host and mapped.
class Memory final : public PinnedMemory {
 public:
  Memory(Context* context, std::size_t bytes, bool on_host);
  ~Memory() override;

  [[nodiscard]] std::byte* host() const override { return host_.get(); }
  [[nodiscard]] Pointer address() const { return address_; }

 private:
  Context* context_;
  Owned<std::byte> host_;
  Pointer address_ = 0;
};

class LoadedProgram final : public Program {
 public:
  LoadedProgram(Context* context, std::string binary, Index local_bytes);

  [[nodiscard]] std::string binary() const override { return binary_; }
  [[nodiscard]] Function* function() const { return function_; }

 private:
  std::string binary_;
  Owned<Module> module_;
  Function* function_ = nullptr;
};

/// With `overlaps`, kernels start early and wait for their inputs themselves.
std::unique_ptr<Stream> make_stream(Context* context, bool overlaps);

}  // namespace neurun::core::gpu::cuda
