// Many CPUs take a hundred times as long over a subnormal float, so kernels take those for zero.
#pragma once

#include <cstdint>

namespace neurun::core {

/// How a thread computes with floats.
struct FloatMode {
  /// MXCSR without its flags, or FPCR.
  std::uint32_t control;
  /// Which of those bits a run has set.
  std::uint32_t added;

  static FloatMode current();
  /// Makes it this thread's.
  void adopt() const;

  /// With subnormal operands and results as zeros.
  [[nodiscard]] FloatMode flushing() const;
  /// As it was before the run.
  [[nodiscard]] FloatMode callers() const { return {control & ~added, 0}; }
};

/// Gives the thread another mode for a scope.
template <FloatMode (FloatMode::*kChange)() const>
class FloatModeScope {
 public:
  FloatModeScope() { (before_.*kChange)().adopt(); }
  FloatModeScope(const FloatModeScope&) = delete;
  FloatModeScope& operator=(const FloatModeScope&) = delete;
  ~FloatModeScope() { before_.adopt(); }

 private:
  FloatMode before_ = FloatMode::current();
};

using FlushedSubnormals = FloatModeScope<&FloatMode::flushing>;
/// For the user's code, for a driver's, and for what must come out the same as outside a run.
using CallersFloatMode = FloatModeScope<&FloatMode::callers>;

}  // namespace neurun::core
