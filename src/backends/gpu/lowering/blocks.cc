#include "backends/gpu/lowering/blocks.h"

#include <kernel_library.h>

#include <algorithm>
#include <bit>

#include "backends/gpu/lowering/copies.h"
#include "backends/gpu/lowering/elementwise.h"
#include "backends/gpu/lowering/quantizing.h"
#include "base/lazy_storage.h"
#include "base/rounding.h"
#include "ops/nn/block_weights.h"
#include "ops/nn/normalize.h"
#include "tensor/values.h"
#include "weights/weight_store.h"

namespace neurun::core::gpu {
namespace {

const ops::BlockFormat& format_of(const Node& node) {
  const auto* product = node.op.as<ops::BlockMatMul>();
  return product != nullptr ? product->format : node.op.as<ops::BlockGather>()->format;
}

/// The layout of library/block_weights.cl.
struct BlockMatrix {
  static constexpr Index kPanel = 8;

  BlockMatrix(const Graph& graph, const Node& node)
      : format(format_of(node)),
        columns(graph.type(node.inputs[ops::kCodesInput]).shape[0]),
        chunk(widest_dividing(format.blocks() > 1 ? format.block : 0, format.bits == 8 ? 16 : 32)),
        chunks(ceil_div(format.depth, chunk)),
        has_zeros(input_or_omitted(node, ops::kBlockZeroPointsInput) != kOmitted) {}

  [[nodiscard]] Index chunk_bytes() const { return chunk * format.bits / 8; }
  [[nodiscard]] Index scales_at() const {
    return round_up(columns, kPanel) * chunks * chunk_bytes();
  }
  [[nodiscard]] Index scale_bytes() const {
    return round_up(columns, kPanel) * format.blocks() * 4;
  }
  [[nodiscard]] Index bytes() const { return scales_at() + scale_bytes() * (has_zeros ? 2 : 1); }
  /// Of one of the `count` things that each column has.
  static Index place(Index column, Index index, Index count) {
    return (column / kPanel * count + index) * kPanel + column % kPanel;
  }

  void define(Source& source) const {
    source.define("COLUMNS", columns);
    source.define("DEPTH", format.depth);
    source.define("BITS", format.bits);
    source.define("CHUNK", chunk);
    source.define("BLOCKS", format.blocks());
    source.define("BLOCK_CHUNKS", format.blocks() > 1 ? format.block / chunk : chunks);
    source.line("#define CODES_TYPE raw{}", chunk_bytes());
    source.define("HAS_ZEROS", has_zeros);
    source.include(library::block_weights);
  }

  ops::BlockFormat format;
  Index columns;
  Index chunk;
  Index chunks;
  bool has_zeros;
};

void pack_codes(const BlockMatrix& matrix, const Value& codes, std::byte* to) {
  // Signed codes become unsigned, with a zero point in the middle.
  const auto bits = static_cast<unsigned>(matrix.format.bits);
  const unsigned signs = 0xFFU / ((1U << bits) - 1) << (bits - 1);  // The top bit of each code.
  const auto flip = static_cast<std::byte>(matrix.format.is_signed ? signs : 0);
  const Index used = ceil_div(matrix.format.depth * matrix.format.bits, 8);
  const Index size = matrix.chunk_bytes();
  ByteReader reader(*codes.constant);
  for (Index column = 0; column < matrix.columns; ++column) {
    const std::byte* from = reader.at(column * codes.type.shape[1], used);
    for (Index first = 0; first < used; first += size) {
      std::transform(from + first, from + std::min(first + size, used),
                     to + BlockMatrix::place(column, first / size, matrix.chunks) * size,
                     [&](std::byte byte) { return byte ^ flip; });
    }
  }
}

void pack_numbers(const BlockMatrix& matrix, const Value& numbers, float added, std::byte* to) {
  const Index blocks = matrix.format.blocks();
  const TensorType row{numbers.type.dtype, {blocks}};
  ByteReader reader(*numbers.constant);
  for (Index column = 0; column < matrix.columns; ++column) {
    const std::vector<double> reals =
        read_reals({row, reader.at(column * row.bytes(), row.bytes())});
    for (Index block = 0; block < blocks; ++block) {
      reinterpret_cast<float*>(to)[BlockMatrix::place(column, block, blocks)] =
          static_cast<float>(reals[block]) + added;
    }
  }
}

Argument packed_blocks(const Lowering& lowering, const Node& node) {
  const Graph& graph = lowering.graph();
  const BlockMatrix matrix(graph, node);
  const ops::BlockFormat& format = matrix.format;
  const auto input = [&](std::size_t index) -> const Value& {
    return graph.value(node.inputs[index]);
  };
  const auto pack = [&] {
    const Buffer packed = lowering.request.weights.allocate(matrix.bytes());
    std::fill_n(packed.data(), packed.size(), std::byte{0});
    pack_codes(matrix, input(ops::kCodesInput), packed.data());
    std::byte* scales = packed.data() + matrix.scales_at();
    pack_numbers(matrix, input(ops::kBlockScalesInput), 0, scales);
    if (matrix.has_zeros) {
      const auto middle = static_cast<float>(format.is_signed ? 1 << (format.bits - 1) : 0);
      pack_numbers(matrix, input(ops::kBlockZeroPointsInput), middle,
                   scales + matrix.scale_bytes());
    }
    return lowering.driver.upload({packed.data(), packed.size()});
  };
  const auto share = [&] {
    std::vector<SharedBytes> sources;
    std::string recipe = fmt::format("blocks {} {} {} {} {}", format.bits, format.is_signed,
                                     format.depth, format.block, matrix.columns);
    for (std::size_t i = ops::kCodesInput; i < (matrix.has_zeros ? 4U : 3U); ++i) {
      sources.push_back(*input(i).constant);
      recipe += to_string(input(i).type.dtype);
    }
    return lowering.shared(sources, recipe, pack).constant;
  };
  return lowering.table(node, 0, kI8, share).argument;
}

bool quantizes_blocks(const ops::BlockMatMul& op) {
  return op.hybrid_by_block && op.format.blocks() > 1;
}

/// The terms are those of library/block_product.cl.
struct BlockTiling {
  BlockTiling(const BlockMatrix& matrix, Size all_rows, Index products,
              const Abilities& abilities) {
    const Index threads = std::min<Index>(abilities.most_threads, all_rows == 1 ? 512 : 256);
    // More columns share the work on the input, but there must be groups enough to fill the chip.
    rows = all_rows.is_open ? 8 : std::min<Index>(all_rows.value, 8);
    const Index row_groups = ceil_div(all_rows.fixed_or(128), rows);
    while (columns < 32 && matrix.columns * row_groups >= 4 * columns * abilities.compute_units) {
      columns *= 2;
    }
    columns = std::min<Index>(columns, std::bit_floor<std::uint64_t>(threads));
    const Index turns = ceil_div(matrix.chunks, threads / columns);
    // Whole warps, which are also whole runs of the threads that share a block.
    slices = round_up(ceil_div(matrix.chunks, turns), std::max<Index>(32 / columns, 1));
    slices = std::min(slices, threads / columns);
    // Half of the local memory is left to the next kernel, which starts early.
    const Index room = abilities.local_bytes / (abilities.language == Language::kCuda ? 2 : 1);
    const auto bytes = [&] {
      const Index input = rows * matrix.chunks * (matrix.chunk / 4 + 1) * kVectorBytes;
      return round_up(input + (products * rows + 2) * columns * slices * 4, kVectorBytes);
    };
    while (rows > 1 && bytes() > room) rows /= 2;
    local_bytes = bytes();
  }

  Index rows = 1;
  Index columns = BlockMatrix::kPanel;
  Index slices = 1;
  Index local_bytes = 0;
};

Recipe lower_block_gather(const Lowering& lowering) {
  const Node& node = lowering.head();
  const BlockMatrix matrix(lowering.graph(), node);
  const Index width = widest_dividing(matrix.format.depth, 4);
  const Epilogue epilogue = epilogue_of(lowering);
  Source source = lowering.source();
  matrix.define(source);
  source.define("WEIGHTS", source.buffer(packed_blocks(lowering, node)));
  add_index_reader(source, lowering.tensor(node.inputs[0]),
                   node.op.as<ops::BlockGather>()->counts_back);
  add_finish(source, lowering, epilogue, lowering.output(), width);
  source.include(library::block_gather);
  return {
      .name = fmt::format("gather blocks{}{}", matrix.format.bits, epilogue.name(lowering.graph())),
      .launches = {std::move(source).map(lowering.shape(node.outputs[0]).elements(), width)},
      .fault = std::string(kBadIndex)};
}

/// Writes WEIGHTS_OF and settle(), for one product or for twins.
void add_block_products(Source& source, const Lowering& lowering,
                        std::span<const Node* const> products) {
  source.define("PRODUCTS", std::ssize(products));
  const std::string first = source.buffer(packed_blocks(lowering, *products.front()));
  source.line("#define WEIGHTS_OF(product) ((product) == 0 ? {} : {})", first,
              source.buffer(packed_blocks(lowering, *products.back())));
  source.add("DEVICE void settle(PARAMETERS, uint column, float* sums) {");
  for (std::size_t i = 0; i < products.size(); ++i) {
    std::string sum = fmt::format("sums[{}]", i);
    if (const ValueId bias = input_or_omitted(*products[i], ops::kBlockBiasInput);
        bias != kOmitted) {
      sum += " + " + source.lookup(lowering.precise(bias), "column");
    }
    source.line("  sums[{}] = {};", i, clamped(sum, products[i]->op.as<ops::BlockMatMul>()->clamp));
  }
  source.add("}");
}

Recipe lower_block_product(const Lowering& lowering) {
  const Graph& graph = lowering.graph();
  const Node& node = lowering.head();
  const auto& op = *node.op.as<ops::BlockMatMul>();
  const BlockMatrix matrix(graph, node);
  Epilogue epilogue = epilogue_of(lowering);
  std::vector products{&node};
  for (const NodeId id : epilogue.nodes) {
    if (!graph.node(id).op.is<ops::BlockMatMul>()) continue;
    products.push_back(&graph.node(id));
    epilogue.second = graph.node(id).outputs[0];
  }
  const OpenShape output = lowering.shape(node.outputs[0]);
  const Size rows = output.product(0, output.rank() - 1);
  const BlockTiling tiling(matrix, rows, std::ssize(products), lowering.target.abilities);
  const Index threads = tiling.columns * tiling.slices;
  if (tiling.local_bytes > lowering.target.abilities.local_bytes ||
      (quantizes_blocks(op) && threads % (op.format.block / 4) != 0)) {
    fail(ErrorCode::kUnsupported, "the device has too little local memory, or too few threads");
  }

  Source source = lowering.source();
  matrix.define(source);
  add_block_products(source, lowering, products);
  const Node* norm = lowering.maker_of(node.inputs[0]);
  const Index width = widest_dividing(op.format.depth, 4);
  source.define("INPUT_WIDTH", width);
  source.add_reader("read_input", lowering.tensor((norm != nullptr ? *norm : node).inputs[0]),
                    width);
  if (norm != nullptr) {
    const ValueId gain = input_or_omitted(*norm, 1);
    source.define("EPSILON", literal(norm->op.as<ops::RmsNorm>()->epsilon));
    source.define("GAIN(k)",
                  gain == kOmitted
                      ? "1"
                      : source.lookup(lowering.precise(gain),
                                      fmt::format("(k) % {}u", graph.type(gain).shape.elements())));
  }
  if (op.hybrid != ops::InputQuantization::kNone) {
    add_step_rule(source, lowering.target, op.hybrid);
    source.define("BATCH_QUADS", quantizes_blocks(op) ? op.format.block / 4 : 0);
  }
  source.define("ROWS", rows);
  source.define("TILE_ROWS", tiling.rows);
  source.define("TILE_COLUMNS", tiling.columns);
  add_finish(source, lowering, epilogue, lowering.output(), 1);
  source.include(library::combine);
  source.include(library::block_product);
  const Index groups = ceil_div(rows.value, tiling.rows) * ceil_div(matrix.columns, tiling.columns);
  return {
      fmt::format("{}blocks{}{} ({}x{} slices {})", norm != nullptr ? "normalize > " : "",
                  op.format.bits, epilogue.name(graph), tiling.rows, tiling.columns, tiling.slices),
      {std::move(source).launch({groups, threads, tiling.local_bytes})}};
}

}  // namespace

bool is_block_operation(const Op& op) {
  return op.is<ops::BlockMatMul>() || op.is<ops::BlockGather>();
}

Refusal block_refusal(const Graph& graph, const Node& node, const Target& target) {
  for (std::size_t i = ops::kCodesInput; i <= ops::kBlockZeroPointsInput; ++i) {
    const ValueId id = input_or_omitted(node, i);
    if (id != kOmitted && !graph.value(id).constant) return "its weights are not constant";
  }
  const BlockMatrix matrix(graph, node);
  const Index block = matrix.format.block;
  const auto* product = node.op.as<ops::BlockMatMul>();
  const bool has_odd_batches = product != nullptr && quantizes_blocks(*product) &&
                               (block > 128 || !std::has_single_bit<std::uint64_t>(block));
  if (matrix.chunk_bytes() < 4 || has_odd_batches) {
    return fmt::format("it has no kernel for blocks of {}", block);
  }
  if (product == nullptr) return std::nullopt;
  const bool fits =
      BlockTiling(matrix, 2, 2, target.abilities).local_bytes <= target.abilities.local_bytes;
  return fits ? Refusal() : "a row of its input does not fit the local memory";
}

bool can_normalize_first(const Graph& graph, const Node& norm, const Node& product) {
  return norm.op.is<ops::RmsNorm>() && product.op.is<ops::BlockMatMul>() &&
         product.inputs[0] == norm.outputs[0] && !unless_constant_from(graph, norm, 1) &&
         !unless_constant_from(graph, product, 1) &&
         graph.type(norm.inputs[0]).dtype == DType::kFloat32;
}

bool are_twin_products(const Graph& graph, const Node& first, const Node& second) {
  const auto* a = first.op.as<ops::BlockMatMul>();
  const auto* b = second.op.as<ops::BlockMatMul>();
  return a != nullptr && b != nullptr && first.inputs[0] == second.inputs[0] &&
         a->format == b->format && a->hybrid == b->hybrid &&
         a->hybrid_by_block == b->hybrid_by_block && !unless_constant_from(graph, second, 1) &&
         graph.type(first.outputs[0]).shape == graph.type(second.outputs[0]).shape &&
         BlockMatrix(graph, first).has_zeros == BlockMatrix(graph, second).has_zeros;
}

Recipe lower_blocks(const Lowering& lowering) {
  return lowering.head().op.is<ops::BlockGather>() ? lower_block_gather(lowering)
                                                   : lower_block_product(lowering);
}

}  // namespace neurun::core::gpu
