#include "import/tflite/obstacles.h"

#include <utility>

#include "base/error.h"

namespace neurun::core::tflite {
namespace {

std::string_view advice_for(const OperatorCodes::Code& code) {
  if (!code.custom) {
    if (!code.name.starts_with("STABLEHLO_")) return {};
    return "LiteRT runs only some STABLEHLO operators too: convert the model to TFLite builtins.";
  }
  if (code.name.starts_with("Flex")) {
    return "Flex operators are TensorFlow's own and need its runtime: convert the model again with "
           "only tf.lite.OpsSet.TFLITE_BUILTINS in target_spec.supported_ops.";
  }
  if (code.name == "edgetpu-custom-op") {
    return "This model was compiled for a Coral Edge TPU: use the file from before the Edge TPU "
           "compiler, usually the one without _edgetpu in its name.";
  }
  return "A custom operator can be registered through the C or C++ API.";
}

}  // namespace

void Obstacles::add_operator(const OperatorCodes::Code& code) {
  if (operators_.insert(to_string(code)).second) advice_.insert(advice_for(code));
}

void Obstacles::add(const std::string& place, const std::string& cause) {
  places_.try_emplace(cause, place);
}

void Obstacles::merge(const Obstacles& other, std::string_view prefix) {
  operators_.insert(other.operators_.begin(), other.operators_.end());
  advice_.insert(other.advice_.begin(), other.advice_.end());
  for (const auto& [cause, place] : other.places_) add(std::string(prefix) + place, cause);
}

std::string Obstacles::message() const {
  std::string text;
  for (const auto& [cause, place] : places_) {
    text += fmt::format("{}{}: {}", text.empty() ? "" : "; ", place, cause);
  }
  if (operators_.empty()) return text;
  text += text.empty() ? "the model has unsupported operators" : "; it has unsupported operators";
  for (const std::string& name : operators_) {
    text += (&name == &*operators_.begin() ? ": " : ", ") + name;
  }
  text += '.';
  for (const std::string_view sentence : advice_) {
    if (!sentence.empty()) text += fmt::format(" {}", sentence);
  }
  return text;
}

}  // namespace neurun::core::tflite
