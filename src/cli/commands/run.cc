#include <algorithm>
#include <numeric>

#include "cli/commands/commands.h"
#include "cli/json.h"
#include "cli/media/drawing.h"
#include "cli/media/files.h"
#include "cli/media/npy.h"
#include "cli/numbers.h"
#include "cli/session.h"

namespace neurun::cli {
namespace {

constexpr int kDefaultTop = 5;
constexpr std::size_t kShownElements = 8;
constexpr std::size_t kLabelFileLimit = std::size_t{64} << 20U;

struct Output {
  std::string name;
  TensorRef tensor;
  std::optional<std::vector<ScoredClass>> classes{};
  std::optional<Mask> mask{};
};

struct RunResult {
  std::vector<Output> outputs;
  std::optional<std::vector<Detection>> detections;

  [[nodiscard]] const Mask* mask() const {
    const auto found =
        std::ranges::find_if(outputs, [](const Output& o) { return o.mask.has_value(); });
    return found == outputs.end() ? nullptr : &*found->mask;
  }
  [[nodiscard]] bool has_classes() const {
    return std::ranges::any_of(outputs, [](const Output& o) { return o.classes.has_value(); });
  }
};

/// The labels that the model carries for an output.
std::optional<Labels> own_labels(const Session& session, std::size_t output) {
  const std::string& name = session.metadata().outputs[output].labels_file;
  if (name.empty()) return std::nullopt;
  try {
    return Labels(session.model().attached_file(name));
  } catch (const Error& error) {
    note(fmt::format("the model's labels are unusable: {}", error.what()));
    return std::nullopt;
  }
}

RunResult interpret(Session& session, const RunArguments& arguments,
                    const std::optional<Labels>& given) {
  RunResult result;
  std::vector<TensorRef> tensors;
  std::vector<std::optional<Labels>> labels;
  for (const TensorInfo& info : session.execution().signature().outputs) {
    labels.push_back(given ? given : own_labels(session, tensors.size()));
    tensors.push_back(session.execution().output(tensors.size()));
    result.outputs.push_back({info.alias, tensors.back()});
  }
  const auto any_labels = std::ranges::find_if(labels, [](const auto& l) { return l.has_value(); });
  result.detections = find_detections(tensors, arguments.threshold,
                                      any_labels == labels.end() ? given : *any_labels);
  const auto top = static_cast<std::size_t>(arguments.top.value_or(kDefaultTop));
  if (result.detections) {
    if (arguments.top && result.detections->size() > top) result.detections->resize(top);
    return result;
  }

  const auto& picture = session.picture();
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    Output& output = result.outputs[i];
    if (labels[i] || arguments.top || (picture && tensors.size() == 1)) {
      output.classes = find_classes(output.tensor, top, labels[i]);
    }
    if (picture && (labels[i] || !arguments.drawing.empty())) {
      output.mask =
          find_mask(output.tensor, picture->layout.planar, arguments.threshold, labels[i]);
    }
  }
  return result;
}

/// Refuses flags that found nothing to apply to.
void check_flags_apply(const RunResult& result, const RunArguments& arguments,
                       const std::optional<Labels>& labels) {
  if (result.detections || result.mask() != nullptr) return;
  const std::string types = joined(result.outputs, ", ", [](const Output& output) {
    return format_type(output.tensor.dtype, output.tensor.shape);
  });
  if (labels && !result.has_classes()) {
    refuse("{} names {} classes, but the model gives {}", printable(arguments.labels),
           labels->size(), types);
  }
  if (!arguments.drawing.empty()) {
    refuse("--draw needs boxes, classes, scores and a count, or a mask, but the model gives {}",
           types);
  }
  if (arguments.top && !result.has_classes()) {
    refuse("--top needs a row of scores, but the model gives {}", types);
  }
}

std::string drawn(const RunResult& result, std::string_view picture_file) {
  Picture picture = decode_picture(picture_file, 3);
  if (result.detections) {
    // The best comes last, on top.
    std::for_each(result.detections->rbegin(), result.detections->rend(),
                  [&](const Detection& detection) { draw(picture, detection); });
  } else {
    draw(picture, *result.mask());
  }
  return to_png(picture);
}

std::string class_name(const ScoredClass& scored) {
  return scored.label.empty() ? fmt::format("class {}", scored.index)
                              : fmt::format("{} (class {})", printable(scored.label), scored.index);
}

template <class T>
void print_first_elements(std::span<const T> elements, auto&& format) {
  fmt::print("  {}{}\n",
             joined(elements.first(std::min(elements.size(), kShownElements)), " ", format),
             elements.size() > kShownElements ? " ..." : "");
}

void print_summary(const TensorRef& tensor) {
  if (tensor.bytes.empty() || tensor.dtype == DType::kComplex64) return;
  if (tensor.dtype == DType::kString) {
    print_first_elements(tensor.as<std::string_view>(),
                         [](auto text) { return fmt::format("\"{}\"", printable(text)); });
    return;
  }
  const std::vector<double> reals = to_reals(tensor);
  print_first_elements(std::span(reals), [](double real) { return fmt::format("{:.7g}", real); });
  if (reals.size() <= kShownElements) return;
  const auto largest = std::ranges::max_element(reals, is_lower);
  fmt::print("  min {:.6g}, mean {:.6g}, max {:.6g} at {}\n", std::ranges::min(reals, is_lower),
             std::accumulate(reals.begin(), reals.end(), 0.0) / static_cast<double>(reals.size()),
             *largest, largest - reals.begin());
}

void print_detections(const std::vector<Detection>& detections, double threshold) {
  if (detections.empty()) fmt::print("Nothing scores {} or more.\n", threshold);
  for (const auto& [what, box] : detections) {
    fmt::print("{:9.4f}  {} at x {:.3f} to {:.3f}, y {:.3f} to {:.3f}\n", what.score,
               class_name(what), box[1], box[3], box[0], box[2]);
  }
}

void print_output(const Output& output, bool is_only) {
  if (!output.classes || !is_only) {
    fmt::print("{}: {}\n", printable(output.name),
               format_type(output.tensor.dtype, output.tensor.shape));
  }
  if (output.classes) {
    for (const ScoredClass& best : *output.classes) {
      fmt::print("{:9.4f}  {}\n", best.score, class_name(best));
    }
  } else if (output.mask) {
    for (const ScoredClass& share : output.mask->shares) {
      fmt::print("{:8.1f}%  {}\n", 100 * share.score, class_name(share));
    }
  } else {
    print_summary(output.tensor);
  }
}

Json class_json(const ScoredClass& scored, const char* score_key = "score") {
  return {{"class", scored.index},
          {"label", scored.label.empty() ? Json() : Json(scored.label)},
          {score_key, scored.score}};
}

Json detection_json(const Detection& detection) {
  Json json = class_json(detection.what);
  const auto& [top, left, bottom, right] = detection.box;
  json["box"] = {{"top", top}, {"left", left}, {"bottom", bottom}, {"right", right}};
  return json;
}

Json output_json(const Output& output) {
  const TensorRef& tensor = output.tensor;
  Json json{{"name", output.name}, {"dtype", to_string(tensor.dtype)}, {"shape", tensor.shape}};
  if (output.classes) {
    json["classes"] = json_list(*output.classes, [](const auto& best) { return class_json(best); });
  } else if (output.mask) {
    json["mask"] = json_list(output.mask->shares,
                             [](const auto& share) { return class_json(share, "share"); });
  } else if (tensor.dtype == DType::kString) {
    json["values"] = tensor.as<std::string_view>();
  } else if (has_reals(tensor)) {
    json["values"] = to_reals(tensor);
  }
  return json;
}

}  // namespace

ExitCode execute(const RunArguments& arguments) {
  Session session(arguments.model, Session::WithoutFiles::kRefuse);
  if (const std::size_t count = session.execution().signature().outputs.size();
      arguments.outputs.size() > count) {
    refuse("--output is given {} times, but the model has {}", arguments.outputs.size(), count);
  }
  if (!arguments.drawing.empty() && !session.picture()) refuse("--draw needs a picture as input");
  std::optional<Labels> labels;
  if (const std::string& path = arguments.labels; !path.empty()) {
    naming_file(path, [&] { labels.emplace(read_file(path, kLabelFileLimit)); });
  }

  session.prepare();
  const Milliseconds took = session.run();
  const Milliseconds setup = session.load_time() + session.prepare_time();

  const RunResult result = interpret(session, arguments, labels);
  check_flags_apply(result, arguments, labels);
  for (std::size_t i = 0; i < arguments.outputs.size(); ++i) {
    write_file(arguments.outputs[i], to_npy(result.outputs[i].tensor));
  }
  if (!arguments.drawing.empty()) {
    write_file(arguments.drawing, drawn(result, session.picture()->file));
  }

  if (arguments.model.json) {
    Json json{{"threads", session.threads()}, {"load_ms", setup.count()}, {"run_ms", took.count()}};
    if (result.detections) json["detections"] = json_list(*result.detections, detection_json);
    json["outputs"] = json_list(result.outputs, output_json);
    print_json(json);
    return ExitCode::kSuccess;
  }
  if (result.detections) {
    print_detections(*result.detections, arguments.threshold);
  } else {
    for (const Output& output : result.outputs) print_output(output, result.outputs.size() == 1);
  }
  fmt::print("Ran in {:.3f} ms on {}, after {:.1f} ms of loading.\n", took.count(),
             counted(session.threads(), "thread"), setup.count());
  return ExitCode::kSuccess;
}

}  // namespace neurun::cli
