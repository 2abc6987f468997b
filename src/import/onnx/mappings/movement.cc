#include <algorithm>
#include <array>

#include "base/checked.h"
#include "base/rounding.h"
#include "import/onnx/mappings/mappings.h"
#include "ops/tensor/blocks.h"
#include "ops/tensor/reshape.h"

namespace neurun::core::onnx {
namespace {

void map_constant(Operator& op) {
  Builder& builder = op.builder();
  Tensor value = op.tensor("value");
  if (!value) value = op.tensor("sparse_value");
  if (const auto integer = op.optional_integer("value_int")) value = builder.integer(*integer);
  if (const auto integers = op.integers("value_ints")) value = builder.integers(*integers);
  if (const auto number = op.optional_number("value_float")) value = builder.number(*number);
  if (const auto numbers = op.numbers("value_floats")) {
    value = builder.constant({DType::kFloat32, {std::ssize(*numbers)}},
                             SharedBytes::copy_of(std::span(*numbers)));
  }
  op.give(value);
}

void map_constant_of_shape(Operator& op) {
  const Tensor value = op.tensor("value");
  Tensor filled = fill(op.input(), value ? value : op.builder().number(0));
  filled.nominal = value.nominal;
  op.give(filled);
}

void map_shape(Operator& op) {
  op.give(slice(shape_of(op.input()), 0, op.integer("start", 0), op.integer("end", INT64_MAX)));
}

void map_size(Operator& op) {
  op.give(
      reshape(op.builder().from_integers({shape_of(op.input())}, 1,
                                         [](auto of) { return Integers{Shape(of[0]).elements()}; }),
              Extents{}));
}

void map_transpose(Operator& op) {
  std::optional<Integers> permutation = op.integers("perm");
  if (!permutation) {
    const AxisOrder axes = plain_order(op.input().rank());
    permutation.emplace(axes.rbegin(), axes.rend());
  }
  op.give(transpose(op.input(), *permutation));
}

void map_squeeze(Operator& op) {
  const Tensor x = op.input();
  const Tensor axes = op.input_or_attribute(1, "axes");
  std::optional<Integers> known = axes ? axes.integers() : std::nullopt;
  if ((!axes || (known && known->empty())) && x.has_rank() && numbers_of(x.extents())) {
    known.emplace();
    for (int axis = 0; axis < x.rank(); ++axis) {
      if (x.extent(axis).is(1)) known->push_back(axis);
    }
    return op.give(squeeze(x, *known));
  }
  if (known && !known->empty()) return op.give(squeeze(x, *known));
  KnownShape shape;
  if (const auto listed = axes ? axes.elements() : std::nullopt;
      listed && !listed->empty() && x.has_rank() && std::ssize(*listed) <= x.rank()) {
    shape = open_extents(x.rank() - static_cast<int>(listed->size()));
  }
  const Tensor squeezed = op.builder().emit(ops::Squeeze{}, {x, axes});
  op.give(shape ? squeezed.with_rank(static_cast<int>(shape->size())) : squeezed);
}

void map_unsqueeze(Operator& op) {
  const Tensor axes = op.input_or_attribute(1, "axes");
  require(static_cast<bool>(axes), "the axes are missing");
  op.give(unsqueeze(op.input(), axes));
}

void map_split(Operator& op) {
  const Tensor x = op.input();
  const std::int64_t axis = op.integer("axis", 0);
  const auto count = static_cast<std::int64_t>(op.output_count());
  Tensor sizes = op.input_or_attribute(1, "split");
  if (const std::optional<std::int64_t> parts = op.optional_integer("num_outputs")) {
    require(parts == count, "it has {} outputs, and not {}", count, *parts);
    if (!sizes) {
      sizes = op.builder().from_integers({extent_of(x, axis)}, count, [count](auto of) {
        Integers all(count, ceil_div(of[0][0], count));
        all.back() = of[0][0] - all[0] * (count - 1);
        require(all.back() >= 0, "an extent of {} is too short for {} parts", of[0][0], count);
        return all;
      });
    }
  }
  const Tensors parts = split(x, axis, op.output_count(), sizes);
  for (std::size_t i = 0; i < parts.size(); ++i) op.give(i, parts[i]);
}

void map_slice(Operator& op) {
  const Tensor starts = op.input_or_attribute(1, "starts");
  const Tensor ends = op.input_or_attribute(2, "ends");
  require(starts && ends, "the starts or the ends are missing");
  op.give(slice(op.input(), starts, ends, op.input_or_attribute(3, "axes"), op.optional(4)));
}

enum class Border : std::uint8_t { kConstant, kReflect, kEdge, kWrap };

/// Where each element of a padded axis comes from.
Integers border_sources(Border border, std::int64_t extent, std::int64_t before,
                        std::int64_t after) {
  constexpr std::int64_t kLongest = std::int64_t{1} << 26U;
  require(std::max({before, after, extent}) <= kLongest, "an axis is padded to over {}", kLongest);
  require(extent > 0 || before + after == 0, "an empty axis has nothing to pad with");
  const std::int64_t period =
      border == Border::kWrap ? extent : std::max<std::int64_t>(2 * extent - 2, 1);
  Integers sources;
  for (std::int64_t at = -before; at < extent + after; ++at) {
    const std::int64_t phase = (at % period + period) % period;
    if (border == Border::kEdge) {
      sources.push_back(std::clamp<std::int64_t>(at, 0, extent - 1));
    } else {
      sources.push_back(phase < extent ? phase : period - phase);
    }
  }
  return sources;
}

/// `amounts` has all the axes.
Tensor pad_by_gathering(Tensor x, const Tensor& amounts, Border border) {
  const std::optional<Integers> known = amounts.integers();
  const int rank = x.rank();
  for (int axis = 0; axis < rank; ++axis) {
    if (known && (*known)[axis] == 0 && (*known)[rank + axis] == 0) continue;
    const Tensor sources = x.builder().from_integers(
        {extent_of(x, axis), amounts}, std::nullopt,
        [=](auto of) { return border_sources(border, of[0][0], of[1][axis], of[1][rank + axis]); });
    x = gather(x, sources, axis);
  }
  return x;
}

/// A formula of each end's amount, for the axes that Pad lists or else for all.
Tensor map_amounts(const Tensor& amounts, std::int64_t (*formula)(std::int64_t)) {
  const std::optional<Extents> known = amounts.elements();
  return amounts.builder().from_integers(
      {amounts}, known ? std::optional(std::ssize(*known)) : std::nullopt, [formula](auto of) {
        Integers results = of[0];
        std::ranges::transform(results, results.begin(), formula);
        return results;
      });
}

/// Takes away what negative amounts ask for.
Tensor crop(const Tensor& x, const Tensor& amounts, const Tensor& axes) {
  const Tensors starts = split(
      map_amounts(amounts,
                  [](std::int64_t n) { return n < 0 ? -std::max(n, -Shape::kMaxElements) : 0; }),
      0, 2);
  const Tensors ends =
      split(map_amounts(amounts, [](std::int64_t n) { return n < 0 ? n : INT64_MAX; }), 0, 2);
  return slice(x, starts[0], ends[1], axes);
}

void map_pad(Operator& op) {
  const auto border = op.choice<Border>("mode", {{"constant", Border::kConstant},
                                                 {"reflect", Border::kReflect},
                                                 {"edge", Border::kEdge},
                                                 {"wrap", Border::kWrap}});
  Builder& builder = op.builder();
  Tensor x = op.input();
  Tensor amounts = op.input_or_attribute(1, "pads");
  require(static_cast<bool>(amounts), "the pads are missing");
  const Tensor axes = op.optional(3);
  Tensor value = op.optional(2);
  if (const std::optional<float> number = op.optional_number("value"))
    value = number_like(*number, x);
  if (value && value.has_rank() && value.rank() == 1 && value.extent(0).is(0)) value = {};

  const std::optional<Extents> known = amounts.elements();
  if (known && !axes) x = x.with_rank(static_cast<int>(known->size() / 2));
  const auto may_crop = [](Extent amount) { return amount.is_open() || amount.number < 0; };
  const bool crops = !known || std::ranges::any_of(*known, may_crop);
  const Tensor given = amounts;
  if (crops)
    amounts = map_amounts(given, [](std::int64_t n) { return std::max<std::int64_t>(n, 0); });
  if (border == Border::kConstant) {
    x = pad(x, amounts, axes, value ? reshape(value, Extents{}) : value);
    return op.give(crops ? crop(x, given, axes) : x);
  }
  if (crops) x = crop(x, given, axes);
  const int rank = x.rank();
  const Tensor all =
      builder.from_integers({amounts, axes}, 2 * rank, [=, has_axes = op.has(3)](auto of) {
        const std::size_t count = has_axes ? of[1].size() : rank;
        require(of[0].size() == 2 * count, "{} pads do not fit {} axes", of[0].size(), count);
        Integers spread(std::size_t{2} * rank);
        for (std::size_t i = 0; i < count; ++i) {
          const int axis = has_axes ? resolve_axis(of[1][i], rank) : static_cast<int>(i);
          spread[axis] = of[0][i];
          spread[rank + axis] = of[0][count + i];
        }
        return spread;
      });
  // One mirror image is a plain copy, and it is all that PyTorch allows.
  const std::optional<Integers> widths = all.integers();
  bool mirrors_once = border == Border::kReflect && widths;
  for (int end = 0; mirrors_once && end < 2 * rank; ++end) {
    const Extent extent = x.extent(end % rank);
    mirrors_once = !extent.is_known() || (*widths)[end] == 0 || (*widths)[end] < extent.number;
  }
  // One copy of the edge is its mirror image too.
  if (border == Border::kEdge && widths &&
      std::ranges::all_of(*widths, [](std::int64_t width) { return width <= 1; })) {
    return op.give(pad(x, all, {}, {}, ops::PadMode::kSymmetric));
  }
  op.give(mirrors_once ? pad(x, all, {}, {}, ops::PadMode::kReflect)
                       : pad_by_gathering(x, all, border));
}

/// Swaps the two parts of an image's channels: a block's pixels, and the channels of each.
Tensor swap_channel_parts(const Tensor& image, Extent first, Extent second) {
  const Extents shape = image.extents();
  const Tensor parts = reshape(image, {shape[0], shape[1], shape[2], first, second});
  return reshape(swap_axes(parts, 3, 4).plain(), shape);
}

template <bool kToSpace>
void map_blocks(Operator& op) {
  const auto block = checked_cast<std::int32_t>(op.integer("blocksize"));
  require(block > 0, "the block size is {}", block);
  const std::int64_t pixels = std::int64_t{block} * block;
  const bool is_channel_major = op.choice<bool>("mode", {{"DCR", false}, {"CRD", true}});
  const AxisOrder order = image_order(4);
  Tensor image = op.input().stored_in(order);
  Extents shape = image.extents();
  const auto scaled = [](Extent extent, std::int64_t times, std::int64_t over) {
    return extent.is_known() ? checked_mul(extent.number, times) / over : Extent::open();
  };
  for (const int axis : {1, 2})
    shape[axis] = scaled(shape[axis], kToSpace ? block : 1, kToSpace ? 1 : block);
  shape[3] = scaled(shape[3], kToSpace ? 1 : pixels, kToSpace ? pixels : 1);
  if (kToSpace && is_channel_major) image = swap_channel_parts(image, Extent::open(), pixels);
  image = op.builder().emit(kToSpace ? Op(ops::DepthToSpace{block}) : Op(ops::SpaceToDepth{block}),
                            {image}, {shape, image.encoding()});
  if (!kToSpace && is_channel_major) image = swap_channel_parts(image, pixels, Extent::open());
  op.give(image.seen_in(order));
}

constexpr std::array kMovementMappings{
    Mapping{"Concat", [](Operator& op) { op.give(concat(op.inputs(), op.integer("axis"))); }},
    Mapping{"Constant", map_constant},
    Mapping{"ConstantOfShape", map_constant_of_shape},
    Mapping{"DepthToSpace", map_blocks<true>},
    Mapping{"Expand", [](Operator& op) { op.give(expand(op.input(0), op.input(1))); }},
    Mapping{"Flatten", [](Operator& op) { op.give(flatten(op.input(), op.integer("axis", 1))); }},
    Mapping{"Gather",
            [](Operator& op) { op.give(gather(op.input(0), op.input(1), op.integer("axis", 0))); }},
    Mapping{"Pad", map_pad},
    Mapping{"Range",
            [](Operator& op) {
              op.pass_over("stash_type");  // 16-bit floats are computed in float32 anyway.
              op.give(range(op.input(0), op.input(1), op.input(2)));
            }},
    Mapping{
        "Reshape",
        [](Operator& op) { op.give(reshape(op.input(0), op.input(1), !op.flag("allowzero"))); }},
    Mapping{"Shape", map_shape},
    Mapping{"Size", map_size},
    Mapping{"Slice", map_slice},
    Mapping{"SpaceToDepth", map_blocks<false>},
    Mapping{"Split", map_split},
    Mapping{"Squeeze", map_squeeze},
    Mapping{"Tile", [](Operator& op) { op.give(tile(op.input(0), op.input(1))); }},
    Mapping{"Transpose", map_transpose},
    Mapping{"Unsqueeze", map_unsqueeze},
};

}  // namespace

std::span<const Mapping> movement_mappings() { return kMovementMappings; }

}  // namespace neurun::core::onnx
