#include "ops/tensor/pad.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "ops/support/checks.h"
#include "ops/support/elements.h"
#include "ops/support/margins.h"
#include "tensor/values.h"

namespace neurun::core::ops {
namespace {

/// Fills the margins of an image whose inside is in place. Each axis mirrors the margins of the
/// axes before it too, which fills the corners.
void mirror_margins(MutableView image, const Margins& margins, std::int64_t skipped) {
  const Shape& shape = image.shape();
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const auto mirror = [&](std::int64_t from, std::int64_t to, std::int64_t count) {
      copy_elements(image, Layout(shape).narrow(axis, from, count, -1), image,
                    Layout(shape).narrow(axis, to, count));
    };
    const auto [before, after] = margins[axis];
    const std::int64_t end = shape[axis] - after;
    mirror(2 * before - 1 + skipped, 0, before);
    mirror(end - 1 - skipped, end, after);
  }
}

std::int64_t edge_skipped_by(PadMode mode) { return mode == PadMode::kReflect ? 1 : 0; }

}  // namespace

std::string_view to_string(PadMode mode) {
  constexpr std::array kNames{"constant", "reflect", "symmetric"};
  return kNames.at(static_cast<std::size_t>(mode));
}

void Pad::infer(InferContext& context) const {
  expect_arity(context, 2, 3);
  expect_output_like(context, 0);
  if (context.has(2)) expect_fill_value(context, 2);
  const Shape& input = context.shape(0);
  context.expect_shape(1, {input.rank(), 2});
  const Margins margins(context.integers(1), 0);
  for (int axis = 0; axis < input.rank() && mode != PadMode::kConstant; ++axis) {
    const std::int64_t widest = std::max(margins[axis].before, margins[axis].after);
    require(widest == 0 || widest <= input[axis] - edge_skipped_by(mode),
            "an extent of {} is too short to mirror {} elements", input[axis], widest);
  }
  context.set_shape(0, margins.added_to(input));
}

void Pad::eval(const EvalContext& context) const {
  const MutableView output = context.output();
  const Margins margins(read_integers(context.input(1)), 0);
  if (mode == PadMode::kConstant) {
    context.has(2) ? fill_with(output, context.input(2)) : fill_with_zeros(output);
  }
  const Layout inside = margins.inside(output.shape());
  copy_elements(context.input(0), inside.packed(), output, inside);
  if (mode != PadMode::kConstant) mirror_margins(output, margins, edge_skipped_by(mode));
}

}  // namespace neurun::core::ops
