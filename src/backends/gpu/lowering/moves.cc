#include "backends/gpu/lowering/moves.h"

#include <algorithm>

namespace neurun::core::gpu {
namespace {

/// Writes the code for the threads from `first` on, and returns one past the last.
Size add_move(Source& source, const Lowering& lowering, const Move& move, Size first) {
  const Tensor from = lowering.tensor(move.from);
  const Tensor to = lowering.tensor(move.to);
  const Index size = to.element.size;
  const Index width = widest_dividing(move.run, kVectorBytes / size);
  const Size end = first + parts_of(move.count, width);
  std::uint32_t word = move.fill;
  for (Index filled = size; filled < 4; filled *= 2) word |= word << (8 * filled);

  source.line("  if (piece < {}) {{\n    const uint i = (piece - {}) * {}u;", end, first, width);
  source.line("    raw{0} value = FILL_raw{0}({1}u);", width * size, word);
  source.line("    if ({}) value = *(GLOBAL const raw{}*)((GLOBAL const raw{}*){} + {});",
              move.inside, width * size, size, source.buffer(from.argument),
              from.place_of(move.from_index));
  source.line("    *(GLOBAL raw{}*)((GLOBAL raw{}*){} + {}) = value;\n    return;\n  }}",
              width * size, size, source.buffer(to.argument), to.place_of(move.to_index));
  return end;
}

}  // namespace

std::vector<Launch> launch_moves(const Lowering& lowering, std::span<const Move> moves) {
  // Each takes several arguments, for all of which OpenCL promises only 1,024 bytes.
  constexpr std::size_t kMostInALaunch = 16;
  std::vector<Launch> launches;
  while (!moves.empty()) {
    const auto these = moves.first(std::min(moves.size(), kMostInALaunch));
    moves = moves.subspan(these.size());
    Source source = lowering.source();
    for (const Move& move : these) {
      if (move.prepare) move.prepare(source);
    }
    source.define("WIDTH", 1);
    source.add("DEVICE void element(PARAMETERS, uint piece) {\n  AWAIT_INPUTS();");
    Size pieces = 0;
    for (const Move& move : these) pieces = add_move(source, lowering, move, pieces);
    source.add("}");
    launches.push_back(std::move(source).map(pieces, 1));
  }
  return launches;
}

}  // namespace neurun::core::gpu
