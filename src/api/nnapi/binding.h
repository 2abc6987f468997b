#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "api/nnapi/memory.h"
#include "import/nnapi/operand.h"
#include "tensor/view.h"

namespace neurun::nnapi {

/// What the caller gave for one input or output of an execution.
class Binding {
 public:
  /// One that the caller has not set.
  Binding() = default;
  /// `given` may be null. The operand is omitted until it is placed.
  Binding(const OperandType& declared, const ANeuralNetworksOperandType* given,
          Direction direction);

  /// Each throws if the place does not fit the operand. Only `padded` allows one that is longer.
  void place_in(std::span<std::byte> bytes, bool padded);
  void place_in(std::shared_ptr<Memory> memory, const Role& role, std::size_t offset,
                std::size_t length, bool padded);

  [[nodiscard]] bool is_set() const { return is_set_; }
  [[nodiscard]] const OperandType& type() const { return type_; }
  [[nodiscard]] bool is_omitted() const { return bytes_.data() == nullptr && !memory_; }
  /// Where an input is read or an output can be written. Empty if there is no such place.
  [[nodiscard]] std::span<std::byte> bytes() const;

  /// Copies an output's result to its place, unless it is there already or does not fit.
  void deliver(core::TensorView result);
  /// After a computation that failed.
  void invalidate() const;

  [[nodiscard]] const Dimensions& result_dimensions() const { return result_dimensions_; }
  [[nodiscard]] bool was_sufficient() const { return was_sufficient_; }

 private:
  [[nodiscard]] bool is_in_operand_memory() const { return memory_ && memory_->holds_operand(); }
  void require_input_shape() const;

  OperandType type_;
  Direction direction_ = Direction::kInput;
  bool is_set_ = false;
  std::span<std::byte> bytes_;
  std::shared_ptr<Memory> memory_;
  Dimensions result_dimensions_;
  bool was_sufficient_ = true;
};

}  // namespace neurun::nnapi
