#pragma once

#include <cstddef>
#include <span>
#include <type_traits>

#include "tensor/tensor_type.h"

namespace neurun::core {

/// A dense, row-major tensor of concrete shape. It owns neither its type nor its bytes.
template <class Byte>
class BasicView {
 public:
  BasicView(const TensorType& type, Byte* data) : type_(&type), data_(data) {}
  BasicView(TensorType&&, Byte*) = delete;
  template <class Other>
    requires std::is_convertible_v<Other*, Byte*>
  BasicView(BasicView<Other> other)  // NOLINT(google-explicit-constructor)
      : type_(&other.type()), data_(other.data()) {}

  [[nodiscard]] const TensorType& type() const { return *type_; }
  [[nodiscard]] DType dtype() const { return type_->dtype; }
  [[nodiscard]] const Shape& shape() const { return type_->shape; }
  [[nodiscard]] const Quantization& quant() const { return type_->quant; }
  [[nodiscard]] std::size_t size() const { return static_cast<std::size_t>(shape().elements()); }
  [[nodiscard]] Byte* data() const { return data_; }
  [[nodiscard]] std::span<Byte> bytes() const { return {data_, type_->bytes()}; }

  /// The caller has checked that T is the element type.
  template <class T>
  [[nodiscard]] auto as() const {
    using Element = std::conditional_t<std::is_const_v<Byte>, const T, T>;
    return std::span<Element>(reinterpret_cast<Element*>(data_), size());
  }

 private:
  const TensorType* type_;
  Byte* data_;
};

using TensorView = BasicView<const std::byte>;
using MutableView = BasicView<std::byte>;

}  // namespace neurun::core
