// A notation for the operands that an operation takes, and the check against it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "import/nnapi/operand.h"

namespace neurun::nnapi {

/// A set of operand codes: one bit for each.
struct Types {
  std::uint32_t bits = 0;

  static constexpr Types of(std::int32_t code) {
    return {code <= ANEURALNETWORKS_MODEL ? 1U << static_cast<unsigned>(code) : 0};
  }
  [[nodiscard]] constexpr bool has(std::int32_t code) const { return (bits & of(code).bits) != 0; }
  friend constexpr Types operator|(Types a, Types b) { return {a.bits | b.bits}; }
};

/// One place in a list of operands, or a run of like places.
struct Slot {
  enum class Kind : std::uint8_t {
    kListed,    ///< Any of `types`.
    kMain,      ///< One of the signature's types, the same in all such slots.
    kMainReal,  ///< FLOAT16 if the main type is TENSOR_FLOAT16, else FLOAT32.
    kMayEnd,    ///< No operand: the list may stop here.
  };
  /// As a count: one or more, as many as the other slots leave.
  static constexpr int kMany = -1;

  constexpr Slot(Types listed) : types(listed) {}  // NOLINT(google-explicit-constructor)
  constexpr explicit Slot(Kind of_kind) : kind(of_kind) {}

  /// The bounds apply if the rank is known.
  [[nodiscard]] constexpr Slot ranks(std::size_t least, std::size_t most) const {
    Slot slot = *this;
    slot.min_rank = least;
    slot.max_rank = most;
    return slot;
  }
  [[nodiscard]] constexpr Slot rank(std::size_t exactly) const { return ranks(exactly, exactly); }
  [[nodiscard]] constexpr Slot up_to(std::size_t most) const { return ranks(1, most); }
  friend constexpr Slot operator*(Slot slot, int times) {
    slot.count = times;
    return slot;
  }

  Kind kind = Kind::kListed;
  Types types{};
  int count = 1;
  std::size_t min_rank = 1;
  std::size_t max_rank = core::Shape::kMaxRank;
};

inline constexpr Types kF32 = Types::of(ANEURALNETWORKS_TENSOR_FLOAT32);
inline constexpr Types kF16 = Types::of(ANEURALNETWORKS_TENSOR_FLOAT16);
inline constexpr Types kI32 = Types::of(ANEURALNETWORKS_TENSOR_INT32);
inline constexpr Types kBool8 = Types::of(ANEURALNETWORKS_TENSOR_BOOL8);
inline constexpr Types kQ8Unsigned = Types::of(ANEURALNETWORKS_TENSOR_QUANT8_ASYMM);
inline constexpr Types kQ8Signed = Types::of(ANEURALNETWORKS_TENSOR_QUANT8_ASYMM_SIGNED);
inline constexpr Types kQ8Symmetric = Types::of(ANEURALNETWORKS_TENSOR_QUANT8_SYMM);
inline constexpr Types kQ8PerChannel = Types::of(ANEURALNETWORKS_TENSOR_QUANT8_SYMM_PER_CHANNEL);
inline constexpr Types kQ16Unsigned = Types::of(ANEURALNETWORKS_TENSOR_QUANT16_ASYMM);
inline constexpr Types kQ16Symmetric = Types::of(ANEURALNETWORKS_TENSOR_QUANT16_SYMM);
inline constexpr Types kFloats = kF32 | kF16;
inline constexpr Types kQ8 = kQ8Unsigned | kQ8Signed;
inline constexpr Types kAnyTensor =
    kFloats | kI32 | kBool8 | kQ8 | kQ8Symmetric | kQ8PerChannel | kQ16Unsigned | kQ16Symmetric;

inline constexpr Types kInt = Types::of(ANEURALNETWORKS_INT32);
inline constexpr Types kFlag = Types::of(ANEURALNETWORKS_BOOL);
inline constexpr Types kFloat = Types::of(ANEURALNETWORKS_FLOAT32);
inline constexpr Types kHalf = Types::of(ANEURALNETWORKS_FLOAT16);
inline constexpr Types kModel = Types::of(ANEURALNETWORKS_MODEL);
inline constexpr Types kAnyValue =
    kAnyTensor | kInt | kFlag | kFloat | kHalf | Types::of(ANEURALNETWORKS_UINT32);

inline constexpr Slot kT{Slot::Kind::kMain};
inline constexpr Slot kReal{Slot::Kind::kMainReal};
inline constexpr Slot kMayEnd{Slot::Kind::kMayEnd};

/// For instance {kFloats | kQ8, {kT.up_to(4), kReal, kMayEnd, kInt}, {kT}} is SOFTMAX's.
struct Signature {
  Types main_types;
  std::vector<Slot> inputs;
  std::vector<Slot> outputs;

  /// How the operation differs from this signature, or nothing if it fits.
  [[nodiscard]] std::optional<std::string> mismatch(const OperationView& operation) const;
};

/// One slot for each of `count` operands, or nothing if the list cannot have that many.
std::optional<std::vector<Slot>> expand(const std::vector<Slot>& slots, std::size_t count);

/// The codes that a slot takes once the main type is narrowed to `main`.
Types types_of(const Slot& slot, Types main);

}  // namespace neurun::nnapi
