#pragma once

#include <span>
#include <vector>

#include "backends/cpu/elementwise/steps.h"

namespace neurun::core::cpu {

/// Elementwise steps, each on the result of the one before, over a tensor seen as rows and columns.
/// The result so far lives in the output. Results of one other element size, such as the floats
/// between a Dequantize and a Quantize, live in a small buffer.
class ElementwiseChain {
 public:
  /// Part of the output. `data` is the address of column 0 in row rows.begin.
  struct Block {
    std::byte* data;
    Index stride;
    Range rows;
    Range columns;
  };

  ElementwiseChain() = default;
  /// The axes from `column_axis` on are the columns: along them each operand is whole or repeats.
  /// `held` is a value that the output holds at the start, or kOmitted.
  ElementwiseChain(const Lowering& lowering, std::span<const NodeId> nodes, int column_axis,
                   ValueId held);

  [[nodiscard]] Index steps() const { return std::ssize(steps_); }
  /// Such as "+Add+Tanh".
  [[nodiscard]] std::string name() const;

  void run(std::span<std::byte* const> addresses, const Block& block) const;
  /// Calls visit(address, bytes) for these rows of each operand that is as large as the output.
  void for_each_operand(std::span<std::byte* const> addresses, Range rows,
                        FunctionRef<void(const std::byte*, Index)> visit) const;

 private:
  struct Axis {
    Index extent;
    Index stride;
  };

  /// Where an operand's rows lie.
  struct Source {
    enum class Kind : std::uint8_t { kNone, kHeld, kPort };
    Kind kind = Kind::kNone;
    std::size_t port = 0;
    Index element_size = 0;
    bool repeats = false;
    /// Of the output's rows, innermost first.
    std::vector<Axis> axes{};
  };

  struct PreparedStep;

  struct Step {
    std::shared_ptr<const PreparedStep> prepared;
    /// Of that, or for its operands the other way round.
    simd::ElementwiseLoop loop;
    simd::ElementwiseParams params;
    Source a;
    Source b;
    Index result_size;
  };

  /// Some of a block, and room for as many elements of the other size.
  struct Piece {
    Block block;
    std::byte* buffer;
  };
  struct Place {
    std::byte* data;
    Index stride;
  };

  static Source source_for(const Lowering& lowering, ValueId id, const Shape& output,
                           int column_axis);
  [[nodiscard]] Place place_for(Index size, const Piece& piece, Index row) const;
  simd::Operand locate(const Source& source, std::span<std::byte* const> addresses,
                       const Piece& piece, Index row, Index& run) const;
  void run_step(const Step& step, std::span<std::byte* const> addresses, const Piece& piece) const;

  std::vector<Step> steps_;
  Index element_size_ = 0;
  Index widest_result_ = 0;
  Index lanes_ = 0;
};

}  // namespace neurun::core::cpu
