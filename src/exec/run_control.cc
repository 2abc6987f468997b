#include "exec/run_control.h"

#include "base/error.h"
#include "base/float_mode.h"

namespace neurun::core {
namespace {

void fail_as_interrupted() { fail(ErrorCode::kCancelled, "the run was interrupted"); }

}  // namespace

void RunControl::enforce() const {
  if (cancelled != nullptr && cancelled->load(std::memory_order_relaxed)) {
    fail(ErrorCode::kCancelled, "the run was cancelled");
  }
  if (interrupter != nullptr) {
    const CallersFloatMode for_interrupter;
    if (interrupter->interrupts()) fail_as_interrupted();
  }
  if (deadline && Clock::now() > *deadline) {
    fail(ErrorCode::kDeadlineExceeded, "the run passed its deadline");
  }
}

void RunControl::check_at_end() const {
  if (interrupter != nullptr && interrupter->interrupts_at_end()) fail_as_interrupted();
}

}  // namespace neurun::core
