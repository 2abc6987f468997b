#pragma once

#include <array>
#include <compare>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace neurun::core {

/// A 128-bit hash. It stands up to accidents, and not to attacks.
struct Digest {
  std::uint64_t low = 0;
  std::uint64_t high = 0;

  auto operator<=>(const Digest&) const = default;
};

Digest digest_of(std::span<const std::byte> bytes);
inline Digest digest_of(std::string_view text) { return digest_of(std::as_bytes(std::span(text))); }

/// The digest of the bytes of some numbers and digests, one after another.
template <class... Parts>
  requires((std::integral<Parts> || std::same_as<Parts, Digest>) && ...)
Digest combine(const Parts&... parts) {
  const auto widen = []<class T>(const T& part) {
    if constexpr (std::same_as<T, Digest>) {
      return part;
    } else {
      return Digest{static_cast<std::uint64_t>(part)};
    }
  };
  const std::array all{widen(parts)...};
  return digest_of(std::as_bytes(std::span(all)));
}

/// 32 hexadecimal digits.
std::string to_string(const Digest& digest);

}  // namespace neurun::core
