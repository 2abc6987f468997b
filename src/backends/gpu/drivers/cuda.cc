#include <map>
#include <mutex>

#include "backends/gpu/drivers/cuda_api.h"
#include "backends/gpu/drivers/drivers.h"
#include "backends/gpu/drivers/nvrtc.h"

namespace neurun::core::gpu {
namespace cuda {
namespace {

constexpr int kMultiprocessors = 16;
constexpr int kCapabilityMajor = 75;
constexpr int kCapabilityMinor = 76;
constexpr int kMostSharedBytes = 97;

constexpr int kFunctionSharedBytes = 8;
constexpr unsigned kMapToDevice = 2;

/// The first with tensor cores for int8.
constexpr int kOldestCapability = 75;

int attribute_of(int device, int attribute) {
  int value = 0;
  check(api().device_attribute(&value, attribute, device), "query the device");
  return value;
}

int capability_of(int device) {
  return 10 * attribute_of(device, kCapabilityMajor) + attribute_of(device, kCapabilityMinor);
}

int driver_version() {
  int version = 0;
  check(api().driver_version(&version), "tell its version");
  return version;
}

const Nvrtc& compiler() {
  static const Nvrtc& loaded = *new Nvrtc(driver_version() / 1000);
  return loaded;
}

std::vector<int> usable_devices() {
  check(api().init(0), "start");
  int count = 0;
  check(api().device_count(&count), "count its devices");
  std::vector<int> devices;
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    int device = 0;
    check(api().device_at(&device, ordinal), "list its devices");
    if (capability_of(device) >= kOldestCapability) devices.push_back(device);
  }
  if (devices.empty()) {
    fail(ErrorCode::kUnsupported, "no NVIDIA GPU has compute capability 7.5 or later; try opencl");
  }
  return devices;
}

DeviceDescription description_of(int device) {
  std::array<char, 256> name{};
  check(api().device_name(name.data(), name.size() - 1, device), "name the device");
  const int capability = capability_of(device);
  const int version = driver_version();
  std::string detail =
      fmt::format("compute capability {}.{}, CUDA {}.{}, NVRTC {}", capability / 10,
                  capability % 10, version / 1000, version % 1000 / 10, compiler().version());
  if (const int known = compiler().nearest_known(capability); known != capability) {
    detail += fmt::format(", which does not know this GPU and writes PTX for {}.{}", known / 10,
                          known % 10);
  }
  return {name.data(), true, detail};
}

/// It uses the device's primary context, so that memory can be shared with other libraries.
class CudaDriver final : public Driver {
 public:
  explicit CudaDriver(int device)
      : description_(description_of(device)),
        capability_(capability_of(device)),
        abilities_{.language = Language::kCuda,
                   .is_gpu = true,
                   .has_double = true,
                   .maps_host_memory = true,
                   .capability = compiler().nearest_known(capability_),
                   .compute_units = attribute_of(device, kMultiprocessors),
                   .most_threads = 512,
                   .local_bytes = attribute_of(device, kMostSharedBytes),
                   .has_tensor_cores = has_tensor_cores(description_.name, capability_)} {
    check(api().retain_context(&context_, device), "open the device");
  }

  [[nodiscard]] Abilities abilities() const override { return abilities_; }

  [[nodiscard]] std::string identity() const override {
    return fmt::format("{} ({})", description_.name, description_.detail);
  }

  [[nodiscard]] std::size_t free_bytes() const override {
    const Current current(context_);
    std::size_t free = 0;
    std::size_t all = 0;
    check(api().memory_info(&free, &all), "tell its free memory");
    return free;
  }

  [[nodiscard]] std::unique_ptr<DeviceMemory> allocate(std::size_t bytes) const override {
    return std::make_unique<Memory>(context_, bytes, false);
  }

  [[nodiscard]] std::unique_ptr<DeviceMemory> upload(
      std::span<const std::byte> bytes) const override {
    auto memory = std::make_unique<Memory>(context_, bytes.size(), false);
    const Current current(context_);
    check(api().copy_to_device(memory->address(), bytes.data(), bytes.size()), "upload weights");
    // The copy returns once the bytes are staged, and our streams do not wait for it.
    check(api().wait_for_stream(nullptr), "upload weights");
    return memory;
  }

  [[nodiscard]] std::unique_ptr<DeviceMemory> replicate(const DeviceMemory* original,
                                                        std::size_t bytes) const override {
    auto memory = std::make_unique<Memory>(context_, bytes, false);
    const Current current(context_);
    const auto* from = static_cast<const Memory*>(original);
    check(from != nullptr ? api().copy_on_device(memory->address(), from->address(), bytes)
                          : api().fill(memory->address(), 0, bytes),
          "fill memory");
    check(api().wait_for_stream(nullptr), "fill memory");
    return memory;
  }

  [[nodiscard]] std::unique_ptr<PinnedMemory> pin(std::size_t bytes) const override {
    return std::make_unique<Memory>(context_, bytes, true);
  }

  [[nodiscard]] std::unique_ptr<Program> build(const std::string& source) const override {
    return load(compiler().compile(source, capability_));
  }

  [[nodiscard]] std::unique_ptr<Program> load(const std::string& binary) const override {
    return std::make_unique<LoadedProgram>(context_, binary, abilities_.local_bytes);
  }

  [[nodiscard]] std::unique_ptr<Stream> make_stream() const override {
    return cuda::make_stream(context_, abilities_.capability >= 90 && api().add_edges != nullptr);
  }

 private:
  DeviceDescription description_;
  /// The device's own. Kernels use only what the compiler knows of it.
  int capability_;
  Abilities abilities_;
  Context* context_ = nullptr;
};

}  // namespace

const Api& api() {
  static const Api& loaded = *new Api;
  return loaded;
}

void check(Status status, std::string_view action) {
  if (status == 0) return;
  const char* text = nullptr;
  api().error_text(status, &text);
  fail(status == kOutOfMemory ? ErrorCode::kOutOfMemory : ErrorCode::kUnsupported,
       "CUDA could not {}: {} (error {})", action, text != nullptr ? text : "unknown", status);
}

Memory::Memory(Context* context, std::size_t bytes, bool on_host) : context_(context) {
  const Current current(context);
  const std::string action = fmt::format("allocate {} bytes", bytes);
  if (on_host) {
    host_ = create(context, action, api().free_host, api().allocate_host, bytes, kMapToDevice);
    check(api().map_host(&address_, host_.get(), 0), action);
  } else {
    check(api().allocate(&address_, bytes), action);
  }
}

Memory::~Memory() {
  const Current current(context_);
  if (!host_) api().free(address_);
}

LoadedProgram::LoadedProgram(Context* context, std::string binary, Index local_bytes)
    : binary_(std::move(binary)),
      module_(create(context, "load a kernel", api().unload_module, api().load_module,
                     binary_.c_str())) {
  const Current current(context);
  check(api().find_function(&function_, module_.get(), "run"), "load a kernel");
  check(api().set_attribute(function_, kFunctionSharedBytes, static_cast<int>(local_bytes)),
        "load a kernel");
}

}  // namespace cuda

std::vector<DeviceDescription> list_cuda() {
  static constinit ForkGuard guard;
  guard.check();
  std::vector<DeviceDescription> list;
  std::ranges::transform(cuda::usable_devices(), std::back_inserter(list), cuda::description_of);
  return list;
}

std::shared_ptr<const Driver> open_cuda(std::size_t device) {
  static std::mutex mutex;
  static auto& opened = *new std::map<std::size_t, std::shared_ptr<const Driver>>;
  const std::scoped_lock lock(mutex);
  std::shared_ptr<const Driver>& driver = opened[device];
  if (!driver) driver = std::make_shared<cuda::CudaDriver>(cuda::usable_devices().at(device));
  return driver;
}

}  // namespace neurun::core::gpu
