#include "ops/lookup/text_features.h"

#include <farmhash.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <string>

#include "base/error.h"
#include "ops/resources.h"
#include "ops/support/floats.h"

namespace neurun::core::ops {
namespace {

bool projected_bit(float seed, TensorView input, const Floats& weights) {
  const std::size_t rows = input.shape()[0];
  const std::size_t row_size = input.bytes().size() / rows;
  std::string key(sizeof seed + row_size, '\0');
  std::memcpy(key.data(), &seed, sizeof seed);
  double sum = 0;
  for (std::size_t row = 0; row < rows; ++row) {
    std::memcpy(key.data() + sizeof seed, input.data() + row * row_size, row_size);
    const auto fingerprint = static_cast<std::int64_t>(util::Fingerprint64(key));
    sum += static_cast<double>(fingerprint) * (weights.empty() ? 1 : weights[row]);
  }
  return sum > 0;
}

std::vector<std::string_view> split_words(std::string_view text) {
  const auto is_space = [](char c) { return c == ' ' || (c >= '\t' && c <= '\r'); };
  std::vector<std::string_view> words;
  for (const char* end = text.begin();;) {
    const char* start = std::find_if_not(end, text.end(), is_space);
    if (start == text.end()) break;
    end = std::find_if(start, text.end(), is_space);
    words.emplace_back(start, end);
  }
  return words;
}

class GramFinder {
 public:
  GramFinder(const SkipGram& op, TensorView text)
      : op_(op), words_(split_words(text.as<std::string_view>()[0])) {}

  /// Gives `found` each run of words, as the text before its last word and that word.
  void find(auto found) {
    if (std::ssize(words_) < op_.words) return;
    for (std::size_t first = 0; first < words_.size(); ++first) visit(first, 1, found);
  }

 private:
  /// Visits the run that is the prefix and then word `last`, and all that extend it.
  void visit(std::size_t last, std::int32_t length, auto& found) {
    const std::size_t before = prefix_.size();
    bytes_ += static_cast<std::int64_t>(before + words_[last].size());
    require(bytes_ <= SkipGram::kMaxBytes, "the runs of words pass the limit of {} bytes",
            SkipGram::kMaxBytes);
    if (length < op_.words) {
      prefix_.append(words_[last]).push_back(' ');
      const std::size_t end = std::min(words_.size(), last + 2 + op_.max_skip);
      for (std::size_t next = last + 1; next < end; ++next) visit(next, length + 1, found);
      prefix_.resize(before);
    }
    if (length == op_.words || op_.shorter_too) found(prefix_, words_[last]);
  }

  const SkipGram& op_;
  std::vector<std::string_view> words_;
  std::string prefix_;
  std::int64_t bytes_ = 0;
};

}  // namespace

std::string_view to_string(LshKind kind) {
  static constexpr std::array<std::string_view, 3> kNames = {"bits", "buckets", "offset_buckets"};
  return kNames.at(static_cast<std::size_t>(kind));
}

void LshProjection::infer(InferContext& context) const {
  context.expect_inputs(2, 3);
  context.expect_outputs(1);
  context.expect_dtype(0, {DType::kFloat32, DType::kFloat16});
  context.expect_output_dtype(0, {DType::kInt32});
  context.expect_rank(0, 2);
  const Shape& seeds = context.shape(0);
  const Shape& input = context.shape(1);
  require(seeds[1] <= 32, "a hash function has {} bits, but can have at most 32", seeds[1]);
  require(input.rank() >= 1 && input.elements() > 0 && context.dtype(1) != DType::kString,
          "the input is {}, but must have rows of numbers", context.type(1));
  if (context.has(2)) {
    context.expect_dtype(2, {DType::kFloat32, DType::kFloat16});
    context.expect_shape(2, {input[0]});
  }
  context.set_shape(0, {kind == LshKind::kBits ? seeds.elements() : seeds[0]});
}

void LshProjection::eval(const EvalContext& context) const {
  const Floats seeds(context.input(0));
  const Floats weights = context.has(2) ? Floats(context.input(2)) : Floats();
  const std::size_t bits = kind == LshKind::kBits ? 1 : context.input(0).shape()[1];
  const std::span<std::int32_t> output = context.output().as<std::int32_t>();
  for (std::size_t i = 0; i < output.size(); ++i) {
    std::uint64_t bucket = kind == LshKind::kOffsetBuckets ? i : 0;
    for (const float seed : seeds.row(i, bits)) {
      bucket = 2 * bucket + (projected_bit(seed, context.input(1), weights) ? 1 : 0);
    }
    output[i] = static_cast<std::int32_t>(bucket);
  }
}

void SkipGram::infer(InferContext& context) const {
  context.expect_inputs(1);
  context.expect_outputs(1);
  context.expect_dtype(0, {DType::kString});
  context.expect_output_dtype(0, {DType::kString});
  require(context.shape(0).elements() > 0, "there is no text");
  require(words > 0 && words <= kMaxWords && max_skip >= 0,
          "a run cannot have {} words and skip {}; the most words is {}", words, max_skip,
          kMaxWords);
  std::int64_t count = 0;
  GramFinder(*this, context.data(0)).find([&](std::string_view, std::string_view) { ++count; });
  context.set_shape(0, {count});
}

void SkipGram::eval(const EvalContext& context) const {
  const std::span<std::string_view> output = context.output().as<std::string_view>();
  std::string joined;
  std::vector<std::size_t> starts{0};
  starts.reserve(output.size() + 1);
  GramFinder(*this, context.input(0)).find([&](std::string_view prefix, std::string_view word) {
    starts.push_back(joined.append(prefix).append(word).size());
  });
  require(starts.size() == output.size() + 1, "the text changed while it ran");
  const std::string_view kept = context.resources().keep(joined);
  for (std::size_t i = 0; i < output.size(); ++i)
    output[i] = kept.substr(starts[i], starts[i + 1] - starts[i]);
}

}  // namespace neurun::core::ops
