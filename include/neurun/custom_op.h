#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "neurun/tensor.h"

namespace neurun {

/// A custom operator of a model file. Its results depend on its inputs alone, and several threads
/// may call it at once. An omitted input has the shape [0]. To refuse its inputs, it throws.
class NEURUN_API CustomOp {
 public:
  CustomOp() = default;
  CustomOp(const CustomOp&) = delete;
  CustomOp& operator=(const CustomOp&) = delete;
  virtual ~CustomOp() = default;

  /// One for each output. The inputs have no bytes, unless shapes_need_data().
  [[nodiscard]] virtual std::vector<Dims> output_shapes(
      std::span<const TensorRef> inputs) const = 0;
  [[nodiscard]] virtual bool shapes_need_data() const { return false; }

  /// The outputs have the element types that the file declares.
  virtual void run(std::span<const TensorRef> inputs,
                   std::span<const MutableTensorRef> outputs) const = 0;
};

/// For each operator's name, what makes it from its option bytes, which last only for the call.
using CustomOpRegistry =
    std::map<std::string, std::function<std::unique_ptr<CustomOp>(std::span<const std::byte>)>>;

}  // namespace neurun
