#include "import/load.h"

#include <utility>

#include "base/error.h"
#include "base/mapped_file.h"
#include "graph/verify.h"
#include "import/foreign.h"
#include "import/nnpackage/import.h"
#include "import/tflite/file.h"

namespace neurun::core {
namespace {

Model verified(Model model) {
  verify(model);
  return model;
}

}  // namespace

Model load_model(const std::string& path, const CustomOps& custom_ops) {
  const auto context = [&] { return "cannot load " + quote(path); };
  if (nnpackage::is_folder(path)) {
    return with_context(context, [&] {
      return verified(nnpackage::import_package(*nnpackage::open_folder(path), custom_ops));
    });
  }
  const SharedBytes bytes = map_file(path);
  return with_context(context, [&] { return load_model(bytes, custom_ops); });
}

Model load_model(SharedBytes bytes, const CustomOps& custom_ops) {
  if (tflite::is_model_file(bytes.span())) {
    tflite::Assembly assembly;
    tflite::import_file(std::move(bytes), custom_ops, assembly);
    return verified(std::move(assembly.model));
  }
  if (!nnpackage::is_zip(bytes.span())) refuse_foreign_file(bytes.span());
  return verified(nnpackage::import_package(*nnpackage::open_zip(std::move(bytes)), custom_ops));
}

}  // namespace neurun::core
