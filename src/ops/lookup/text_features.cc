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
  constexpr std::string_view kSpaces = " \t\n\v\f\r";
  std::vector<std::string_view> words;
  for (std::size_t start = text.find_first_not_of(kSpaces); start != std::string_view::npos;) {
    const std::size_t end = text.find_first_of(kSpaces, start);
    words.push_back(text.substr(start, end - start));
    start = text.find_first_not_of(kSpaces, end);
  }
  return words;
}

class GramFinder {
 public:
  GramFinder(const SkipGram& op, TensorView text)
      : op_(op), words_(split_words(text.as<std::string_view>()[0])) {
    if (std::ssize(words_) < op.words) return;
    for (std::size_t first = 0; first < words_.size(); ++first) visit("", first, 1);
  }

  [[nodiscard]] const std::vector<std::string>& grams() const { return grams_; }

 private:
  /// Visits the run that is `prefix` and then word `last`, and all that extend it.
  void visit(const std::string& prefix, std::size_t last, std::int32_t length) {
    const std::string gram = prefix + std::string(words_[last]);
    bytes_ += std::ssize(gram);
    require(bytes_ <= SkipGram::kMaxBytes, "the runs of words pass the limit of {} bytes",
            SkipGram::kMaxBytes);
    const std::size_t end = std::min(words_.size(), last + 2 + op_.max_skip);
    for (std::size_t next = last + 1; length < op_.words && next < end; ++next) {
      visit(gram + ' ', next, length + 1);
    }
    if (length == op_.words || op_.shorter_too) grams_.push_back(gram);
  }

  const SkipGram& op_;
  std::vector<std::string_view> words_;
  std::vector<std::string> grams_;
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
  context.set_shape(0, {std::ssize(GramFinder(*this, context.data(0)).grams())});
}

void SkipGram::eval(const EvalContext& context) const {
  const GramFinder finder(*this, context.input(0));
  const std::span<std::string_view> output = context.output().as<std::string_view>();
  require(finder.grams().size() == output.size(), "the text changed while it ran");
  for (std::size_t i = 0; i < output.size(); ++i) {
    output[i] = context.resources().keep(finder.grams()[i]);
  }
}

}  // namespace neurun::core::ops
