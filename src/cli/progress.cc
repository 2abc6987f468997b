#include "cli/progress.h"

#include <unistd.h>

#include <algorithm>

#include "cli/text.h"

namespace neurun::cli {

Progress::Progress(const char* activity)
    : activity_(activity), has_terminal_(isatty(STDERR_FILENO) != 0) {}

void Progress::show(double share, std::size_t count, std::string_view noun) {
  constexpr std::size_t kWidth = 24;
  if (!has_terminal_ || std::chrono::steady_clock::now() < next_) return;
  next_ = std::chrono::steady_clock::now() + std::chrono::milliseconds(200);
  share = std::min(share, 1.0);
  const std::string bar(static_cast<std::size_t>(share * kWidth), '#');
  fmt::print(stderr, "{}[{:<{}}] {}: {:3.0f}%, {}", kClearLine, bar, kWidth, activity_, 100 * share,
             counted(count, noun));
}

void Progress::clear() {
  if (has_terminal_) fmt::print(stderr, "{}", kClearLine);
  next_ = {};
}

}  // namespace neurun::cli
