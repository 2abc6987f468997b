#pragma once

#include <cstdlib>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "neurun/contents.h"
#include "tensorflow/lite/c/common.h"

namespace neurun::tflite_c {

TfLiteType c_type_of(DType dtype);
/// Zero for strings. Throws for a shape or a type that no tensor can have.
std::size_t byte_size(TfLiteType type, std::span<const std::int64_t> shape);
/// For TfLiteIntArrayFree().
TfLiteIntArray* new_int_array(std::span<const std::int64_t> elements);

inline std::span<const int> elements_of(const TfLiteIntArray& array) {
  return {&array.data[0], static_cast<std::size_t>(array.size)};
}

/// Of an operator's tensor: whether its data came from malloc().
inline bool owns_data(const TfLiteTensor& tensor) {
  return tensor.allocation_type == kTfLiteDynamic || tensor.allocation_type == kTfLitePersistentRo;
}

/// A tensor's handle. It owns its memory, so addresses that programs keep stay good from run to
/// run.
class Tensor : public TfLiteTensor {
 public:
  explicit Tensor(const TensorInfo& info);
  Tensor(const Tensor&) = delete;
  Tensor& operator=(const Tensor&) = delete;
  ~Tensor();

  /// Null for an operator's tensor, which is a plain struct.
  static Tensor* of(TfLiteTensor& tensor) {
    return tensor.allocation == &tensor ? static_cast<Tensor*>(&tensor) : nullptr;
  }

  [[nodiscard]] const Dims& shape() const { return shape_; }
  [[nodiscard]] bool holds_strings() const { return dtype_ == DType::kString; }
  /// Leaves the tensor without data.
  void reshape(std::span<const std::int64_t> shape);
  /// Gives it data for its shape, unless it has some.
  void allocate();
  /// Keeps the contents.
  void set_byte_size(std::size_t size);
  void point_at_constant(std::span<const std::byte> constant);

  [[nodiscard]] TensorRef numbers() const;
  /// Throws if they are badly packed.
  [[nodiscard]] std::vector<std::string_view> strings() const;
  /// All of its memory, which may be more than its shape needs.
  [[nodiscard]] std::span<std::byte> room() { return {memory_.get(), capacity_}; }
  /// `result` may already lie in room().
  void take(const TensorRef& result);

 private:
  void pack(std::span<const std::string_view> strings);
  /// Go's binding writes strings by freeing `data` and `dims`, and putting its own in their place.
  void forget_memory_if_replaced();

  DType dtype_;
  std::string name_;
  Dims shape_;
  /// What the C arrays but `dims` lie in: a count, then the elements.
  std::vector<int> dims_signature_;
  std::vector<int> scales_;
  std::vector<int> zero_points_;
  TfLiteAffineQuantization affine_{};
  std::unique_ptr<std::byte, decltype(&std::free)> memory_{nullptr, std::free};
  std::size_t capacity_ = 0;
};

}  // namespace neurun::tflite_c
