// What an operation's infer() and eval() get to see.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <vector>

#include "tensor/view.h"

namespace neurun::core {

class Resources;
class SharedBytes;

/// Thrown by InferContext when a shape depends on something that only a run can tell. The planner
/// then ends the plan before this node, and asks again once the values exist.
struct NeedsData {};

/// One input of a node, as far as it is known.
struct KnownInput {
  const TensorType* type = nullptr;  ///< Null if the input is omitted.
  const std::byte* data = nullptr;
  bool has_data = false;
  /// Stands for `data`, so that weights are read only if a shape needs them.
  const SharedBytes* constant = nullptr;
};

/// The inputs' shapes are always concrete. The outputs arrive with the element type and
/// quantization that the front end declared: infer() checks those, and sets every shape.
///
/// An undeclared output gets its type from the first check or offer that names it, and otherwise
/// that of input 0. That happens once per model, in infer_types(), where shapes and data are not
/// known. So an operation whose outputs differ from input 0 says so before it looks at either.
class InferContext {
 public:
  static constexpr std::size_t kAny = SIZE_MAX;

  InferContext(std::span<const KnownInput> inputs, std::span<TensorType> outputs,
               const Resources* resources, std::vector<bool>* undeclared = nullptr)
      : inputs_(inputs), outputs_(outputs), resources_(resources), undeclared_(undeclared) {}

  [[nodiscard]] std::size_t input_count() const { return inputs_.size(); }
  /// False for an omitted input, and past the last one.
  [[nodiscard]] bool has(std::size_t input) const {
    return input < inputs_.size() && inputs_[input].type != nullptr;
  }
  /// Throws if the input is omitted.
  [[nodiscard]] const TensorType& type(std::size_t input) const;
  [[nodiscard]] const Shape& shape(std::size_t input) const { return type(input).shape; }
  [[nodiscard]] DType dtype(std::size_t input) const { return type(input).dtype; }

  /// These three throw NeedsData until the values exist. Use them only for what a shape needs.
  [[nodiscard]] TensorView data(std::size_t input) const;
  [[nodiscard]] std::vector<std::int64_t> integers(std::size_t input) const;
  [[nodiscard]] const Resources& resources() const;

  [[nodiscard]] std::size_t output_count() const { return outputs_.size(); }
  [[nodiscard]] const TensorType& output_type(std::size_t output = 0) const;
  /// If the output is still undeclared, gives it the element type of `like`, and its scale if it
  /// has just one.
  void offer_type(std::size_t output, const TensorType& like) const {
    if (undeclared_ != nullptr) [[unlikely]]
      settle(output, like);
  }
  void offer_type(std::size_t output, DType dtype) const {
    if (undeclared_ != nullptr) [[unlikely]]
      settle(output, TensorType{dtype});
  }
  /// Throws for a negative extent and past the limits of Shape.
  void set_shape(std::size_t output, const Shape& shape);

  /// The first `required` inputs must be present; up to `most` may be listed.
  void expect_inputs(std::size_t required, std::size_t most) const;
  void expect_inputs(std::size_t count) const { expect_inputs(count, count); }
  void expect_outputs(std::size_t count) const;
  void expect_rank(std::size_t input, int rank) const;
  void expect_shape(std::size_t input, const Shape& shape) const;
  void expect_dtype(std::size_t input, std::initializer_list<DType> allowed) const;
  /// Offers the first.
  void expect_output_dtype(std::size_t output, std::initializer_list<DType> allowed) const;

 private:
  void settle(std::size_t output, const TensorType& like) const;

  std::span<const KnownInput> inputs_;
  std::span<TensorType> outputs_;
  const Resources* resources_;
  std::vector<bool>* undeclared_;  ///< For each output. Null if all are declared.
};

/// Dense tensors that have passed infer(). Outputs overlap no input.
class EvalContext {
 public:
  /// Types and addresses list the inputs, then the outputs. An omitted input has a null type.
  EvalContext(std::span<const TensorType* const> types, std::span<std::byte* const> addresses,
              std::size_t input_count, Resources* resources)
      : types_(types), addresses_(addresses), input_count_(input_count), resources_(resources) {}

  [[nodiscard]] std::size_t input_count() const { return input_count_; }
  [[nodiscard]] std::size_t output_count() const { return types_.size() - input_count_; }
  [[nodiscard]] bool has(std::size_t input) const {
    return input < input_count_ && types_[input] != nullptr;
  }
  [[nodiscard]] TensorView input(std::size_t index) const {
    return {*types_[index], addresses_[index]};
  }
  [[nodiscard]] MutableView output(std::size_t index = 0) const {
    return {*types_[input_count_ + index], addresses_[input_count_ + index]};
  }
  /// Only for operations that declare kStateful.
  [[nodiscard]] Resources& resources() const { return *resources_; }

 private:
  std::span<const TensorType* const> types_;
  std::span<std::byte* const> addresses_;
  std::size_t input_count_;
  Resources* resources_;
};

}  // namespace neurun::core
