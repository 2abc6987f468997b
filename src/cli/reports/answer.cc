#include "cli/reports/answer.h"

#include <algorithm>
#include <numeric>

#include "cli/numbers.h"
#include "cli/text.h"

namespace neurun::cli {
namespace {

constexpr std::size_t kShownElements = 8;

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
  const auto nans = std::ranges::count_if(reals, [](double real) { return std::isnan(real); });
  if (nans > 0) {
    fmt::print("  {} of {} are NaN\n", nans, reals.size());
    return;
  }
  const auto largest = std::ranges::max_element(reals);
  fmt::print("  min {:.6g}, mean {:.6g}, max {:.6g} at {}\n", std::ranges::min(reals),
             std::accumulate(reals.begin(), reals.end(), 0.0) / static_cast<double>(reals.size()),
             *largest, largest - reals.begin());
}

void print_detections(const std::vector<Detection>& detections, double threshold) {
  if (detections.empty()) fmt::print("Nothing scores {} or more.\n", threshold);
  for (const auto& [what, box, keypoints] : detections) {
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
  if (detection.keypoints.empty()) return json;
  json["keypoints"] = json_list(detection.keypoints, [](const Keypoint& point) -> Json {
    return {{"x", point.x}, {"y", point.y}, {"score", point.score}};
  });
  return json;
}

Json output_json(const Output& output) {
  const TensorRef& tensor = output.tensor;
  Json json{{"name", output.name}, {"dtype", to_string(tensor.dtype)}, {"shape", tensor.shape}};
  if (output.classes) {
    json["classes"] = json_list(*output.classes, [](const auto& best) { return class_json(best); });
  }
  if (output.mask) {
    json["mask"] = json_list(output.mask->shares,
                             [](const auto& share) { return class_json(share, "share"); });
  }
  if (output.omits_values) return json;
  if (tensor.dtype == DType::kString) {
    json["values"] = tensor.as<std::string_view>();
  } else if (has_reals(tensor)) {
    json["values"] = to_reals(tensor);
  }
  return json;
}

}  // namespace

void print_answer(const Interpretation& result) {
  if (result.detections) print_detections(*result.detections, result.threshold);
  for (const Output& output : result.outputs) {
    if (!output.is_of_detections) print_output(output, result.outputs.size() == 1);
  }
}

void add_answer(Json& json, const Interpretation& result) {
  if (result.detections) json["detections"] = json_list(*result.detections, detection_json);
  json["outputs"] = json_list(result.outputs, output_json);
}

}  // namespace neurun::cli
