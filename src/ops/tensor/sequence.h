// Lists of tensors that have one element type and any shapes. A list is held in a row of uint8, so
// control flow carries it like any other tensor. A position is one integer, and counts from the end
// if it is negative. Items have no quantization, and are not strings.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "ops/context.h"

namespace neurun::core::ops {

/// (items...) -> list.
struct SequenceOf {
  static constexpr std::string_view kName = "SequenceOf";
  static void infer(InferContext& context);
  static void eval(const EvalContext& context);
};

/// (input, sizes) -> the list of its parts along the axis. One size without an axis is that of each
/// part, but perhaps the last. With the sizes omitted, each part has one index.
struct SequenceSplit {
  static constexpr std::string_view kName = "SequenceSplit";
  std::int32_t axis = 0;
  /// Only without sizes.
  bool drops_axis = false;

  void fields(auto&& f) const {
    f("axis", axis);
    f("drops_axis", drops_axis);
  }
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

/// (list, position, item) -> list. Without a position, the item goes last.
struct SequenceInsert {
  static constexpr std::string_view kName = "SequenceInsert";
  static void infer(InferContext& context);
  static void eval(const EvalContext& context);
};

/// (list, position) -> list.
struct SequenceErase {
  static constexpr std::string_view kName = "SequenceErase";
  static void infer(InferContext& context);
  static void eval(const EvalContext& context);
};

/// (list, position) -> the item, whose type the output must declare.
struct SequenceAt {
  static constexpr std::string_view kName = "SequenceAt";
  /// Saves ending the plan here. An item of another shape is an error.
  std::optional<Shape> shape{};

  void fields(auto&& f) const { f("shape", shape); }
  void infer(InferContext& context) const;
  static void eval(const EvalContext& context);
};

/// (list) -> an int64 scalar.
struct SequenceLength {
  static constexpr std::string_view kName = "SequenceLength";
  static void infer(InferContext& context);
  static void eval(const EvalContext& context);
};

/// (list) -> its items, joined along one of their axes or along a new one. The output must declare
/// their type.
struct SequenceJoin {
  static constexpr std::string_view kName = "SequenceJoin";
  std::int32_t axis = 0;
  bool adds_axis = false;

  void fields(auto&& f) const {
    f("axis", axis);
    f("adds_axis", adds_axis);
  }
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

}  // namespace neurun::core::ops
