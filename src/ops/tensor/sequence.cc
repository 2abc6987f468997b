#include "ops/tensor/sequence.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "base/checked.h"
#include "base/error.h"
#include "base/rounding.h"
#include "ops/support/addresses.h"
#include "ops/support/checks.h"
#include "ops/support/elements.h"
#include "tensor/values.h"

namespace neurun::core::ops {
namespace {

// A list is one entry after another. Each has int64 words for the element type, the rank and the
// extents, and then the elements, padded to a whole word.
constexpr std::size_t kListWord = sizeof(std::int64_t);

std::int64_t entry_size(const TensorType& item) {
  require(item.dtype != DType::kString && !item.is_quantized(), "a list cannot hold {}", item);
  return checked_cast<std::int64_t>((2 + item.shape.rank()) * kListWord +
                                    round_up(item.bytes(), kListWord));
}

struct ListEntry {
  TensorType type;
  std::span<const std::byte> whole;
  const std::byte* elements;

  [[nodiscard]] TensorView item() const { return {type, elements}; }
};

std::vector<ListEntry> read_entries(TensorView list) {
  std::vector<ListEntry> entries;
  for (std::span<const std::byte> rest = list.bytes(); !rest.empty();) {
    std::size_t used = 0;
    const auto next_word = [&](std::int64_t most) {
      std::int64_t word = -1;
      if (used + kListWord <= rest.size()) std::memcpy(&word, &rest[used], kListWord);
      require(word >= 0 && word <= most, "the tensor holds no list");
      used += kListWord;
      return word;
    };
    TensorType type{static_cast<DType>(next_word(static_cast<std::int64_t>(DType::kString)))};
    for (std::int64_t rank = next_word(Shape::kMaxRank); rank > 0; --rank)
      type.shape.push_back(next_word(Shape::kMaxElements));
    type.check();
    const auto size = static_cast<std::size_t>(entry_size(type));
    require(size <= rest.size(), "the tensor holds no list");
    entries.push_back({type, rest.first(size), rest.data() + used});
    rest = rest.subspan(size);
  }
  return entries;
}

class ListWriter {
 public:
  explicit ListWriter(MutableView list) : rest_(list.bytes()) {}

  /// The caller writes the elements.
  MutableView add(const TensorType& type) {
    const std::span<std::byte> entry = take(static_cast<std::size_t>(entry_size(type)));
    std::vector<std::int64_t> words{static_cast<std::int64_t>(type.dtype), type.shape.rank()};
    words.insert(words.end(), type.shape.begin(), type.shape.end());
    std::ranges::fill(entry.last(kListWord), std::byte{});
    return {type, std::ranges::copy(std::as_bytes(std::span(words)), entry.data()).out};
  }
  void copy(std::span<const ListEntry> entries) {
    for (const ListEntry& entry : entries)
      std::memcpy(take(entry.whole.size()).data(), entry.whole.data(), entry.whole.size());
  }

 private:
  std::span<std::byte> take(std::size_t size) {
    require(size <= rest_.size(), "the list has changed during the run");
    return std::exchange(rest_, rest_.subspan(size)).first(size);
  }

  std::span<std::byte> rest_;
};

void expect_list_and_position(const InferContext& context) {
  context.expect_dtype(0, {DType::kUInt8});
  if (!context.has(1)) return;
  expect_integer(context, 1);
  expect_elements(context, 1, 1);
}

std::size_t entry_index(const std::vector<ListEntry>& entries, TensorView position) {
  return index_within(read_integers(position).front(), std::ssize(entries), true);
}

void expect_item_type(const ListEntry& entry, DType dtype) {
  require(entry.type.dtype == dtype, "the list holds {}, and not {}", entry.type.dtype, dtype);
}

/// The extents along the axis.
std::vector<std::int64_t> part_sizes(std::int64_t extent, std::optional<TensorView> given) {
  constexpr std::int64_t kMostParts = std::int64_t{1} << 24U;
  std::vector<std::int64_t> sizes = given ? read_integers(*given) : std::vector<std::int64_t>{1};
  if (!given || given->shape().rank() == 0) {
    const std::int64_t each = sizes[0];
    require(each > 0 && extent / each <= kMostParts,
            "an extent of {} cannot be cut into parts of {}", extent, each);
    sizes.assign(extent / each, each);
    if (extent % each != 0) sizes.push_back(extent % each);
  }
  std::int64_t total = 0;
  for (const std::int64_t size : sizes) {
    require(size >= 0, "the size {} is negative", size);
    total = checked_add(total, size);
  }
  require(total == extent, "the sizes add up to {}, and not to {}", total, extent);
  return sizes;
}

TensorType part_type(TensorType whole, int axis, std::int64_t size, bool drops_axis) {
  whole.shape[axis] = size;
  if (drops_axis) whole.shape.erase(axis);
  return whole;
}

Shape joined_shape(const SequenceJoin& op, const std::vector<ListEntry>& entries, DType dtype) {
  require(!entries.empty(), "the list is empty");
  const int axis = resolve_axis(op.axis, entries[0].type.shape.rank() + (op.adds_axis ? 1 : 0));
  Shape joined;
  for (const ListEntry& entry : entries) {
    expect_item_type(entry, dtype);
    Shape shape = entry.type.shape;
    bool fits = shape.rank() == entries[0].type.shape.rank();
    if (fits && op.adds_axis) shape.insert(axis, 1);
    if (fits && &entry != entries.data()) {
      shape[axis] = joined[axis] = checked_add(joined[axis], shape[axis]);
      fits = shape == joined;
    }
    require(fits, "the shapes {} and {} cannot be joined", entries[0].type.shape, entry.type.shape);
    joined = shape;
  }
  return joined;
}

}  // namespace

void SequenceOf::infer(InferContext& context) {
  expect_arity(context, 0, InferContext::kAny);
  context.expect_output_dtype(0, {DType::kUInt8});
  std::int64_t size = 0;
  for (std::size_t i = 0; i < context.input_count(); ++i) {
    expect_like_first(context, i);
    size = checked_add(size, entry_size(context.type(i)));
  }
  context.set_shape(0, {size});
}

void SequenceOf::eval(const EvalContext& context) {
  ListWriter list(context.output());
  for (std::size_t i = 0; i < context.input_count(); ++i)
    copy_bytes(context.input(i), list.add(context.input(i).type()));
}

void SequenceSplit::infer(InferContext& context) const {
  expect_arity(context, 1, 2);
  context.expect_output_dtype(0, {DType::kUInt8});
  if (context.has(1)) expect_integer(context, 1);
  require(!drops_axis || !context.has(1), "parts with sizes keep their axis");
  const int along = resolve_axis(axis, context.shape(0).rank());
  const auto given = context.has(1) ? std::optional(context.data(1)) : std::nullopt;
  std::int64_t total = 0;
  for (const std::int64_t size : part_sizes(context.shape(0)[along], given))
    total = checked_add(total, entry_size(part_type(context.type(0), along, size, drops_axis)));
  context.set_shape(0, {total});
}

void SequenceSplit::eval(const EvalContext& context) const {
  const TensorView input = context.input(0);
  const int along = resolve_axis(axis, input.shape().rank());
  const auto given = context.has(1) ? std::optional(context.input(1)) : std::nullopt;
  ListWriter list(context.output());
  std::int64_t start = 0;
  for (const std::int64_t size : part_sizes(input.shape()[along], given)) {
    const TensorType type = part_type(input.type(), along, size, drops_axis);
    const MutableView part = list.add(type);
    if (part.size() != 0)
      copy_elements(input, Layout(input.shape()).narrow(along, start, size), part);
    start += size;
  }
}

void SequenceInsert::infer(InferContext& context) {
  expect_arity(context, 1, 3);
  context.expect_output_dtype(0, {DType::kUInt8});
  expect_list_and_position(context);
  // Asking for the data ends the plan here, so that what makes the item in a loop has the same plan
  // in every turn.
  const TensorView list = context.data(0);
  context.set_shape(0, {list.shape().elements() + entry_size(context.type(2))});
}

void SequenceInsert::eval(const EvalContext& context) {
  const std::vector<ListEntry> entries = read_entries(context.input(0));
  const TensorView item = context.input(2);
  if (!entries.empty()) expect_item_type(entries[0], item.dtype());
  const bool goes_last =
      !context.has(1) || read_integers(context.input(1))[0] == std::ssize(entries);
  const std::size_t index = goes_last ? entries.size() : entry_index(entries, context.input(1));
  ListWriter list(context.output());
  list.copy(std::span(entries).first(index));
  copy_bytes(item, list.add(item.type()));
  list.copy(std::span(entries).subspan(index));
}

void SequenceErase::infer(InferContext& context) {
  expect_arity(context, 2);
  context.expect_output_dtype(0, {DType::kUInt8});
  expect_list_and_position(context);
  const std::vector<ListEntry> entries = read_entries(context.data(0));
  const ListEntry& erased = entries[entry_index(entries, context.data(1))];
  context.set_shape(0, {context.shape(0).elements() - std::ssize(erased.whole)});
}

void SequenceErase::eval(const EvalContext& context) {
  const std::vector<ListEntry> entries = read_entries(context.input(0));
  const std::size_t index = entry_index(entries, context.input(1));
  ListWriter list(context.output());
  list.copy(std::span(entries).first(index));
  list.copy(std::span(entries).subspan(index + 1));
}

void SequenceAt::infer(InferContext& context) const {
  expect_arity(context, 2);
  expect_list_and_position(context);
  if (shape) return context.set_shape(0, *shape);
  const std::vector<ListEntry> entries = read_entries(context.data(0));
  context.set_shape(0, entries[entry_index(entries, context.data(1))].type.shape);
}

void SequenceAt::eval(const EvalContext& context) {
  const std::vector<ListEntry> entries = read_entries(context.input(0));
  const ListEntry& entry = entries[entry_index(entries, context.input(1))];
  require(entry.type == context.output().type(), "the item is {}, but must be {}", entry.type,
          context.output().type());
  copy_bytes(entry.item(), context.output());
}

void SequenceLength::infer(InferContext& context) {
  expect_arity(context, 1);
  context.expect_output_dtype(0, {DType::kInt64});
  expect_list_and_position(context);
  context.set_shape(0, {});
}

void SequenceLength::eval(const EvalContext& context) {
  context.output().as<std::int64_t>()[0] = std::ssize(read_entries(context.input(0)));
}

void SequenceJoin::infer(InferContext& context) const {
  expect_arity(context, 1);
  expect_list_and_position(context);
  const DType dtype = context.output_type().dtype;
  context.set_shape(0, joined_shape(*this, read_entries(context.data(0)), dtype));
}

void SequenceJoin::eval(const EvalContext& context) const {
  const std::vector<ListEntry> entries = read_entries(context.input(0));
  const MutableView output = context.output();
  require(joined_shape(*this, entries, output.dtype()) == output.shape(),
          "the list has changed during the run");
  const int along = resolve_axis(axis, output.shape().rank());
  std::int64_t start = 0;
  for (const ListEntry& entry : entries) {
    const std::int64_t size = adds_axis ? 1 : entry.type.shape[along];
    if (size == 0) continue;
    const Layout target = Layout(output.shape()).narrow(along, start, size);
    copy_elements(entry.item(), target.packed(), output, target);
    start += size;
  }
}

}  // namespace neurun::core::ops
