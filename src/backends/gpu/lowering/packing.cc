#include "backends/gpu/lowering/packing.h"

#include <algorithm>
#include <array>

#include "base/lazy_storage.h"
#include "base/rounding.h"
#include "tensor/values.h"
#include "weights/weight_store.h"

namespace neurun::core::gpu {
namespace {

/// Halves count as the floats that they become.
Index per_word(Index element_size) { return element_size == 1 ? 4 : 1; }

/// The orders of library/product_scalar.cl and library/product_tensor.cl.
struct PackedOrder {
  PackedOrder(const Layer& layer, Index element_size, bool for_tensor_cores)
      : in_panels(for_tensor_cores),
        depth(layer.depth),
        run(in_panels ? kVectorBytes / element_size : per_word(element_size)),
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
  auto* to = packed.as<decltype(convert(From{}))>();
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
        std::transform(from, from + length, to + order.place(column, k / order.run), convert);
      }
    }
  }
}

std::uint8_t flip_to_signed(DType dtype) { return dtype == DType::kUInt8 ? 0x80 : 0; }

}  // namespace

Argument packed_weights(const Lowering& lowering, const Layer& layer, bool for_tensor_cores) {
  const TensorType& type = layer.weights.type;
  const Index size = lowering.target.stored(type.dtype).size;
  const PackedOrder order(layer, size, for_tensor_cores);
  const auto pack = [&] {
    const Buffer packed = lowering.request.weights.allocate(order.elements() * size);
    if (size == 1) {
      arrange<std::uint8_t>(layer, order, packed,
                            [flip = flip_to_signed(type.dtype)](std::uint8_t byte) {
                              return static_cast<std::uint8_t>(byte ^ flip);
                            });
    } else if (type.dtype == DType::kFloat16) {
      arrange<std::uint16_t>(layer, order, packed, [](std::uint16_t half) { return half; });
    } else if (size == 2) {
      arrange<float>(layer, order, packed, float_to_half);
    } else {
      arrange<float>(layer, order, packed, [](float value) { return value; });
    }
    return lowering.driver.upload({packed.data(), packed.size()});
  };
  const std::string recipe =
      fmt::format("packed {} {} {}", type.dtype, type.shape, for_tensor_cores);
  return lowering.shared({&*layer.weights.constant, 1}, recipe, pack);
}

Tensor compensated_bias(const Lowering& lowering, const Layer& layer) {
  const TensorType& type = layer.weights.type;
  const Index depth = layer.depth;
  const Index input_zero = signed_zero_point(layer.in.dtype, layer.in.quant.zero_point);
  const Index weight_zero = signed_zero_point(type.dtype, type.quant.zero_point_at(0));
  const std::uint8_t flip = flip_to_signed(type.dtype);
  const auto compensate = [&] {
    ByteReader reader(*layer.weights.constant);
    std::vector<std::int32_t> biases = layer.integer_biases(layer.channels);
    for (Index channel = 0; channel < layer.channels && input_zero != 0; ++channel) {
      Index sum = -depth * weight_zero;
      for (const std::byte byte : std::span(reader.at(channel * depth, depth), depth)) {
        sum += static_cast<std::int8_t>(static_cast<std::uint8_t>(byte) ^ flip);
      }
      biases[channel] = static_cast<std::int32_t>(biases[channel] - input_zero * sum);
    }
    return lowering.table(biases, kI32).argument.constant;
  };
  const std::array sources{*layer.weights.constant,
                           layer.bias != nullptr ? *layer.bias->constant : SharedBytes()};
  const std::string recipe =
      fmt::format("bias {} {} {} {}", type.dtype, type.shape, input_zero, weight_zero);
  return {lowering.shared(sources, recipe, compensate), kI32};
}

}  // namespace neurun::core::gpu
