#pragma once

#include <initializer_list>
#include <random>

#include "ops/math/binary.h"
#include "ops/support/window.h"
#include "support/test_graph.h"

namespace neurun::test {

/// Adds operations with random parameters, and with scales that keep their results in range.
class RandomGraph : public TestGraph {
 public:
  using ValueId = core::ValueId;

  RandomGraph(std::mt19937& random, DType dtype) : random_(random), dtype_(dtype) {}

  [[nodiscard]] DType dtype() const { return dtype_; }
  [[nodiscard]] bool is_float() const { return dtype_ == DType::kFloat32; }

  int between(std::int64_t low, std::int64_t high);
  bool chance(int percent) { return between(0, 99) < percent; }
  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[between(0, std::ssize(choices) - 1)];
  }
  /// Mostly few and awkward ones, and sometimes enough for several panels.
  int channels();
  core::Shape any_shape();
  core::Clamp clamp();

  /// For values of about [-2, 2].
  core::TensorType encoding(const core::Shape& shape = {});
  ValueId any_input(const core::Shape& shape) { return input(encoding(shape)); }
  ValueId any_constant(const core::TensorType& type, double size = 1);

  /// A window that fits the image.
  core::ops::Window2D window(ValueId image, int height, int width, bool dilates = true);
  static core::ops::Window2D same(int stride = 1);

  ValueId conv(ValueId image, int outputs, int height, int width, const core::ops::Window2D& window,
               int groups = 1);
  ValueId depthwise(ValueId image, int height, int width, const core::ops::Window2D& window,
                    int multiplier = 1);
  ValueId dense(ValueId x, int outputs);
  ValueId pool(ValueId image);
  ValueId activation(ValueId x);
  ValueId binary(core::ops::BinaryKind kind, ValueId a, ValueId b);

  /// Their outputs lie along `axis`.
  ValueId weights(const core::Shape& shape, int axis);
  /// (x, weights, bias).
  std::vector<ValueId> weighted(ValueId x, const core::Shape& shape, int axis);

 private:
  std::mt19937& random_;
  DType dtype_;
};

}  // namespace neurun::test
