#include "import/load.h"

#include <algorithm>
#include <filesystem>
#include <system_error>
#include <utility>

#include "base/error.h"
#include "base/file.h"
#include "graph/verify.h"

namespace neurun::core {
namespace {

Model load_source(const ModelSource& source, const CustomOps& custom_ops) {
  Model model = format_of(source).import(source, custom_ops);
  // Where the main graph is one way in of several, its faults wait for whoever calls it.
  const bool has_other_ways_in = std::ranges::any_of(
      model.signatures, [](const Signature& signature) { return signature.graph != 0; });
  has_other_ways_in ? verify_structure(model) : verify(model);
  return model;
}

}  // namespace

ModelSource open_source(const std::string& path) {
  std::error_code unreadable;  // File::open() says why.
  ModelSource source{.path = path, .is_folder = std::filesystem::is_directory(path, unreadable)};
  if (!source.is_folder) source.bytes = File::open(path);
  return source;
}

Model load_model(const ModelSource& source, const CustomOps& custom_ops) {
  if (source.path.empty()) return load_source(source, custom_ops);
  return with_context([&] { return "cannot load " + quote(source.path); },
                      [&] { return load_source(source, custom_ops); });
}

Model load_model(const std::string& path, const CustomOps& custom_ops) {
  return load_model(open_source(path), custom_ops);
}

Model load_model(SharedBytes bytes, const CustomOps& custom_ops) {
  return load_source({.bytes = std::move(bytes)}, custom_ops);
}

}  // namespace neurun::core
