#include "backends/cpu/layers/winograd_transforms.h"

#include <algorithm>
#include <array>

namespace neurun::core::cpu {

WinogradTransforms::WinogradTransforms(const Stage& stage, const simd::WinogradKernels& winograd,
                                       const TensorType& input)
    : stage_(stage),
      layer_(stage.layer()),
      winograd_(winograd),
      tiling_(layer_, winograd),
      columns_(tiling_.block_tiles / layer_.y.dilation),
      step_(columns_ > 1 ? Line{1, 0, winograd.x.outputs, 0}
                         : Line{tiling_.block_tiles, tiling_.block_rows, 0, 0}),
      flip_(flip_to_unsigned(input.dtype)),
      padding_(layer_.in.pixel_size(), static_cast<std::byte>(input.quant.zero_point)) {}

void WinogradTransforms::for_each_line(Range tiles, FunctionRef<Index(const Line&)> take) const {
  const Index end = columns_ > 1 ? tiles.end : std::min(tiles.begin + step_.index, tiles.end);
  for (Index tile = tiles.begin; tile < end;) {
    const Index column = tile % columns_;
    Line line{tile - tiles.begin,
              tile / tiling_.block_tiles * tiling_.block_rows + tile / columns_ % layer_.y.dilation,
              column * winograd_.x.outputs,
              columns_ > 1 ? std::min(columns_ - column, end - tile)
                           : ceil_div(tiles.end - tile, step_.index)};
    tile += columns_ > 1 ? line.count : 1;
    while (line.count > 0) {
      const Index taken = take(line);
      line = {line.index + taken * step_.index, line.y + taken * step_.y, line.x + taken * step_.x,
              line.count - taken};
    }
  }
}

Index WinogradTransforms::count_within(const Line& line, Index rows, Index columns, Index bottom,
                                       Index right) const {
  const Index below = bottom - (line.y + (rows - 1) * layer_.y.dilation + 1);
  const Index beside = right - (line.x + columns);
  if (below < 0 || beside < 0) return 1;
  return std::min(line.count, 1 + (columns_ > 1 ? beside / step_.x : below / step_.y));
}

simd::TileSeries WinogradTransforms::series(Index count, const Image& image,
                                            const Points& points) const {
  return {count, step_.y * image.row_stride() + step_.x * image.pitch,
          step_.index * points.tile_size};
}

void WinogradTransforms::to_points(const StageWork& work, Range tiles, Points points) const {
  const Image& in = layer_.in;
  const Range given = stage_.input_rows(work.rows);
  const Index rows = winograd_.y.points();
  const Index columns = winograd_.x.points();
  std::array<const std::byte*, simd::WinogradKernels::kMostPoints> pixels{};
  for_each_line(tiles, [&](Line line) {
    line.y += work.rows.begin - layer_.y.before - given.begin;
    line.x -= layer_.x.before;
    const std::byte** pixel = pixels.data();
    for (Index row = 0, y = line.y; row < rows; ++row, y += layer_.y.dilation) {
      const Index width = y >= 0 && y < given.size() ? in.width : 0;
      for (Index x = line.x; x < line.x + columns; ++x)
        *pixel++ = x >= 0 && x < width ? work.in + (y * in.width + x) * in.pitch : padding_.data();
    }
    const Index count =
        line.y < 0 || line.x < 0 ? 1 : count_within(line, rows, columns, given.size(), in.width);
    winograd_.transform_input({pixels.data(), in.channels, flip_,
                               points.data + line.index * points.tile_size, points.point_stride},
                              series(count, in, points));
    return count;
  });
}

void WinogradTransforms::from_points(const StageWork& work, Range tiles, Points points,
                                     simd::WinogradTile like) const {
  const Image& out = layer_.out;
  std::byte* first = like.out;
  like.point_stride = points.point_stride;
  like.row_stride = layer_.y.dilation * out.row_stride();
  like.column_stride = out.pitch;
  for_each_line(tiles, [&](const Line& line) {
    if (line.y >= work.rows.size()) return line.count;
    const Index count =
        count_within(line, winograd_.y.outputs, winograd_.x.outputs, work.rows.size(), out.width);
    like.products = points.data + line.index * points.tile_size;
    like.out = first + (line.y * out.width + line.x) * out.pitch;
    like.rows = ceil_div(work.rows.size() - line.y, layer_.y.dilation);
    like.columns = out.width - line.x;
    winograd_.transform_output(like, series(count, out, points));
    return count;
  });
}

}  // namespace neurun::core::cpu
