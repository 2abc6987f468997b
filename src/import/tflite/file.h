// A .tflite or .circle file. Circle is TFLite's schema with additions.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "import/format.h"
#include "import/tflite/obstacles.h"
#include "import/tflite/operator.h"
#include "import/tflite/operator_codes.h"
#include "import/tflite/table.h"

namespace neurun::core::tflite {

/// Whether the bytes carry the identifier of either format.
bool is_model_file(const SharedBytes& bytes);
bool is_circle_file(const SharedBytes& bytes);

/// A model that one or more files add their graphs to. It has not been verified.
struct Assembly {
  Model model;
  std::int32_t resource_count = 0;
};

/// Appends the file's subgraphs, signatures and metadata. A subgraph that needs something
/// unsupported is marked so, unless that leaves no way into the file: then this throws.
void import_file(SharedBytes bytes, const CustomOps& custom_ops, Assembly& assembly);

/// What stands between one subgraph and a run.
struct SubgraphNeeds {
  Obstacles obstacles;
  std::vector<std::size_t> callees;  ///< By their indexes in the file.
};

/// What the subgraphs of one file share.
class FileImport {
 public:
  FileImport(SharedBytes bytes, const CustomOps& custom_ops, Assembly& assembly);
  FileImport(const FileImport&) = delete;
  FileImport& operator=(const FileImport&) = delete;

  void run();

  [[nodiscard]] bool is_circle() const { return circle_; }
  [[nodiscard]] const FlatFile& flat() const { return flat_; }
  [[nodiscard]] const OperatorCodes& codes() const { return codes_; }
  [[nodiscard]] const Table& subgraph(std::int64_t index) const;
  /// Empty for a buffer without data.
  [[nodiscard]] SharedBytes buffer(std::uint32_t index) const;
  /// The bytes of a vector field, or those after the FlatBuffer that an offset in `offset_slot` and
  /// a size in the next slot name.
  [[nodiscard]] SharedBytes stored_bytes(const Table& table, int slot, int offset_slot) const;
  /// The index in the model of one of the file's subgraphs.
  [[nodiscard]] std::uint32_t graph_index(std::int64_t subgraph) const;

  std::int32_t resource_key(ResourceKind kind, std::string name);
  std::int32_t private_resource_key() { return assembly_->resource_count++; }

 private:
  void check_limits() const;
  /// Those of some subgraphs, and of all that they call.
  [[nodiscard]] Obstacles obstacles_from(std::vector<std::size_t> pending) const;
  void mark_unsupported_graphs();
  void import_signatures();
  void import_metadata();

  FlatFile flat_;
  Assembly* assembly_;
  bool circle_;
  std::size_t first_graph_;
  Table root_;
  std::vector<Table> buffers_;
  std::vector<Table> subgraphs_;
  OperatorCodes codes_;
  std::vector<SubgraphNeeds> needs_;
  std::map<std::pair<ResourceKind, std::string>, std::int32_t> resource_keys_;
};

}  // namespace neurun::core::tflite
