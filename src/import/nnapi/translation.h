#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "graph/graph.h"
#include "import/nnapi/operand.h"
#include "ops/op.h"
#include "ops/support/window.h"
#include "tensor/requantize.h"

namespace neurun::nnapi {

namespace ops = core::ops;
using core::ValueId;

class ModelTranslator;

/// What is settled about an operand before the model runs.
struct Fact {
  bool omitted = false;
  std::optional<core::SharedBytes> value{};
  core::Shape shape{};  ///< Of the value.
  /// The main model's input that it is, if it is one.
  std::optional<std::uint32_t> model_input{};

  [[nodiscard]] bool is_settled() const { return omitted || value; }
};

/// One operation on its way into a graph. Numbers are positions in the operation's operand lists.
class Translation : public OperationView {
 public:
  /// The graph that the operation goes into. Its first values are the model's operands.
  struct Scope {
    const Definition& model;
    std::vector<Fact> facts;
    core::Graph graph;
    /// For a float16 value, the float32 one that it came from or was widened to.
    std::map<ValueId, ValueId> widened{};
  };
  /// Thrown when a parameter is an input of the main model. The model is then translated for each
  /// execution's values.
  struct NeedsInputs {};

  Translation(ModelTranslator& translator, Scope& scope, std::uint32_t index);

  /// False for an omitted input and past the last one.
  [[nodiscard]] bool has(std::size_t input) const;
  /// Throws if the input is omitted.
  [[nodiscard]] ValueId input(std::size_t index) const;
  /// core::kOmitted unless has(index).
  [[nodiscard]] ValueId optional_input(std::size_t index) const;
  /// Inputs [first, last).
  [[nodiscard]] std::vector<ValueId> inputs(std::size_t first, std::size_t last) const;
  [[nodiscard]] ValueId output(std::size_t index = 0) const {
    return operation().outputs.at(index);
  }
  [[nodiscard]] const std::vector<ValueId>& outputs() const { return operation().outputs; }

  /// The values of scalar parameters. real() takes FLOAT32 and FLOAT16.
  [[nodiscard]] std::int32_t integer(std::size_t input) const;
  [[nodiscard]] float real(std::size_t input) const;
  [[nodiscard]] std::int32_t integer_or(std::size_t input, std::int32_t fallback) const {
    return has(input) ? integer(input) : fallback;
  }
  /// False unless has(input).
  [[nodiscard]] bool flag(std::size_t input) const;
  /// From a FuseCode.
  [[nodiscard]] core::Clamp clamp(std::size_t input) const;

  [[nodiscard]] core::Graph& graph() { return scope_.graph; }
  /// A new value that is encoded like another, with an unknown shape.
  ValueId temporary_like(ValueId other);
  ValueId temporary(DType dtype, core::Quantization quant = {});
  void add(core::Op op, std::vector<ValueId> from, std::vector<ValueId> to);
  /// A node that gives the operation's outputs.
  void add(core::Op op, std::vector<ValueId> from) {
    add(std::move(op), std::move(from), outputs());
  }
  /// A value for the mapping to write, which `op` then turns into `result`. `op` reads it, followed
  /// by `parameters`.
  ValueId followed_by(core::Op op, ValueId written, std::vector<ValueId> parameters,
                      ValueId result);

  /// `image` as NHWC.
  ValueId as_nhwc(ValueId image, bool is_nchw);
  /// The NHWC value to write so that `image` gets the result in its own layout.
  ValueId nhwc_for(ValueId image, bool is_nchw);
  /// `value`, widened if it is float16, for the sake of kernels that have only float32. What
  /// float32_for() narrowed is read as it was before, so a chain of such operations has no casts.
  ValueId as_float32(ValueId value);
  /// The value to write so that a float16 `result` gets its float32 elements; else `result`.
  ValueId float32_for(ValueId result);
  /// add(), for one output, between as_float32() and float32_for().
  void add_in_float32(core::Op op, std::vector<ValueId> from);
  /// The same for an operation whose first input and output are images in the given layout.
  void add_on_image(core::Op op, std::vector<ValueId> from, bool is_nchw);
  /// The value to write so that the output has the shape [1] where the IR gives a scalar.
  ValueId at_least_1d_output();

  /// Throws unless the output is quantized as the input is.
  void expect_same_quantization(std::size_t input = 0, std::size_t output = 0) const;

  /// Throws unless a quantized output has this scale, and this zero point if it is unsigned.
  void expect_output_quantization(float scale, std::int32_t unsigned_zero_point) const;

  [[nodiscard]] const Fact& fact(std::size_t input) const;
  /// Tells later operations the value of an output.
  void settle_output(core::SharedBytes value) { scope_.facts[output()].value = std::move(value); }
  /// Translates the model that an input refers to. Its settled arguments are built in, and the
  /// graph takes only the others.
  std::uint32_t subgraph(std::size_t input, std::span<const Fact> arguments);

  /// Adds the nodes that followed_by() held back.
  void finish();

 private:
  template <class T>
  [[nodiscard]] T scalar(std::size_t input) const;

  ModelTranslator& translator_;
  Scope& scope_;
  std::uint32_t index_;
  std::vector<core::Node> followers_;
};

}  // namespace neurun::nnapi
