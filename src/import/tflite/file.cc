#include "import/tflite/file.h"

#include <algorithm>
#include <set>
#include <string_view>

#include "base/error.h"
#include "graph/unsupported.h"
#include "import/limits.h"
#include "import/tflite/schema.h"
#include "import/tflite/subgraph.h"

namespace neurun::core::tflite {
namespace {

constexpr std::string_view kTfliteIdentifier = "TFL3";
constexpr std::string_view kCircleIdentifier = "CIR0";
constexpr std::uint32_t kTfliteVersion = 3;

std::string_view identifier(const SharedBytes& bytes) {
  if (bytes.size() < 8) return {};
  return {reinterpret_cast<const char*>(bytes.data(4, 4)), 4};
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

bool is_model_file(const SharedBytes& bytes) {
  return identifier(bytes) == kTfliteIdentifier || is_circle_file(bytes);
}

bool is_circle_file(const SharedBytes& bytes) { return identifier(bytes) == kCircleIdentifier; }

void import_file(SharedBytes bytes, const CustomOps& custom_ops, Assembly& assembly) {
  FileImport(std::move(bytes), custom_ops, assembly).run();
}

FileImport::FileImport(SharedBytes bytes, const CustomOps& custom_ops, Assembly& assembly)
    : flat_(std::move(bytes)),
      assembly_(&assembly),
      circle_(is_circle_file(flat_.bytes())),
      first_graph_(assembly.model.graphs.size()),
      root_(flat_.root()),
      buffers_(root_.tables(slot::model::kBuffers)),
      subgraphs_(root_.tables(slot::model::kSubgraphs)),
      codes_(root_.tables(slot::model::kOperatorCodes), circle_, custom_ops) {}

void FileImport::run() {
  const auto version = root_.scalar<std::uint32_t>(slot::model::kVersion);
  if (!circle_ && version != kTfliteVersion) {
    fail(ErrorCode::kUnsupported, "the file has version {} of the schema, not {}", version,
         kTfliteVersion);
  }
  root_.refuse_later_fields(slot::model::kKnown, "Model");
  require(!subgraphs_.empty(), "the model has no subgraph");
  check_limits();
  needs_.resize(subgraphs_.size());
  for (std::size_t index = 0; index < subgraphs_.size(); ++index) {
    const auto import = [&] {
      return SubgraphImport(*this, subgraphs_[index], needs_[index]).run();
    };
    const auto context = [&] { return fmt::format("subgraph {}", index); };
    assembly_->model.graphs.push_back(index == 0 ? import() : with_context(context, import));
  }
  import_signatures();
  mark_unsupported_graphs();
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

Obstacles FileImport::obstacles_from(std::vector<std::size_t> pending) const {
  Obstacles found;
  std::set<std::size_t> seen;
  while (!pending.empty()) {
    const std::size_t index = pending.back();
    pending.pop_back();
    if (!seen.insert(index).second) continue;
    const auto& [obstacles, callees] = needs_[index];
    flat_.charge(sizeof index * (callees.size() + obstacles.size()));
    found.merge(obstacles, index == 0 ? "" : fmt::format("subgraph {}: ", index));
    pending.insert(pending.end(), callees.begin(), callees.end());
  }
  return found;
}

void FileImport::mark_unsupported_graphs() {
  const auto is_clear = [](const SubgraphNeeds& needs) { return needs.obstacles.empty(); };
  if (std::ranges::all_of(needs_, is_clear)) return;
  std::set<std::size_t> entries{0};
  for (const Signature& signature : assembly_->model.signatures) {
    if (signature.graph >= first_graph_) entries.insert(signature.graph - first_graph_);
  }
  bool has_way_in = false;
  for (std::size_t index = 0; index < needs_.size(); ++index) {
    const bool is_entry = entries.contains(index);
    const Obstacles obstacles = is_entry ? obstacles_from({index}) : needs_[index].obstacles;
    if (obstacles.empty()) {
      has_way_in = has_way_in || is_entry;
    } else {
      std::string reason = obstacles.message();
      flat_.charge(reason.size());
      mark_unsupported(assembly_->model.graphs[first_graph_ + index], std::move(reason));
    }
  }
  if (!has_way_in) {
    fail(ErrorCode::kUnsupported, "{}", obstacles_from({entries.begin(), entries.end()}).message());
  }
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
  buffers_[index].refuse_later_fields(slot::buffer::kKnown, "Buffer");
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

const Table& FileImport::subgraph(std::int64_t index) const {
  return subgraphs_[graph_index(index) - first_graph_];
}

std::int32_t FileImport::resource_key(ResourceKind kind, std::string name) {
  const auto [entry, is_new] = resource_keys_.try_emplace({kind, std::move(name)});
  if (is_new) entry->second = private_resource_key();
  return entry->second;
}

}  // namespace neurun::core::tflite
