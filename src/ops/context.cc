#include "ops/context.h"

#include <algorithm>

#include "base/error.h"
#include "base/storage.h"
#include "tensor/values.h"

namespace neurun::core {
namespace {

void expect_one_of(std::string_view role, std::size_t index, DType dtype,
                   std::initializer_list<DType> allowed) {
  if (std::find(allowed.begin(), allowed.end(), dtype) != allowed.end()) return;
  std::string names;
  for (const DType each : allowed) names += fmt::format("{}{}", names.empty() ? "" : " or ", each);
  fail(ErrorCode::kInvalidModel, "{} {} is {}, but must be {}", role, index, dtype, names);
}

}  // namespace

const TensorType& InferContext::type(std::size_t input) const {
  require(has(input), "input {} is missing", input);
  return *inputs_[input].type;
}

TensorView InferContext::data(std::size_t input) const {
  const TensorType& known = type(input);
  if (!inputs_[input].has_data && known.shape.elements() != 0) throw NeedsData{};
  const SharedBytes* constant = inputs_[input].constant;
  return {known, constant != nullptr ? constant->data() : inputs_[input].data};
}

std::vector<std::int64_t> InferContext::integers(std::size_t input) const {
  require(is_integer(dtype(input)), "input {} is {}, but must hold integers", input, dtype(input));
  return read_integers(data(input));
}

const Resources& InferContext::resources() const {
  if (resources_ == nullptr) throw NeedsData{};
  return *resources_;
}

const TensorType& InferContext::output_type(std::size_t output) const {
  require(output < outputs_.size(), "output {} is missing", output);
  if (has(0)) offer_type(output, *inputs_[0].type);
  return outputs_[output];
}

void InferContext::settle(std::size_t output, const TensorType& like) const {
  if (output >= outputs_.size() || !(*undeclared_)[output]) return;
  (*undeclared_)[output] = false;
  outputs_[output].dtype = like.dtype;
  outputs_[output].quant = like.quant.per_axis ? Quantization{} : like.quant;
}

void InferContext::set_shape(std::size_t output, const Shape& shape) {
  require(output < outputs_.size(), "output {} is missing", output);
  require(shape.is_concrete(), "output {} would have a negative extent: {}", output, shape);
  outputs_[output].shape = shape;
  outputs_[output].check();
}

void InferContext::expect_inputs(std::size_t required, std::size_t most) const {
  require(inputs_.size() >= required, "it has {} inputs, but needs {}", inputs_.size(), required);
  require(inputs_.size() <= most, "it has {} inputs, but takes at most {}", inputs_.size(), most);
  for (std::size_t i = 0; i < required; ++i) require(has(i), "input {} is missing", i);
}

void InferContext::expect_outputs(std::size_t count) const {
  require(outputs_.size() == count, "it has {} outputs, but must have {}", outputs_.size(), count);
}

void InferContext::expect_rank(std::size_t input, int rank) const {
  require(shape(input).rank() == rank, "input {} has the shape {}, but must have rank {}", input,
          shape(input), rank);
}

void InferContext::expect_shape(std::size_t input, const Shape& shape) const {
  require(this->shape(input) == shape, "input {} has the shape {}, but must have {}", input,
          this->shape(input), shape);
}

void InferContext::expect_dtype(std::size_t input, std::initializer_list<DType> allowed) const {
  expect_one_of("input", input, dtype(input), allowed);
}

void InferContext::expect_output_dtype(std::size_t output,
                                       std::initializer_list<DType> allowed) const {
  offer_type(output, *allowed.begin());
  expect_one_of("output", output, output_type(output).dtype, allowed);
}

}  // namespace neurun::core
