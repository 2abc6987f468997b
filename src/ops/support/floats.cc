#include "ops/support/floats.h"

#include <algorithm>

#include "tensor/values.h"

namespace neurun::core::ops {

Floats::Floats(TensorView tensor) {
  if (tensor.dtype() == DType::kFloat32) {
    borrowed_ = tensor.as<float>();
  } else {
    const std::vector<double> reals = read_reals(tensor);
    own_.assign(reals.begin(), reals.end());
  }
}

void write_floats(MutableView tensor, std::span<const float> values) {
  if (tensor.dtype() == DType::kFloat32) {
    const std::span<float> out = tensor.as<float>();
    std::fill(std::copy(values.begin(), values.end(), out.begin()), out.end(), 0.0F);
  } else {
    std::vector<double> reals(values.begin(), values.end());
    reals.resize(tensor.size());
    write_reals(tensor, reals);
  }
}

}  // namespace neurun::core::ops
