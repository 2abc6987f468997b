#include "ops/tensor/formulas.h"

#include <algorithm>

#include "base/error.h"
#include "ops/support/checks.h"
#include "tensor/values.h"

namespace neurun::core::ops {
namespace {

template <class T>
std::vector<T> for_each_input(std::size_t count, const auto& read) {
  std::vector<T> all;
  all.reserve(count);
  for (std::size_t i = 0; i < count; ++i) all.push_back(read(i));
  return all;
}

void write_list(const EvalContext& context, const std::vector<std::int64_t>& list) {
  require(list.size() == context.output().size(), "it gives {} numbers, but must give {}",
          list.size(), context.output().size());
  std::ranges::copy(list, context.output().as<std::int64_t>().begin());
}

}  // namespace

void FromShapes::infer(InferContext& context) const {
  context.expect_output_dtype(0, {DType::kInt64});
  const auto shape_of = [&](std::size_t i) { return context.shape(i); };
  context.set_shape(0,
                    {std::ssize(formula(for_each_input<Shape>(context.input_count(), shape_of)))});
}

void FromShapes::eval(const EvalContext& context) const {
  const auto shape_of = [&](std::size_t i) { return context.input(i).shape(); };
  write_list(context, formula(for_each_input<Shape>(context.input_count(), shape_of)));
}

void FromIntegers::infer(InferContext& context) const {
  using List = std::vector<std::int64_t>;
  context.expect_output_dtype(0, {DType::kInt64});
  for (std::size_t i = 0; i < context.input_count(); ++i) {
    if (context.has(i)) expect_integer(context, i);
  }
  const auto list = [&](std::size_t i) { return context.has(i) ? context.integers(i) : List(); };
  context.set_shape(
      0,
      {length ? *length : std::ssize(formula(for_each_input<List>(context.input_count(), list)))});
}

void FromIntegers::eval(const EvalContext& context) const {
  using List = std::vector<std::int64_t>;
  const auto list = [&](std::size_t i) {
    return context.has(i) ? read_integers(context.input(i)) : List();
  };
  write_list(context, formula(for_each_input<List>(context.input_count(), list)));
}

}  // namespace neurun::core::ops
