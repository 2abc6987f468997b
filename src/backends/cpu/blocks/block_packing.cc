#include "backends/cpu/blocks/block_packing.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "base/lazy_storage.h"
#include "tensor/values.h"

namespace neurun::core::cpu {
namespace {

constexpr Index kWordSize = 4;

/// The scales or the zero points of some columns at a time, less a number.
class TermReader {
 public:
  TermReader(const Value* terms, int less)
      : terms_(terms),
        less_(static_cast<float>(less)),
        reader_(terms != nullptr ? *terms->constant : SharedBytes()) {}

  /// Empty if they are omitted.
  std::span<const float> read(Range columns) {
    if (terms_ == nullptr) return {};
    const Index blocks = terms_->type.shape[1];
    const Index size = blocks * element_size(terms_->type);
    floats_.resize(columns.size() * blocks);
    read_block_terms(terms_->type.dtype, reader_.at(columns.begin * size, columns.size() * size),
                     std::ssize(floats_), floats_.data());
    if (less_ != 0) {
      for (float& term : floats_) term -= less_;
    }
    return floats_;
  }

 private:
  const Value* terms_;
  float less_;
  ByteReader reader_;
  std::vector<float> floats_;
};

class BlockPacker {
 public:
  BlockPacker(const Lowering& lowering, const Node& node, const PackedBlocks& matrix)
      : matrix_(matrix),
        kernels_(lowering.kernels.widest()),
        codes_(lowering.graph().value(node.inputs[ops::kCodesInput])),
        code_reader_(*codes_.constant),
        scales_(constant_input(lowering.graph(), node, ops::kBlockScalesInput), 0),
        zero_points_(constant_input(lowering.graph(), node, ops::kBlockZeroPointsInput),
                     matrix.format.middle_code()) {}

  TermSurvey survey() {
    TermSurvey survey;
    for (Index panel = 0; panel < matrix_.panels; ++panel) {
      survey.see(scales_.read(columns_of(panel)));
      const std::span<const float> zeros = zero_points_.read(columns_of(panel));
      survey.see(zeros);
      survey.has_zero_points |= std::ranges::any_of(zeros, [](float zero) { return zero != 0; });
    }
    return survey;
  }

  void pack(std::byte* out) {
    const simd::BlockLayout& layout = matrix_.layout;
    const Index bits = matrix_.format.bits;
    const Index run_bytes = layout.run * bits / 8;
    const Index row_bytes = layout.runs * run_bytes;
    const std::uint32_t signs = UINT32_MAX / ((1U << bits) - 1) << (bits - 1);
    std::vector<std::byte> staged(matrix_.width * row_bytes);
    for (Index panel = 0; panel < matrix_.panels; ++panel) {
      const Range columns = columns_of(panel);
      const std::byte* rows = padded_rows(columns, row_bytes, staged);
      const std::span<const float> scales = scales_.read(columns);
      const std::span<const float> zeros = zero_points_.read(columns);
      for (Index run = 0, block = 0; run < layout.runs; run += layout.runs_per_block, ++block) {
        write_terms(scales, block, out);
        if (layout.has_zero_points) write_terms(zeros, block, out + layout.scales_size);
        out += layout.terms_size;
        const Index bytes = std::min(layout.runs_per_block, layout.runs - run) * run_bytes;
        kernels_.transpose(rows + run * run_bytes, row_bytes, matrix_.width, bytes / kWordSize, out,
                           matrix_.width * kWordSize);
        matrix_.loops.arrange(out, bytes * matrix_.width, matrix_.format.is_signed ? signs : 0);
        out += bytes * matrix_.width;
      }
    }
  }

 private:
  [[nodiscard]] Range columns_of(Index panel) const {
    return {panel * matrix_.width, std::min((panel + 1) * matrix_.width, matrix_.columns)};
  }

  /// The codes of a whole panel, with each block padded to its runs.
  const std::byte* padded_rows(Range columns, Index row_bytes, std::vector<std::byte>& staged) {
    const simd::BlockLayout& layout = matrix_.layout;
    const Index bits = matrix_.format.bits;
    const Index stored = codes_.type.shape[1];
    const std::byte* rows = code_reader_.at(columns.begin * stored, columns.size() * stored);
    const Index padded_block = layout.run * layout.runs_per_block;
    const bool is_unbroken = padded_block == layout.block || layout.block == layout.depth;
    if (is_unbroken && stored == row_bytes && columns.size() == matrix_.width) return rows;
    std::ranges::fill(staged, std::byte{});
    for (Index row = 0; row < columns.size(); ++row) {
      const std::byte* from = rows + row * stored;
      std::byte* to = staged.data() + row * row_bytes;
      if (is_unbroken) {
        std::memcpy(to, from, std::min(stored, row_bytes));
        continue;
      }
      for (Index i = 0; i < layout.depth; ++i) {
        const Index bit = (i / layout.block * padded_block + i % layout.block) * bits;
        const auto mask = static_cast<std::byte>((1U << bits) - 1);
        to[bit / 8] |= ((from[i * bits / 8] >> (i * bits % 8)) & mask) << (bit % 8);
      }
    }
    return staged.data();
  }

  /// One block's, from [column][block]. Columns past the last get zeros.
  void write_terms(std::span<const float> terms, Index block, std::byte* out) const {
    const Index blocks = matrix_.format.blocks();
    const auto write = [&](auto narrow) {
      for (Index column = 0, at = block; column < matrix_.width; ++column, at += blocks) {
        const auto term = narrow(at < std::ssize(terms) ? terms[at] : 0);
        std::memcpy(out + column * Index{sizeof term}, &term, sizeof term);
      }
    };
    switch (matrix_.layout.terms) {
      case simd::TermType::kBFloat16:
        return write([](float term) {
          return static_cast<std::uint16_t>(std::bit_cast<std::uint32_t>(term) >> 16U);
        });
      case simd::TermType::kFloat16:
        return write(float_to_half);
      case simd::TermType::kFloat32:
        return write([](float term) { return term; });
    }
  }

  const PackedBlocks& matrix_;
  const simd::Kernels& kernels_;
  const Value& codes_;
  ByteReader code_reader_;
  TermReader scales_;
  TermReader zero_points_;
};

}  // namespace

void read_block_terms(DType dtype, const std::byte* from, Index count, float* to) {
  const auto* shorts = reinterpret_cast<const std::uint16_t*>(from);
  switch (dtype) {
    case DType::kFloat16:
      return widen_halves({shorts, static_cast<std::size_t>(count)}, to);
    case DType::kBFloat16:
      std::transform(shorts, shorts + count, to,
                     [](std::uint32_t bits) { return std::bit_cast<float>(bits << 16U); });
      return;
    case DType::kInt8:
      std::copy_n(reinterpret_cast<const std::int8_t*>(from), count, to);
      return;
    case DType::kUInt8:
      std::copy_n(reinterpret_cast<const std::uint8_t*>(from), count, to);
      return;
    default:
      std::memcpy(to, from, count * sizeof(float));
  }
}

void TermSurvey::see(std::span<const float> terms) {
  std::uint32_t all = 0;
  std::uint32_t misfits = 0;
  for (const float term : terms) {
    all |= std::bit_cast<std::uint32_t>(term);
    // All halves are multiples of 2^-24. Adding a half rounds a smaller number to one.
    const float size = std::abs(term);
    const float rounded = size < 0x1p-14F ? size + 0.5F - 0.5F : std::min(size, 65504.0F);
    misfits |= std::bit_cast<std::uint32_t>(rounded - size);
  }
  fits_bfloat = fits_bfloat && (all & 0xffffU) == 0;
  fits_half = fits_half && misfits == 0 && (all & 0x1fffU) == 0;
}

TermSurvey survey_terms(const Lowering& lowering, const Node& product, const PackedBlocks& matrix) {
  return BlockPacker(lowering, product, matrix).survey();
}

void pack_blocks(const Lowering& lowering, const Node& product, const PackedBlocks& matrix,
                 std::byte* out) {
  BlockPacker(lowering, product, matrix).pack(out);
}

}  // namespace neurun::core::cpu
