// OpenCL 1.2, loaded at run time.
#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <atomic>
#include <memory>
#include <string_view>
#include <type_traits>

#include "backends/gpu/driver.h"
#include "backends/gpu/drivers/shared_library.h"
#include "base/mutex.h"

namespace neurun::core::gpu::opencl {

// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define NEURUN_OPENCL(name) decltype(cl##name)* name = library.get<decltype(cl##name)>("cl" #name)

struct Api {
  SharedLibrary library{{"libOpenCL.so.1", "libOpenCL.so"},
                        "install an OpenCL loader (ocl-icd-libopencl1) and your GPU's driver"};
  std::uint32_t process = process_generation();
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
  NEURUN_OPENCL(GetKernelWorkGroupInfo);
  NEURUN_OPENCL(SetKernelArg);
  NEURUN_OPENCL(ReleaseKernel);
  NEURUN_OPENCL(EnqueueNDRangeKernel);
  NEURUN_OPENCL(EnqueueReadBuffer);
  NEURUN_OPENCL(EnqueueWriteBuffer);
  NEURUN_OPENCL(EnqueueCopyBuffer);
  NEURUN_OPENCL(EnqueueFillBuffer);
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

/// Whether a parent of this process loaded the driver. Then what it made is left alone, since even
/// releasing it could wait for threads that stayed behind.
inline bool is_inherited() { return api().process != process_generation(); }

/// Throws unless `status` is success. `action` completes "OpenCL could not".
void check(cl_int status, std::string_view action);

struct Release {
  void operator()(cl_command_queue queue) const { call(&Api::ReleaseCommandQueue, queue); }
  void operator()(cl_mem memory) const { call(&Api::ReleaseMemObject, memory); }
  void operator()(cl_program program) const { call(&Api::ReleaseProgram, program); }
  void operator()(cl_kernel kernel) const { call(&Api::ReleaseKernel, kernel); }
  void operator()(cl_event event) const { call(&Api::ReleaseEvent, event); }

 private:
  static void call(auto function, auto handle) {
    if (!is_inherited()) (api().*function)(handle);
  }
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

/// OpenCL does not tell how much memory is free, so each buffer counts itself in `taken`.
class Memory final : public DeviceMemory {
 public:
  Memory(Owned<cl_mem> buffer, std::size_t bytes, std::atomic<std::size_t>& taken)
      : buffer_(std::move(buffer)), bytes_(bytes), taken_(taken) {
    taken_ += bytes_;
  }
  ~Memory() override { taken_ -= bytes_; }

  [[nodiscard]] cl_mem buffer() const { return buffer_.get(); }

 private:
  Owned<cl_mem> buffer_;
  std::size_t bytes_;
  std::atomic<std::size_t>& taken_;
};

class BuiltProgram final : public Program {
 public:
  BuiltProgram(Owned<cl_program> program, cl_device_id device);

  [[nodiscard]] std::string binary() const override;
  [[nodiscard]] Index most_threads() const override { return most_threads_; }
  [[nodiscard]] Owned<cl_kernel> make_kernel() const;

 private:
  Owned<cl_program> program_;
  Index most_threads_ = 0;
};

std::unique_ptr<Stream> make_stream(cl_context context, cl_device_id device);

}  // namespace neurun::core::gpu::opencl
