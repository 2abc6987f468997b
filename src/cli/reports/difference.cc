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

/// A huge number that stands for an infinity must not set the scale. Unlike a result, it recurs.
double largest_of(const std::vector<double>& numbers, double zero_point) {
  constexpr double kHuge = 1e8;
  double largest = 0;
  std::vector<double> huge;
  for (const double number : numbers) {
    const double size = std::isfinite(number) ? std::abs(number - zero_point) : 0;
    if (size < kHuge) {
      largest = std::max(largest, size);
    } else {
      huge.push_back(size);
    }
  }
  if (huge.empty()) return largest;
  const auto [least, most] = std::ranges::minmax(huge);
  return huge.size() > 1 && least == most && largest > 0 ? largest : most;
}

Difference compare_numbers(const TensorRef& got, const TensorRef& expected,
                           const Allowance& allowance) {
  const bool is_inexact = is_float(got.dtype) || got.dtype == DType::kComplex64;
  if (!is_inexact && std::ranges::equal(got.bytes, expected.bytes)) return {};

  const std::vector<double> ours = stored_numbers(got);
  const std::vector<double> theirs = stored_numbers(expected);
  const bool is_measure = is_inexact || got.scale != 0;
  const double largest = largest_of(theirs, expected.zero_point);
  const double scale = largest + (allowance.share > 0 ? allowance.absolute / allowance.share : 0);
  Difference difference;
  std::size_t worst = 0;
  std::size_t beyond = 0;
  for (std::size_t i = 0; i < ours.size(); ++i) {
    const double apart = distance(ours[i], theirs[i]);
    if (apart == 0) {
      if (!std::isfinite(ours[i])) ++difference.not_finite;
      continue;
    }
    ++difference.unequal;
    if (apart > distance(ours[worst], theirs[worst])) worst = i;
    if (std::isinf(apart)) {
      ++beyond;
    } else if (is_measure) {
      const double own_scale = std::max(scale, std::abs(theirs[i] - expected.zero_point));
      if (apart > allowance.share * own_scale) ++beyond;
      difference.distance = std::max(difference.distance, apart);
      difference.error = std::max(difference.error, own_scale > 0 ? apart / own_scale : 1);
    }
  }
  if (!is_measure) {
    // Doubles cannot tell large 64-bit integers apart, but their bytes have.
    if (got.dtype != DType::kBool)
      difference.unequal = std::max<std::size_t>(difference.unequal, 1);
    beyond = difference.unequal > allowance.elements ? difference.unequal : 0;
  }
  if (beyond > 0) {
    difference.description =
        fmt::format("{} of its {} elements differ, most at {}: {:.9g} against {:.9g}", beyond,
                    ours.size(), worst, ours[worst], theirs[worst]);
  }
  return difference;
}

}  // namespace

double magnitude(const TensorRef& tensor) {
  return largest_of(stored_numbers(tensor), tensor.zero_point);
}

Difference compare(const TensorRef& got, const TensorRef& expected, const Allowance& allowance) {
  if (!std::ranges::equal(got.shape, expected.shape)) {
    return {.description = fmt::format("its shape is {}, not {}", format_dims(got.shape),
                                       format_dims(expected.shape))};
  }
  if (got.dtype != DType::kString) return compare_numbers(got, expected, allowance);
  const bool same = std::ranges::equal(got.as<std::string_view>(), expected.as<std::string_view>());
  return {.description = same ? "" : "its strings differ"};
}

}  // namespace neurun::cli
