// The forms of constant that are more than an array of elements.
#pragma once

#include <cstdint>
#include <optional>

#include "import/tflite/tensor.h"
#include "ops/convert/stored_weights.h"

namespace neurun::core::tflite {

/// `count` std::string_views into `data`, which they keep alive.
SharedBytes read_strings(const FlatFile& file, const SharedBytes& data, std::int64_t count);

ops::Densify read_sparsity(const Table& sparsity, const Shape& shape);

/// Whether they are of the older kind, which has only a size.
bool has_blocks_without_shape(const Table& quantization);

/// None for a tensor that is quantized as a whole or along one axis, or not at all.
std::optional<Decoding::Step> read_block_quantization(const Table& quantization,
                                                      const Shape& shape);

}  // namespace neurun::core::tflite
