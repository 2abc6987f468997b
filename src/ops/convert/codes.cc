#include "ops/convert/codes.h"

#include <algorithm>
#include <bit>

#include "base/checked.h"
#include "base/error.h"
#include "base/rounding.h"
#include "ops/support/checks.h"

namespace neurun::core::ops {
namespace {

/// Calls visit(the group's codes, the row's bytes, the group's first bit in those). Words are
/// little-endian, so their width does not matter.
void for_each_code_group(const CodeGroups& groups, auto codes, auto words, auto visit) {
  const auto length = static_cast<std::size_t>(codes.shape().last());
  const std::size_t rows = codes.size() / length;
  const std::size_t row_bytes = words.bytes().size() / rows;
  const auto size = static_cast<std::size_t>(groups.size);
  const auto bits = static_cast<std::size_t>(groups.bits());
  for (std::size_t row = 0; row < rows; ++row) {
    for (std::size_t first = 0; first < length; first += size) {
      visit(codes.bytes().subspan(row * length + first, std::min(size, length - first)),
            words.bytes().subspan(row * row_bytes, row_bytes), first / size * bits);
    }
  }
}

}  // namespace

int CodeGroups::bits() const {
  require(radix >= 2 && radix <= 256 && size >= 1, "it has groups of {} codes below {}", size,
          radix);
  std::int64_t numbers = 1;
  for (std::int64_t i = 0; i < size; ++i) numbers = checked_mul(numbers, radix);
  return 64 - std::countl_zero(static_cast<std::uint64_t>(numbers - 1));
}

std::int64_t CodeGroups::words_for(std::int64_t codes, DType word) const {
  require(codes >= 0 && codes <= Shape::kMaxElements, "a row cannot have {} codes", codes);
  const int each = bits();
  return ceil_div(ceil_div(codes, size) * each, static_cast<std::int64_t>(8 * size_of(word)));
}

void PackCodes::infer(InferContext& context) const {
  expect_arity(context, 1);
  context.expect_dtype(0, {DType::kUInt8});
  context.expect_output_dtype(0, {DType::kUInt8, DType::kUInt32});
  expect_rank_at_least(context, 0, 1);
  Shape shape = context.shape(0);
  shape[shape.rank() - 1] = groups.words_for(shape.last(), context.output_type().dtype);
  context.set_shape(0, shape);
}

void PackCodes::eval(const EvalContext& context) const {
  std::ranges::fill(context.output().bytes(), std::byte{});
  const auto pack = [&](std::span<const std::byte> codes, std::span<std::byte> row,
                        std::size_t bit) {
    std::int64_t number = 0;
    for (auto code = codes.rbegin(); code != codes.rend(); ++code) {
      const auto digit = std::to_integer<std::int64_t>(*code);
      require(digit < groups.radix, "the code {} is not below {}", digit, groups.radix);
      number = number * groups.radix + digit;
    }
    for (; number != 0; number /= 2, ++bit)
      row[bit / 8] |= static_cast<std::byte>(number % 2) << bit % 8;
  };
  for_each_code_group(groups, context.input(0), context.output(), pack);
}

void UnpackCodes::infer(InferContext& context) const {
  expect_arity(context, 2);
  context.expect_dtype(0, {DType::kUInt8, DType::kUInt32});
  context.expect_output_dtype(0, {DType::kUInt8});
  expect_rank_at_least(context, 0, 1);
  Shape shape = context.shape(0);
  const std::int64_t count = single_integer(context, 1);
  const std::int64_t words = groups.words_for(count, context.dtype(0));
  require(words == shape.last(), "{} codes take {} words, and not {}", count, words, shape.last());
  shape[shape.rank() - 1] = count;
  context.set_shape(0, shape);
}

void UnpackCodes::eval(const EvalContext& context) const {
  const auto bits = static_cast<std::size_t>(groups.bits());
  const auto unpack = [&](std::span<std::byte> codes, std::span<const std::byte> row,
                          std::size_t first) {
    std::int64_t number = 0;
    for (std::size_t bit = first + bits; bit-- > first;)
      number = number * 2 + std::to_integer<std::int64_t>(row[bit / 8] >> bit % 8) % 2;
    for (std::byte& code : codes) {
      code = static_cast<std::byte>(number % groups.radix);
      number /= groups.radix;
    }
  };
  for_each_code_group(groups, context.output(), context.input(0), unpack);
}

}  // namespace neurun::core::ops
