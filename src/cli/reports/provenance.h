// What a graph's operations tell of its tensors.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "neurun/model.h"

namespace neurun::cli {

/// How far two correct runs may come apart, in rising order.
enum class Exactness : std::uint8_t {
  kExact,
  kRounded,  ///< It comes of float arithmetic.
  kStepped,  ///< Such floats were quantized on the way, where a rounding can grow to a whole step.
};

class Provenance {
 public:
  struct Origin {
    /// Empty for an input or a constant.
    std::string_view operation;
    /// Among that operation's outputs.
    std::size_t port = 0;
  };

  Provenance(const Model& model, std::uint32_t graph);

  [[nodiscard]] const std::vector<TensorDetails>& tensors() const { return tensors_; }
  [[nodiscard]] const std::vector<OperationInfo>& operations() const { return operations_; }

  /// What computed a tensor's numbers, behind any change of shape or type.
  [[nodiscard]] Origin origin(std::uint32_t tensor) const;
  [[nodiscard]] Exactness exactness(std::uint32_t tensor) const { return exactness_.at(tensor); }
  /// False for an omitted input.
  [[nodiscard]] bool has(std::int32_t tensor) const {
    return tensor >= 0 && tensor < std::ssize(tensors_);
  }

 private:
  std::vector<TensorDetails> tensors_;
  std::vector<OperationInfo> operations_;
  std::vector<Exactness> exactness_;
};

}  // namespace neurun::cli
