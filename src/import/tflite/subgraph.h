#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "graph/graph.h"
#include "import/tflite/file.h"
#include "import/tflite/operator_codes.h"
#include "import/tflite/tensor.h"

namespace neurun::core::tflite {

/// Turns one subgraph of a file into a Graph.
class SubgraphImport {
 public:
  SubgraphImport(FileImport& file, const Table& table);

  Graph run(const OperatorCodes& codes) &&;

  [[nodiscard]] FileImport& file() const { return *file_; }
  [[nodiscard]] Graph& graph() { return graph_; }

  /// A list of tensor indexes, checked. With `optional`, -1 becomes kOmitted.
  [[nodiscard]] std::vector<ValueId> tensor_list(const Table& table, int slot,
                                                 bool optional = false) const;
  /// The value that holds what the tensor holds at this point of the subgraph. Adds the nodes that
  /// decode a constant or read a variable, if this is their first use.
  ValueId contents(ValueId tensor);

  /// These give a node the index of the operator that is being imported.
  void add_node(Op op, std::vector<ValueId> inputs, std::vector<ValueId> outputs);
  void add_copy(ValueId from, ValueId to);
  ValueId add_temporary(const TensorType& like);
  void define_handle(ValueId value, std::int32_t key);

 private:
  /// A tensor that operators change in place, and that lasts from one run to the next.
  struct Variable {
    ValueId handle = kOmitted;
    ValueId current = kOmitted;
  };

  [[nodiscard]] std::vector<TensorUse> find_uses(const std::vector<Table>& operators,
                                                 const OperatorCodes& codes) const;
  void import_tensors(const std::vector<TensorUse>& uses);
  void import_operator(const OperatorCodes::Code& code, const Table& table);
  void decode(ValueId tensor, Decoding decoding);
  ValueId read_variable(ValueId tensor, Variable& variable);
  void write_variable(ValueId tensor, ValueId next);

  FileImport* file_;
  Table table_;
  std::vector<Table> tensors_;
  Graph graph_;
  std::uint32_t origin_ = 0;
  std::map<ValueId, Decoding> undecoded_;
  std::map<ValueId, Variable> variables_;
};

}  // namespace neurun::core::tflite
