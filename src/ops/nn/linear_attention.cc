#include "ops/nn/linear_attention.h"

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "base/error.h"
#include "ops/support/checks.h"
#include "ops/support/floats.h"

namespace neurun::core::ops {
namespace {

/// One state head's matrix, [K,V].
class HeadMemory {
 public:
  HeadMemory(std::span<float> cells, std::size_t width) : cells_(cells), width_(width) {}

  void decay(std::span<const float> logarithms) const {
    for (std::size_t i = 0; i < cells_.size() / width_; ++i) {
      const float factor = std::exp(logarithms[i % logarithms.size()]);
      for (float& cell : row(i)) cell *= factor;
    }
  }
  /// Adds factor * key . state.
  void read(std::span<const float> key, float factor, std::span<float> sums) const {
    for (std::size_t i = 0; i < key.size(); ++i) add(row(i), factor * key[i], sums);
  }
  void write(std::span<const float> key, float factor, std::span<const float> value) const {
    for (std::size_t i = 0; i < key.size(); ++i) add(value, factor * key[i], row(i));
  }

 private:
  [[nodiscard]] std::span<float> row(std::size_t i) const {
    return cells_.subspan(i * width_, width_);
  }
  static void add(std::span<const float> terms, float factor, std::span<float> sums) {
    add_scaled(terms.data(), factor, std::ssize(sums), sums.data());
  }

  std::span<float> cells_;
  std::size_t width_;
};

/// The row of a tensor [B,T,heads,width] that serves one of `heads`. Tokens count across batches.
auto head_row(auto tensor, std::int64_t token, std::int64_t head, std::int64_t heads) {
  const std::int64_t own = tensor.shape()[2];
  const std::int64_t width = tensor.shape().product(3, tensor.shape().rank());
  return tensor.template as<float>().subspan((token * own + head / (heads / own)) * width, width);
}

}  // namespace

void LinearAttention::infer(InferContext& context) const {
  context.expect_inputs(3, 6);
  require(context.output_count() == 2 || context.output_count() == 3, "it has 2 or 3 outputs");
  for (std::size_t i = 0; i < context.output_count(); ++i) expect_output_like(context, 0, i);
  for (std::size_t i = 0; i < context.input_count(); ++i) {
    if (!context.has(i)) continue;
    context.expect_dtype(i, {DType::kFloat32});
    context.expect_rank(i, i == 5 ? 3 : 4);
  }
  const Shape& q = context.shape(0);
  const std::int64_t key_heads = context.shape(1)[2];
  const std::int64_t heads = context.shape(2)[2];
  const std::int64_t width = context.shape(2)[3];
  require(std::min({q[2], q[3], key_heads, heads, width}) > 0 && heads % key_heads == 0 &&
              std::max(q[2], heads) % std::min(q[2], heads) == 0,
          "queries {}, keys {} and values {} do not fit", q, context.shape(1), context.shape(2));
  context.expect_shape(1, {q[0], q[1], key_heads, q[3]});
  context.expect_shape(2, {q[0], q[1], heads, width});
  if (context.has(3)) context.expect_shape(3, {q[0], heads, q[3], width});
  if (context.has(4))
    context.expect_shape(4, {q[0], q[1], heads, context.shape(4)[3] == 1 ? 1 : q[3]});
  if (context.has(5)) context.expect_shape(5, {q[0], q[1], context.shape(5)[2] == 1 ? 1 : heads});
  context.set_shape(0, {q[0], q[1], std::max(q[2], heads), width});
  context.set_shape(1, {q[0], heads, q[3], width});
  if (context.output_count() == 3) context.set_shape(2, {q[0], q[1], heads, q[3], width});
}

void LinearAttention::eval(const EvalContext& context) const {
  const Shape& out = context.output().shape();
  const Shape& state = context.output(1).shape();
  const std::int64_t heads = state[1];
  const std::int64_t readers = out[2] / heads;
  const std::int64_t size = state[2] * state[3];
  const float factor = scale != 0 ? scale : 1 / std::sqrt(static_cast<float>(state[2]));
  const std::span<float> states = context.output(1).as<float>();
  std::ranges::fill(context.output().as<float>(), 0.0F);
  std::ranges::fill(states, 0.0F);
  if (context.has(3))
    std::copy_n(context.input(3).as<float>().data(), context.input(3).size(), states.begin());
  std::vector<float> news(state[3]);
  for (std::int64_t matrix = 0; matrix < state[0] * heads; ++matrix) {
    const std::int64_t head = matrix % heads;
    const std::span<float> cells = states.subspan(matrix * size, size);
    const HeadMemory memory(cells, news.size());
    for (std::int64_t step = 0; step < out[1]; ++step) {
      const std::int64_t token = matrix / heads * out[1] + step;
      const auto given = [&](std::size_t i) {
        return head_row(context.input(i), token, head, heads);
      };
      if (context.has(4)) memory.decay(given(4));
      std::ranges::copy(given(2), news.begin());
      if (context.has(5)) memory.read(given(1), -1, news);
      memory.write(given(1), context.has(5) ? given(5)[0] : 1, news);
      for (std::int64_t reader = head * readers; reader < (head + 1) * readers; ++reader) {
        memory.read(head_row(context.input(0), token, reader, out[2]), factor,
                    head_row(context.output(), token, reader, out[2]));
      }
      if (context.output_count() == 3) {
        std::ranges::copy(cells, head_row(context.output(2), token, head, heads).begin());
      }
    }
  }
}

}  // namespace neurun::core::ops
