#include "ops/lookup/embedding.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "base/error.h"
#include "ops/support/checks.h"
#include "ops/support/numbers.h"
#include "tensor/values.h"

namespace neurun::core::ops {
namespace {

/// `front`, then the shape of one row of input `table`.
Shape rows_shape(Shape front, const InferContext& context, std::size_t table) {
  const Shape& shape = context.shape(table);
  require(shape.rank() >= 1, "the table (input {}) is a scalar", table);
  for (int axis = 1; axis < shape.rank(); ++axis) front.push_back(shape[axis]);
  return front;
}

template <class Byte>
std::span<Byte> row_bytes(BasicView<Byte> tensor, std::size_t row, std::size_t elements) {
  const std::size_t size = elements * size_of(tensor.dtype());
  return tensor.bytes().subspan(row * size, size);
}

std::size_t row_elements(TensorView table) {
  return table.shape().product(1, table.shape().rank());
}

std::size_t checked_row(std::int64_t id, TensorView table) {
  require(id >= 0 && id < table.shape()[0], "there is no row {} in a table of {}", id,
          table.shape()[0]);
  return static_cast<std::size_t>(id);
}

std::vector<double> real_row(TensorView table, std::size_t row) {
  const auto channel = static_cast<std::int64_t>(row);
  const std::size_t width = row_elements(table);
  const TensorType type{table.dtype(),
                        {static_cast<std::int64_t>(width)},
                        {table.quant().scale_at(channel), table.quant().zero_point_at(channel)}};
  return read_reals({type, row_bytes(table, row, width).data()});
}

template <class T>
void add_weighted(const T* __restrict terms, std::size_t count, double weight,
                  double* __restrict sums) {
  constexpr std::size_t kPiece = 8;  // The compiler makes vectors of a loop of known length.
  for (; count >= kPiece; count -= kPiece, terms += kPiece, sums += kPiece) {
    for (std::size_t i = 0; i < kPiece; ++i) sums[i] += weight * terms[i];
  }
  for (std::size_t i = 0; i < count; ++i) sums[i] += weight * terms[i];
}

void expect_scales_by_row(const InferContext& context, std::size_t table) {
  const TensorType& type = context.type(table);
  require(is_float(type.dtype) ||
              (type.is_quantized() && (!type.quant.per_axis || type.quant.per_axis->axis == 0)),
          "the table is {}, but must be float, or have one scale or one for each row", type);
}

/// Where element `index` of a sparse tensor belongs, once its last axis is gone.
std::size_t bucket_of(std::span<const std::int64_t> places, std::size_t index, std::size_t rank,
                      const Shape& dense) {
  std::int64_t bucket = 0;
  for (int axis = 0; axis + 1 < static_cast<int>(rank); ++axis) {
    const std::int64_t place = places[index * rank + axis];
    require(place >= 0 && place < dense[axis], "id {} lies at {} on an axis of {}", index, place,
            dense[axis]);
    bucket = bucket * dense[axis] + place;
  }
  return static_cast<std::size_t>(bucket);
}

}  // namespace

void Embedding::infer(InferContext& context) {
  context.expect_inputs(2);
  context.expect_outputs(1);
  context.expect_dtype(0, {DType::kInt32, DType::kInt64});
  context.offer_type(0, context.type(1).is_quantized() ? DType::kFloat32 : context.dtype(1));
  if (context.output_type().dtype != context.dtype(1)) {
    context.expect_output_dtype(0, {DType::kFloat32, DType::kFloat16});
    expect_scales_by_row(context, 1);
  } else {
    require(!context.type(1).quant.per_axis, "rows with scales of their own need a float output");
  }
  context.set_shape(0, rows_shape(context.shape(0), context, 1));
}

void Embedding::eval(const EvalContext& context) {
  const TensorView table = context.input(1);
  const MutableView output = context.output();
  const std::size_t width = row_elements(table);
  const TensorType row_type{output.dtype(), {static_cast<std::int64_t>(width)}};
  std::size_t place = 0;
  for (const std::int64_t id : read_integers(context.input(0))) {
    const std::size_t row = checked_row(id, table);
    std::byte* out = row_bytes(output, place++, width).data();
    if (output.dtype() == table.dtype()) {
      const std::span<const std::byte> stored = row_bytes(table, row, width);
      std::copy_n(stored.data(), stored.size(), out);
    } else {
      write_reals({row_type, out}, real_row(table, row));
    }
  }
}

std::string_view to_string(Combiner combiner) {
  static constexpr std::array<std::string_view, 3> kNames = {"sum", "mean", "sqrt_n"};
  return kNames.at(static_cast<std::size_t>(combiner));
}

void SparseEmbedding::infer(InferContext& context) const {
  context.expect_inputs(5);
  context.expect_outputs(1);
  for (const std::size_t input : {0, 1})
    context.expect_dtype(input, {DType::kInt32, DType::kInt64});
  context.expect_dtype(3, {DType::kFloat32});
  context.expect_output_dtype(0, {DType::kFloat32});
  expect_scales_by_row(context, 4);
  context.expect_rank(0, 1);
  context.expect_rank(2, 1);
  context.expect_shape(1, {context.shape(0)[0], context.shape(2)[0]});
  context.expect_shape(3, context.shape(0));
  const std::vector<std::int64_t> dense = context.integers(2);
  require(!dense.empty(), "the ids have no axis to {} along", combiner);
  context.set_shape(0, rows_shape(Shape(std::span(dense).first(dense.size() - 1)), context, 4));
}

void SparseEmbedding::eval(const EvalContext& context) const {
  const std::vector<std::int64_t> ids = read_integers(context.input(0));
  const std::vector<std::int64_t> places = read_integers(context.input(1));
  const TensorView table = context.input(4);
  const std::size_t width = row_elements(table);
  std::vector<double> sums(context.output().size());
  std::map<std::size_t, double> totals;
  for (std::size_t i = 0; i < ids.size(); ++i) {
    const std::size_t bucket =
        bucket_of(places, i, context.input(2).size(), context.output().shape());
    const double weight = context.input(3).as<float>()[i];
    const std::size_t row = checked_row(ids[i], table);
    double* sum = sums.data() + bucket * width;
    if (table.dtype() == DType::kFloat32) {
      add_weighted(reinterpret_cast<const float*>(table.data()) + row * width, width, weight, sum);
    } else {
      add_weighted(real_row(table, row).data(), width, weight, sum);
    }
    if (combiner != Combiner::kSum)
      totals[bucket] += combiner == Combiner::kMean ? weight : weight * weight;
  }
  for (const auto& [bucket, total] : totals) {
    const double divisor = combiner == Combiner::kMean ? total : std::sqrt(total);
    for (std::size_t k = 0; k < width; ++k) sums[bucket * width + k] /= divisor;
  }
  write_reals(context.output(), sums);
}

void SortedLookup::infer(InferContext& context) {
  context.expect_inputs(3);
  context.expect_outputs(2);
  context.expect_dtype(0, {DType::kInt32});
  context.expect_dtype(1, {DType::kInt32});
  expect_output_like(context, 2);
  context.expect_output_dtype(1, {DType::kUInt8});
  context.expect_rank(0, 1);
  context.set_shape(0, rows_shape(context.shape(0), context, 2));
  context.expect_shape(1, {context.shape(2)[0]});
  context.set_shape(1, context.shape(0));
}

void SortedLookup::eval(const EvalContext& context) {
  const std::span<const std::int32_t> queries = context.input(0).as<std::int32_t>();
  const std::span<const std::int32_t> keys = context.input(1).as<std::int32_t>();
  require(std::ranges::is_sorted(keys), "the keys are not in ascending order");
  const std::byte* table = context.input(2).data();
  const std::size_t size = row_elements(context.input(2)) * size_of(context.input(2).dtype());
  std::byte* out = context.output().data();
  const std::span hits = context.output(1).as<std::uint8_t>();
  constexpr std::size_t kPiece = 64;  // Their searches overlap, since no branch lies between them.
  std::array<std::size_t, kPiece> rows{};
  for (std::size_t first = 0; first < queries.size(); first += kPiece) {
    const std::size_t count = std::min(kPiece, queries.size() - first);
    for (std::size_t i = 0; i < count; ++i)
      rows[i] = count_leading(
          keys, [wanted = queries[first + i]](std::int32_t key) { return key < wanted; });
    for (std::size_t i = 0; i < count; ++i, out += size) {
      const bool hit = rows[i] < keys.size() && keys[rows[i]] == queries[first + i];
      hit ? std::copy_n(table + rows[i] * size, size, out) : std::fill_n(out, size, std::byte{0});
      hits[first + i] = hit ? 1 : 0;
    }
  }
}

}  // namespace neurun::core::ops
