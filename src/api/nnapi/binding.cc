#include "api/nnapi/binding.h"

#include <cstring>

namespace neurun::nnapi {

Binding::Binding(const OperandType& declared, const ANeuralNetworksOperandType* given,
                 Direction direction)
    : type_(declared), direction_(direction), is_set_(true) {
  if (given == nullptr) return;
  const OperandType update(*given);
  require(update.code == declared.code, "{} is given for {}", update, declared);
  require(
      declared.rank() == 0 || (update.rank() == declared.rank() &&
                               merge(update.dimensions, declared.dimensions) == update.dimensions),
      "{} contradicts the model's {}", update, declared);
  type_.dimensions = update.dimensions;
}

void Binding::require_input_shape() const {
  require(direction_ == Direction::kOutput || type_.is_fully_specified(),
          "an input cannot be {}, which is not fully specified", type_);
}

void Binding::place_in(std::span<std::byte> bytes, bool padded) {
  if (bytes.data() == nullptr) return;
  require_input_shape();
  require(!bytes.empty() && bytes.size() <= UINT32_MAX, "the length is {}", bytes.size());
  const std::size_t needed = type_.is_fully_specified() ? type_.bytes() : bytes.size();
  require(bytes.size() == needed || (padded && bytes.size() > needed), "{} takes {} bytes, not {}",
          type_, needed, bytes.size());
  bytes_ = bytes.first(needed);
}

void Binding::place_in(std::shared_ptr<Memory> memory, const Role& role, std::size_t offset,
                       std::size_t length, bool padded) {
  if (memory->holds_operand() && offset == 0 && length == 0) {
    require_input_shape();
    memory->check_use(role, type_.dimensions);
  } else {
    place_in(memory->region(offset, length, direction_), padded);
  }
  memory_ = std::move(memory);
}

std::span<std::byte> Binding::bytes() const {
  if (!is_in_operand_memory()) return bytes_;
  return direction_ == Direction::kInput ? memory_->read(type_.dimensions) : memory_->destination();
}

void Binding::deliver(core::TensorView result) {
  require(type_.shape().admits(result.shape()), "the result has the shape {} but was bound as {}",
          result.shape(), type_);
  result_dimensions_ = dimensions_of(result.shape());
  const std::span<const std::byte> bytes = result.bytes();
  was_sufficient_ = bytes_.data() == nullptr || bytes.size() <= bytes_.size();
  if (is_in_operand_memory()) {
    memory_->write(result_dimensions_, bytes);
  } else if (!is_omitted() && was_sufficient_ && !bytes.empty() && bytes.data() != bytes_.data()) {
    std::memmove(bytes_.data(), bytes.data(), bytes.size());
  }
}

void Binding::invalidate() const {
  if (is_in_operand_memory()) memory_->invalidate();
}

}  // namespace neurun::nnapi
