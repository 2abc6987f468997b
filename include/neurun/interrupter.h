#pragma once

namespace neurun {

/// Can end a run for a reason that has to be looked for, such as a signal. An answer of true fails
/// the run with kCancelled.
class Interrupter {
 public:
  virtual ~Interrupter() = default;

  /// Asked between steps, on any of the run's threads, so it has to be quick. A stretch of
  /// steps that has taken only milliseconds before counts as one.
  virtual bool interrupts() = 0;
  /// Asked on the caller's thread after the last step, before the changes of state become final.
  virtual bool interrupts_at_end() = 0;
};

}  // namespace neurun
