#include "api/options/table.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <cstdlib>

#include "api/options/backends.h"
#include "api/options/parse.h"
#include "base/error.h"
#include "base/thread_pool.h"

namespace neurun::core {
namespace {

std::string parse_text(std::string_view text) { return std::string(text); }

void check_backends(const std::vector<std::string>& names) {
  std::vector<std::string_view> valid = backend_names();
  valid.push_back(kAutoBackend);
  for (const std::string& name : names) {
    choose("backend", name, valid);
    if (name == kAutoBackend && names.size() > 1) {
      fail(ErrorCode::kInvalidArgument, "auto chooses among all backends, so it stands alone");
    }
  }
}

void check_threads(int threads) {
  if (threads < 1 || threads > ThreadPool::kMaxThreads) {
    fail(ErrorCode::kInvalidArgument, "{} is not between 1 and {}", threads,
         ThreadPool::kMaxThreads);
  }
}

void check_op_backends(const std::map<std::string, std::string>& backends) {
  for (const auto& [operation, backend] : backends) {
    if (operation.empty() || std::isalpha(static_cast<unsigned char>(operation[0])) == 0) {
      parse_count(operation);
    }
    choose("backend", backend, backend_names());
  }
}

void check_memory_limit(std::size_t bytes) {
  if (bytes == 0) fail(ErrorCode::kInvalidArgument, "nothing can run in 0 bytes");
}

constexpr auto kAnyValue = [](const auto& /*value*/) {};

/// What the table can do with one member of Options.
struct Member {
  bool (*is_set)(const Options& options);
  void (*parse)(Options& options, std::string_view text);
  void (*check)(const Options& options);
};

template <auto kField, auto kParse, auto kCheck = kAnyValue>
constexpr Member kMember{
    .is_set = [](const Options& options) { return (options.*kField).has_value(); },
    .parse =
        [](Options& options, std::string_view text) {
          auto value = kParse(text);
          kCheck(value);
          options.*kField = std::move(value);
        },
    .check =
        [](const Options& options) {
          if (const auto& value = options.*kField) kCheck(*value);
        },
};

struct OptionEntry {
  std::string_view name;
  std::string_view syntax;
  std::string_view help;
  Member member;
  bool model_may_set = false;
};

constexpr std::array kOptions{
    OptionEntry{
        .name = "backends",
        .syntax = "NAME,...|auto",
        .help = "Backends in order of preference, or auto to measure; the host takes the rest",
        .member = kMember<&Options::backends, parse_list, check_backends>,
        .model_may_set = true},
    OptionEntry{.name = "threads",
                .syntax = "COUNT",
                .help = "Threads for one run, the caller included",
                .member = kMember<&Options::threads, parse_count, check_threads>,
                .model_may_set = true},
    OptionEntry{.name = "isa",
                .syntax = "NAME",
                .help = "The fastest instruction set to use, such as baseline or avx2",
                .member = kMember<&Options::isa, parse_text, isa_named>},
    OptionEntry{.name = "executor",
                .syntax = "NAME",
                .help = "How steps are scheduled: linear, dataflow or parallel",
                .member = kMember<&Options::executor, parse_text, executor_named>,
                .model_may_set = true},
    OptionEntry{.name = "op_backends",
                .syntax = "OP=NAME,...",
                .help = "The backend to try first for a kind of operation or an operation's index",
                .member = kMember<&Options::op_backends, parse_map, check_op_backends>},
    OptionEntry{.name = "strict",
                .syntax = "on|off",
                .help = "Whether an operation that its first backend refuses is an error",
                .member = kMember<&Options::strict, parse_switch>},
    OptionEntry{.name = "device",
                .syntax = "INDEX|NAME",
                .help = "Which device a GPU backend uses: its index, or a part of its name",
                .member = kMember<&Options::device, parse_text>},
    OptionEntry{.name = "relaxed",
                .syntax = "on|off",
                .help = "Whether a GPU may store and compute float32 as float16",
                .member = kMember<&Options::relaxed, parse_switch>},
    OptionEntry{
        .name = "tune",
        .syntax = "on|off",
        .help = "Whether a GPU times several kernels for each large layer, and caches the best",
        .member = kMember<&Options::tune, parse_switch>},
    OptionEntry{.name = "bf16",
                .syntax = "on|off",
                .help = "Whether the CPU may round the operands of float32 layers to bfloat16",
                .member = kMember<&Options::bf16, parse_switch>},
    OptionEntry{.name = "cache_dir",
                .syntax = "FOLDER|off",
                .help = "Where packed weights, GPU programs and measurements are kept",
                .member = kMember<&Options::cache_dir, parse_text>},
    OptionEntry{.name = "cache_limit",
                .syntax = "SIZE",
                .help = "The most that the cache may hold, such as 500M",
                .member = kMember<&Options::cache_limit, parse_bytes>},
    OptionEntry{.name = "memory_limit",
                .syntax = "SIZE",
                .help = "The most memory that a model may take, such as 512M",
                .member = kMember<&Options::memory_limit, parse_bytes, check_memory_limit>},
    OptionEntry{.name = "optimize",
                .syntax = "on|off",
                .help = "Whether to simplify the graph",
                .member = kMember<&Options::optimize, parse_switch>},
    OptionEntry{.name = "dot_file",
                .syntax = "FILE",
                .help = "Write the compiled graph to this file, for Graphviz",
                .member = kMember<&Options::dot_file, parse_text>},
    OptionEntry{.name = "dot_constants",
                .syntax = "on|off",
                .help = "Whether that drawing shows constants",
                .member = kMember<&Options::dot_constants, parse_switch>},
};

const OptionEntry& option_named(std::string_view name) {
  std::array<std::string_view, kOptions.size()> names;
  std::ranges::transform(kOptions, names.begin(), &OptionEntry::name);
  return kOptions[choose("option", name, names)];
}

std::string variable_of(const OptionEntry& entry) {
  std::string variable = "NEURUN_";
  for (const char letter : entry.name) variable += static_cast<char>(std::toupper(letter));
  return variable;
}

}  // namespace

Isa isa_named(std::string_view name) {
  std::vector<std::string_view> names;
  for (const IsaCap& cap : isa_caps()) names.push_back(cap.name);
  return isa_caps()[choose("instruction set", name, names)].allowed;
}

ExecutorKind executor_named(std::string_view name) {
  return static_cast<ExecutorKind>(choose("executor", name, kExecutorNames));
}

Options with_environment(Options options) {
  for (const OptionEntry& entry : kOptions) {
    with_context([&] { return entry.name; }, [&] { entry.member.check(options); });
    const std::string variable = variable_of(entry);
    const char* text = secure_getenv(variable.c_str());
    if (entry.member.is_set(options) || text == nullptr || *text == '\0') continue;
    with_context([&] { return variable.c_str(); }, [&] { entry.member.parse(options, text); });
  }
  return options;
}

Options with_model_defaults(Options options,
                            std::span<const std::pair<std::string, std::string>> defaults) {
  for (const auto& setting : defaults) {
    const auto* entry = std::ranges::find(kOptions, setting.first, &OptionEntry::name);
    if (entry == kOptions.end() || !entry->model_may_set || entry->member.is_set(options)) continue;
    with_context(
        [&] {
          return fmt::format("the package's setting, which {} overrides", variable_of(*entry));
        },
        [&] { entry->member.parse(options, setting.second); });
  }
  return options;
}

}  // namespace neurun::core

namespace neurun {

void Options::set(std::string_view name, std::string_view value) {
  const core::OptionEntry& entry = core::option_named(name);
  core::with_context([&] { return name; }, [&] { entry.member.parse(*this, value); });
}

std::vector<OptionInfo> list_options() {
  std::vector<OptionInfo> options;
  options.reserve(core::kOptions.size());
  for (const core::OptionEntry& entry : core::kOptions) {
    options.push_back({.name = entry.name, .syntax = entry.syntax, .help = entry.help});
  }
  return options;
}

}  // namespace neurun
