#include "ops/support/addresses.h"

#include <algorithm>

#include "base/error.h"
#include "tensor/values.h"

namespace neurun::core::ops {

void reject_index(std::int64_t index, std::int64_t extent) {
  fail(ErrorCode::kInvalidModel, "index {} is out of range for an extent of {}", index, extent);
}

Shape addressed_shape(const Shape& indexes, const Shape& tensor, int batch) {
  require(batch >= 0 && indexes.rank() > batch && indexes.last() <= tensor.rank() - batch &&
              std::equal(indexes.begin(), indexes.begin() + batch, tensor.begin()),
          "the indexes {} do not fit the shape {}", indexes, tensor);
  Shape shape = indexes;
  shape.erase(shape.rank() - 1);
  for (int axis = batch + static_cast<int>(indexes.last()); axis < tensor.rank(); ++axis)
    shape.push_back(tensor[axis]);
  return shape;
}

std::vector<std::int64_t> addressed_starts(TensorView indexes, const Shape& shape,
                                           const Shape& tensor, bool counts_back, int batch) {
  const std::vector<std::int64_t> values = read_integers(indexes);
  const int end = batch + static_cast<int>(shape.last());
  const std::int64_t per_batch = shape.product(batch, shape.rank() - 1);
  const std::int64_t length = tensor.product(end, tensor.rank());
  std::vector<std::int64_t> starts(static_cast<std::size_t>(shape.product(0, shape.rank() - 1)));
  auto next = values.begin();
  std::int64_t row = 0;
  for (std::int64_t& start : starts) {
    start = row++ / per_batch;
    for (int axis = batch; axis < end; ++axis)
      start = start * tensor[axis] + index_within(*next++, tensor[axis], counts_back);
    start *= length;
  }
  return starts;
}

void expect_element_indexes(const Shape& indexes, const Shape& tensor, std::int64_t axis) {
  const int along = resolve_axis(axis, tensor.rank());
  bool fits = indexes.rank() == tensor.rank();
  for (int each = 0; fits && each < tensor.rank(); ++each)
    fits = each == along || indexes[each] <= tensor[each];
  require(fits, "the indexes {} do not fit the shape {}", indexes, tensor);
}

std::vector<std::int64_t> addressed_elements(TensorView indexes, const Shape& tensor,
                                             std::int64_t axis) {
  const Shape& shape = indexes.shape();
  const int along = resolve_axis(axis, tensor.rank());
  std::vector<std::int64_t> places = read_integers(indexes);
  std::vector<std::int64_t> at(static_cast<std::size_t>(shape.rank()));
  for (std::int64_t& place : places) {
    const std::int64_t index = index_within(place, tensor[along], true);
    place = 0;
    for (int each = 0; each < shape.rank(); ++each)
      place = place * tensor[each] + (each == along ? index : at[each]);
    for (int each = shape.rank() - 1; each >= 0 && ++at[each] == shape[each]; --each) at[each] = 0;
  }
  return places;
}

}  // namespace neurun::core::ops
