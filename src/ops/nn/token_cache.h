#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "ops/context.h"

namespace neurun::core::ops {

/// (past [B,H,P,D], tokens [B,T,H,D], starts [B], least) -> present [B,H,max(P,least),D]: the past,
/// followed by zeros, with each batch's tokens written from its start on. The last two are int64.
/// A start is at most P.
///
/// If the two have one shape, the present may have the address of the past. Then only the tokens
/// are copied.
struct WriteTokens {
  static constexpr std::string_view kName = "WriteTokens";

  void infer(InferContext& context) const;
  void eval(const EvalContext& context) const;
};

/// That operation for one set of shapes. It only copies, so kernels have nothing to add to it.
class TokenWriter {
 public:
  TokenWriter(const TensorType& past, const Shape& tokens, const Shape& present);

  /// Throws before it writes anything, if a start is out of range.
  void write(const std::byte* past, const std::byte* tokens, const std::int64_t* starts,
             std::byte* present) const;

 private:
  std::int64_t batches_;
  std::int64_t heads_;
  std::int64_t count_;
  std::int64_t past_length_;
  std::int64_t capacity_;
  std::int64_t token_size_;
};

}  // namespace neurun::core::ops
