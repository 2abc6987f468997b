#include "import/tflite/file.h"

#include <string_view>

#include "base/error.h"
#include "import/limits.h"
#include "import/tflite/operator_codes.h"
#include "import/tflite/schema.h"
#include "import/tflite/subgraph.h"

namespace neurun::core::tflite {
namespace {

constexpr std::string_view kTfliteIdentifier = "TFL3";
constexpr std::string_view kCircleIdentifier = "CIR0";
constexpr std::uint32_t kTfliteVersion = 3;

std::string_view identifier(std::span<const std::byte> bytes) {
  if (bytes.size() < 8) return {};
  return {reinterpret_cast<const char*>(&bytes[4]), 4};
}

void check_count(std::size_t count, std::size_t limit, std::string_view what) {
  require(count <= limit, "the model has {} {}; the limit is {}", count, what, limit);
}

std::vector<Signature::Port> read_ports(const Table& signature, int list, const Graph& graph) {
  std::vector<Signature::Port> ports;
  for (const Table& port : signature.tables(list)) {
    const std::string_view name = port.string(slot::port::kName);
    const auto tensor = port.scalar<std::uint32_t>(slot::port::kTensor);
    require(tensor < graph.value_count(), "{} in a signature is tensor {}, which does not exist",
            quote(name), tensor);
    ports.push_back({std::string(name), tensor});
  }
  return ports;
}

}  // namespace

bool is_model_file(std::span<const std::byte> bytes) {
  return identifier(bytes) == kTfliteIdentifier || is_circle_file(bytes);
}

bool is_circle_file(std::span<const std::byte> bytes) {
  return identifier(bytes) == kCircleIdentifier;
}

void import_file(SharedBytes bytes, const CustomOps& custom_ops, Assembly& assembly) {
  FileImport(std::move(bytes), assembly).run(custom_ops);
}

FileImport::FileImport(SharedBytes bytes, Assembly& assembly)
    : flat_(std::move(bytes)),
      assembly_(&assembly),
      circle_(is_circle_file(flat_.bytes().span())),
      first_graph_(assembly.model.graphs.size()),
      root_(flat_.root()),
      buffers_(root_.tables(slot::model::kBuffers)),
      subgraphs_(root_.tables(slot::model::kSubgraphs)) {}

void FileImport::run(const CustomOps& custom_ops) {
  const auto version = root_.scalar<std::uint32_t>(slot::model::kVersion);
  if (!circle_ && version != kTfliteVersion) {
    fail(ErrorCode::kUnsupported, "the file has version {} of the schema, not {}", version,
         kTfliteVersion);
  }
  require(!subgraphs_.empty(), "the model has no subgraph");
  check_limits();
  const OperatorCodes codes(root_.tables(slot::model::kOperatorCodes), circle_, custom_ops);
  codes.require_support(subgraphs_);
  for (std::size_t index = 0; index < subgraphs_.size(); ++index) {
    const auto import = [&] { return SubgraphImport(*this, subgraphs_[index]).run(codes); };
    const auto context = [&] { return fmt::format("subgraph {}", index); };
    assembly_->model.graphs.push_back(index == 0 ? import() : with_context(context, import));
  }
  import_signatures();
  import_metadata();
  assembly_->model.files.push_back({flat_.bytes(), first_graph_});
}

void FileImport::check_limits() const {
  check_count(first_graph_ + subgraphs_.size(), limits::kSubgraphs, "subgraphs");
  std::size_t tensors = 0;
  std::size_t operators = 0;
  for (const Graph& earlier : assembly_->model.graphs) {
    tensors += earlier.value_count();
    operators += earlier.node_limit();
  }
  for (const Table& subgraph : subgraphs_) {
    tensors += subgraph.count(slot::subgraph::kTensors);
    operators += subgraph.count(slot::subgraph::kOperators);
  }
  check_count(tensors, limits::kTensors, "tensors");
  check_count(operators, limits::kOperators, "operators");
}

void FileImport::import_signatures() {
  for (const Table& signature : root_.tables(slot::model::kSignatures)) {
    const std::uint32_t index =
        graph_index(signature.scalar<std::uint32_t>(slot::signature::kSubgraph));
    const Graph& graph = assembly_->model.graphs[index];
    assembly_->model.signatures.push_back(
        {.name = std::string(signature.string(slot::signature::kName)),
         .graph = index,
         .inputs = read_ports(signature, slot::signature::kInputs, graph),
         .outputs = read_ports(signature, slot::signature::kOutputs, graph)});
  }
}

void FileImport::import_metadata() {
  for (const Table& entry : root_.tables(slot::model::kMetadata)) {
    assembly_->model.metadata.emplace_back(
        entry.string(slot::metadata::kName),
        buffer(entry.scalar<std::uint32_t>(slot::metadata::kBuffer)));
  }
}

SharedBytes FileImport::buffer(std::uint32_t index) const {
  if (index == 0) return {};
  require(index < buffers_.size(), "buffer {} does not exist; there are {}", index,
          buffers_.size());
  return stored_bytes(buffers_[index], slot::buffer::kData, slot::buffer::kOffset);
}

SharedBytes FileImport::stored_bytes(const Table& table, int slot, int offset_slot) const {
  // Converters write 1 as a placeholder for an offset.
  const auto offset = table.scalar<std::uint64_t>(offset_slot);
  if (offset <= 1 || table.count(slot) > 0) return table.blob(slot);
  return with_context(
      [] { return "the file is truncated or damaged"; },
      [&] { return flat_.bytes().slice(offset, table.scalar<std::uint64_t>(offset_slot + 1)); });
}

std::uint32_t FileImport::graph_index(std::int64_t subgraph) const {
  require(subgraph >= 0 && subgraph < std::ssize(subgraphs_),
          "subgraph {} does not exist; there are {}", subgraph, subgraphs_.size());
  return static_cast<std::uint32_t>(first_graph_ + static_cast<std::size_t>(subgraph));
}

std::int32_t FileImport::resource_key(ResourceKind kind, std::string name) {
  const auto [entry, is_new] = resource_keys_.try_emplace({kind, std::move(name)});
  if (is_new) entry->second = private_resource_key();
  return entry->second;
}

}  // namespace neurun::core::tflite
