// Random numbers from the Philox4x32-10 stream that two seeds name, as TensorFlow draws them. These
// operations are pure. Their inputs start with (integer seeds [2], int64 position in the stream,
// which is zero if omitted), and their last output is the position for the next draw.
#pragma once

#include <cstdint>
#include <string_view>

#include "ops/context.h"

namespace neurun::core::ops {

/// () -> int64 [2]: seeds that start with `seed`, and that the compiled model has not given before.
/// This one is not pure, but keeps nothing in an execution, so executions can run side by side.
struct NewSeeds {
  static constexpr std::string_view kName = "NewSeeds";
  static constexpr bool kStateful = true;
  std::uint64_t seed = 0;
  /// The model gave no seed, so its user may.
  bool is_arbitrary = false;

  void fields(auto&& f) const {
    f("seed", seed);
    f("is_arbitrary", is_arbitrary);
  }
  static void infer(InferContext& context);
  void eval(const EvalContext& context) const;
};

/// (seeds, position, shape) -> (float32 values, position).
struct Random {
  static constexpr std::string_view kName = "Random";
  bool normal = false;  ///< The standard normal distribution, or else uniform in [0, 1).

  void fields(auto&& f) const { f("normal", normal); }
  static void infer(InferContext& context);
  void eval(const EvalContext& context) const;
};

/// (seeds, position, logits [B,C], count) -> (int32 or int64 classes [B,count], position). A class
/// whose logit is not finite is never drawn; a row with no other gives C.
struct Multinomial {
  static constexpr std::string_view kName = "Multinomial";
  static void infer(InferContext& context);
  static void eval(const EvalContext& context);
};

enum class RandomAlgorithm : std::uint8_t { kPhilox, kThreefry };
std::string_view to_string(RandomAlgorithm algorithm);

/// (uint64 state) -> (next state, integers of 32 or 64 bits in `shape`). Unlike the others it has
/// the stream in one tensor: a key, a position, and for Philox perhaps the counter's upper half.
struct RandomBits {
  static constexpr std::string_view kName = "RandomBits";
  RandomAlgorithm algorithm = RandomAlgorithm::kPhilox;
  Shape shape{};

  void fields(auto&& f) const {
    f("algorithm", algorithm);
    f("shape", shape);
  }
  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

}  // namespace neurun::core::ops
