#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "neurun/model.h"
#include "neurun/tensor.h"

namespace neurun {

enum class Activation : std::uint8_t { kRelu, kRelu6, kRelu1, kSigmoid, kTanh, kHardSwish };

/// How a window moves over an image. Pairs are (vertical, horizontal).
struct Window {
  enum class Padding : std::uint8_t { kValid, kSame };

  std::array<int, 2> stride{1, 1};
  std::array<int, 2> dilation{1, 1};
  Padding padding = Padding::kValid;
};

/// Builds a model call by call. Images are NHWC. A result has its first operand's element type, and
/// that operand's quantization unless `result` gives another. A call whose operands do not fit
/// throws, and leaves the builder as it was. Compilation fuses activations and padding.
class NEURUN_API GraphBuilder {
 public:
  /// A tensor of the builder that returned it.
  enum class Value : std::uint32_t {};

  GraphBuilder();
  GraphBuilder(GraphBuilder&& other) noexcept;
  GraphBuilder& operator=(GraphBuilder&& other) noexcept;
  ~GraphBuilder();

  /// An extent of -1 may vary, and is 1 until then.
  Value input(const std::string& name, DType dtype, const Dims& shape,
              const Quantization& quantization = {});
  /// Copies `tensor`, which holds numbers.
  Value constant(const TensorRef& tensor, const Quantization& quantization = {});
  void output(const std::string& name, Value value);
  [[nodiscard]] Model build() const;

  /// The weights are [outputs, height, width, inputs].
  Value conv2d(Value x, Value weights, std::optional<Value> bias, const Window& window = {},
               const Quantization& result = {});
  /// The weights are [1, height, width, outputs].
  Value depthwise_conv2d(Value x, Value weights, std::optional<Value> bias,
                         const Window& window = {}, const Quantization& result = {});
  /// The weights are [outputs, inputs].
  Value fully_connected(Value x, Value weights, std::optional<Value> bias,
                        const Quantization& result = {});
  Value average_pool2d(Value x, std::array<int, 2> size, const Window& window = {});
  Value max_pool2d(Value x, std::array<int, 2> size, const Window& window = {});
  Value mean(Value x, const Dims& axes, bool keep_dims = false, const Quantization& result = {});

  /// Both broadcast.
  Value add(Value a, Value b, const Quantization& result = {});
  Value mul(Value a, Value b, const Quantization& result = {});
  Value activation(Value x, Activation kind, const Quantization& result = {});
  /// Over the last axis.
  Value softmax(Value x, const Quantization& result = {});

  Value concat(const std::vector<Value>& parts, int axis, const Quantization& result = {});
  /// One extent may be -1, for whatever is left.
  Value reshape(Value x, const Dims& shape);
  /// With zeros. There is a pair (before, after) for each axis.
  Value pad(Value x, const std::vector<std::array<int, 2>>& amounts);
  Value quantize(Value x, DType dtype, const Quantization& result);
  /// To float32.
  Value dequantize(Value x);

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace neurun
