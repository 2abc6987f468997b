#include "backends/gpu/lowering/packing.h"

#include <algorithm>

#include "base/lazy_storage.h"
#include "base/rounding.h"
#include "tensor/values.h"
#include "weights/weight_store.h"

namespace neurun::core::gpu {
namespace {

/// Halves that are widened count as the floats that they become.
Index per_word(Index element_size, const Tiling& tiling) {
  return element_size == 2 && !tiling.in_halves ? 1 : 4 / element_size;
}

/// The orders of library/product_scalar.cl and library/product_tensor.cl.
struct PackedOrder {
  PackedOrder(const Layer& layer, Index element_size, const Tiling& tiling)
      : in_panels(tiling.on_tensor_cores),
        depth(layer.depth),
        run(in_panels ? kVectorBytes / element_size : per_word(element_size, tiling)),
        runs(round_up(ceil_div(depth, run), 4)),
        columns(round_up<Index>(layer.channels, in_panels ? 8 : 4)) {}

  [[nodiscard]] Index elements() const { return columns * runs * run; }
  /// Of the first element of a column's run.
  [[nodiscard]] Index place(Index column, Index index) const {
    if (!in_panels) return (index * columns + column) * run;
    return ((column / 8 * runs + index / 4 * 4) * 8 + column % 8 * 4 + index % 4) * run;
  }

  bool in_panels;
  Index depth;
  /// So many elements of a column stay together.
  Index run;
  Index runs;
  Index columns;
};

template <class From>
void arrange(const Layer& layer, const PackedOrder& order, const Buffer& packed, auto convert) {
  ByteReader reader(*layer.weights.constant);
  auto* to = packed.as<decltype(convert(From{}, 0))>();
  std::fill_n(to, order.elements(), 0);
  // A few columns at a time, so that both sides stay in the cache.
  for (Index first = 0; first < layer.channels; first += 16) {
    const Index size = order.depth * Index{sizeof(From)};
    const auto* weights = reinterpret_cast<const From*>(
        reader.at(first * size, std::min<Index>(16, layer.channels - first) * size));
    for (Index k = 0; k < order.depth; k += order.run) {
      const Index length = std::min(order.run, order.depth - k);
      for (Index column = first; column < std::min(first + 16, layer.channels); ++column) {
        const From* from = weights + (column - first) * order.depth + k;
        auto* place = to + order.place(column, k / order.run);
        for (Index i = 0; i < length; ++i) place[i] = convert(from[i], column);
      }
    }
  }
}

std::uint8_t flip_to_signed(DType dtype) { return dtype == DType::kUInt8 ? 0x80 : 0; }

/// `start` plus `factor` times column_sums().
Constant upload_sums(const Lowering& lowering, const Layer& layer, std::vector<std::int32_t> start,
                     Index factor) {
  const TensorType& type = layer.weights.type;
  const Index depth = layer.depth;
  const std::uint8_t flip = flip_to_signed(type.dtype);
  ByteReader reader(*layer.weights.constant);
  for (Index channel = 0; channel < layer.channels && factor != 0; ++channel) {
    Index sum = -depth * signed_zero_point(type.dtype, type.quant.zero_point_at(channel));
    for (const std::byte byte : std::span(reader.at(channel * depth, depth), depth)) {
      sum += static_cast<std::int8_t>(static_cast<std::uint8_t>(byte) ^ flip);
    }
    start[channel] = static_cast<std::int32_t>(start[channel] + factor * sum);
  }
  return lowering.upload(start);
}

void arrange_as_floats(const Layer& layer, const PackedOrder& order, const Buffer& packed,
                       auto store) {
  const TensorType& type = layer.weights.type;
  if (!layer.is_wide()) {
    return arrange<float>(layer, order, packed, [&](float x, Index) { return store(x); });
  }
  const std::uint8_t flip = flip_to_signed(type.dtype);
  arrange<std::uint8_t>(layer, order, packed, [&](std::uint8_t byte, Index column) {
    const int zero_point = signed_zero_point(type.dtype, type.quant.zero_point_at(column));
    return store(static_cast<float>(static_cast<std::int8_t>(byte ^ flip) - zero_point) *
                 type.quant.scale_at(column));
  });
}

}  // namespace

Argument packed_weights(const Lowering& lowering, const Layer& layer, const Tiling& tiling) {
  const TensorType& type = layer.weights.type;
  const Index size = layer.multiplies_bytes() ? 1 : lowering.target.stored(layer.in.dtype).size;
  const PackedOrder order(layer, size, tiling);
  const auto pack = [&] {
    const Buffer packed = lowering.request.weights.allocate(order.elements() * size);
    if (size == 1) {
      arrange<std::uint8_t>(layer, order, packed,
                            [flip = flip_to_signed(type.dtype)](std::uint8_t byte, Index) {
                              return static_cast<std::uint8_t>(byte ^ flip);
                            });
    } else if (type.dtype == DType::kFloat16) {
      arrange<std::uint16_t>(layer, order, packed, [](std::uint16_t half, Index) { return half; });
    } else if (size == 2) {
      arrange_as_floats(layer, order, packed, float_to_half);
    } else {
      arrange_as_floats(layer, order, packed, [](float value) { return value; });
    }
    return lowering.driver.upload({packed.data(), packed.size()});
  };
  const auto share = [&] {
    // Two values may have the same bytes and other scales.
    if (layer.is_wide() && size > 1) return Constant(pack());
    const std::string recipe =
        fmt::format("packed {} {} {} {}", type.dtype, type.shape, order.in_panels, order.run);
    return lowering.shared({&*layer.weights.constant, 1}, recipe, pack).constant;
  };
  int which = tiling.in_halves ? 4 : 5;
  if (tiling.on_tensor_cores) which = 3;
  return lowering.table(layer.node, which, kI8, share).argument;
}

Tensor compensated_bias(const Lowering& lowering, const Layer& layer) {
  return lowering.table(layer.node, 1, kI32, [&] {
    return upload_sums(lowering, layer, layer.integer_biases(layer.channels),
                       -signed_zero_point(layer.in.dtype, layer.in.quant.zero_point));
  });
}

Tensor column_sums(const Lowering& lowering, const Layer& layer) {
  return lowering.table(layer.node, 1, kI32, [&] {
    return upload_sums(lowering, layer, std::vector<std::int32_t>(layer.channels), 1);
  });
}

}  // namespace neurun::core::gpu
