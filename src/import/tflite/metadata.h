// TensorFlow Lite's model metadata: a FlatBuffer inside the file, and a zip archive after it.
#pragma once

#include <optional>
#include <string>

#include "graph/model.h"
#include "neurun/contents.h"

namespace neurun::core::tflite {

void read_metadata(const Model& model, Metadata& about);
std::optional<SharedBytes> read_attached_file(const Model& model, const std::string& name);

}  // namespace neurun::core::tflite
