#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "NeuralNetworks.h"
#include "base/error.h"
#include "base/storage.h"
#include "tensor/tensor_type.h"

namespace neurun::nnapi {

using core::require;

/// A vendor's own operand types, which only its own operation takes.
inline constexpr std::int32_t kOemScalar = 10000;
inline constexpr std::int32_t kOemTensor = 10001;

/// Such as "TENSOR_FLOAT32", for a code that OperandType has accepted.
std::string_view operand_code_name(std::int32_t code);

/// As the API has them: 0 is an unknown extent, and a tensor without any has an unknown rank.
using Dimensions = std::vector<std::uint32_t>;

/// What both say, or nothing if they contradict each other.
std::optional<Dimensions> merge(const Dimensions& a, const Dimensions& b);
/// Of a concrete shape. Here an extent of 0 means empty.
Dimensions dimensions_of(const core::Shape& shape);

struct OperandType {
  OperandType() = default;
  /// Throws for anything that the API forbids.
  explicit OperandType(const ANeuralNetworksOperandType& type);

  std::int32_t code = ANEURALNETWORKS_FLOAT32;
  Dimensions dimensions;
  float scale = 0;
  std::int32_t zero_point = 0;
  std::shared_ptr<const core::Quantization::PerAxis> per_channel;

  void set_per_channel(const ANeuralNetworksSymmPerChannelQuantParams& parameters);

  [[nodiscard]] bool is_tensor() const;
  [[nodiscard]] std::size_t rank() const { return dimensions.size(); }
  /// The extent of an axis; 0 if it or the rank is unknown.
  [[nodiscard]] std::uint32_t extent(std::size_t axis) const {
    return axis < rank() ? dimensions[axis] : 0;
  }
  [[nodiscard]] bool is_fully_specified() const { return bytes() != 0; }
  [[nodiscard]] std::size_t element_bytes() const;
  /// Zero unless it is fully specified. Throws from 4 GiB on.
  [[nodiscard]] std::size_t bytes() const;
  /// Whether everything but the dimensions is equal.
  [[nodiscard]] bool same_encoding(const OperandType& other) const;

  [[nodiscard]] core::Shape shape() const;
  /// The scale of a TENSOR_INT32 is dropped: such a tensor holds plain integers.
  [[nodiscard]] core::TensorType tensor_type() const;
};

/// Such as "TENSOR_FLOAT32[1,?,3]".
std::string to_string(const OperandType& type);

struct Definition;

enum class Lifetime : std::uint8_t { kTemporary, kInput, kOutput, kConstant, kOmitted, kModel };

struct Operand {
  OperandType type;
  Lifetime lifetime = Lifetime::kTemporary;
  core::SharedBytes constant{};
  std::shared_ptr<const Definition> model{};
};

struct Operation {
  std::int32_t code = 0;
  std::vector<std::uint32_t> inputs;
  std::vector<std::uint32_t> outputs;
};

/// A model as the caller described it.
struct Definition {
  std::vector<Operand> operands;
  std::vector<Operation> operations;
  std::vector<std::uint32_t> inputs;
  std::vector<std::uint32_t> outputs;
  /// How many levels of models it refers to.
  int nesting = 0;
  /// Whether float32 may be computed as float16.
  bool is_relaxed = false;

  [[nodiscard]] const OperandType& input_type(std::size_t i) const {
    return operands[inputs[i]].type;
  }
  [[nodiscard]] const OperandType& output_type(std::size_t i) const {
    return operands[outputs[i]].type;
  }
};

/// An operation's operands, by their positions in it.
class OperationView {
 public:
  OperationView(const Definition& model, const Operation& operation)
      : model_(model), operation_(operation) {}

  [[nodiscard]] const Operation& operation() const { return operation_; }
  [[nodiscard]] std::int32_t code() const { return operation_.code; }
  [[nodiscard]] std::size_t input_count() const { return operation_.inputs.size(); }
  [[nodiscard]] std::size_t output_count() const { return operation_.outputs.size(); }
  [[nodiscard]] const Operand& operand(std::size_t input) const {
    return model_.operands[operation_.inputs.at(input)];
  }
  [[nodiscard]] const OperandType& input_type(std::size_t input) const {
    return operand(input).type;
  }
  [[nodiscard]] const OperandType& output_type(std::size_t output = 0) const {
    return model_.operands[operation_.outputs.at(output)].type;
  }

 private:
  const Definition& model_;
  const Operation& operation_;
};

}  // namespace neurun::nnapi
