#include <algorithm>
#include <numeric>

#include "cli/commands/commands.h"
#include "cli/json.h"
#include "cli/media/drawing.h"
#include "cli/media/files.h"
#include "cli/media/npy.h"
#include "cli/numbers.h"
#include "cli/reports/interpretation.h"

namespace neurun::cli {
namespace {

constexpr std::size_t kShownElements = 8;
constexpr std::size_t kLabelFileLimit = std::size_t{64} << 20U;

Picture drawn(const Interpretation& result, const Session& session) {
  Picture picture = decode_picture(session.picture()->file, 3, session.memory_limit());
  if (result.detections) {
    // The best comes last, on top.
    std::for_each(result.detections->rbegin(), result.detections->rend(),
                  [&](const Detection& detection) { draw(picture, detection); });
  } else {
    draw(picture, *result.mask());
  }
  return picture;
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
  }
  if (output.mask) {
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
  Session session(arguments.model, Session::Purpose::kAnswer);
  if (const std::size_t count = session.execution().signature().outputs.size();
      arguments.outputs.size() > count) {
    refuse("--output is given {} times, but the model has {}", arguments.outputs.size(), count);
  }
  for (std::size_t i = 0; i < arguments.outputs.size(); ++i) {
    check_npy_holds(session.execution().signature().outputs[i].dtype);
  }
  if (!arguments.drawing.empty() && !session.picture()) refuse("--draw needs a picture as input");
  std::optional<Labels> labels;
  if (const std::string& path = arguments.labels; !path.empty()) {
    naming_file(path, [&] { labels.emplace(read_file(path, kLabelFileLimit)); });
  }

  session.prepare();
  const Milliseconds took = session.run();
  const Milliseconds setup = session.load_time() + session.prepare_time();

  const Interpretation result = interpret(session, arguments, labels);
  for (std::size_t i = 0; i < arguments.outputs.size(); ++i) {
    write_file(arguments.outputs[i], to_npy(result.outputs[i].tensor));
  }
  if (!arguments.drawing.empty()) {
    write_file(arguments.drawing,
               encode_picture(drawn(result, session), extension_of(arguments.drawing)));
  }

  if (arguments.model.json) {
    Json json{{"threads", session.threads()}, {"load_ms", setup.count()}, {"run_ms", took.count()}};
    if (result.detections) json["detections"] = json_list(*result.detections, detection_json);
    json["outputs"] = json_list(result.outputs, output_json);
    print_json(json);
    return ExitCode::kSuccess;
  }
  if (result.detections) print_detections(*result.detections, arguments.lowest_score());
  for (const Output& output : result.outputs) {
    if (!output.is_of_detections) print_output(output, result.outputs.size() == 1);
  }
  fmt::print("Ran in {:.3f} ms on {}, after {:.1f} ms of loading.\n", took.count(),
             counted(session.threads(), "thread"), setup.count());
  return ExitCode::kSuccess;
}

}  // namespace neurun::cli
