#include "backends/gpu/gpu_backend.h"

#include <algorithm>
#include <atomic>
#include <bit>

#include "backends/gpu/drivers/drivers.h"
#include "backends/gpu/grouping.h"
#include "backends/gpu/lowering/attention.h"
#include "backends/gpu/lowering/blocks.h"
#include "backends/gpu/lowering/copies.h"
#include "backends/gpu/lowering/formulas.h"
#include "backends/gpu/lowering/images.h"
#include "backends/gpu/lowering/layers.h"
#include "backends/gpu/lowering/lines.h"
#include "backends/gpu/lowering/quantizing.h"
#include "backends/gpu/lowering/rope.h"
#include "backends/gpu/lowering/transfers.h"
#include "backends/gpu/lowering/updates.h"
#include "backends/gpu/queue.h"
#include "ops/convert/convert.h"
#include "ops/nn/attention.h"
#include "ops/nn/rope.h"

namespace neurun::core {
namespace gpu {
namespace {

enum class Family : std::uint8_t {
  kNone,
  kCopy,
  kLines,
  kImage,
  kLayer,
  kElementwise,
  kBlocks,
  kAttention,
  kRope,
  kUpdate,
  kQuantizing
};

Family family_of(const Graph& graph, const Node& node) {
  if (is_copy(node.op)) return Family::kCopy;
  if (is_line_operation(graph, node)) return Family::kLines;
  if (is_image_operation(node.op)) return Family::kImage;
  if (is_layer(node.op)) return Family::kLayer;
  if (is_block_operation(node.op)) return Family::kBlocks;
  if (node.op.is<ops::Attention>()) return Family::kAttention;
  if (node.op.is<ops::Rope>()) return Family::kRope;
  if (is_update(node.op)) return Family::kUpdate;
  if (node.op.is<ops::DynamicQuantize>()) return Family::kQuantizing;
  return is_elementwise(node.op) ? Family::kElementwise : Family::kNone;
}

std::string too_large(std::string_view what, std::size_t bytes, std::size_t room) {
  return fmt::format("{} needs {} bytes, and the device can allocate {}", what, bytes, room);
}

Refusal tensor_refusal(const Graph& graph, const Node& node, const Target& target) {
  // Kernels index in 32 bits.
  constexpr std::size_t kMostBytes = std::size_t{1} << 30U;
  for (const auto* list : {&node.inputs, &node.outputs}) {
    for (const ValueId id : *list) {
      if (id == kOmitted) continue;
      const TensorType& type = graph.type(id);
      const bool is_repacked = is_block_operation(node.op) && type.dtype == DType::kBFloat16;
      if (!element_of(type.dtype) && !is_repacked)
        return fmt::format("it has no kernels for {}", type.dtype);
      if (type.bytes() > kMostBytes) return "one of its tensors is over 1 GiB";
      if (type.bytes() > target.abilities.largest_buffer) {
        return too_large("one of its tensors", type.bytes(), target.abilities.largest_buffer);
      }
      const bool is_parameter =
          list == &node.inputs && id != node.inputs[0] && node.op.keeps_bytes();
      if (type.bytes() == 0 && !is_parameter) return "one of its tensors is empty";
    }
  }
  return std::nullopt;
}

Refusal node_refusal(const Graph& graph, const Node& node, const Target& target) {
  const Family family = family_of(graph, node);
  if (family == Family::kNone) return "it has no kernel for this operation";
  if (Refusal refusal = tensor_refusal(graph, node, target)) return refusal;
  switch (family) {
    case Family::kCopy:
      return copy_refusal(graph, node);
    case Family::kLines:
      return line_refusal(graph, node, target);
    case Family::kImage:
      return image_refusal(graph, node);
    case Family::kLayer:
      return layer_refusal(graph, node);
    case Family::kBlocks:
      return block_refusal(graph, node, target);
    case Family::kAttention:
      return attention_refusal(graph, node, target);
    case Family::kRope:
      return rope_refusal(graph, node);
    case Family::kUpdate:
    case Family::kQuantizing:
      return std::nullopt;
    default:
      if (formula_of(graph, node)) return std::nullopt;
      return fmt::format("it has no such kernel from {} to {}", graph.type(node.inputs[0]),
                         graph.type(node.outputs[0]));
  }
}

class GpuBackend final : public DeviceBackend {
 public:
  GpuBackend(std::shared_ptr<const Driver> driver, const BackendSettings& settings,
             const Tuning& tuning)
      : driver_(std::move(driver)),
        target_{driver_->abilities(), settings.relaxed},
        name_(target_.abilities.language == Language::kCuda ? "cuda" : "opencl"),
        device_name_(driver_->identity()),
        programs_(*driver_, settings.cache, name_),
        tuner_(*driver_, programs_, settings.cache, tuning) {}

  [[nodiscard]] std::string_view name() const override { return name_; }
  [[nodiscard]] std::string device_name() const override { return device_name_; }

  [[nodiscard]] std::size_t element_size(DType dtype) const override {
    return static_cast<std::size_t>(target_.stored(dtype).size);
  }

  [[nodiscard]] Refusal refusal(const Graph& graph, NodeId id) const override {
    driver_->check_process();
    return node_refusal(graph, graph.node(id), target_);
  }

  [[nodiscard]] bool still_takes(const Graph& graph, NodeId id) const override {
    // Only its sizes can speak against an elementwise node now.
    const Node& node = graph.node(id);
    return is_elementwise(node.op) ? !tensor_refusal(graph, node, target_) : !refusal(graph, id);
  }

  [[nodiscard]] Group group(const Graph& graph, NodeId first, FunctionRef<bool(NodeId)> is_free,
                            Preparations& /*preparations*/) const override {
    const Node& node = graph.node(first);
    if (is_copy(node.op)) return {{first}, copy_takes_pitch(graph, node, target_)};
    std::vector<NodeId> nodes = fuse_from(graph, first, is_free);
    const Node& head = graph.node(nodes[prologue_length(graph, nodes)]);
    return {std::move(nodes), is_layer(head.op)
                                  ? Layer(graph, head).reads_whole_rows()
                                  : !is_update(head.op) && !head.op.is<ops::Attention>()};
  }

  [[nodiscard]] std::unique_ptr<const DeviceKernel> lower(const LowerRequest& request,
                                                          OpenAxes open) const override {
    driver_->check_process();
    const std::size_t lead = prologue_length(request.graph, request.group.nodes);
    return make_kernel([&](const Target& target) {
      Recipe recipe = recipe_for({request, open, lead, target, programs_, *driver_, tuner_});
      recipe.is_general = !open.empty();
      return recipe;
    });
  }

  [[nodiscard]] std::unique_ptr<const DeviceKernel> lower_transfer(
      const TransferRequest& request) const override {
    return make_kernel(
        [&](const Target& target) { return gpu::lower_transfer(request, target, programs_); });
  }

  [[nodiscard]] bool finish_lowering(std::span<const DeviceKernel* const> kernels) const override {
    std::vector<ProgramSlot*> slots;
    for (const DeviceKernel* kernel : kernels) {
      static_cast<const GpuKernel*>(kernel)->add_unbuilt_programs_to(slots);
    }
    programs_.build(std::move(slots));
    return std::ranges::none_of(kernels, [&](const DeviceKernel* kernel) {
      return broken_launch(static_cast<const GpuKernel&>(*kernel).recipe()) != nullptr;
    });
  }

  [[nodiscard]] Refusal batch_refusal(std::span<const Command> commands,
                                      std::size_t arena_bytes) const override {
    for (const Command& command : commands) {
      if (const Refusal& failure = recipe_of(command).failure) return failure;
    }
    // Asking the driver would take a good part of a new shape's time.
    if (arena_bytes > fitting_bytes_) {
      const std::size_t room = largest_allocation();
      if (arena_bytes > room) return too_large("the plan's arena", arena_bytes, room);
      fitting_bytes_ = std::max(arena_bytes, std::min(2 * arena_bytes, room / 4));
    }
    const std::size_t largest = target_.abilities.largest_buffer;
    if (const std::size_t bytes = staging_bytes(commands); bytes > largest) {
      return too_large("the buffer for transfers", bytes, largest);
    }
    return std::nullopt;
  }

  [[nodiscard]] std::size_t largest_allocation() const override {
    return std::min(target_.abilities.largest_buffer, driver_->free_bytes());
  }

  [[nodiscard]] std::unique_ptr<DeviceMemory> allocate(std::size_t bytes) const override {
    driver_->check_process();
    return driver_->allocate(bytes);
  }

  [[nodiscard]] std::unique_ptr<DeviceMemory> make_resident(
      std::size_t bytes, const DeviceMemory* original) const override {
    driver_->check_process();
    return driver_->replicate(original, bytes);
  }

  [[nodiscard]] std::unique_ptr<Queue> make_queue() const override {
    return gpu::make_queue(*driver_);
  }

 private:
  /// A failure is kept for batch_refusal(), so that the next backend gets the work.
  std::unique_ptr<GpuKernel> make_kernel(FunctionRef<Recipe(const Target&)> write) const {
    std::vector<Launch> rejected;
    try {
      for (Target target = target_;;) {
        Recipe recipe = write(target);
        const Launch* broken = broken_launch(recipe);
        if (broken == nullptr) {
          std::ranges::move(rejected, std::back_inserter(recipe.spares));
          return std::make_unique<GpuKernel>(std::move(recipe));
        }
        const ProgramSlot& slot = *rejected.emplace_back(*broken).program;
        if (!slot.program) fail(ErrorCode::kUnsupported, "{}", slot.failure);
        const Index limit = slot.program->most_threads();
        if (limit < 1 || limit >= target.abilities.most_threads) {
          fail(ErrorCode::kUnsupported, "the device allows a kernel only {} threads", limit);
        }
        target.abilities.most_threads = static_cast<Index>(std::bit_floor<std::uint64_t>(limit));
      }
    } catch (const Error& error) {
      if (error.code() != ErrorCode::kOutOfMemory && error.code() != ErrorCode::kUnsupported) throw;
      return std::make_unique<GpuKernel>(
          Recipe{.name = "failed", .spares = std::move(rejected), .failure = error.what()});
    }
  }

  /// One whose program did not build, or has turned out to allow fewer threads than its group has.
  [[nodiscard]] const Launch* broken_launch(const Recipe& recipe) const {
    for (const Launch& launch : recipe.launches) {
      if (!launch.program || !launch.program->is_built) continue;
      const ProgramSlot& slot = *launch.program;
      if (!slot.failure.empty() || (!target_.abilities.fits_kernels_to_groups() &&
                                    launch.grid.threads > slot.program->most_threads())) {
        return &launch;
      }
    }
    return nullptr;
  }

  static Recipe recipe_for(const Lowering& lowering) {
    switch (family_of(lowering.graph(), lowering.head())) {
      case Family::kCopy:
        return lower_copy(lowering);
      case Family::kLines:
        return lower_lines(lowering);
      case Family::kImage:
        return lower_image_operation(lowering);
      case Family::kLayer:
        return lower_layers(lowering);
      case Family::kBlocks:
        return lower_blocks(lowering);
      case Family::kAttention:
        return lower_attention(lowering);
      case Family::kRope:
        return lower_rope(lowering);
      case Family::kUpdate:
        return lower_update(lowering);
      case Family::kQuantizing:
        return lower_dynamic_quantize(lowering);
      default:
        return lower_elementwise(lowering);
    }
  }

  std::shared_ptr<const Driver> driver_;
  Target target_;
  std::string_view name_;
  std::string device_name_;
  mutable Programs programs_;
  mutable Tuner tuner_;
  /// An arena of this size has been seen to fit.
  mutable std::atomic<std::size_t> fitting_bytes_ = 0;
};

std::shared_ptr<const Backend> make_tuned_backend(std::shared_ptr<const Driver> driver,
                                                  const BackendSettings& settings) {
  return make_backend(std::move(driver), settings, {.candidates = settings.tunes ? 12U : 1U});
}

}  // namespace

std::shared_ptr<const Backend> make_backend(std::shared_ptr<const Driver> driver,
                                            const BackendSettings& settings, const Tuning& tuning) {
  return std::make_shared<GpuBackend>(std::move(driver), settings, tuning);
}

bool has_kernel(const Graph& graph, NodeId node) {
  return !node_refusal(graph, graph.node(node),
                       {{.has_double = true, .most_threads = 128, .local_bytes = 32768}});
}

}  // namespace gpu

std::shared_ptr<const Backend> make_opencl_backend(const BackendSettings& settings) {
  return gpu::make_tuned_backend(
      gpu::open_opencl(gpu::choose_device(gpu::list_opencl(), settings.device)), settings);
}

std::shared_ptr<const Backend> make_cuda_backend(const BackendSettings& settings) {
  return gpu::make_tuned_backend(
      gpu::open_cuda(gpu::choose_device(gpu::list_cuda(), settings.device)), settings);
}

std::vector<DeviceDescription> opencl_devices() { return gpu::list_opencl(); }
std::vector<DeviceDescription> cuda_devices() { return gpu::list_cuda(); }

}  // namespace neurun::core
