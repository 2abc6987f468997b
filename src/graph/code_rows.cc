#include "graph/code_rows.h"

#include <algorithm>

#include "base/error.h"
#include "base/lazy_storage.h"
#include "base/rounding.h"

namespace neurun::core {
namespace {

/// Where a matrix's codes lie, counted in codes, and how they are wanted.
struct CodeLayout {
  std::size_t bits;
  std::size_t rows;
  std::size_t depth;
  std::size_t row_step;
  std::size_t depth_step;

  [[nodiscard]] std::size_t row_bytes() const { return ceil_div<std::size_t>(depth * bits, 8); }
};

void move_each_code(const CodeLayout& layout, const std::byte* from, std::span<std::byte> to) {
  const auto mask = static_cast<std::byte>((1U << layout.bits) - 1);
  const std::size_t row_bytes = layout.row_bytes();
  std::ranges::fill(to, std::byte{0});
  for (std::size_t row = 0; row < layout.rows; ++row) {
    for (std::size_t i = 0; i < layout.depth; ++i) {
      const std::size_t bit = (row * layout.row_step + i * layout.depth_step) * layout.bits;
      to[row * row_bytes + i * layout.bits / 8] |= (from[bit / 8] >> bit % 8 & mask)
                                                   << i * layout.bits % 8;
    }
  }
}

/// For extents that fill whole bytes. A square of codes that is one byte wide is turned at once.
template <std::size_t kBits>
void transpose_codes(const CodeLayout& layout, const std::byte* from, std::span<std::byte> to) {
  constexpr std::size_t kSide = 8 / kBits;
  constexpr auto kMask = static_cast<std::byte>((1U << kBits) - 1);
  constexpr std::size_t kBand = 16;  // Squares that stay in the cache while their rows are read.
  const std::size_t across = layout.rows / kSide;
  const std::size_t down = layout.depth / kSide;
  for (std::size_t band = 0; band < down; band += kBand) {
    const std::size_t end = std::min(band + kBand, down);
    for (std::size_t row = 0; row < layout.rows; ++row) {
      const std::byte* column = from + row / kSide;
      for (std::size_t y = band; y < end; ++y) {
        std::byte codes{0};
        for (std::size_t i = 0; i < kSide; ++i) {
          codes |= (column[(y * kSide + i) * across] >> row % kSide * kBits & kMask) << i * kBits;
        }
        to[row * down + y] = codes;
      }
    }
  }
}

/// Bytes made of `size` from each block.
SharedBytes from_ggml_blocks(const SharedBytes& stored, int bits, const Shape& shape,
                             std::string_view part, std::size_t size,
                             void (*take)(const std::byte* block, std::byte* to)) {
  const auto block_size = static_cast<std::size_t>(2 + kGgmlBlock * bits / 8);
  const auto make = [=](std::size_t offset, std::span<std::byte> into) {
    const std::size_t count = into.size() / size;
    ByteReader reader(stored.slice(offset / size * block_size, count * block_size));
    const std::byte* blocks = reader.all();
    for (std::size_t i = 0; i < count; ++i) take(blocks + i * block_size, &into[i * size]);
  };
  const auto blocks = static_cast<std::size_t>(shape.elements() / kGgmlBlock);
  return derive_bytes({fmt::format("ggml {} {}", part, bits), {stored}, blocks * size, size}, make);
}

/// A byte holds the codes i and i + 16.
void take_ggml_nibbles(const std::byte* block, std::byte* to) {
  constexpr std::byte kLow{0x0f};
  for (std::size_t i = 0; i < 8; ++i) {
    const std::byte even = block[2 + 2 * i];
    const std::byte odd = block[3 + 2 * i];
    to[i] = (even & kLow) | odd << 4U;
    to[8 + i] = even >> 4U | (odd & ~kLow);
  }
}

}  // namespace

SharedBytes code_rows(const SharedBytes& stored, int bits, const Shape& shape, bool is_transposed) {
  const auto width = static_cast<std::size_t>(bits);
  const auto height = static_cast<std::size_t>(shape[0]);
  const auto length = static_cast<std::size_t>(shape[1]);
  const bool fills_bytes = length * width % 8 == 0;
  if (!is_transposed && fills_bytes) return stored.slice(0, height * length * width / 8);

  const CodeLayout layout = is_transposed ? CodeLayout{width, length, height, 1, length}
                                          : CodeLayout{width, height, length, length, 1};
  auto* move = move_each_code;
  if (fills_bytes && height * width % 8 == 0) {
    move = bits == 2 ? transpose_codes<2> : transpose_codes<4>;
    if (bits == 8) move = transpose_codes<8>;
  }
  return derive_bytes({fmt::format("code rows {} {} {}", bits, shape, is_transposed),
                       {stored},
                       layout.rows * layout.row_bytes()},
                      [=](std::size_t /*offset*/, std::span<std::byte> into) {
                        move(layout, ByteReader(stored).all(), into);
                      });
}

std::pair<SharedBytes, SharedBytes> split_ggml_blocks(const SharedBytes& stored, int bits,
                                                      const Shape& shape) {
  const auto take_scale = [](const std::byte* block, std::byte* to) { std::copy_n(block, 2, to); };
  const auto take_bytes = [](const std::byte* block, std::byte* to) {
    std::copy_n(block + 2, kGgmlBlock, to);
  };
  return {from_ggml_blocks(stored, bits, shape, "codes", kGgmlBlock * bits / 8,
                           bits == 4 ? take_ggml_nibbles : +take_bytes),
          from_ggml_blocks(stored, bits, shape, "scales", 2, take_scale)};
}

}  // namespace neurun::core
