#include "ops/nn/token_cache.h"

#include <algorithm>

#include "base/error.h"
#include "ops/support/checks.h"

namespace neurun::core::ops {

void WriteTokens::infer(InferContext& context) const {
  expect_arity(context, 4);
  expect_float(context, 0);
  expect_like_first(context, 1);
  expect_output_like(context, 0);
  context.expect_dtype(2, {DType::kInt64});
  context.expect_rank(0, 4);
  context.expect_rank(1, 4);
  Shape shape = context.shape(0);
  const Shape& tokens = context.shape(1);
  require(tokens[0] == shape[0] && tokens[2] == shape[1] && tokens[3] == shape[3],
          "new tokens of {} do not fit a past of {}", tokens, shape);
  expect_elements(context, 2, shape[0]);
  shape[2] = std::max(shape[2], single_integer(context, 3));
  require(tokens[1] <= shape[2], "{} new tokens do not fit a cache of {}", tokens[1], shape[2]);
  context.set_shape(0, shape);
}

void WriteTokens::eval(const EvalContext& context) const {
  const TensorView past = context.input(0);
  const TensorView tokens = context.input(1);
  TokenWriter(past.type(), tokens.shape(), context.output().shape())
      .write(past.data(), tokens.data(), context.input(2).as<std::int64_t>().data(),
             context.output().data());
}

TokenWriter::TokenWriter(const TensorType& past, const Shape& tokens, const Shape& present)
    : batches_(present[0]),
      heads_(present[1]),
      count_(tokens[1]),
      past_length_(past.shape[2]),
      capacity_(present[2]),
      token_size_(present[3] * static_cast<std::int64_t>(size_of(past.dtype))) {}

void TokenWriter::write(const std::byte* past, const std::byte* tokens, const std::int64_t* starts,
                        std::byte* present) const {
  for (const std::int64_t start : std::span(starts, static_cast<std::size_t>(batches_))) {
    require(start >= 0 && start <= capacity_ - count_,
            "{} new tokens after {} earlier ones do not fit a cache of {}", count_, start,
            capacity_);
    require(start <= past_length_, "{} tokens are said to be in the past, but it holds {}", start,
            past_length_);
  }
  const std::int64_t past_size = past_length_ * token_size_;
  const std::int64_t size = capacity_ * token_size_;
  for (std::int64_t batch = 0; batch < batches_; ++batch) {
    for (std::int64_t head = 0; head < heads_; ++head) {
      const std::int64_t matrix = batch * heads_ + head;
      std::byte* to = present + matrix * size;
      if (present != past || size != past_size) {
        std::fill_n(std::copy_n(past + matrix * past_size, past_size, to), size - past_size,
                    std::byte{});
      }
      for (std::int64_t token = 0; token < count_; ++token) {
        std::copy_n(tokens + ((batch * count_ + token) * heads_ + head) * token_size_, token_size_,
                    to + (starts[batch] + token) * token_size_);
      }
    }
  }
}

}  // namespace neurun::core::ops
