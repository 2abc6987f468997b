#include "cli/media/ultralytics.h"

#include <algorithm>
#include <charconv>

#include "cli/media/python_literal.h"
#include "cli/text.h"

namespace neurun::cli {
namespace {

using Task = YoloDescription::Task;

/// Looking up a key takes as long as there are keys before it.
constexpr std::size_t kLongestText = std::size_t{1} << 20U;

Json parse_entry(const std::string& text) {
  Json value = text.size() <= kLongestText ? parse_python_literal(text) : Json();
  return value.is_discarded() ? Json(text) : value;
}

Json entries_of(const Model& model, const Metadata& metadata) {
  for (const char* name : {"metadata.json", "temp_meta.txt", "meta.txt"}) {
    if (std::ranges::count(metadata.files, name) > 0) return parse_entry(model.attached_file(name));
  }
  Json entries = Json::object();
  for (const auto& [key, text] : metadata.properties) {
    for (const char* wanted :
         {"description", "head", "imgsz", "kpt_shape", "names", "stride", "task"}) {
      if (key == wanted) entries[key] = parse_entry(text);
    }
  }
  return entries;
}

/// A list, or a dictionary by index.
std::optional<Labels> names_of(const Json& listed) {
  std::map<std::size_t, std::string> names;
  for (const auto& entry : listed.items()) {
    const std::string_view key = entry.key();
    std::uint16_t index = 0;
    if (std::from_chars(key.begin(), key.end(), index).ec != std::errc{}) return std::nullopt;
    names[index] =
        entry.value().is_string() ? entry.value().get<std::string>() : json_text(entry.value());
  }
  return names.empty() ? std::nullopt : std::optional(Labels(std::move(names)));
}

Task task_of(const Json& entries) {
  // RT-DETR is a detector too, but has boxes of another form.
  const std::string about = entries.value("description", "") + entries.value("head", "");
  for (const char* name : {"RTDETR", "rtdetr", "rt-detr", "RT-DETR"}) {
    if (about.find(name) != std::string::npos) return Task::kOther;
  }
  const std::string task = entries.value("task", "detect");
  if (task == "detect") return Task::kDetect;
  if (task == "segment") return Task::kSegment;
  if (task == "pose") return Task::kPose;
  return task == "classify" ? Task::kClassify : Task::kOther;
}

void read_pair(const Json& entries, const char* key, std::array<std::int64_t, 2>& pair) {
  if (!entries.contains(key)) return;
  for (std::size_t i = 0; i < pair.size(); ++i) {
    const auto number = (entries[key].is_array() ? entries[key].at(i) : entries[key]).get<double>();
    if (number < 1 || number > INT32_MAX) refuse("its {} is {}", key, number);
    pair[i] = static_cast<std::int64_t>(number);
  }
}

}  // namespace

std::optional<YoloDescription> find_yolo_description(const Model& model,
                                                     const Metadata& metadata) try {
  const Json entries = entries_of(model, metadata);
  // YOLOv5 writes only these two.
  if (!entries.contains("stride") || !entries.contains("names")) return std::nullopt;
  YoloDescription description{task_of(entries), names_of(entries["names"])};
  read_pair(entries, "imgsz", description.size);
  read_pair(entries, "kpt_shape", description.keypoints);
  return description;
} catch (const std::exception& error) {
  note(fmt::format("the model's description is unusable: {}; going on without it",
                   printable(error.what())));
  return std::nullopt;
}

}  // namespace neurun::cli
