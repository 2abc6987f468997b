#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "base/digest.h"
#include "tensor/dtype.h"
#include "tensor/shape.h"

namespace neurun::core {

/// real = scale * (stored - zero point), for the whole tensor or for each index along one axis.
struct Quantization {
  struct PerAxis {
    int axis = 0;
    std::vector<float> scales;
    std::vector<std::int32_t> zero_points;  ///< As many as scales.
    bool operator==(const PerAxis&) const = default;
  };

  /// Zero if the tensor is not quantized, or is quantized per axis.
  float scale = 0;
  std::int32_t zero_point = 0;
  std::shared_ptr<const PerAxis> per_axis{};

  [[nodiscard]] bool empty() const { return scale == 0 && !per_axis; }
  [[nodiscard]] float scale_at(std::int64_t channel) const {
    return per_axis ? per_axis->scales[static_cast<std::size_t>(channel)] : scale;
  }
  [[nodiscard]] std::int32_t zero_point_at(std::int64_t channel) const {
    return per_axis ? per_axis->zero_points[static_cast<std::size_t>(channel)] : zero_point;
  }

  friend bool operator==(const Quantization& a, const Quantization& b);
};

struct TensorType {
  DType dtype = DType::kFloat32;
  Shape shape{};
  Quantization quant{};

  [[nodiscard]] bool is_quantized() const { return !quant.empty(); }
  /// Of a concrete shape, stored densely.
  [[nodiscard]] std::size_t bytes() const {
    return static_cast<std::size_t>(shape.elements()) * size_of(dtype);
  }
  /// Whether equal bytes mean equal values in both types.
  [[nodiscard]] bool same_encoding(const TensorType& other) const {
    return dtype == other.dtype && quant == other.quant;
  }
  [[nodiscard]] TensorType with_shape(const Shape& other) const { return {dtype, other, quant}; }

  /// Throws unless the shape is within limits and the quantization fits the type and the shape.
  void check() const;

  bool operator==(const TensorType&) const = default;
};

/// Of all that it says, the scales of each channel included.
Digest digest_of(const TensorType& type);

/// Such as "uint8[1,224,224,3]{0.0078125,128}".
std::string to_string(const TensorType& type);

}  // namespace neurun::core
