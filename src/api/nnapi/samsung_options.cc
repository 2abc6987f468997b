#include "api/nnapi/samsung_options.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cstdlib>
#include <utility>

#include "api/nnapi/result.h"
#include "api/options/backends.h"
#include "api/options/parse.h"
#include "import/nnapi/operation_names.h"

namespace neurun::nnapi {
namespace {

constexpr std::string_view kKindPrefix = "OP_BACKEND_";

/// Calls `apply` with the variable's value, unless that is missing or empty.
void with_variable(const std::string& name, core::FunctionRef<void(std::string_view)> apply) {
  const char* value = secure_getenv(name.c_str());
  if (value == nullptr || *value == '\0') return;
  core::with_context([&] { return name; }, [&] { apply(value); });
}

/// In lower case and without underscores, so that Conv2D and CONV_2D are the same.
std::string folded(std::string_view name) {
  std::string result;
  for (const char letter : name) {
    if (letter != '_')
      result += static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  }
  return result;
}

std::vector<std::string> items_of(std::string_view list) {
  std::string with_commas(list);
  std::ranges::replace(with_commas, ';', ',');
  std::vector<std::string> items = core::parse_list(with_commas);
  std::erase(items, "");
  return items;
}

std::string backend_for(std::string_view name) {
  if (name == "acl_neon" || name == "srcn") return "cpu";
  if (name == "acl_cl") name = "opencl";
  const std::vector<std::string_view> known = core::backend_names();
  return std::string(known[core::choose("backend", name, known)]);
}

/// As in Samsung's runtime, a backend that cannot be loaded drops out of BACKENDS, unless that
/// would leave none.
void add_usable(std::vector<std::string>& order, std::string_view list) {
  const std::vector<std::string> items = items_of(list);
  for (const std::string& item : items) {
    const std::string backend = backend_for(item);
    const DeviceInfo device = core::devices_of(backend).front();
    if (device.usable || (order.empty() && &item == &items.back())) {
      order.push_back(backend);
    } else {
      log("BACKENDS", fmt::format("{} is left out: {}", item, device.detail));
    }
  }
}

void set_executor(Options& options, std::string_view name) {
  static constexpr std::array<std::string_view, 3> kNames = {"Linear", "Dataflow", "Parallel"};
  core::choose("executor", name, kNames);
  options.executor = folded(name);
}

/// Whether Samsung's name for a kind of operation, folded, covers an operation code.
bool names_operation(std::string_view kind, std::int32_t code) {
  static constexpr std::array<std::pair<std::string_view, std::int32_t>, 12> kOtherNames = {{
      {"avgpool2d", ANEURALNETWORKS_AVERAGE_POOL_2D},
      {"concat", ANEURALNETWORKS_CONCATENATION},
      {"instancenorm", ANEURALNETWORKS_INSTANCE_NORMALIZATION},
      {"max", ANEURALNETWORKS_MAXIMUM},
      {"min", ANEURALNETWORKS_MINIMUM},
      {"transposeconv", ANEURALNETWORKS_TRANSPOSE_CONV_2D},
      {"comparison", ANEURALNETWORKS_EQUAL},
      {"comparison", ANEURALNETWORKS_NOT_EQUAL},
      {"comparison", ANEURALNETWORKS_LESS},
      {"comparison", ANEURALNETWORKS_LESS_EQUAL},
      {"comparison", ANEURALNETWORKS_GREATER},
      {"comparison", ANEURALNETWORKS_GREATER_EQUAL},
  }};
  return kind == folded(operation_name(code)) ||
         std::ranges::count(kOtherNames, std::pair{kind, code}) != 0;
}

/// By index even for OP_BACKEND_<kind>, because one kind of the IR can stand for several of these.
std::map<std::string, std::string> backends_by_index(const Definition& model) {
  std::map<std::string, std::string> backends;
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    const std::string_view assignment = *entry;
    if (!assignment.starts_with(kKindPrefix)) continue;
    const std::string name(assignment.substr(0, assignment.find('=')));
    const std::string kind = folded(name.substr(kKindPrefix.size()));
    if (kind == "allops" || kind == "map") continue;
    with_variable(name, [&](std::string_view value) {
      const std::string backend = backend_for(value);
      for (std::size_t i = 0; i < model.operations.size(); ++i) {
        if (names_operation(kind, model.operations[i].code)) backends[std::to_string(i)] = backend;
      }
    });
  }
  with_variable("OP_BACKEND_MAP", [&](std::string_view list) {
    for (const std::string& item : items_of(list)) {
      for (const auto& [index, backend] : core::parse_map(item)) {
        backends[std::to_string(core::parse_count(index))] = backend_for(backend);
      }
    }
  });
  return backends;
}

}  // namespace

Options samsung_options(const Definition& model) {
  Options options;
  with_variable("EXECUTOR", [&](std::string_view name) { set_executor(options, name); });
  with_variable("GRAPH_DOT_DUMP", [&](std::string_view level) {
    static constexpr std::array<std::string_view, 3> kLevels = {"0", "1", "2"};
    if (core::choose("level", level, kLevels) == 0) return;
    options.dot_file = "after_lower.dot";
    options.dot_constants = level == "2";
  });

  std::vector<std::string> order;
  with_variable("OP_BACKEND_ALLOPS",
                [&](std::string_view name) { order.push_back(backend_for(name)); });
  with_variable("BACKENDS", [&](std::string_view list) { add_usable(order, list); });
  // These scripts name no fallback for what a GPU refuses, and do not expect a slow one.
  if (!order.empty()) options.backends.emplace(order).emplace_back(core::kDefaultBackend);
  with_variable("USE_SCHEDULER", [&](std::string_view value) {
    if (core::parse_switch(value)) options.backends = {std::string(core::kAutoBackend)};
  });
  with_variable("FP16_ENABLE",
                [&](std::string_view value) { options.relaxed = core::parse_switch(value); });
  if (auto by_index = backends_by_index(model); !by_index.empty()) options.op_backends = by_index;
  with_variable("DISABLE_COMPILE", [&](std::string_view value) {
    if (!core::parse_switch(value)) return;
    options.backends = {std::string(core::kFallbackBackend)};
    options.op_backends.reset();
  });
  return options;
}

}  // namespace neurun::nnapi
