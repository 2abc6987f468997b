#include "api/options/compile.h"

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <system_error>

#include "api/options/backends.h"
#include "api/options/parse.h"
#include "api/options/table.h"
#include "base/error.h"
#include "base/thread_pool.h"
#include "device/device.h"
#include "graph/print.h"

namespace neurun::core {
namespace {

std::string cache_folder(const Options& options) {
  if (options.cache_dir) return *options.cache_dir == "off" ? "" : *options.cache_dir;
  for (const auto& [variable, rest] :
       {std::pair{"XDG_CACHE_HOME", "/neurun"}, {"HOME", "/.cache/neurun"}}) {
    const char* folder = secure_getenv(variable);
    if (folder != nullptr && *folder == '/') return std::string(folder) + rest;
  }
  return "";
}

BackendSettings backend_settings(const Options& options) {
  return {.isa = options.isa ? best_isa() & isa_named(*options.isa) : best_isa(),
          .relaxed = options.relaxed.value_or(false),
          .tunes = options.tune.value_or(false),
          .bf16 = options.bf16.value_or(false),
          .device = options.device.value_or(""),
          .cache = DiskCache(cache_folder(options),
                             options.cache_limit.value_or(DiskCache::kUsualLimit))};
}

/// A CPU that poses as a device never beats the cpu backend, and can take minutes to compile for.
/// So it takes part only if the user names it.
Contest contest_of(const BackendSettings& settings,
                   FunctionRef<PlacementRules::BackendPtr(std::string_view)> backend) {
  Contest contest{.cache = settings.cache,
                  .machine = fmt::format("{} {} {} {}", settings.isa, l2_cache_bytes(),
                                         settings.relaxed, settings.bf16)};
  const std::vector<std::string_view> names = backend_names();
  for (const std::string_view name : std::span(names).subspan(host_backend_names().size())) {
    const DeviceInfo usual = devices_of(name).front();
    if (!usual.usable || (!usual.is_gpu && settings.device.empty())) {
      contest.left_out.push_back(
          fmt::format("{}: {}", name, usual.usable ? "it has no GPU" : usual.detail));
      continue;
    }
    try {
      contest.devices.push_back(std::static_pointer_cast<const DeviceBackend>(backend(name)));
    } catch (const Error& error) {
      contest.left_out.emplace_back(error.what());
    }
  }
  return contest;
}

PlacementRules placement_of(const Options& options, const BackendSettings& settings) {
  // One object for each name, because only nodes on the same object are fused.
  std::map<std::string_view, PlacementRules::BackendPtr> made;
  const auto backend = [&](std::string_view name) {
    PlacementRules::BackendPtr& slot = made[name];
    if (!slot) slot = make_backend(name, settings);
    return slot;
  };

  PlacementRules rules;
  rules.strict = options.strict.value_or(false);
  const auto append = [&](std::string_view name) {
    if (!made.contains(name)) rules.order.push_back(backend(name));
  };
  if (options.backends == std::vector{std::string(kAutoBackend)}) {
    append(kDefaultBackend);
    rules.contest = contest_of(settings, backend);
  } else {
    if (options.backends) std::ranges::for_each(*options.backends, append);
    const auto is_named = [&](std::string_view name) { return made.contains(name); };
    if (std::ranges::none_of(host_backend_names(), is_named)) append(kDefaultBackend);
  }
  append(kFallbackBackend);

  if (!options.op_backends) return rules;
  for (const auto& [operation, name] : *options.op_backends) {
    if (is_decimal(operation)) {
      rules.by_index[static_cast<std::uint32_t>(parse_count(operation))] = backend(name);
    } else {
      rules.by_kind[operation] = backend(name);
    }
  }
  return rules;
}

}  // namespace

CompileSettings to_settings(const Options& options) {
  const BackendSettings settings = backend_settings(options);
  return {.placement = placement_of(options, settings),
          .threads = options.threads ? *options.threads
                                     : std::min(usable_cores(), ThreadPool::kMaxThreads),
          .memory_limit = options.memory_limit.value_or(0),
          .optimize = options.optimize.value_or(true),
          .executor = options.executor ? executor_named(*options.executor) : ExecutorKind::kLinear,
          .cache = settings.cache,
          .machine = fmt::format("{} {}", settings.isa, settings.bf16)};
}

void write_dot_file(const Model& model, const Options& options) {
  if (!options.dot_file) return;
  std::ofstream file(*options.dot_file);
  if (!(file << to_dot(model, options.dot_constants.value_or(false)) << std::flush)) {
    fail(ErrorCode::kIo, "cannot write {}: {}", quote(*options.dot_file),
         std::generic_category().message(errno));
  }
}

std::shared_ptr<const CompiledModel> compile(Model model, const Options& options,
                                             std::vector<std::vector<Resident>> residents) {
  const Options complete = with_model_defaults(with_environment(options), model.default_options);
  CompileSettings settings = to_settings(complete);
  settings.residents = std::move(residents);
  auto compiled = std::make_shared<const CompiledModel>(std::move(model), std::move(settings));
  write_dot_file(compiled->model(), complete);
  return compiled;
}

}  // namespace neurun::core
