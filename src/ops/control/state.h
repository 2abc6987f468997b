// Operations on Resources. Input 0 is always a handle: one int32, the key of a variable or table.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "ops/context.h"

namespace neurun::core::ops {

/// (handle, like). Without `shape`, the plan ends here until the variable's own shape is known.
/// With it, a variable of any other shape is an error. The shape of the optional `like` replaces
/// `shape`.
struct ReadVariable {
  static constexpr std::string_view kName = "ReadVariable";
  static constexpr bool kStateful = true;
  std::optional<Shape> shape{};
  /// Before its first assignment the variable holds zero bytes, or if it is int8 its zero point.
  /// This needs `shape`. Otherwise reading it then is an error.
  bool starts_at_zero = false;
  /// If it holds one of the file's variable tensors, that one's index in the graph.
  std::optional<std::uint32_t> tensor{};

  void fields(auto&& f) const {
    f("shape", shape);
    f("starts_at_zero", starts_at_zero);
    f("tensor", tensor);
  }
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

/// (handle, value), with no outputs.
struct AssignVariable {
  static constexpr std::string_view kName = "AssignVariable";
  static constexpr bool kStateful = true;
  /// If the value is the next state of a variable tensor that is an input too, that one's index.
  std::optional<std::uint32_t> input{};

  void fields(auto&& f) const { f("input", input); }
  static void infer(InferContext& context);
  static void eval(const EvalContext& context);
};

/// (handle, keys, values), with no outputs. Only the first import into a table has any effect.
struct TableImport {
  static constexpr std::string_view kName = "TableImport";
  static constexpr bool kStateful = true;
  static void infer(InferContext& context);
  static void eval(const EvalContext& context);
};

/// (handle, keys, default): each key's value, or the first element of `default`.
struct TableFind {
  static constexpr std::string_view kName = "TableFind";
  static constexpr bool kStateful = true;
  static void infer(InferContext& context);
  static void eval(const EvalContext& context);
};

/// (handle) -> int64 [1].
struct TableSize {
  static constexpr std::string_view kName = "TableSize";
  static constexpr bool kStateful = true;
  static void infer(InferContext& context);
  static void eval(const EvalContext& context);
};

}  // namespace neurun::core::ops
