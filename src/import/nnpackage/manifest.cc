#include "import/nnpackage/manifest.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "import/limits.h"

namespace neurun::core::nnpackage {
namespace {

using Json = nlohmann::json;

std::string_view trim(std::string_view text, std::string_view padding = " \t\r") {
  text.remove_prefix(std::min(text.find_first_not_of(padding), text.size()));
  return text.substr(0, text.find_last_not_of(padding) + 1);
}

/// Takes the text up to the next separator off the front.
std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view taken = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(taken.size() + 1, text.size()));
  return taken;
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return lower;
}

Port parse_port(const std::string& text) {
  std::array<std::uint32_t, 3> numbers{};
  std::string_view rest = text;
  for (std::uint32_t& number : numbers) {
    const std::string_view digits = trim(take_until(rest, ':'));
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number);
    require(error == std::errc() && end == digits.end(), "{} is not model:subgraph:index",
            quote(text));
  }
  require(rest.empty(), "{} is not model:subgraph:index", quote(text));
  require(numbers[1] == 0, "{} is not in a model's main subgraph", quote(text));
  return {.model = numbers[0], .index = numbers[2]};
}

// Unlike Json::value(), this copies nothing: a copy of deeply nested JSON would overflow the stack.
std::vector<std::string> strings_at(const Json& object, const char* key) {
  const auto found = object.find(key);
  if (found == object.end() || found->is_null()) return {};
  return found->get<std::vector<std::string>>();
}

std::vector<Port> ports_at(const Json& object, const char* key) {
  std::vector<Port> ports;
  for (const std::string& text : strings_at(object, key)) ports.push_back(parse_port(text));
  return ports;
}

Manifest read_manifest(const Json& json) {
  Manifest manifest{.models = strings_at(json, "models"),
                    .configs = strings_at(json, "configs"),
                    .inputs = ports_at(json, "pkg-inputs"),
                    .outputs = ports_at(json, "pkg-outputs"),
                    .connections = {}};
  require(!manifest.models.empty(), "it lists no models");
  require(manifest.models.size() <= limits::kPackageModels, "it lists {} models; the limit is {}",
          manifest.models.size(), limits::kPackageModels);
  for (const std::string& type : strings_at(json, "model-types")) {
    if (const std::string lower = lower_case(trim(type)); lower != "tflite" && lower != "circle") {
      fail(ErrorCode::kUnsupported, "models of the type {} are not supported", quote(type));
    }
  }
  if (!json.contains("model-connect")) return manifest;
  for (const Json& connection : json.at("model-connect")) {
    const Port output = parse_port(connection.at("from").get<std::string>());
    for (const Port input : ports_at(connection, "to")) {
      manifest.connections.push_back({output, input});
    }
  }
  return manifest;
}

// The backends of Samsung's runtime that run on the CPU all mean ours. Its others are passed over,
// since the list is only an order of preference.
std::string our_backends(std::string_view theirs) {
  constexpr std::array<std::string_view, 4> kOnCpu = {"cpu", "acl_neon", "ruy", "xnnpack"};
  std::string ours;
  while (!theirs.empty()) {
    std::string_view name = trim(take_until(theirs, ';'));
    if (std::ranges::find(kOnCpu, name) != kOnCpu.end()) name = "cpu";
    if (name == "cpu" || name == "reference")
      ours += fmt::format("{}{}", ours.empty() ? "" : ",", name);
  }
  return ours;
}

/// An empty value if the setting asks nothing of neurun.
std::pair<std::string, std::string> to_option(std::string_view name, std::string_view value) {
  if (name == "backends") return {"backends", our_backends(value)};
  if (name == "executor") return {"executor", std::string(value)};
  if (name == "num_threads" && value != "0" && !value.starts_with('-')) {
    return {"threads", std::string(value)};
  }
  return {};
}

}  // namespace

std::string to_string(Port port) { return fmt::format("{}:0:{}", port.model, port.index); }

Manifest parse_manifest(std::string_view text) {
  try {
    return read_manifest(Json::parse(text, nullptr, true, /*ignore_comments=*/true));
  } catch (const Json::exception& error) {
    fail(ErrorCode::kInvalidModel, "it is not valid JSON of the expected form: {}",
         quote(error.what()));
  }
}

std::vector<std::pair<std::string, std::string>> parse_config(std::string_view text) {
  std::vector<std::pair<std::string, std::string>> settings;
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  while (!text.empty()) {
    std::string_view commented = text.substr(0, text.find_first_of("\r\n"));
    text.remove_prefix(std::min(commented.size() + 1, text.size()));
    std::string_view line = take_until(commented, '#');
    if (line.find('=') == std::string_view::npos) continue;
    const std::string name = lower_case(trim(take_until(line, '=')));
    auto option = to_option(name, lower_case(trim(trim(line), "\"")));
    if (!option.second.empty()) settings.push_back(std::move(option));
  }
  return settings;
}

}  // namespace neurun::core::nnpackage
