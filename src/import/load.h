#pragma once

#include <string>

#include "graph/model.h"
#include "import/format.h"

namespace neurun::core {

/// Opens a file, or notes a folder.
ModelSource open_source(const std::string& path);

/// The format is told from the contents. The model has passed verify(). A file's tensor indexes
/// are the ValueIds, and values that the importer adds come after them. Constants are parts of the
/// file, which is read as they are needed, or of `bytes`.
Model load_model(const ModelSource& source, const CustomOps& custom_ops = {});
Model load_model(const std::string& path, const CustomOps& custom_ops = {});
Model load_model(SharedBytes bytes, const CustomOps& custom_ops = {});

}  // namespace neurun::core
