#pragma once

#include <chrono>
#include <string_view>

namespace neurun::cli {

/// A bar on a terminal, which is gone afterwards.
class Progress {
 public:
  explicit Progress(const char* activity);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { clear(); }

  /// `count` things of that name are done. It is drawn a few times a second, and after clear().
  void show(double share, std::size_t count, std::string_view noun);
  /// Makes way for other text.
  void clear();

 private:
  const char* activity_;
  bool has_terminal_;
  std::chrono::steady_clock::time_point next_;
};

}  // namespace neurun::cli
