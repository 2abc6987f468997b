// Stages that need no weights and no window.
#pragma once

#include "backends/cpu/layers/stage.h"

namespace neurun::core::cpu {

/// Computes nothing: the first step of its epilogue reads what it needs by itself.
std::unique_ptr<Stage> make_elementwise_stage(const Layer& layer);

/// Repeats each channel `copies` times, and pads with zeros to the output's channels. Single
/// copies may be cut instead.
std::unique_ptr<Stage> make_channel_map(const Lowering& lowering, const Image& in, const Image& out,
                                        Index batches, Index copies);

/// Along the last axis. Both images are dense.
std::unique_ptr<Stage> make_arg_reduce(const Lowering& lowering, const Layer& layer);

}  // namespace neurun::core::cpu
