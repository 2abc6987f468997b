#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace neurun::core {

/// Results that are slow to make, kept between processes. It only ever saves time: an entry that
/// is damaged or from another version is missing, and a folder that cannot be written is no error.
class DiskCache {
 public:
  /// Without a folder, nothing is kept.
  explicit DiskCache(std::string folder = {}) : folder_(std::move(folder)) {}

  [[nodiscard]] bool is_on() const { return !folder_.empty(); }

  /// `kind` is a word such as "opencl", which starts the file's name. `key` is of any length, and
  /// holds everything that the contents depend on, their format included.
  [[nodiscard]] std::optional<std::string> load(std::string_view kind, std::string_view key) const;
  /// Atomic, so threads and processes may share the folder.
  void store(std::string_view kind, std::string_view key, std::string_view contents) const;

 private:
  [[nodiscard]] std::string path_of(std::string_view kind, std::string_view key) const;

  std::string folder_;
};

}  // namespace neurun::core
