#include "ops/support/elements.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <vector>

#include "base/error.h"
#include "tensor/values.h"

namespace neurun::core::ops {
namespace {

using RunCopier = void (*)(const std::byte* from, std::int64_t from_step, std::byte* to,
                           std::int64_t to_step, std::int64_t count);

template <std::int64_t kSize>
void copy_spaced(const std::byte* from, std::int64_t from_step, std::byte* to, std::int64_t to_step,
                 std::int64_t count) {
  if (from_step == 1 && to_step == 1) {
    std::memcpy(to, from, static_cast<std::size_t>(count * kSize));
    return;
  }
  for (std::int64_t i = 0; i < count; ++i) {
    std::memcpy(to + i * to_step * kSize, from + i * from_step * kSize, kSize);
  }
}

RunCopier copier_for(DType dtype) {
  switch (size_of(dtype)) {
    case 1:
      return copy_spaced<1>;
    case 2:
      return copy_spaced<2>;
    case 4:
      return copy_spaced<4>;
    case 8:
      return copy_spaced<8>;
    default:
      return copy_spaced<sizeof(std::string_view)>;
  }
}

std::int64_t element_bytes(DType dtype) { return static_cast<std::int64_t>(size_of(dtype)); }

}  // namespace

void copy_elements(TensorView from, const Layout& source, MutableView to, const Layout& target) {
  // infer() has seen to this, unless the caller has since rewritten a tensor that it read.
  require(source.fits(from.shape().elements()) && target.fits(to.shape().elements()),
          "the parameters no longer fit the shapes {} and {}", from.shape(), to.shape());
  const std::int64_t size = element_bytes(to.dtype());
  const RunCopier copy = copier_for(to.dtype());
  Layout::for_each_run(source, target,
                       [&](Layout::Run read, Layout::Run write, std::int64_t count) {
                         copy(from.data() + read.start * size, read.step,
                              to.data() + write.start * size, write.step, count);
                       });
}

void copy_elements(TensorView from, const Layout& source, MutableView to) {
  copy_elements(from, source, to, source.packed());
}

void copy_run(TensorView from, std::int64_t first, MutableView to, std::int64_t at,
              std::int64_t count) {
  if (count == 0) return;
  const std::int64_t size = element_bytes(to.dtype());
  std::memcpy(to.data() + at * size, from.data() + first * size,
              static_cast<std::size_t>(count * size));
}

void copy_bytes(TensorView from, MutableView to) {
  if (from.data() != to.data()) std::copy(from.bytes().begin(), from.bytes().end(), to.data());
}

void fill_with(MutableView tensor, TensorView value) {
  copy_elements(value, Layout(Shape{}).repeat(0, tensor.shape().elements()), tensor);
}

void fill_with_zeros(MutableView tensor) {
  if (tensor.quant().per_axis) {
    write_reals(tensor, std::vector<double>(tensor.size()));
    return;
  }
  Temporary zero(tensor.type().with_shape({}));
  if (tensor.type().is_quantized()) write_reals(zero.view(), std::array{0.0});
  fill_with(tensor, zero.view());
}

}  // namespace neurun::core::ops
