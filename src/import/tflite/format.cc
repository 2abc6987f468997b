#include "import/tflite/format.h"

#include <utility>

#include "import/tflite/file.h"
#include "import/tflite/listing.h"
#include "import/tflite/metadata.h"

namespace neurun::core::tflite {
namespace {

class TfliteFormat final : public Format {
 public:
  [[nodiscard]] std::string_view name() const override { return ".tflite, .circle"; }

  [[nodiscard]] bool recognizes(const ModelSource& source) const override {
    return is_model_file(source.bytes);
  }

  [[nodiscard]] Model import(const ModelSource& source,
                             const CustomOps& custom_ops) const override {
    Assembly assembly;
    import_file(source.bytes, custom_ops, assembly);
    return std::move(assembly.model);
  }

  void restore_tensors(const SharedBytes& file, std::size_t graph,
                       std::vector<TensorDetails>& tensors) const override {
    tflite::restore_tensors(file, graph, tensors);
  }

  void restore_tensor(const SharedBytes& file, std::size_t graph,
                      TensorDetails& tensor) const override {
    tflite::restore_tensor(file, graph, tensor);
  }

  [[nodiscard]] std::optional<std::vector<OperationInfo>> list_operations(
      const SharedBytes& file, std::size_t graph, const Graph& /*imported*/) const override {
    return list_operators(file, graph);
  }

  void read_metadata(const Model& model, Metadata& about) const override {
    tflite::read_metadata(model, about);
  }

  [[nodiscard]] std::optional<SharedBytes> read_attached_file(
      const Model& model, const std::string& name) const override {
    return tflite::read_attached_file(model, name);
  }
};

}  // namespace

const Format& format() {
  static const TfliteFormat kFormat;
  return kFormat;
}

}  // namespace neurun::core::tflite
