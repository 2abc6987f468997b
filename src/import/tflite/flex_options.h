#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

namespace neurun::core::tflite {

/// A custom operator's options, where those are a FlexBuffers map. No bytes make an empty map.
class FlexOptions {
 public:
  /// Throws unless the bytes pass the FlexBuffers verifier and hold a map.
  explicit FlexOptions(std::span<const std::byte> bytes);

  [[nodiscard]] bool has(const std::string& key) const;
  /// Numbers and bools convert to each other. Both throw for an entry of another type.
  [[nodiscard]] double real(const std::string& key, double fallback = 0) const;
  [[nodiscard]] std::int32_t integer(const std::string& key, std::int32_t fallback = 0) const;
  [[nodiscard]] bool flag(const std::string& key) const { return real(key) != 0; }

  /// Counts a key as read, because it cannot change a result.
  void pass_over(const std::string& key) const { read_.insert(key); }
  /// The first key that nothing has asked for, other than TensorFlow's own notes on an operation.
  [[nodiscard]] std::optional<std::string> unread_key() const;

 private:
  std::vector<std::uint8_t> bytes_;  // A copy, since FlexBuffers needs them aligned.
  mutable std::set<std::string> read_;
};

}  // namespace neurun::core::tflite
