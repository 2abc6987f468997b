#include "exec/run_control.h"

#include "base/error.h"

namespace neurun::core {

void RunControl::enforce() const {
  if (cancelled != nullptr && cancelled->load(std::memory_order_relaxed)) {
    fail(ErrorCode::kCancelled, "the run was cancelled");
  }
  if (deadline && Clock::now() > *deadline) {
    fail(ErrorCode::kDeadlineExceeded, "the run passed its deadline");
  }
}

}  // namespace neurun::core
