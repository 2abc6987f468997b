// OpenCL 1.2, loaded at run time.
#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <memory>
#include <string_view>
#include <type_traits>

#include "backends/gpu/driver.h"
#include "backends/gpu/drivers/shared_library.h"

namespace neurun::core::gpu::opencl {

// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define NEURUN_OPENCL(name) decltype(cl##name)* name = library.get<decltype(cl##name)>("cl" #name)

struct Api {
  SharedLibrary library{{"libOpenCL.so.1", "libOpenCL.so"},
                        "install an OpenCL loader (ocl-icd-libopencl1) and your GPU's driver"};
  NEURUN_OPENCL(GetPlatformIDs);
  NEURUN_OPENCL(GetDeviceIDs);
  NEURUN_OPENCL(GetDeviceInfo);
  NEURUN_OPENCL(CreateContext);
  NEURUN_OPENCL(CreateCommandQueue);
  NEURUN_OPENCL(ReleaseCommandQueue);
  NEURUN_OPENCL(CreateBuffer);
  NEURUN_OPENCL(ReleaseMemObject);
  NEURUN_OPENCL(CreateProgramWithSource);
  NEURUN_OPENCL(CreateProgramWithBinary);
  NEURUN_OPENCL(BuildProgram);
  NEURUN_OPENCL(GetProgramBuildInfo);
  NEURUN_OPENCL(GetProgramInfo);
  NEURUN_OPENCL(ReleaseProgram);
  NEURUN_OPENCL(CreateKernel);
  NEURUN_OPENCL(SetKernelArg);
  NEURUN_OPENCL(ReleaseKernel);
  NEURUN_OPENCL(EnqueueNDRangeKernel);
  NEURUN_OPENCL(EnqueueReadBuffer);
  NEURUN_OPENCL(EnqueueWriteBuffer);
  NEURUN_OPENCL(EnqueueMapBuffer);
  NEURUN_OPENCL(EnqueueUnmapMemObject);
  NEURUN_OPENCL(Flush);
  NEURUN_OPENCL(Finish);
  NEURUN_OPENCL(WaitForEvents);
  NEURUN_OPENCL(GetEventInfo);
  NEURUN_OPENCL(GetEventProfilingInfo);
  NEURUN_OPENCL(ReleaseEvent);
};

#undef NEURUN_OPENCL

const Api& api();

/// Throws unless `status` is success. `action` completes "OpenCL could not".
void check(cl_int status, std::string_view action);

struct Release {
  void operator()(cl_command_queue queue) const { api().ReleaseCommandQueue(queue); }
  void operator()(cl_mem memory) const { api().ReleaseMemObject(memory); }
  void operator()(cl_program program) const { api().ReleaseProgram(program); }
  void operator()(cl_kernel kernel) const { api().ReleaseKernel(kernel); }
  void operator()(cl_event event) const { api().ReleaseEvent(event); }
};

template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Release>;

/// Calls one of the functions that return a handle, and take the status last.
template <class Handle, class... Parameters>
Owned<Handle> create(std::string_view action, Handle (*function)(Parameters...),
                     auto... arguments) {
  cl_int status = CL_SUCCESS;
  Owned<Handle> handle(function(arguments..., &status));
  check(status, action);
  return handle;
}

struct Memory final : DeviceMemory {
  Owned<cl_mem> buffer;
};

class BuiltProgram final : public Program {
 public:
  BuiltProgram(Owned<cl_program> program, cl_device_id device);

  [[nodiscard]] std::string binary() const override;
  [[nodiscard]] Owned<cl_kernel> make_kernel() const;

 private:
  Owned<cl_program> program_;
};

std::unique_ptr<Stream> make_stream(cl_context context, cl_device_id device);

}  // namespace neurun::core::gpu::opencl
