#include "cli/reports/interpretation.h"

#include <algorithm>
#include <utility>

#include "cli/reports/operation_kinds.h"
#include "cli/reports/provenance.h"
#include "cli/text.h"

namespace neurun::cli {
namespace {

constexpr int kDefaultTop = 5;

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

class Interpreter {
 public:
  Interpreter(Session& session, const RunArguments& arguments, const std::optional<Labels>& given)
      : session_(session),
        arguments_(arguments),
        graph_(session.model(), session.execution().signature().graph) {
    for (const TensorInfo& info : session.execution().signature().outputs) {
      labels_.push_back(given ? given : own_labels(session, tensors_.size()));
      origins_.push_back(graph_.origin(info.index));
      tensors_.push_back(session.execution().output(tensors_.size()));
      result_.outputs.push_back({info.alias, tensors_.back()});
    }
  }

  Interpretation read() && {
    read_detections();
    for (std::size_t i = 0; i < tensors_.size() && !result_.detections; ++i) {
      read_classes(i);
      read_mask(i);
    }
    return std::move(result_);
  }

 private:
  /// The outputs that TensorFlow Lite's post-processing operator gives, if all four are there.
  [[nodiscard]] std::optional<DetectorOutputs> postprocessed() const {
    DetectorOutputs places{};
    for (std::size_t port = 0; port < places.size(); ++port) {
      const auto found = std::ranges::find_if(origins_, [&](const Provenance::Origin& origin) {
        return origin.operation == "TFLite_Detection_PostProcess" && origin.port == port;
      });
      if (found == origins_.end()) return std::nullopt;
      places.at(port) = static_cast<std::size_t>(found - origins_.begin());
    }
    return places;
  }

  void read_detections() {
    const auto labelled =
        std::ranges::find_if(labels_, [](const auto& l) { return l.has_value(); });
    const std::optional<Labels> labels = labelled == labels_.end() ? std::nullopt : *labelled;
    const bool suppresses = std::ranges::any_of(graph_.operations(), [](const OperationInfo& each) {
      return each.name.starts_with("NON_MAX_SUPPRESSION");
    });
    std::optional<DetectorOutputs> places = postprocessed();
    if (!places && (suppresses || labels || arguments_.threshold || !arguments_.drawing.empty())) {
      places = find_detector_outputs(tensors_);
    }
    if (!places) return;
    result_.detections = find_detections(tensors_, *places, arguments_.lowest_score(), labels);
    if (!result_.detections) return;
    for (const std::size_t place : *places) result_.outputs[place].is_of_detections = true;
    if (arguments_.top && std::cmp_greater(result_.detections->size(), *arguments_.top)) {
      result_.detections->resize(static_cast<std::size_t>(*arguments_.top));
    }
  }

  void read_classes(std::size_t i) {
    const std::string_view origin = origins_[i].operation;
    if (!labels_[i] && !arguments_.top && !is_softmax(origin) && !is_log_softmax(origin)) return;
    const auto top = static_cast<std::size_t>(arguments_.top.value_or(kDefaultTop));
    result_.outputs[i].classes = find_classes(tensors_[i], top, labels_[i]);
  }

  void read_mask(std::size_t i) {
    const std::string_view origin = origins_[i].operation;
    // Beside other outputs, a grid of scores is more often a detector's or a pose's.
    const bool is_asked_for = !arguments_.drawing.empty() &&
                              (tensors_.size() == 1 || is_argmax(origin) || is_softmax(origin));
    if (!session_.picture() || (!labels_[i] && !is_asked_for)) return;
    result_.outputs[i].mask =
        find_mask(tensors_[i], session_.picture()->layout, arguments_.lowest_score(), labels_[i]);
  }

  const Session& session_;
  const RunArguments& arguments_;
  Provenance graph_;
  std::vector<TensorRef> tensors_;
  std::vector<Provenance::Origin> origins_;
  std::vector<std::optional<Labels>> labels_;
  Interpretation result_;
};

void check_flags_apply(const Interpretation& result, const RunArguments& arguments,
                       const std::optional<Labels>& labels) {
  if (result.detections || result.mask() != nullptr) return;
  const std::string types = joined(result.outputs, ", ", [](const Output& output) {
    return format_type(output.tensor.dtype, output.tensor.shape);
  });
  const bool has_classes =
      std::ranges::any_of(result.outputs, [](const Output& o) { return o.classes.has_value(); });
  if (labels && !has_classes) {
    refuse("{} names {} classes, but the model gives {}", printable(arguments.labels),
           labels->size(), types);
  }
  if (!arguments.drawing.empty()) {
    const bool has_grid = std::ranges::any_of(
        result.outputs, [](const Output& output) { return output.tensor.shape.size() == 4; });
    refuse("--draw needs boxes, classes, scores and a count, or a mask, but the model gives {}{}",
           types, has_grid ? "; if that is a mask, name its classes with --labels" : "");
  }
  if (arguments.top && !has_classes) {
    refuse("--top needs a row of scores, but the model gives {}", types);
  }
}

}  // namespace

const Mask* Interpretation::mask() const {
  const auto found =
      std::ranges::find_if(outputs, [](const Output& o) { return o.mask.has_value(); });
  return found == outputs.end() ? nullptr : &*found->mask;
}

Interpretation interpret(Session& session, const RunArguments& arguments,
                         const std::optional<Labels>& given_labels) {
  Interpretation result = Interpreter(session, arguments, given_labels).read();
  check_flags_apply(result, arguments, given_labels);
  return result;
}

}  // namespace neurun::cli
