#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "base/mutex.h"
#include "import/nnapi/operand.h"

namespace neurun::nnapi {

class Compilation;

enum class Direction : std::uint8_t { kInput, kOutput };

/// An input or an output of a compilation.
struct Role {
  /// Weak, so that a memory keeps no weights alive, yet no new compilation can pass for this one.
  std::weak_ptr<const Compilation> compilation;
  Direction direction;
  std::uint32_t index;

  bool operator==(const Role& other) const;
};

/// Collects the uses of a memory that is yet to be allocated.
class MemoryDescriptor {
 public:
  void add_role(const std::shared_ptr<const Compilation>& compilation, Direction direction,
                std::uint32_t index, float frequency);
  void set_dimensions(std::span<const std::uint32_t> dimensions);
  void finish();

 private:
  friend class Memory;

  /// `type` with what is known of the dimensions so far and with `more`.
  [[nodiscard]] OperandType narrowed(OperandType type, const Dimensions& more) const;

  std::vector<Role> roles_;
  /// Has only dimensions until the first role comes.
  OperandType type_;
  bool finished_ = false;
};

/// Bytes of a mapped file, or one operand that was allocated from a descriptor.
class Memory {
 public:
  Memory(std::size_t size, int protection, int descriptor, std::size_t offset);
  explicit Memory(const MemoryDescriptor& descriptor);

  [[nodiscard]] bool holds_operand() const { return !mapping_; }

  /// Of a mapped file. Both throw for a range outside it and for access that it does not allow.
  [[nodiscard]] std::span<std::byte> region(std::size_t offset, std::size_t length,
                                            Direction direction) const;
  [[nodiscard]] core::SharedBytes constant(std::size_t offset, std::size_t length) const;

  /// The rest is for an operand. Throws unless it may play the role with these dimensions.
  void check_use(const Role& role, const Dimensions& dimensions) const;
  /// Throws unless the operand has been written, with these dimensions.
  [[nodiscard]] std::span<std::byte> read(const Dimensions& dimensions);
  /// Where a result can be computed in place; empty while the size is unknown.
  [[nodiscard]] std::span<std::byte> destination();
  /// Takes a result, which may lie in destination() already.
  void write(const Dimensions& dimensions, std::span<const std::byte> bytes);
  void invalidate();

  /// An operand is invalid after a failed copy to it.
  void copy_from(Memory& source);

 private:
  class Mapping;

  std::shared_ptr<const Mapping> mapping_;

  std::vector<Role> roles_;
  OperandType type_;
  core::Mutex mutex_;
  std::vector<std::byte> bytes_;
  /// Nothing unless the last write succeeded.
  std::optional<Dimensions> written_;
};

}  // namespace neurun::nnapi
