#pragma once

#include <array>
#include <vector>

#include "import/onnx/mappings/mappings.h"
#include "ops/recurrent/cell.h"

namespace neurun::core::onnx {

/// What LSTM, GRU and RNN share: their attributes, and how their tensors lie.
class Recurrence {
 public:
  enum Input : std::uint8_t {
    kX,
    kWeights,
    kRecurrent,
    kBias,
    kLengths,
    kState,
    kCell,
    kPeepholes
  };

  /// `units_axis` is that of the recurrent weights.
  Recurrence(Operator& op, std::int64_t gates, int units_axis = 2);

  [[nodiscard]] std::int64_t directions() const { return direction_ == Direction::kBoth ? 2 : 1; }
  [[nodiscard]] std::int64_t units() const { return units_; }
  [[nodiscard]] float clip() const { return clip_; }
  [[nodiscard]] ops::TimeOrder order(std::int64_t direction) const {
    return {batch_axis_ == 1, direction == 1 || direction_ == Direction::kReverse};
  }
  /// Those of the first direction, and then of the second.
  [[nodiscard]] std::vector<ops::CellFunction> activations(
      const std::vector<ops::CellFunction>& defaults) const;

  [[nodiscard]] Tensor x() const { return x_; }
  // The tensors below are empty where the node omits theirs.
  [[nodiscard]] Tensor lengths() const;
  /// Of a tensor [directions,blocks*units,...], `count` blocks from `first` on.
  [[nodiscard]] Tensor blocks_of(const Tensor& given, int rank, std::int64_t blocks,
                                 std::int64_t direction, std::int64_t first,
                                 std::int64_t count) const;
  [[nodiscard]] Tensor weights(Input input, std::int64_t direction) const;
  /// That of the input's sums, or of the state's.
  [[nodiscard]] Tensor bias(std::int64_t direction, bool is_recurrent) const;
  [[nodiscard]] Tensor state(Input input, std::int64_t direction) const;

  /// For each direction in turn.
  void emit(const Op& cell, const Tensors& inputs, std::size_t states);
  void give_outputs();

  /// Throws if the extent is known to be another.
  static void expect_extent(const Tensor& tensor, int axis, std::int64_t wanted);

 private:
  enum class Direction : std::uint8_t { kForward, kReverse, kBoth };

  Operator& op_;
  Tensor x_;
  std::int64_t gates_;
  Direction direction_;
  int batch_axis_;
  std::int64_t units_ = 0;
  float clip_ = 0;
  /// By output, and then by direction.
  std::array<Tensors, 3> outputs_;
};

}  // namespace neurun::core::onnx
