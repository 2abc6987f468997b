#include "backends/gpu/drivers/nvrtc.h"

#include <algorithm>
#include <array>
#include <memory>

namespace neurun::core::gpu {
namespace {

struct NvrtcProgram;

std::vector<std::string> nvrtc_names(int newest_major) {
  std::vector<std::string> names;
  for (int major = newest_major; major >= 11; --major) {
    const std::string name =
        major == 11 ? "libnvrtc.so.11.2" : fmt::format("libnvrtc.so.{}", major);
    names.push_back(name);
    names.push_back("/usr/local/cuda/lib64/" + name);
  }
  return names;
}

}  // namespace

Nvrtc::Nvrtc(int newest_major)
    : library_(nvrtc_names(std::max(newest_major, 11)),
               "install NVRTC from the CUDA toolkit, or add its folder to LD_LIBRARY_PATH") {}

std::string Nvrtc::version() const {
  int major = 0;
  int minor = 0;
  library_.get<int(int*, int*)>("nvrtcVersion")(&major, &minor);
  return fmt::format("{}.{}", major, minor);
}

int Nvrtc::nearest_known(int capability) const {
  int count = 0;
  library_.get<int(int*)>("nvrtcGetNumSupportedArchs")(&count);
  std::vector<int> known(count);
  library_.get<int(int*)>("nvrtcGetSupportedArchs")(known.data());
  std::erase_if(known, [&](int each) { return each > capability; });
  if (known.empty()) {
    fail(
        ErrorCode::kUnsupported,
        "NVRTC {} cannot compile for compute capability {}.{}; install an older one, or try opencl",
        version(), capability / 10, capability % 10);
  }
  return std::ranges::max(known);
}

std::string Nvrtc::compile(const std::string& source, int capability) const {
  using Texts = const char* const*;
  const auto check = [&](int status, const std::string& log = {}) {
    if (status == 0) return;
    fail(ErrorCode::kUnsupported, "NVRTC could not compile a kernel: {}\n{}",
         library_.get<const char*(int)>("nvrtcGetErrorString")(status), log);
  };
  NvrtcProgram* program = nullptr;
  check(library_.get<int(NvrtcProgram**, const char*, const char*, int, Texts, Texts)>(
      "nvrtcCreateProgram")(&program, source.c_str(), "kernel.cu", 0, nullptr, nullptr));
  const std::unique_ptr<NvrtcProgram*, int (*)(NvrtcProgram**)> owner(
      &program, library_.get<int(NvrtcProgram**)>("nvrtcDestroyProgram"));
  const auto fetch = [&](const char* sizer, const char* getter) {
    std::size_t size = 0;
    check(library_.get<int(NvrtcProgram*, std::size_t*)>(sizer)(program, &size));
    std::string bytes(size, '\0');
    check(library_.get<int(NvrtcProgram*, char*)>(getter)(program, bytes.data()));
    return bytes;
  };

  const int known = nearest_known(capability);
  const std::string architecture =
      fmt::format("--gpu-architecture={}_{}", known == capability ? "sm" : "compute", known);
  // 8-bit results must not depend on whether the compiler fuses a product with a sum.
  const std::array options{architecture.c_str(), "--fmad=false", "-w"};
  const int status = library_.get<int(NvrtcProgram*, int, Texts)>("nvrtcCompileProgram")(
      program, options.size(), options.data());
  if (status != 0) check(status, fetch("nvrtcGetProgramLogSize", "nvrtcGetProgramLog"));
  return known == capability ? fetch("nvrtcGetCUBINSize", "nvrtcGetCUBIN")
                             : fetch("nvrtcGetPTXSize", "nvrtcGetPTX");
}

}  // namespace neurun::core::gpu
