// What a mapping sees of one operator of a .tflite or .circle file, and how it adds nodes for it.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "graph/graph.h"
#include "import/tflite/flex_options.h"
#include "import/tflite/options.h"
#include "import/tflite/table.h"
#include "tensor/requantize.h"

namespace neurun::core::tflite {

class SubgraphImport;

/// The schema's ActivationFunctionType.
enum class FusedActivation : std::uint8_t { kNone, kRelu, kReluN1To1, kRelu6, kTanh, kSignBit };

/// Throws for a number that the schema does not have.
FusedActivation to_activation(std::int32_t number);
inline FusedActivation read_activation(const Table& options, int slot) {
  return to_activation(options.choice(slot));
}

/// Throws for the activations that are no clamp.
Clamp to_clamp(FusedActivation activation);
inline Clamp read_clamp(const Table& options, int slot) {
  return to_clamp(read_activation(options, slot));
}

/// Resources of different kinds never share a key.
enum class ResourceKind : std::uint8_t { kVariable, kHashtable };

class OperatorImport {
 public:
  OperatorImport(SubgraphImport& subgraph, const Table& table, std::int32_t version);
  OperatorImport(const OperatorImport&) = delete;
  OperatorImport& operator=(const OperatorImport&) = delete;

  [[nodiscard]] std::size_t input_count() const { return inputs_.size(); }
  [[nodiscard]] const std::vector<ValueId>& inputs() const { return inputs_; }
  [[nodiscard]] const std::vector<ValueId>& outputs() const { return outputs_; }
  /// Both throw if there is no such tensor.
  [[nodiscard]] ValueId input(std::size_t index) const;
  [[nodiscard]] ValueId output(std::size_t index = 0) const;
  /// kOmitted if the input is left out, and past the last one.
  [[nodiscard]] ValueId optional_input(std::size_t index) const;
  /// As declared: only a constant's shape can be trusted. Adding a value ends the reference.
  [[nodiscard]] const TensorType& input_type(std::size_t index) const;
  [[nodiscard]] const TensorType& output_type(std::size_t index = 0) const;
  /// The table that says how an input is quantized.
  [[nodiscard]] Table input_quantization(std::size_t index) const;
  /// Tensors that only carry the quantization of the operator's inner steps.
  [[nodiscard]] std::vector<TensorType> intermediates() const;

  /// Absent if the operator has no options of this kind. A mapping reads each field, or passes over
  /// it: any other that the file sets refuses the operator. The same goes for flex_options().
  [[nodiscard]] Table options(Options kind) const;
  [[nodiscard]] const FlexOptions& flex_options();
  /// For an option that is known, is not at its default, and is not implemented.
  [[noreturn]] void refuse_option(std::string_view name) const;
  /// After the mapping has run.
  void refuse_unread_options() const;
  [[nodiscard]] SharedBytes custom_options() const;
  [[nodiscard]] bool is_circle() const;
  /// The index in the model of the subgraph that an option names.
  [[nodiscard]] std::uint32_t subgraph(const Table& options, int slot) const;
  [[nodiscard]] std::uint32_t subgraph(std::int32_t index_in_file) const;
  /// For a subgraph that only says how to combine its two inputs: the name of its one operator, or
  /// nothing if it gives its second input. Throws for any other.
  [[nodiscard]] std::string_view sole_operator_of(const Table& options, int slot) const;

  [[nodiscard]] Graph& graph() const;
  /// As its nodes have it.
  [[nodiscard]] std::uint32_t origin() const;

  /// Adds a node. What is not given is the operator's own inputs or outputs.
  void emit(Op op);
  void emit(Op op, std::vector<ValueId> inputs);
  void emit(Op op, std::vector<ValueId> inputs, std::vector<ValueId> outputs);
  /// Adds a node with one new output, of the element type and quantization of `like`.
  ValueId compute(Op op, std::vector<ValueId> inputs, const TensorType& like);
  /// As emit(), for an operation that has no clamp of its own.
  void emit_clamped(Op op, Clamp clamp);
  /// Makes the output a copy of a value.
  void emit_copy(ValueId from);
  /// For the operators that give an output its type, whichever one the file declares.
  [[nodiscard]] ValueId output_as(std::size_t index, DType dtype) const;
  /// A new value of the element type and quantization of `like`.
  ValueId temporary(const TensorType& like);
  /// A constant that the mapping has computed.
  template <class T>
  [[nodiscard]] ValueId constant(const TensorType& type, std::span<const T> elements) const {
    charge(elements.size_bytes());
    return graph().add_constant(type, elements);
  }
  /// A constant of rank 1.
  [[nodiscard]] ValueId integers(std::span<const std::int64_t> values) const;
  [[nodiscard]] ValueId integers(std::initializer_list<std::int64_t> values) const;

  /// The weights of a layer with a float input. Early converters stored int8 ones as uint8.
  [[nodiscard]] ValueId hybrid_weights(std::size_t input) const;

  /// An operator that changes a variable tensor in place reads the state as an ordinary input, and
  /// has one of its nodes write the next state to the value that this returns. The importer keeps
  /// that for later operators and for the next run.
  ValueId next_state(std::size_t input);
  /// The key of the model's resource of this kind and name.
  std::int32_t resource_key(ResourceKind kind, std::string_view name);
  /// A key that nothing else has, such as for the state of this operator.
  std::int32_t private_resource_key();
  /// Makes `value` a handle: an int32 constant that holds `key`.
  void define_handle(ValueId value, std::int32_t key);

  struct StateChange {
    ValueId tensor;
    ValueId next;
  };
  [[nodiscard]] const std::vector<StateChange>& state_changes() const { return state_changes_; }

 private:
  /// What one of the operator's two unions holds.
  struct StoredOptions {
    Options kind{};
    Table table{};
    bool is_asked_for = false;
    Table::Slots read{};
  };

  void charge(std::size_t size) const;

  SubgraphImport* subgraph_;
  Table table_;
  std::int32_t version_;
  mutable std::array<StoredOptions, 2> options_;
  std::optional<FlexOptions> flex_options_;
  std::vector<ValueId> tensors_;  ///< The inputs as the file names them.
  std::vector<ValueId> inputs_;
  std::vector<ValueId> outputs_;
  std::vector<StateChange> state_changes_;
};

/// How one operator becomes nodes.
struct Mapping {
  /// The schema's name of a builtin operator, such as "CONV_2D", or a custom operator's name.
  std::string_view name;
  void (*import)(OperatorImport&);
  bool custom = false;
};

/// The mapping of an operator that has no options, and whose tensors are those of the operation.
template <class T>
void as_is(OperatorImport& op) {
  op.emit(T{});
}

}  // namespace neurun::core::tflite
