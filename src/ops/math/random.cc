#include "ops/math/random.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <numbers>
#include <numeric>

#include "base/error.h"
#include "base/rounding.h"
#include "ops/resources.h"
#include "ops/support/checks.h"
#include "ops/support/floats.h"
#include "tensor/values.h"

namespace neurun::core::ops {
namespace {

std::uint32_t low_word(std::uint64_t value) { return static_cast<std::uint32_t>(value); }
std::uint32_t high_word(std::uint64_t value) { return low_word(value >> 32U); }

// Both generators are from Salmon et al., "Parallel random numbers: as easy as 1, 2, 3".
std::array<std::uint32_t, 4> philox_block(std::uint64_t key, std::uint64_t position,
                                          std::uint64_t upper) {
  std::array block{low_word(position), high_word(position), low_word(upper), high_word(upper)};
  for (std::uint32_t round = 0; round < 10; ++round) {
    const std::uint64_t first = std::uint64_t{0xD2511F53U} * block[0];
    const std::uint64_t second = std::uint64_t{0xCD9E8D57U} * block[2];
    block = {high_word(second) ^ block[1] ^ (low_word(key) + round * 0x9E3779B9U), low_word(second),
             high_word(first) ^ block[3] ^ (high_word(key) + round * 0xBB67AE85U), low_word(first)};
  }
  return block;
}

std::array<std::uint32_t, 2> threefry_block(std::uint64_t key, std::uint64_t position) {
  constexpr std::array kRotations{13, 15, 26, 6, 17, 29, 16, 24};
  const std::array keys{low_word(key), high_word(key),
                        low_word(key) ^ high_word(key) ^ 0x1BD11BDAU};
  std::uint32_t first = low_word(position) + keys[0];
  std::uint32_t second = high_word(position) + keys[1];
  for (std::uint32_t round = 1; round <= 20; ++round) {
    first += second;
    second = std::rotl(second, kRotations[(round - 1) % 8]) ^ first;
    if (round % 4 != 0) continue;
    first += keys[round / 4 % 3];
    second += keys[(round / 4 + 1) % 3] + round / 4;
  }
  return {first, second};
}

/// Fills `bytes` with the blocks from `position` on, and returns the position after them.
std::uint64_t fill_with_blocks(std::span<std::byte> bytes, std::uint64_t position, auto block_at) {
  while (!bytes.empty()) {
    const auto block = block_at(position++);
    const std::size_t size = std::min(sizeof block, bytes.size());
    std::memcpy(bytes.data(), block.data(), size);
    bytes = bytes.subspan(size);
  }
  return position;
}

class PhiloxStream {
 public:
  explicit PhiloxStream(const EvalContext& context)
      : seeds_(read_integers(context.input(0))),
        position_(context.has(1) ? context.input(1).as<std::uint64_t>()[0] : 0) {}

  /// Of the first block that nothing has been drawn from.
  [[nodiscard]] std::uint64_t position() const { return position_; }

  /// In [0, 1), from the low 23 bits of a word.
  float next_float() { return static_cast<float>(next_word() & 0x7FFFFFU) * 0x1p-23F; }

  /// In [0, 1), from the low 52 bits of two words.
  double next_double() {
    const std::uint64_t high = next_word() & 0xFFFFFU;
    return static_cast<double>(high << 32U | next_word()) * 0x1p-52;
  }

 private:
  std::uint32_t next_word() {
    if (used_ == block_.size()) refill();
    return block_[used_++];
  }

  void refill() {
    block_ = philox_block(seeds_[0], position_++, seeds_[1]);
    used_ = 0;
  }

  std::vector<std::int64_t> seeds_;
  std::uint64_t position_;
  std::array<std::uint32_t, 4> block_{};
  std::size_t used_ = 4;
};

void infer_stream(InferContext& context, std::size_t inputs) {
  context.expect_inputs(1, inputs);
  context.expect_outputs(2);
  context.expect_output_dtype(1, {DType::kInt64});
  context.expect_dtype(0, {DType::kInt32, DType::kInt64});
  context.expect_shape(0, {2});
  if (context.has(1)) {
    context.expect_dtype(1, {DType::kInt64});
    context.expect_rank(1, 0);
  }
  context.set_shape(1, {});
}

std::vector<double> cumulative_weights(std::span<const float> logits) {
  float largest = std::numeric_limits<float>::lowest();
  for (const float logit : logits) {
    if (logit > largest && std::isfinite(logit)) [[unlikely]]
      largest = logit;
  }
  std::vector<double> totals(logits.size());
  std::ranges::transform(logits, totals.begin(), [largest](double logit) {
    return std::isfinite(logit) ? std::exp(logit - largest) : 0;
  });
  std::partial_sum(totals.begin(), totals.end(), totals.begin());
  return totals;
}

}  // namespace

void NewSeeds::infer(InferContext& context) {
  expect_arity(context, 0);
  context.expect_output_dtype(0, {DType::kInt64});
  context.set_shape(0, {2});
}

void NewSeeds::eval(const EvalContext& context) const {
  const auto seeds = context.output().as<std::uint64_t>();
  seeds[0] = seed;
  seeds[1] = context.resources().next_draw();
}

void Random::infer(InferContext& context) {
  context.expect_output_dtype(0, {DType::kFloat32});
  infer_stream(context, 3);
  context.expect_rank(2, 1);
  context.set_shape(0, Shape(context.integers(2)));
}

void Random::eval(const EvalContext& context) const {
  PhiloxStream stream(context);
  const std::span<float> output = context.output().as<float>();
  for (std::size_t i = 0; i < output.size(); i += 2) {
    float first = stream.next_float();
    float second = stream.next_float();
    if (normal) {  // The Box-Muller transform.
      const float radius = std::sqrt(-2 * std::log(std::max(first, 1e-7F)));
      const auto angle = static_cast<float>(2 * std::numbers::pi * second);
      first = radius * std::sin(angle);
      second = radius * std::cos(angle);
    }
    output[i] = first;
    if (i + 1 < output.size()) output[i + 1] = second;
  }
  context.output(1).as<std::uint64_t>()[0] = stream.position();
}

void Multinomial::infer(InferContext& context) {
  expect_wide_index_output(context);
  infer_stream(context, 4);
  context.expect_dtype(2, {DType::kFloat32, DType::kFloat16});
  context.expect_rank(2, 2);
  require(context.shape(2)[1] > 0, "there are no classes to draw from");
  require(context.shape(3).elements() == 1, "the count must be one number");
  context.set_shape(0, {context.shape(2)[0], context.integers(3)[0]});
}

void Multinomial::eval(const EvalContext& context) {
  PhiloxStream stream(context);
  const std::size_t batches = context.output().shape()[0];
  const std::size_t count = context.output().shape()[1];
  // TensorFlow sets this much of the stream aside for a draw, far more than it uses.
  context.output(1).as<std::uint64_t>()[0] = stream.position() + batches * round_up(count, 4) * 512;
  const Floats logits(context.input(2));
  std::vector<std::int64_t> classes;
  for (std::size_t batch = 0; batch < batches; ++batch) {
    const auto totals = cumulative_weights(logits.row(batch, context.input(2).shape()[1]));
    for (std::size_t i = 0; i < count; ++i) {
      const double target = stream.next_double() * totals.back();
      classes.push_back(std::ranges::upper_bound(totals, target) - totals.begin());
    }
  }
  write_integers(context.output(), classes);
}

std::string_view to_string(RandomAlgorithm algorithm) {
  return algorithm == RandomAlgorithm::kPhilox ? "philox" : "threefry";
}

void RandomBits::infer(InferContext& context) const {
  context.expect_inputs(1);
  context.expect_outputs(2);
  context.expect_dtype(0, {DType::kUInt64});
  context.expect_output_dtype(0, {DType::kUInt64});
  context.expect_output_dtype(1, {DType::kUInt32, DType::kUInt64, DType::kInt32, DType::kInt64});
  if (algorithm != RandomAlgorithm::kPhilox || context.shape(0) != Shape{3}) {
    context.expect_shape(0, {2});
  }
  context.set_shape(0, context.shape(0));
  context.set_shape(1, shape);
}

void RandomBits::eval(const EvalContext& context) const {
  const auto state = context.input(0).as<std::uint64_t>();
  const auto next = context.output(0).as<std::uint64_t>();
  const std::uint64_t key = state[0];
  const std::uint64_t upper = state.size() > 2 ? state[2] : key;
  const auto philox = [&](std::uint64_t position) { return philox_block(key, position, upper); };
  const auto threefry = [&](std::uint64_t position) { return threefry_block(key, position); };
  const std::span<std::byte> bits = context.output(1).bytes();
  std::ranges::copy(state, next.begin());
  next[1] = algorithm == RandomAlgorithm::kPhilox ? fill_with_blocks(bits, state[1], philox)
                                                  : fill_with_blocks(bits, state[1], threefry);
}

}  // namespace neurun::core::ops
