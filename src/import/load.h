// Model files: .tflite, .circle, and nnpackage folders and archives.
#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <span>
#include <string>

#include "graph/model.h"

namespace neurun::core {

/// Makes a custom operator's operation from the option bytes that the file holds for it. The bytes
/// are valid only during the call.
using CustomOpFactory = std::function<Op(std::span<const std::byte> options)>;

/// By the operator's name in the file. These come before the custom operators that neurun has.
using CustomOps = std::map<std::string, CustomOpFactory, std::less<>>;

/// The format is told from the contents. The model has passed verify(). A file's tensor indexes
/// are the ValueIds, and values that the importer adds come after them. Constants share the file's
/// mapping, or `bytes`.
Model load_model(const std::string& path, const CustomOps& custom_ops = {});
Model load_model(SharedBytes bytes, const CustomOps& custom_ops = {});

}  // namespace neurun::core
