// What the mappings of StableHLO's operators share.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "import/tflite/mappings/chain.h"
#include "ops/math/reduce.h"

namespace neurun::core::tflite {

/// What the subgraph that an option names makes of two elements. Nothing if it gives the second.
std::optional<ops::ReduceKind> read_combiner(const OperatorImport& op, const Table& options,
                                             int slot);

/// Each amount fits an int32. An absent list is `count` times `fallback`.
std::vector<std::int64_t> read_amounts(const Table& options, int slot, std::size_t count,
                                       std::int64_t fallback);

/// Puts `dilation - 1` copies of input 1 between neighbours, then adds as many as `margins` say,
/// which has a pair for each axis. A negative margin cuts.
void add_padding(OperatorImport& op, Chain& chain, std::span<const std::int64_t> dilations,
                 std::span<const std::int64_t> margins);

void import_stablehlo_reduce_window(OperatorImport& op);

}  // namespace neurun::core::tflite
