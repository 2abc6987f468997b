#include <algorithm>
#include <array>
#include <map>
#include <mutex>

#include "backends/gpu/drivers/drivers.h"
#include "backends/gpu/drivers/opencl_api.h"

namespace neurun::core::gpu {
namespace opencl {
namespace {

/// From cl_nv_device_attribute_query.
constexpr cl_device_info kCapabilityMajor = 0x4000;
constexpr cl_device_info kCapabilityMinor = 0x4001;

/// Zero if the device does not know the property.
template <class T>
T number_of(cl_device_id device, cl_device_info property) {
  T value{};
  api().GetDeviceInfo(device, property, sizeof(value), &value, nullptr);
  return value;
}

/// For the functions that take (size, text, size needed) last.
std::string text_from(auto function, auto... arguments) {
  std::size_t size = 0;
  function(arguments..., 0, nullptr, &size);
  std::string text(size, '\0');
  function(arguments..., size, text.data(), nullptr);
  text.resize(std::min(text.find('\0'), text.size()));
  return text;
}

std::string text_of(cl_device_id device, cl_device_info property) {
  return text_from(api().GetDeviceInfo, device, property);
}

bool is_gpu(cl_device_id device) {
  return (number_of<cl_device_type>(device, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU) != 0;
}

bool is_usable(cl_device_id device) {
  const std::string version = text_of(device, CL_DEVICE_VERSION);
  return number_of<cl_bool>(device, CL_DEVICE_AVAILABLE) != 0 &&
         number_of<cl_bool>(device, CL_DEVICE_COMPILER_AVAILABLE) != 0 &&
         number_of<cl_bool>(device, CL_DEVICE_ENDIAN_LITTLE) != 0 &&
         !version.starts_with("OpenCL 1.0") && !version.starts_with("OpenCL 1.1");
}

/// GPUs with memory of their own, then other GPUs, then the rest.
std::vector<cl_device_id> usable_devices() {
  cl_uint count = 0;
  api().GetPlatformIDs(0, nullptr, &count);
  std::vector<cl_platform_id> platforms(count);
  if (count == 0 || api().GetPlatformIDs(count, platforms.data(), nullptr) != CL_SUCCESS) {
    fail(ErrorCode::kUnsupported,
         "no OpenCL driver is installed; install your GPU's, or pocl-opencl-icd for the CPU");
  }
  std::vector<cl_device_id> devices;
  for (cl_platform_id platform : platforms) {
    if (api().GetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 0, nullptr, &count) != CL_SUCCESS)
      continue;
    std::vector<cl_device_id> found(count);
    check(api().GetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, count, found.data(), nullptr),
          "list its devices");
    std::ranges::copy_if(found, std::back_inserter(devices), is_usable);
  }
  if (devices.empty())
    fail(ErrorCode::kUnsupported, "no OpenCL driver has a device of version 1.2 or later");
  std::ranges::stable_sort(devices, {}, [](cl_device_id device) {
    return std::pair(!is_gpu(device), number_of<cl_bool>(device, CL_DEVICE_HOST_UNIFIED_MEMORY));
  });
  return devices;
}

DeviceDescription description_of(cl_device_id device) {
  return {text_of(device, CL_DEVICE_NAME), is_gpu(device),
          fmt::format("{}, driver {}", text_of(device, CL_DEVICE_VERSION),
                      text_of(device, CL_DRIVER_VERSION))};
}

/// A buffer that stays mapped, and is only ever the host's side of copies.
class Pinned final : public PinnedMemory {
 public:
  Pinned(Owned<cl_mem> buffer, std::size_t bytes, cl_command_queue queue)
      : buffer_(std::move(buffer)), queue_(queue) {
    cl_int status = CL_SUCCESS;
    host_ = static_cast<std::byte*>(api().EnqueueMapBuffer(queue, buffer_.get(), CL_TRUE,
                                                           CL_MAP_READ | CL_MAP_WRITE, 0, bytes, 0,
                                                           nullptr, nullptr, &status));
    check(status, "pin memory");
  }
  ~Pinned() override {
    if (is_inherited()) return;
    api().EnqueueUnmapMemObject(queue_, buffer_.get(), host_, 0, nullptr, nullptr);
    api().Finish(queue_);
  }

  [[nodiscard]] std::byte* host() const override { return host_; }

 private:
  Owned<cl_mem> buffer_;
  cl_command_queue queue_;
  std::byte* host_;
};

class OpenClDriver final : public Driver {
 public:
  explicit OpenClDriver(cl_device_id device) : device_(device) {
    cl_int status = CL_SUCCESS;
    context_ = api().CreateContext(nullptr, 1, &device_, nullptr, nullptr, &status);
    check(status, "open the device");
    queue_ = create("make a queue", api().CreateCommandQueue, context_, device_, 0);
  }

  [[nodiscard]] Abilities abilities() const override {
    const std::string extensions = text_of(device_, CL_DEVICE_EXTENSIONS);
    const auto has = [&](std::string_view name) {
      return extensions.find(name) != std::string::npos;
    };
    const cl_uint capability = has("cl_nv_device_attribute_query")
                                   ? 10 * number_of<cl_uint>(device_, kCapabilityMajor) +
                                         number_of<cl_uint>(device_, kCapabilityMinor)
                                   : 0;
    const auto threads = number_of<std::size_t>(device_, CL_DEVICE_MAX_WORK_GROUP_SIZE);
    // Elsewhere, few kernels have the registers for larger groups.
    const Index useful_threads = capability != 0 ? 512 : 128;
    return {.language = Language::kOpenCl,
            .is_gpu = is_gpu(device_),
            .has_double = has("cl_khr_fp64"),
            .capability = static_cast<int>(capability),
            .compute_units = std::max(number_of<cl_uint>(device_, CL_DEVICE_MAX_COMPUTE_UNITS), 1U),
            .most_threads = std::min(static_cast<Index>(threads), useful_threads),
            // Some compilers keep a little for themselves.
            .local_bytes =
                static_cast<Index>(number_of<cl_ulong>(device_, CL_DEVICE_LOCAL_MEM_SIZE)) - 64,
            .largest_buffer = number_of<cl_ulong>(device_, CL_DEVICE_MAX_MEM_ALLOC_SIZE),
            .has_half = has("cl_khr_fp16") && capability == 0,
            .has_fast_local_memory =
                number_of<cl_device_local_mem_type>(device_, CL_DEVICE_LOCAL_MEM_TYPE) == CL_LOCAL,
            .has_tensor_cores =
                has_tensor_cores(text_of(device_, CL_DEVICE_NAME), static_cast<int>(capability))};
  }

  [[nodiscard]] std::string identity() const override {
    const DeviceDescription description = description_of(device_);
    return fmt::format("{} ({})", description.name, description.detail);
  }

  [[nodiscard]] std::size_t free_bytes() const override {
    const auto all = number_of<cl_ulong>(device_, CL_DEVICE_GLOBAL_MEM_SIZE);
    return all - std::min<cl_ulong>(all, taken_.load());
  }

  [[nodiscard]] std::unique_ptr<DeviceMemory> allocate(std::size_t bytes) const override {
    auto memory = make_memory(CL_MEM_READ_WRITE, bytes);
    // Some drivers look for the memory only when it is first used.
    write(*memory, std::array{std::byte{0}}, fmt::format("allocate {} bytes", bytes));
    return memory;
  }

  [[nodiscard]] std::unique_ptr<DeviceMemory> upload(
      std::span<const std::byte> bytes) const override {
    auto memory = make_memory(CL_MEM_READ_ONLY, bytes.size());
    write(*memory, bytes, "upload weights");
    return memory;
  }

  [[nodiscard]] std::unique_ptr<DeviceMemory> replicate(const DeviceMemory* original,
                                                        std::size_t bytes) const override {
    auto memory = make_memory(CL_MEM_READ_WRITE, bytes);
    const auto* from = static_cast<const Memory*>(original);
    const cl_uint zero = 0;
    check(from != nullptr ? api().EnqueueCopyBuffer(queue_.get(), from->buffer(), memory->buffer(),
                                                    0, 0, bytes, 0, nullptr, nullptr)
                          : api().EnqueueFillBuffer(queue_.get(), memory->buffer(), &zero,
                                                    sizeof(zero), 0, bytes, 0, nullptr, nullptr),
          "fill memory");
    check(api().Finish(queue_.get()), "fill memory");
    return memory;
  }

  [[nodiscard]] std::unique_ptr<PinnedMemory> pin(std::size_t bytes) const override {
    return std::make_unique<Pinned>(make_buffer(CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR, bytes),
                                    bytes, queue_.get());
  }

  [[nodiscard]] std::unique_ptr<Program> build(const std::string& source) const override {
    const char* text = source.c_str();
    return std::make_unique<BuiltProgram>(
        create("read a kernel", api().CreateProgramWithSource, context_, 1, &text, nullptr),
        device_);
  }

  [[nodiscard]] std::unique_ptr<Program> load(const std::string& binary) const override {
    const auto* bytes = reinterpret_cast<const unsigned char*>(binary.data());
    const std::size_t size = binary.size();
    return std::make_unique<BuiltProgram>(create("load a kernel", api().CreateProgramWithBinary,
                                                 context_, 1, &device_, &size, &bytes, nullptr),
                                          device_);
  }

  [[nodiscard]] std::unique_ptr<Stream> make_stream() const override {
    return opencl::make_stream(context_, device_);
  }

 private:
  void write(const Memory& memory, std::span<const std::byte> bytes,
             std::string_view action) const {
    check(api().EnqueueWriteBuffer(queue_.get(), memory.buffer(), CL_TRUE, 0, bytes.size(),
                                   bytes.data(), 0, nullptr, nullptr),
          action);
    check(api().Finish(queue_.get()), action);
  }

  [[nodiscard]] Owned<cl_mem> make_buffer(cl_mem_flags flags, std::size_t bytes) const {
    return create(fmt::format("allocate {} bytes", bytes), api().CreateBuffer, context_, flags,
                  bytes, nullptr);
  }

  [[nodiscard]] std::unique_ptr<Memory> make_memory(cl_mem_flags flags, std::size_t bytes) const {
    // Some drivers promise more than they have, and fail in a run.
    if (bytes > free_bytes()) {
      check(CL_MEM_OBJECT_ALLOCATION_FAILURE, fmt::format("allocate {} bytes", bytes));
    }
    return std::make_unique<Memory>(make_buffer(flags, bytes), bytes, taken_);
  }

  cl_device_id device_;
  cl_context context_;
  Owned<cl_command_queue> queue_;
  mutable std::atomic<std::size_t> taken_ = 0;
};

}  // namespace

const Api& api() {
  static const Api& loaded = *new Api;
  return loaded;
}

void check(cl_int status, std::string_view action) {
  if (status == CL_SUCCESS) return;
  if (status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_OUT_OF_HOST_MEMORY ||
      status == CL_INVALID_BUFFER_SIZE) {
    fail(ErrorCode::kOutOfMemory, "OpenCL could not {}: out of memory", action);
  }
  fail(ErrorCode::kUnsupported, "OpenCL could not {}: error {}", action, status);
}

BuiltProgram::BuiltProgram(Owned<cl_program> program, cl_device_id device)
    : program_(std::move(program)) {
  const bool can_divide_exactly =
      (number_of<cl_device_fp_config>(device, CL_DEVICE_SINGLE_FP_CONFIG) &
       CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0;
  const char* options = can_divide_exactly ? "-w -cl-fp32-correctly-rounded-divide-sqrt" : "-w";
  const cl_int status = api().BuildProgram(program_.get(), 1, &device, options, nullptr, nullptr);
  if (status == CL_BUILD_PROGRAM_FAILURE) {
    fail(ErrorCode::kUnsupported, "OpenCL could not compile a kernel:\n{}",
         text_from(api().GetProgramBuildInfo, program_.get(), device, CL_PROGRAM_BUILD_LOG));
  }
  check(status, "compile a kernel");
  std::size_t threads = 0;
  check(api().GetKernelWorkGroupInfo(make_kernel().get(), device, CL_KERNEL_WORK_GROUP_SIZE,
                                     sizeof(threads), &threads, nullptr),
        "tell a kernel's limits");
  most_threads_ = static_cast<Index>(threads);
}

std::string BuiltProgram::binary() const {
  std::size_t size = 0;
  api().GetProgramInfo(program_.get(), CL_PROGRAM_BINARY_SIZES, sizeof(size), &size, nullptr);
  std::string bytes(size, '\0');
  char* to = bytes.data();
  const bool has_one =
      size != 0 && api().GetProgramInfo(program_.get(), CL_PROGRAM_BINARIES, sizeof(to),
                                        static_cast<void*>(&to), nullptr) == CL_SUCCESS;
  return has_one ? bytes : std::string();
}

Owned<cl_kernel> BuiltProgram::make_kernel() const {
  return create("make a kernel", api().CreateKernel, program_.get(), "run");
}

}  // namespace opencl

std::vector<DeviceDescription> list_opencl() {
  static constinit ForkGuard guard;
  guard.check();
  std::vector<DeviceDescription> list;
  std::ranges::transform(opencl::usable_devices(), std::back_inserter(list),
                         opencl::description_of);
  return list;
}

std::shared_ptr<const Driver> open_opencl(std::size_t device) {
  static std::mutex mutex;
  static auto& opened = *new std::map<std::size_t, std::shared_ptr<const Driver>>;
  const std::scoped_lock lock(mutex);
  std::shared_ptr<const Driver>& driver = opened[device];
  if (!driver) driver = std::make_shared<opencl::OpenClDriver>(opencl::usable_devices().at(device));
  return driver;
}

}  // namespace neurun::core::gpu
