#include "import/tflite/encodings.h"

#include <algorithm>
#include <cstring>
#include <memory>
#include <string_view>
#include <utility>

#include "base/error.h"
#include "import/tflite/schema.h"

namespace neurun::core::tflite {
namespace {

enum QuantizationDetails : std::uint8_t { kNoDetails, kCustomDetails, kBlockwise, kMultiAxis };

struct StringStorage final : Storage {
  SharedBytes text;
  std::vector<std::string_view> views;
};

std::size_t word_at(const SharedBytes& data, std::size_t index) {
  std::uint32_t word = 0;
  std::memcpy(&word, data.slice(index * sizeof word, sizeof word).data(), sizeof word);
  return word;
}

template <class T>
std::vector<std::int32_t> widened(const Table& indexes) {
  const std::vector<T> narrow = indexes.vector<T>(0);
  return {narrow.begin(), narrow.end()};
}

std::vector<std::int32_t> read_index_vector(const Table& level, int type_slot) {
  enum Type : std::uint8_t { kInt32 = 1, kUInt16, kUInt8 };
  const Table indexes = level.table(type_slot + 1);
  switch (level.choice(type_slot)) {
    case kInt32:
      return indexes.vector<std::int32_t>(0);
    case kUInt16:
      return widened<std::uint16_t>(indexes);
    case kUInt8:
      return widened<std::uint8_t>(indexes);
    default:
      fail(ErrorCode::kInvalidModel, "a sparse level has no indexes");
  }
}

Shape block_along_rows(const Table& blocks, const Shape& shape) {
  Shape block;
  for (const auto extent : blocks.vector<std::int32_t>(slot::blocks::kShape)) {
    block.push_back(extent);
  }
  if (block.rank() > 0) return block;
  for (int axis = 1; axis < shape.rank(); ++axis) block.push_back(1);
  block.push_back(blocks.integer(slot::blocks::kSize));
  return block;
}

Shape block_across_axes(const Table& blocks, const Shape& shape) {
  if (blocks.integer(slot::blocks::kSize) != 0) {
    fail(ErrorCode::kUnsupported, "blocks along several axes are not supported");
  }
  Shape block = shape;
  for (const auto axis : blocks.vector<std::int32_t>(slot::blocks::kShape)) {
    block[resolve_axis(axis, shape.rank())] = 1;
  }
  return block;
}

}  // namespace

// A count, then where each string starts and the last one ends, then the text.
SharedBytes read_strings(const FlatFile& file, const SharedBytes& data, std::int64_t count) {
  if (count == 0) return {};
  const std::size_t stored = word_at(data, 0);
  require(std::cmp_equal(stored, count), "its shape has {} strings, but its buffer has {}", count,
          stored);
  file.charge(stored * sizeof(std::uint32_t));
  auto storage = std::make_shared<StringStorage>();
  storage->text = data;
  for (std::size_t i = 1; i <= stored; ++i) {
    const std::size_t start = word_at(data, i);
    const SharedBytes text = data.slice(start, word_at(data, i + 1) - start);
    storage->views.emplace_back(reinterpret_cast<const char*>(text.data()), text.size());
  }
  const auto views = std::as_bytes(std::span(storage->views));
  return {views, std::move(storage)};
}

ops::Densify read_sparsity(const Table& sparsity, const Shape& shape) {
  sparsity.refuse_later_fields(slot::sparsity::kKnown, "SparsityParameters");
  const auto order = sparsity.vector<std::int32_t>(slot::sparsity::kTraversalOrder);
  const auto block_axes = sparsity.vector<std::int32_t>(slot::sparsity::kBlockMap);
  const std::vector<Table> levels = sparsity.tables(slot::sparsity::kLevels);
  require(order.size() == levels.size() && std::ssize(levels) <= std::int64_t{2} * shape.rank(),
          "{} sparse levels in an order of {} do not fit {}", levels.size(), order.size(), shape);
  ops::Densify op{.shape = shape};
  for (std::size_t i = 0; i < levels.size(); ++i) {
    levels[i].refuse_later_fields(slot::level::kKnown, "DimensionMetadata");
    require(levels[i].choice(slot::level::kFormat) <= 1, "sparse level {} has an unknown format",
            i);
    ops::Densify::Level level{.axis = order[i],
                              .in_block = order[i] >= shape.rank(),
                              .block_extent = levels[i].integer(slot::level::kDenseSize),
                              .sparse = levels[i].choice(slot::level::kFormat) != 0};
    if (level.in_block) {
      const auto block = static_cast<std::size_t>(order[i] - shape.rank());
      require(block < block_axes.size(), "sparse level {} has no axis", i);
      level.axis = block_axes[block];
    }
    if (level.sparse) {
      level.segments = read_index_vector(levels[i], slot::level::kSegmentsType);
      level.indexes = read_index_vector(levels[i], slot::level::kIndexesType);
    }
    op.levels.push_back(std::move(level));
  }
  return op;
}

bool has_blocks_without_shape(const Table& quantization) {
  return quantization.choice(slot::quantization::kDetailsType) == kBlockwise &&
         quantization.table(slot::quantization::kDetails).count(slot::blocks::kShape) == 0;
}

std::optional<Decoding::Step> read_block_quantization(const Table& quantization,
                                                      const Shape& shape) {
  const std::uint8_t details = quantization.choice(slot::quantization::kDetailsType);
  if (details == kNoDetails) return std::nullopt;
  if (details != kBlockwise && details != kMultiAxis) {
    fail(ErrorCode::kUnsupported, "its custom quantization is not supported");
  }
  const Table blocks = quantization.table(slot::quantization::kDetails);
  blocks.refuse_later_fields(slot::blocks::kKnown, "BlockwiseQuantization");
  const Shape block =
      details == kBlockwise ? block_along_rows(blocks, shape) : block_across_axes(blocks, shape);
  // An absent field means tensor 0 by the schema, but converters from before blocks had a shape
  // omit it to mean no zero points.
  const bool has_shape = details == kBlockwise && !has_blocks_without_shape(quantization);
  const auto zero_points =
      blocks.scalar<ValueId>(slot::blocks::kZeroPoints, has_shape ? 0 : kOmitted);
  Shape counts = shape;
  for (int axis = 0; axis < std::min(shape.rank(), block.rank()); ++axis) {
    require(block[axis] > 0 && shape[axis] % block[axis] == 0, "blocks of {} do not fit {}", block,
            shape);
    counts[axis] /= block[axis];
  }
  return Decoding::Step{ops::DequantizeBlocks{block},
                        DType::kFloat32,
                        {blocks.scalar<ValueId>(slot::blocks::kScales), zero_points},
                        counts};
}

}  // namespace neurun::core::tflite
