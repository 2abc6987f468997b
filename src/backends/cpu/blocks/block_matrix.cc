#include "backends/cpu/blocks/block_matrix.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "base/checked.h"
#include "base/lazy_storage.h"
#include "tensor/values.h"
#include "weights/weight_store.h"

namespace neurun::core::cpu {
namespace {

using simd::TermType;

constexpr Index kWordSize = 4;

DType dtype_of(TermType type) {
  constexpr std::array kTypes{DType::kBFloat16, DType::kFloat16, DType::kFloat32};
  return kTypes.at(static_cast<std::size_t>(type));
}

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

/// What the layout depends on, besides shapes.
struct TermSurvey {
  bool fits_bfloat = true;
  bool fits_half = true;
  bool has_zero_points = false;

  void see(std::span<const float> terms) {
    std::uint32_t all = 0;
    bool fits = true;
    for (const float term : terms) {
      all |= std::bit_cast<std::uint32_t>(term);
      // All halves are multiples of 2^-24. Adding a half rounds a smaller number to one.
      const float size = std::abs(term);
      fits &= (static_cast<int>(size >= 0x1p-14F) | static_cast<int>(size + 0.5F - 0.5F == size)) &
              static_cast<int>(size <= 65504);
    }
    fits_bfloat = fits_bfloat && (all & 0xffffU) == 0;
    fits_half = fits_half && fits && (all & 0x1fffU) == 0;
  }
  [[nodiscard]] TermType narrowest() const {
    if (fits_bfloat) return TermType::kBFloat16;
    return fits_half ? TermType::kFloat16 : TermType::kFloat32;
  }
};

class BlockPacker {
 public:
  BlockPacker(const Lowering& lowering, const Node& node, const BlockMatrix& matrix)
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
      case TermType::kBFloat16:
        return write([](float term) {
          return static_cast<std::uint16_t>(std::bit_cast<std::uint32_t>(term) >> 16U);
        });
      case TermType::kFloat16:
        return write(float_to_half);
      case TermType::kFloat32:
        return write([](float term) { return term; });
    }
  }

  const BlockMatrix& matrix_;
  const simd::Kernels& kernels_;
  const Value& codes_;
  ByteReader code_reader_;
  TermReader scales_;
  TermReader zero_points_;
};

}  // namespace

Refusal unless_constant_blocks(const Graph& graph, const Node& node) {
  for (std::size_t input = ops::kCodesInput; input < node.inputs.size(); ++input) {
    if (node.inputs[input] != kOmitted && constant_input(graph, node, input) == nullptr) {
      return "its weights or its bias are not constant";
    }
  }
  return std::nullopt;
}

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

std::shared_ptr<const BlockMatrix> BlockMatrix::of(const Lowering& lowering, const Node& product) {
  return lowering.prepare(product, 0,
                          [&] { return std::make_shared<BlockMatrix>(lowering, product); });
}

BlockMatrix::BlockMatrix(const Lowering& lowering, const Node& product)
    : format(product.op.as<ops::BlockMatMul>()->format),
      loops(lowering.kernels.widest().blocks->by_bits.at(format.bits / 4)),
      width(lowering.kernels.widest().blocks->width),
      columns(lowering.type(product.outputs[0]).shape.last()),
      panels(ceil_div(columns, width)),
      bias(panels * width) {
  if (const Value* given = constant_input(lowering.graph(), product, ops::kBlockBiasInput)) {
    ByteReader(*given->constant).copy(0, std::as_writable_bytes(std::span(bias).first(columns)));
  }
  std::vector<SharedBytes> sources;
  std::string recipe = fmt::format("blocks {} {} {}", to_string(lowering.kernels.widest().isa),
                                   FieldPrinter::print(format), columns);
  for (std::size_t input = ops::kCodesInput; input < ops::kBlockBiasInput; ++input) {
    if (const Value* source = constant_input(lowering.graph(), product, input)) {
      sources.push_back(*source->constant);
      recipe += fmt::format(" {}", source->type.dtype);
    }
  }
  WeightStore& store = lowering.request.weights;
  BlockPacker packer(lowering, product, *this);
  survey_ = store.pack(sources, recipe + " survey", sizeof(TermSurvey),
                       [&](std::byte* out) { new (out) TermSurvey(packer.survey()); });
  lay_out(survey_->as<TermSurvey>()->narrowest(), survey_->as<TermSurvey>()->has_zero_points);
  packed_ = store.pack(sources, recipe, checked_mul(panels, layout.panel_size),
                       [&](std::byte* out) { packer.pack(out); });
  if (product.op.as<ops::BlockMatMul>()->hybrid == ops::InputQuantization::kAsymmetric) {
    weight_sums_ = store.pack(sources, recipe + " sums", bias.size() * sizeof(float),
                              [&](std::byte* out) { sum_weights(out); });
  }
}

void BlockMatrix::lay_out(TermType terms, bool has_zero_points) {
  layout = {};
  layout.depth = format.depth;
  layout.block = std::min(format.block, format.depth);
  const Index least_runs = ceil_div(layout.block, loops.longest_run);
  layout.run = round_up(ceil_div(layout.block, least_runs), simd::BlockLayout::kStep);
  layout.runs_per_block = ceil_div(layout.block, layout.run);
  layout.runs = layout.depth / layout.block * layout.runs_per_block +
                ceil_div(layout.depth % layout.block, layout.run);
  layout.terms = terms;
  layout.has_zero_points = has_zero_points;
  layout.scales_size = width * static_cast<Index>(size_of(dtype_of(terms)));
  layout.terms_size = (has_zero_points ? 2 : 1) * layout.scales_size;
  const Index codes_size = width * layout.run * format.bits / 8;
  layout.block_size = layout.terms_size + layout.runs_per_block * codes_size;
  layout.panel_size = format.blocks() * layout.terms_size + layout.runs * codes_size;
}

Index BlockMatrix::row_size(Index element_size) const {
  return round_up(Index{sizeof(float)} + layout.runs * run_size(element_size),
                  Index{Buffer::kAlignment});
}

void BlockMatrix::sum_weights(std::byte* sums) const {
  const std::vector<float> ones(format.depth, 1);
  const std::vector<float> zeros(bias.size());
  std::vector<std::byte> row(row_size(loops.element_size));
  constexpr simd::StepScale kAsGiven{.inverse = 1, .zero_point = 0, .lowest = 0};
  loops.quantize(layout, ones.data(), &kAsGiven, 1, row.data());
  loops.multiply_row({&layout, row.data(), panel(0), zeros.data(), nullptr, sums}, panels);
}

void BlockMatrix::decode_column(Index column, float* weights) const {
  const Index bits = format.bits;
  const Index per_word = 32 / bits;
  std::array<Index, 16> shifts{};
  for (Index i = 0; i < per_word; ++i) {
    shifts.at(i) = simd::code_place(i, bits, loops.element_size) * bits;
  }
  const Index lane = column % width;
  const std::byte* block = panel(column / width);
  for (Index first = 0; first < layout.depth; first += layout.block, block += layout.block_size) {
    const std::byte* terms = block + lane * (layout.scales_size / width);
    float scale = 0;
    float zero = 0;
    read_block_terms(dtype_of(layout.terms), terms, 1, &scale);
    if (layout.has_zero_points) {
      read_block_terms(dtype_of(layout.terms), terms + layout.scales_size, 1, &zero);
    }
    zero += static_cast<float>(1U << (bits - 1));
    const auto* word = reinterpret_cast<const std::uint32_t*>(block + layout.terms_size) + lane;
    const Index end = std::min(first + layout.block, layout.depth);
    for (Index at = first; at < end; at += per_word, word += width) {
      for (Index i = 0; i < std::min(per_word, end - at); ++i) {
        const auto code = static_cast<int>((*word >> shifts[i]) & ((1U << bits) - 1));
        weights[at + i] = (static_cast<float>(code) - zero) * scale;
      }
    }
  }
}

}  // namespace neurun::core::cpu
