#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <string_view>

namespace neurun::cli {

/// The names of a model's classes: one a line, in order or each after its index.
class Labels {
 public:
  explicit Labels(std::string_view contents);
  /// By index. There is at least one.
  explicit Labels(std::map<std::size_t, std::string> names);

  /// Whether these can be the names of `count` classes. Only indexed ones may leave gaps.
  [[nodiscard]] bool fit(std::size_t count) const;
  /// One past the last index.
  [[nodiscard]] std::size_t size() const { return names_.rbegin()->first + 1; }
  /// Empty for a class that has none.
  [[nodiscard]] std::string_view name(std::size_t index) const;
  /// Many lists start with such a class, which a model may not have.
  [[nodiscard]] bool starts_with_background() const;
  [[nodiscard]] Labels without_first() const;

 private:
  std::map<std::size_t, std::string> names_;
  bool has_gaps_ = false;
};

}  // namespace neurun::cli
