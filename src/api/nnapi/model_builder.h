#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "import/nnapi/operand.h"

namespace neurun::nnapi {

class Memory;

/// Takes a model call by call. A refused call changes nothing, but a refused finish() is final.
class ModelBuilder {
 public:
  void add_operand(const ANeuralNetworksOperandType& type);
  /// Without data, the operand is omitted.
  void set_value(std::int32_t index, std::span<const std::byte> bytes);
  void set_value(std::int32_t index, const Memory& memory, std::size_t offset, std::size_t length);
  void set_value(std::int32_t index, const ModelBuilder& model);
  void set_per_channel(std::int32_t index, const ANeuralNetworksSymmPerChannelQuantParams& params);
  void add_operation(std::int32_t code, std::span<const std::uint32_t> inputs,
                     std::span<const std::uint32_t> outputs);
  void identify(std::span<const std::uint32_t> inputs, std::span<const std::uint32_t> outputs);
  void relax(bool allow);
  void finish();

  void require_open() const;
  /// Refuses unless finish() has succeeded.
  [[nodiscard]] std::shared_ptr<const Definition> finished() const;

 private:
  enum class State : std::uint8_t { kOpen, kFinished, kInvalid };

  Operand& open_operand(std::int32_t index);
  void check_indexes(std::span<const std::uint32_t> indexes) const;
  void check_operation(const Operation& operation) const;

  std::shared_ptr<Definition> model_ = std::make_shared<Definition>();
  State state_ = State::kOpen;
};

}  // namespace neurun::nnapi
