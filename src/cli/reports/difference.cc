#include "cli/reports/difference.h"

#include <algorithm>
#include <cmath>

#include "cli/numbers.h"
#include "cli/text.h"

namespace neurun::cli {
namespace {

/// Without any scale, and with a complex number as two.
std::vector<double> stored_numbers(const TensorRef& tensor) {
  const DType dtype = tensor.dtype == DType::kComplex64 ? DType::kFloat32 : tensor.dtype;
  const Dims flat{static_cast<std::int64_t>(tensor.bytes.size() / size_of(dtype))};
  return to_reals({dtype, flat, tensor.bytes});
}

double distance(double a, double b) {
  if (a == b || (std::isnan(a) && std::isnan(b))) return 0;
  return std::isfinite(a - b) ? std::abs(a - b) : HUGE_VAL;
}

}  // namespace

Difference compare(const TensorRef& got, const TensorRef& expected, double tolerance) {
  if (!std::ranges::equal(got.shape, expected.shape)) {
    return {0, fmt::format("its shape is {}, not {}", format_dims(got.shape),
                           format_dims(expected.shape))};
  }
  if (got.dtype == DType::kString) {
    const bool same =
        std::ranges::equal(got.as<std::string_view>(), expected.as<std::string_view>());
    return {0, same ? "" : "its strings differ"};
  }
  if (std::ranges::equal(got.bytes, expected.bytes)) return {};

  const std::vector<double> ours = stored_numbers(got);
  const std::vector<double> theirs = stored_numbers(expected);
  const bool is_inexact = is_float(got.dtype) || got.dtype == DType::kComplex64;
  double largest = 0;
  for (const double value : theirs)
    largest = std::fmax(largest, std::isinf(value) ? 0 : std::abs(value));
  std::size_t worst = 0;
  std::size_t count = 0;
  for (std::size_t i = 0; i < ours.size(); ++i) {
    const double apart = distance(ours[i], theirs[i]);
    if (apart > (is_inexact ? tolerance * largest : 0)) ++count;
    if (apart > distance(ours[worst], theirs[worst])) worst = i;
  }
  const double apart = distance(ours[worst], theirs[worst]);
  Difference difference{is_inexact && apart > 0 ? apart / largest : 0};
  // Doubles cannot tell large 64-bit integers apart, but their bytes have.
  if (count == 0 && (is_inexact || got.dtype == DType::kBool)) return difference;
  difference.description =
      fmt::format("{} of its {} elements differ, most at {}: {:.9g} against {:.9g}",
                  std::max<std::size_t>(count, 1), ours.size(), worst, ours[worst], theirs[worst]);
  return difference;
}

}  // namespace neurun::cli
