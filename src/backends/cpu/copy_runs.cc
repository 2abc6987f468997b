#include "backends/cpu/copy_runs.h"

#include <array>
#include <cstdint>
#include <cstring>

namespace neurun::core::cpu {
namespace {

/// For runs of at least kPiece bytes. The last piece may overlap the one before.
template <std::ptrdiff_t kPiece>
void copy_in_pieces(Strided<const std::byte> from, Strided<std::byte> to, std::ptrdiff_t count,
                    std::ptrdiff_t size) {
  const std::ptrdiff_t last = size - kPiece;
  if (last == 0) {
#pragma GCC unroll 4
    for (std::ptrdiff_t i = 0; i < count; ++i)
      std::memcpy(to.data + i * to.stride, from.data + i * from.stride, kPiece);
    return;
  }
  for (std::ptrdiff_t i = 0; i < count; ++i) {
    const std::byte* source = from.data + i * from.stride;
    std::byte* target = to.data + i * to.stride;
    if constexpr (kPiece == 32) {
      for (std::ptrdiff_t at = 0; at < last; at += kPiece) {
        std::memcpy(target + at, source + at, kPiece);
        asm("");  // Keeps the compiler from making a call of the loop.
      }
    } else {
      std::memcpy(target, source, kPiece);
    }
    std::memcpy(target + last, source + last, kPiece);
  }
}

/// Fills `bytes`, at least 16, with an element whose size divides 8.
void repeat_element(const std::byte* element, std::ptrdiff_t size, std::byte* to,
                    std::ptrdiff_t bytes) {
  std::uint64_t word = 0;
  for (std::ptrdiff_t i = size; i-- > 0;) word = word << 8U | static_cast<std::uint8_t>(element[i]);
  for (std::ptrdiff_t filled = size; filled < 8; filled *= 2) word |= word << 8 * filled;
  if (word == (word & 0xFFU) * 0x0101010101010101U && bytes > 256) {
    std::memset(to, static_cast<int>(word & 0xFFU), bytes);
    return;
  }
  const std::array piece{word, word};
  const std::ptrdiff_t last = bytes - std::ptrdiff_t{sizeof piece};
#pragma GCC unroll 4
  for (std::ptrdiff_t at = 0; at < last; at += sizeof piece)
    std::memcpy(to + at, piece.data(), sizeof piece);
  std::memcpy(to + last, piece.data(), sizeof piece);
}

}  // namespace

void copy_runs(Strided<const std::byte> from, Strided<std::byte> to, std::ptrdiff_t count,
               std::ptrdiff_t size) {
  if (from.stride == size && to.stride == size) {
    size *= count;
    count = 1;
  }
  if (from.stride == 0 && to.stride == size && size * count >= 16 && 8 % size == 0) {
    repeat_element(from.data, size, to.data, size * count);
  } else if (size > 256) {
    for (std::ptrdiff_t i = 0; i < count; ++i) {
      std::memcpy(to.data + i * to.stride, from.data + i * from.stride, size);
    }
  } else if (size >= 32) {
    copy_in_pieces<32>(from, to, count, size);
  } else if (size >= 16) {
    copy_in_pieces<16>(from, to, count, size);
  } else if (size >= 8) {
    copy_in_pieces<8>(from, to, count, size);
  } else if (size >= 4) {
    copy_in_pieces<4>(from, to, count, size);
  } else if (size >= 2) {
    copy_in_pieces<2>(from, to, count, size);
  } else if (size == 1) {
    copy_in_pieces<1>(from, to, count, size);
  }
}

}  // namespace neurun::core::cpu
