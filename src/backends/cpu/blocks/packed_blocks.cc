#include "backends/cpu/blocks/packed_blocks.h"

#include <algorithm>

#include "backends/cpu/blocks/block_packing.h"
#include "base/checked.h"
#include "base/lazy_storage.h"
#include "weights/weight_store.h"

namespace neurun::core::cpu {
namespace {

using simd::TermType;

DType dtype_of(TermType type) {
  constexpr std::array kTypes{DType::kBFloat16, DType::kFloat16, DType::kFloat32};
  return kTypes.at(static_cast<std::size_t>(type));
}

}  // namespace

Refusal unless_constant_blocks(const Graph& graph, const Node& node) {
  for (std::size_t input = ops::kCodesInput; input < node.inputs.size(); ++input) {
    if (node.inputs[input] != kOmitted && constant_input(graph, node, input) == nullptr) {
      return "its weights or its bias are not constant";
    }
  }
  return std::nullopt;
}

std::shared_ptr<const PackedBlocks> PackedBlocks::of(const Lowering& lowering,
                                                     const Node& product) {
  return lowering.prepare(product, 0,
                          [&] { return std::make_shared<PackedBlocks>(lowering, product); });
}

PackedBlocks::PackedBlocks(const Lowering& lowering, const Node& product)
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
  survey_ = store.pack(sources, recipe + " survey", sizeof(TermSurvey), [&](std::byte* out) {
    new (out) TermSurvey(survey_terms(lowering, product, *this));
  });
  lay_out(survey_->as<TermSurvey>()->narrowest(), survey_->as<TermSurvey>()->has_zero_points);
  packed_ = store.pack(sources, recipe, checked_mul(panels, layout.panel_size),
                       [&](std::byte* out) { pack_blocks(lowering, product, *this, out); });
  if (product.op.as<ops::BlockMatMul>()->hybrid == ops::InputQuantization::kAsymmetric) {
    weight_sums_ = store.pack(sources, recipe + " sums", bias.size() * sizeof(float),
                              [&](std::byte* out) { sum_weights(out); });
  }
}

void PackedBlocks::lay_out(TermType terms, bool has_zero_points) {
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

Index PackedBlocks::row_size(Index element_size) const {
  return round_up(Index{sizeof(float)} + layout.runs * run_size(element_size),
                  Index{Buffer::kAlignment});
}

void PackedBlocks::sum_weights(std::byte* sums) const {
  const std::vector<float> ones(format.depth, 1);
  const std::vector<float> zeros(bias.size());
  std::vector<std::byte> row(row_size(loops.element_size));
  constexpr simd::StepScale kAsGiven{.inverse = 1, .zero_point = 0, .lowest = 0};
  loops.quantize(layout, ones.data(), &kAsGiven, 1, row.data());
  loops.multiply_row({&layout, row.data(), panel(0), zeros.data(), nullptr, sums}, panels);
}

void PackedBlocks::decode_column(Index column, float* weights) const {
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
