#include "cli/reports/interpretation.h"

#include <algorithm>
#include <utility>

#include "cli/media/files.h"
#include "cli/numbers.h"
#include "cli/reports/operation_kinds.h"
#include "cli/reports/yolo.h"
#include "cli/text.h"

namespace neurun::cli {
namespace {

constexpr int kDefaultTop = 5;
constexpr double kDefaultThreshold = 0.5;
/// These two are Ultralytics'.
constexpr int kMostYoloBoxes = 300;
constexpr double kYoloThreshold = 0.25;

/// The labels that the model carries for an output.
std::optional<Labels> own_labels(const Session& session, std::size_t output) {
  if (session.yolo()) return session.yolo()->names;
  const std::string& name = session.metadata().outputs[output].labels_file;
  if (name.empty()) return std::nullopt;
  try {
    return Labels(session.model().attached_file(name));
  } catch (const Error& error) {
    note(fmt::format("the model's labels are unusable: {}", error.what()));
    return std::nullopt;
  }
}

/// ImageNet's labels and models come both with a class for the background and without.
std::string_view advice_on(const Labels& labels, const std::vector<Output>& outputs) {
  for (const Output& output : outputs) {
    if (element_count(output.tensor) + 1 == labels.size()) {
      return ". Some lists start with a background class, which this model lacks: if so, delete "
             "the first line";
    }
    if (element_count(output.tensor) == labels.size() + 1) {
      return ". Some models start with a background class, which this list lacks: if so, add a "
             "first line for it";
    }
  }
  return "";
}

}  // namespace

Interpreter::Interpreter(Session& session, const RunArguments& arguments)
    : session_(&session),
      arguments_(&arguments),
      graph_(session.model(), session.execution().signature().graph) {
  constexpr std::size_t kLabelFileLimit = std::size_t{64} << 20U;
  if (const std::string& path = arguments.labels; !path.empty()) {
    naming_file(path, [&] { given_labels_.emplace(read_file(path, kLabelFileLimit)); });
  }
  for (const TensorInfo& info : session.execution().signature().outputs) {
    labels_.push_back(given_labels_ ? given_labels_ : own_labels(session, labels_.size()));
    origins_.push_back(graph_.origin(info.index));
  }
}

Interpretation Interpreter::read() const {
  Interpretation result;
  result.threshold = arguments_->threshold.value_or(kDefaultThreshold);
  std::vector<TensorRef> tensors;
  for (const TensorInfo& info : session_->execution().signature().outputs) {
    tensors.push_back(session_->execution().output(tensors.size()));
    result.outputs.push_back({info.alias, tensors.back()});
  }
  read_yolo(tensors, result);
  if (!result.detections) read_detections(tensors, result);
  for (std::size_t i = 0; i < tensors.size() && !result.detections; ++i) {
    read_classes(i, result.outputs[i]);
    read_mask(i, result);
  }
  return result;
}

const std::optional<Labels>& Interpreter::any_labels() const {
  const auto found = std::ranges::find(labels_, true, &std::optional<Labels>::has_value);
  return found == labels_.end() ? given_labels_ : *found;
}

void Interpreter::read_yolo(std::span<const TensorRef> tensors, Interpretation& result) const {
  const std::optional<YoloDescription>& description = session_->yolo();
  const FittedPicture* picture = session_->feeder().picture();
  if (!description || !description->has_boxes() || picture == nullptr) return;
  const double threshold = arguments_->threshold.value_or(kYoloThreshold);
  std::optional<YoloResult> found = find_yolo(
      tensors, {*description, any_labels(), picture->layout, threshold, arguments_->overlap,
                static_cast<std::size_t>(arguments_->top.value_or(kMostYoloBoxes)),
                !arguments_->drawing.empty()});
  if (!found) return;
  result.threshold = threshold;
  result.detections = std::move(found->detections);
  result.mask = std::move(found->mask);
  for (const std::size_t place : found->places) {
    result.outputs[place].is_of_detections = result.outputs[place].omits_values = true;
  }
}

/// The outputs that TensorFlow Lite's post-processing operator gives, if all four are there.
std::optional<DetectorOutputs> Interpreter::postprocessed() const {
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

void Interpreter::read_detections(std::span<const TensorRef> tensors,
                                  Interpretation& result) const {
  const bool suppresses = std::ranges::any_of(graph_.operations(), [](const OperationInfo& each) {
    return each.name.starts_with("NON_MAX_SUPPRESSION");
  });
  std::optional<DetectorOutputs> places = postprocessed();
  if (!places &&
      (suppresses || any_labels() || arguments_->threshold || !arguments_->drawing.empty())) {
    places = find_detector_outputs(tensors);
  }
  if (!places) return;
  result.detections = find_detections(tensors, *places, result.threshold, any_labels());
  if (!result.detections) return;
  for (const std::size_t place : *places) result.outputs[place].is_of_detections = true;
  if (arguments_->top && std::cmp_greater(result.detections->size(), *arguments_->top)) {
    result.detections->resize(static_cast<std::size_t>(*arguments_->top));
  }
}

void Interpreter::read_classes(std::size_t index, Output& output) const {
  const std::string_view origin = origins_[index].operation;
  const std::optional<Labels>& labels = labels_[index];
  if (!labels && !arguments_->top && !is_softmax(origin) && !is_log_softmax(origin)) return;
  const auto top = static_cast<std::size_t>(arguments_->top.value_or(kDefaultTop));
  output.classes = find_classes(output.tensor, top, labels);
  if (output.classes || !labels || !labels->starts_with_background() ||
      labels->size() != element_count(output.tensor) + 1)
    return;
  output.classes = find_classes(output.tensor, top, labels->without_first());
  if (!output.classes) return;
  note(
      fmt::format("there are {} labels for {} classes; the first, \"{}\", is a background that "
                  "this model lacks, and is left out",
                  labels->size(), labels->size() - 1, printable(labels->name(0))));
}

void Interpreter::read_mask(std::size_t index, Interpretation& result) const {
  const std::string_view origin = origins_[index].operation;
  const FittedPicture* picture = session_->feeder().picture();
  // Beside other outputs, a grid of scores is more often a detector's or a pose's.
  const bool is_asked_for = !arguments_->drawing.empty() &&
                            (result.outputs.size() == 1 || is_argmax(origin) || is_softmax(origin));
  if (picture == nullptr || (!labels_[index] && !is_asked_for)) return;
  // A grid over a letterbox or a crop is not one over the picture.
  const PictureLayout& layout = picture->layout;
  if (layout.content.height != layout.height || layout.content.width != layout.width) return;
  Output& output = result.outputs[index];
  output.mask = find_mask(output.tensor, layout, result.threshold, labels_[index]);
  output.omits_values = output.mask.has_value();
  if (!result.mask) result.mask = output.mask;
}

void Interpreter::check_flags_apply(const Interpretation& result) const {
  const bool has_picture = session_->feeder().picture() != nullptr;
  if (!arguments_->drawing.empty() && !has_picture) refuse("--draw needs a picture as input");
  if (arguments_->overlap && !session_->yolo()) refuse("--iou applies to YOLO detectors");
  if (result.detections || result.mask) return;
  const std::string types = joined(result.outputs, ", ", [](const Output& output) {
    return format_type(output.tensor.dtype, output.tensor.shape);
  });
  const bool has_classes =
      std::ranges::any_of(result.outputs, [](const Output& o) { return o.classes.has_value(); });
  if (given_labels_ && !has_classes) {
    refuse("{} names {} classes, but the model gives {}{}", printable(arguments_->labels),
           given_labels_->size(), types, advice_on(*given_labels_, result.outputs));
  }
  if (arguments_->model.is_yolo && !has_classes) {
    refuse("--yolo needs a picture and a row for each box, but the model gives {}", types);
  }
  if (!arguments_->drawing.empty()) {
    const auto has_rank = [&](std::size_t rank) {
      return std::ranges::any_of(result.outputs,
                                 [&](const Output& o) { return o.tensor.shape.size() == rank; });
    };
    refuse("--draw needs boxes, classes, scores and a count, or a mask, but the model gives {}{}{}",
           types, has_rank(3) && !session_->yolo() ? "; if it is a YOLO detector, add --yolo" : "",
           has_rank(4)
               ? "; if that is a mask, name its classes with --labels; --output writes a picture"
               : "");
  }
  if (arguments_->top && !has_classes) {
    refuse("--top needs a row of scores, but the model gives {}", types);
  }
}

}  // namespace neurun::cli
