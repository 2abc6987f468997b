#include "import/onnx/mappings/windows.h"

#include "base/checked.h"

namespace neurun::core::onnx {

Windows::Windows(Operator& op, int spatial_axes) {
  if (spatial_axes < 1 || spatial_axes > 3) {
    fail(ErrorCode::kUnsupported, "it has {} spatial axes, and only 1 to 3 are supported",
         spatial_axes);
  }
  const auto list = [&](std::string_view name, int count, std::int64_t fallback) {
    Integers values = op.integers(name).value_or(Integers());
    if (values.empty()) values.assign(count, fallback);
    require(std::ssize(values) == count, "it has {} {}, but needs {}", values.size(), name, count);
    return values;
  };
  const Integers strides = list("strides", spatial_axes, 1);
  const Integers dilations = list("dilations", spatial_axes, 1);
  const Integers pads = list("pads", 2 * spatial_axes, 0);
  using ops::Padding;
  const auto padding = op.choice<Padding>("auto_pad", {{"NOTSET", Padding::kExplicit},
                                                       {"", Padding::kExplicit},
                                                       {"VALID", Padding::kExplicit},
                                                       {"SAME_UPPER", Padding::kSame},
                                                       {"SAME_LOWER", Padding::kSameLower}});
  const bool has_pads = padding == Padding::kExplicit && op.text("auto_pad", "") != "VALID";
  for (int axis = 0; axis < spatial_axes; ++axis) {
    require(strides[axis] > 0 && dilations[axis] > 0, "a stride or a dilation is below 1");
    require(pads[axis] >= 0 && pads[spatial_axes + axis] >= 0, "the padding is negative");
    axes.push_back({checked_cast<std::int32_t>(strides[axis]),
                    checked_cast<std::int32_t>(dilations[axis]), padding,
                    has_pads ? checked_cast<std::int32_t>(pads[axis]) : 0,
                    has_pads ? checked_cast<std::int32_t>(pads[spatial_axes + axis]) : 0});
  }
}

ops::Window2D Windows::plane() const {
  return {axes.size() == 1 ? ops::WindowAxis{} : axes[0], axes.back()};
}

Extents Windows::result(const Tensor& image, const Extents& taps, Extent channels) const {
  Extents shape = image.extents();
  shape.back() = channels;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const ops::WindowAxis& axis = axes[i];
    Extent& extent = shape[shape.size() - 1 - axes.size() + i];
    if (!taps[i].is_known()) {
      extent = Extent::open();
      continue;
    }
    const std::int64_t reach = checked_mul(taps[i].number - 1, axis.dilation);
    const std::int64_t padding = std::int64_t{axis.before} + axis.after;
    if (axis.stride == 1 && (axis.padding != ops::Padding::kExplicit || padding == reach)) continue;
    const bool fits = axis.padding != ops::Padding::kExplicit || extent.number + padding > reach;
    extent = extent.is_known() && fits ? axis.sweep(extent.number, taps[i].number).output
                                       : Extent::open();
  }
  return shape;
}

}  // namespace neurun::core::onnx
