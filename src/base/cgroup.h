// What the control groups of this process allow it, in either version of their files.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace neurun::core {

class Cgroups {
 public:
  /// `root` stands for "/".
  explicit Cgroups(const std::string& root = "");

  /// The cores that the tightest quota pays for, or zero if there is none.
  [[nodiscard]] long cores() const;
  /// The tightest limit on memory, or SIZE_MAX.
  [[nodiscard]] std::size_t memory_limit() const;
  /// What is left of that now, counting cached files as free; or SIZE_MAX.
  [[nodiscard]] std::size_t free_memory() const;

 private:
  /// Each group that holds the process, and each of its ancestors.
  std::vector<std::string> folders_;
};

}  // namespace neurun::core
