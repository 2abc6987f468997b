// Adds operations to one graph, and keeps what is known of their results before any run.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/function_ref.h"
#include "import/onnx/tensor.h"
#include "ops/tensor/formulas.h"

namespace neurun::core::onnx {

/// What a mapping knows of an operation's output. The extents are a promise: later operations take
/// them on trust. They are inferred anyway if all the inputs' are numbers.
struct Result {
  KnownShape shape{};
  /// Only its element type and quantization count. By default the operation says.
  std::optional<TensorType> encoding{};
};

class Builder {
 public:
  /// Of the integer tensors whose elements are followed.
  static constexpr std::int64_t kMostElements = 32;

  struct Facts {
    KnownShape shape;
    bool is_constant = false;
    /// Only where some are extents. Tensor::elements() knows the others.
    std::optional<Extents> elements{};
  };

  /// `values` counts those of the whole model, against the limit.
  explicit Builder(std::size_t& values) : values_(values) {}
  /// Tensors point at it.
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;
  ~Builder() = default;

  [[nodiscard]] Graph& graph() { return graph_; }
  [[nodiscard]] const Facts& facts(ValueId id) const { return facts_[id]; }
  /// For the nodes that are added from now on.
  void set_origin(std::uint32_t origin) { origin_ = origin; }

  /// The caller lists it among the graph's inputs.
  Tensor input(const TensorType& encoding, const KnownShape& shape);
  Tensor constant(const TensorType& type, const SharedBytes& bytes);
  /// An int64 list, and an int64 scalar.
  Tensor integers(const Integers& numbers);
  Tensor integer(std::int64_t number);
  Tensor number(double value, DType dtype = DType::kFloat32);
  Tensor numbers(std::span<const double> values, const TensorType& type);
  /// An int64 list of extents, none of which is open.
  Tensor list(const Extents& extents);

  /// An int64 list, of `length` if that is known, that follows from the shapes of plain tensors.
  Tensor from_shapes(const Tensors& tensors, std::optional<std::int64_t> length,
                     ops::ShapeFormula formula);
  /// The same from the elements of integer tensors. An omitted one has none.
  Tensor from_integers(const Tensors& tensors, std::optional<std::int64_t> length,
                       ops::IntegerFormula formula);

  /// The inputs are made plain, and so are the outputs. Small constants are folded at once.
  Tensors emit_all(const Op& op, const Tensors& inputs, std::vector<Result> results);
  Tensor emit(const Op& op, const Tensors& inputs, Result result = {});
  /// For an operation without attributes: gives the earlier result, if there is one.
  Tensor emit_once(const Op& op, const Tensor& input, const Tensor& parameter, Result result);
  /// What `make` gave when it was first called for this purpose and these tensors, of which any may
  /// be omitted. So the layers of a model share what each would derive from the same inputs.
  Tensor once(std::string_view purpose, const Tensors& from, FunctionRef<Tensor()> make);
  /// A plain tensor in another shape. At most one extent is open, and takes what is left.
  Tensor reshaped(const Tensor& plain, const Extents& extents);

  /// The constant that a value is or will be folded to. Nothing if that is much work.
  [[nodiscard]] std::optional<Value> computed(ValueId id) const;

  /// A tensor of an enclosing graph, as this one sees it. Constants are copied, so that kernels can
  /// pack them. The others become inputs, which captures() lists.
  Tensor capture(const Tensor& outer);
  struct Capture {
    Tensor outer;
    ValueId inner;
  };
  [[nodiscard]] const std::vector<Capture>& captures() const { return captures_; }

 private:
  struct Source {
    ValueId value;
    int axis;
  };

  ValueId add(Value value, Facts facts);
  Tensors add_node(Node node, std::vector<Result> results);
  [[nodiscard]] std::optional<std::vector<TensorType>> infer(const Node& node,
                                                             const std::vector<Result>& results);
  std::optional<Tensors> fold(const Node& node, const std::vector<TensorType>& types);
  std::optional<Extents> moved_elements(const Node& node, const TensorType& type);
  std::optional<Tensor> copy_constant(const Tensor& outer, int depth);
  [[nodiscard]] std::optional<Value> computed(ValueId id, int& steps) const;

  Graph graph_;
  std::size_t& values_;
  std::uint32_t origin_ = 0;
  std::vector<Facts> facts_;
  /// By symbol, from 1 on.
  std::vector<Source> sources_;
  std::unordered_map<std::string, ValueId> parameters_;
  std::map<std::pair<std::string_view, std::vector<std::pair<ValueId, AxisOrder>>>, Tensor> made_;
  std::map<Integers, ValueId> lists_;
  std::map<ValueId, ValueId> captured_;
  std::vector<Capture> captures_;
};

}  // namespace neurun::core::onnx
