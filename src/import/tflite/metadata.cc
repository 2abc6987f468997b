#include "import/tflite/metadata.h"

#include <string_view>

#include "import/tflite/table.h"
#include "import/zip_archive.h"

namespace neurun::core::tflite {
namespace {

// Slots and codes of the metadata's schema.
namespace about_model {
constexpr int kName = 0, kDescription = 1, kVersion = 2, kGraphs = 3, kAuthor = 4, kLicense = 5;
}
namespace about_graph {
constexpr int kInputs = 2, kOutputs = 3;
}
namespace about_tensor {
constexpr int kName = 0, kDescription = 1, kContent = 3, kProcessing = 4, kFiles = 6;
}
namespace about_file {
constexpr int kName = 0, kType = 2;
constexpr std::uint8_t kAxisLabels = 2, kValueLabels = 3;
}  // namespace about_file
namespace tagged {
constexpr int kType = 0, kValue = 1;
constexpr std::uint8_t kNormalization = 1, kAudio = 4;
constexpr int kMean = 0, kDeviation = 1, kSampleRate = 0;
}  // namespace tagged

std::vector<double> real_list(const Table& table, int slot) {
  const std::vector<float> stored = table.vector<float>(slot);
  return {stored.begin(), stored.end()};
}

void read_about_tensor(const Table& table, TensorMetadata& about) {
  about.name = table.string(about_tensor::kName);
  about.description = table.string(about_tensor::kDescription);
  if (const Table content = table.table(about_tensor::kContent);
      content.choice(tagged::kType) == tagged::kAudio) {
    about.sample_rate = content.table(tagged::kValue).scalar<std::uint32_t>(tagged::kSampleRate);
  }
  for (const Table& unit : table.tables(about_tensor::kProcessing)) {
    if (unit.choice(tagged::kType) != tagged::kNormalization) continue;
    about.mean = real_list(unit.table(tagged::kValue), tagged::kMean);
    about.deviation = real_list(unit.table(tagged::kValue), tagged::kDeviation);
  }
  // Further label files are translations.
  for (const Table& file : table.tables(about_tensor::kFiles)) {
    const std::uint8_t type = file.choice(about_file::kType);
    if (about.labels_file.empty() &&
        (type == about_file::kAxisLabels || type == about_file::kValueLabels)) {
      about.labels_file = file.string(about_file::kName);
    }
  }
}

void read_about_tensors(const std::vector<Table>& tables, std::vector<TensorMetadata>& all) {
  if (tables.size() != all.size()) return;  // Which is which cannot be told.
  for (std::size_t i = 0; i < all.size(); ++i) read_about_tensor(tables[i], all[i]);
}

void read_about_model(const SharedBytes& blob, Metadata& about) {
  const FlatFile flat(blob.aligned(alignof(std::uint64_t)));
  const Table root = flat.root();
  about.name = root.string(about_model::kName);
  about.description = root.string(about_model::kDescription);
  about.version = root.string(about_model::kVersion);
  about.author = root.string(about_model::kAuthor);
  about.license = root.string(about_model::kLicense);
  const std::vector<Table> graphs = root.tables(about_model::kGraphs);
  if (graphs.empty()) return;
  read_about_tensors(graphs[0].tables(about_graph::kInputs), about.inputs);
  read_about_tensors(graphs[0].tables(about_graph::kOutputs), about.outputs);
}

/// What the parts of a package say of themselves is not true of the package.
bool is_one_file(const Model& model) { return model.files.size() == 1; }

bool has_attachments(const Model& model) {
  return is_one_file(model) && ZipArchive::ends(model.files[0].bytes);
}

}  // namespace

void read_metadata(const Model& model, Metadata& about) {
  for (const auto& [name, blob] : model.metadata) {
    about.entries.push_back(name);
    if (name == "TFLITE_METADATA" && is_one_file(model)) read_about_model(blob, about);
  }
  if (has_attachments(model)) about.files = ZipArchive(model.files[0].bytes).names();
}

std::optional<SharedBytes> read_attached_file(const Model& model, const std::string& name) {
  if (!has_attachments(model)) return std::nullopt;
  return ZipArchive(model.files[0].bytes).read(name);
}

}  // namespace neurun::core::tflite
