#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "base/function_ref.h"
#include "graph/graph.h"
#include "import/tflite/file.h"
#include "import/tflite/operator_codes.h"
#include "import/tflite/tensor.h"

namespace neurun::core::tflite {

/// Turns one subgraph of a file into a Graph.
class SubgraphImport {
 public:
  SubgraphImport(FileImport& file, const Table& table, SubgraphNeeds& needs);

  /// If this adds obstacles to `needs`, only the graph's values, inputs and outputs are of use.
  Graph run() &&;

  [[nodiscard]] FileImport& file() const { return *file_; }
  [[nodiscard]] Graph& graph() { return graph_; }

  /// The index of the operator that is being imported.
  [[nodiscard]] std::uint32_t origin() const { return origin_; }
  [[nodiscard]] const Table& tensor(ValueId id) const { return tensors_[id]; }

  /// A list of tensor indexes, checked. With `optional`, -1 becomes kOmitted.
  [[nodiscard]] std::vector<ValueId> tensor_list(const Table& table, int slot,
                                                 bool optional = false) const;
  /// The value that holds what the tensor holds at this point of the subgraph. Adds the nodes that
  /// decode a constant or read a variable, if this is their first use.
  ValueId contents(ValueId tensor);

  /// Returns its index in the model.
  std::uint32_t add_callee(std::int32_t subgraph);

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

  [[nodiscard]] std::vector<TensorUse> find_uses(const std::vector<Table>& operators) const;
  /// Runs one step of the import. What is unsupported becomes an obstacle, so that all are found.
  void attempt(FunctionRef<std::string()> place, FunctionRef<void()> step);
  void import_tensors(const std::vector<TensorUse>& uses);
  void import_operator(const OperatorCodes::Code& code, const Table& table);
  void decode(ValueId tensor, Decoding decoding);
  ValueId for_each_block(ValueId parameter, const Shape& blocks);
  ValueId read_variable(ValueId tensor, Variable& variable);
  void write_variable(ValueId tensor, ValueId next);

  FileImport* file_;
  Table table_;
  SubgraphNeeds* needs_;
  std::vector<Table> tensors_;
  Graph graph_;
  std::uint32_t origin_ = 0;
  std::map<ValueId, Decoding> undecoded_;
  std::map<ValueId, Variable> variables_;
};

}  // namespace neurun::core::tflite
