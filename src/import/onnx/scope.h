// The names of an ONNX graph or function, and the walk through its nodes.
#pragma once

#include <map>
#include <string_view>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "graph/model.h"
#include "import/onnx/builder.h"
#include "import/onnx/constants.h"

namespace neurun::core::onnx {

class Operator;

/// What all the scopes of a file share.
struct Import {
  Import(const ModelProto& source, std::string path);

  /// Null if the file does not define it, or if neurun has a mapping of its own.
  [[nodiscard]] const FunctionProto* function_for(const NodeProto& node) const;
  /// Makes a graph of the model out of what the builder has, and gives its index.
  std::uint32_t add_graph(Builder& builder, std::vector<ValueId> inputs, const Tensors& outputs);

  const ModelProto& proto;
  ExternalFiles external;
  /// The main graph's place is kept free.
  Model model{std::vector<Graph>(1)};
  std::size_t values = 0;
  std::size_t nodes = 0;
  std::map<std::tuple<std::string_view, std::string_view, std::string_view>, const FunctionProto*>
      functions;
};

class Scope {
 public:
  /// The main graph's.
  Scope(Import& import, Builder& builder);
  /// For a graph within `outer`, whose names it sees. With the same builder, it is inlined.
  Scope(Scope& outer, Builder& builder);
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  ~Scope() = default;

  [[nodiscard]] Import& import() const { return import_; }
  [[nodiscard]] Builder& builder() const { return builder_; }
  [[nodiscard]] std::int64_t opset(std::string_view domain) const;
  /// Null if the function that this lies in was given none.
  [[nodiscard]] const AttributeProto* callers_attribute(std::string_view name) const;

  void bind(std::string_view name, const Tensor& tensor);
  /// Empty for an argument that a function's caller omitted.
  Tensor find(std::string_view name);
  /// Adds the nodes that the graph's outputs need, and gives those. Its inputs are bound.
  Tensors run(const GraphProto& graph);

  Tensor constant(const TensorProto& tensor);
  Tensor constant(const SparseTensorProto& tensor);

 private:
  /// A function that is being inlined.
  struct Call {
    const Opsets* opsets;
    std::vector<std::pair<std::string_view, const AttributeProto*>> attributes;
  };
  struct Binding {
    Tensor tensor{};
    /// An initializer, until it is first read.
    const TensorProto* dense = nullptr;
    const SparseTensorProto* sparse = nullptr;
    /// Set for an output that its mapping did not give.
    const NodeProto* withheld_by = nullptr;
  };

  Scope(Scope& caller, const Call& call);
  void add(const NodeProto& node);
  void inline_function(const FunctionProto& function, Operator& op);

  Import& import_;
  Builder& builder_;
  Scope* outer_ = nullptr;
  const Call* call_ = nullptr;
  int depth_ = 0;
  std::unordered_map<std::string_view, Binding> names_;
};

}  // namespace neurun::core::onnx
