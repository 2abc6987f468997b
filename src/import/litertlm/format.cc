#include "import/litertlm/format.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/error.h"
#include "graph/unsupported.h"
#include "import/foreign.h"
#include "import/litertlm/attached_files.h"
#include "import/litertlm/sections.h"
#include "import/tflite/file.h"
#include "import/tflite/format.h"

namespace neurun::core::litertlm {
namespace {

/// The models that compute the decoder's inputs from tokens. Those for pictures and sound are not
/// read at all.
constexpr std::array<std::string_view, 3> kFeedingParts = {"embedder", "per_layer_embedder", "aux"};

const Section* find_model(std::span<const Section> sections, std::string_view part) {
  const auto found = std::ranges::find_if(sections, [&](const Section& each) {
    return each.kind == SectionKind::kModel && each.part == part;
  });
  return found != sections.end() ? &*found : nullptr;
}

[[noreturn]] void refuse_for_lack_of_decoder(std::span<const Section> sections) {
  std::string parts;
  for (const Section& each : sections) {
    if (each.kind == SectionKind::kModel) parts += (parts.empty() ? "" : ", ") + quote(each.part);
  }
  require(!parts.empty(), "the bundle has no model");
  fail(ErrorCode::kUnsupported, "the bundle has no {} model, only {}", kDecoderPart, parts);
}

void import_section(const Section& section, const CustomOps& custom_ops,
                    tflite::Assembly& assembly) {
  with_context([&] { return fmt::format("its {} model", section.part); },
               [&] {
                 if (!tflite::is_model_file(section.bytes)) {
                   refuse_foreign_file(section.bytes, tflite::format().name());
                 }
                 tflite::import_file(section.bytes, custom_ops, assembly);
               });
}

Signature signature_of_graph(const Model& model, std::size_t index) {
  const Graph& graph = model.graphs[index];
  Signature signature{
      .name = "main", .graph = static_cast<std::uint32_t>(index), .inputs = {}, .outputs = {}};
  for (const ValueId id : graph.inputs()) signature.inputs.push_back({graph.value(id).name, id});
  for (const ValueId id : graph.outputs()) signature.outputs.push_back({graph.value(id).name, id});
  return signature;
}

/// One that cannot run is left as a signature that says why.
void import_feeding_part(const Section& section, const SharedBytes& bundle,
                         const CustomOps& custom_ops, tflite::Assembly& assembly) {
  Model& model = assembly.model;
  const std::size_t first_graph = model.graphs.size();
  const std::size_t first_signature = model.signatures.size();
  try {
    import_section(section, custom_ops, assembly);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kUnsupported) throw;
    model.graphs.resize(first_graph);
    model.signatures.resize(first_signature);
    mark_unsupported(model.graphs.emplace_back(), error.what());
    model.files.push_back({bundle, first_graph});
  }
  if (model.signatures.size() == first_signature) {
    model.signatures.push_back(signature_of_graph(model, first_graph));
  }
  for (Signature& signature : std::span(model.signatures).subspan(first_signature)) {
    signature.name.insert(0, section.part + "/");
  }
}

class BundleFormat final : public Format {
 public:
  [[nodiscard]] std::string_view name() const override { return ".litertlm"; }

  [[nodiscard]] bool recognizes(const ModelSource& source) const override {
    return is_bundle(source.bytes);
  }

  [[nodiscard]] Model import(const ModelSource& source,
                             const CustomOps& custom_ops) const override {
    const std::vector<Section> sections = read_sections(source.bytes);
    const Section* decoder = find_model(sections, kDecoderPart);
    if (decoder == nullptr) refuse_for_lack_of_decoder(sections);
    tflite::Assembly assembly;
    assembly.model.files.push_back({source.bytes});
    import_section(*decoder, custom_ops, assembly);
    for (const std::string_view part : kFeedingParts) {
      if (const Section* section = find_model(sections, part)) {
        import_feeding_part(*section, source.bytes, custom_ops, assembly);
      }
    }
    return std::move(assembly.model);
  }

  void read_metadata(const Model& model, Metadata& about) const override {
    for (const auto& [name, blob] : model.metadata) about.entries.push_back(name);
    about.files = attached_names(read_sections(model.files[0].bytes));
  }

  [[nodiscard]] std::optional<SharedBytes> read_attached_file(
      const Model& model, const std::string& name) const override {
    return read_attached(read_sections(model.files[0].bytes), name);
  }
};

}  // namespace

const Format& format() {
  static const BundleFormat kFormat;
  return kFormat;
}

}  // namespace neurun::core::litertlm
