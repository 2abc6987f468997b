// NumPy's .npy files.
#pragma once

#include <string>
#include <string_view>

#include "neurun/tensor.h"

namespace neurun::cli {

/// Row-major and little-endian, whatever the file was.
struct NpyArray {
  DType dtype;
  Dims shape;
  std::string bytes;

  [[nodiscard]] TensorRef ref() const { return {dtype, shape, std::as_bytes(std::span(bytes))}; }
};

bool is_npy(std::string_view contents);
NpyArray parse_npy(std::string_view contents);
/// Refuses a type that the format lacks.
void check_npy_holds(DType dtype);
std::string to_npy(const TensorRef& tensor);

}  // namespace neurun::cli
