// Each operator emits the operation that works on a list in a run. Where the items are known, they
// are also handed on as they are, and then nothing reads that list and it is dropped.
#include <array>

#include "base/checked.h"
#include "import/limits.h"
#include "import/onnx/constants.h"
#include "import/onnx/mappings/mappings.h"
#include "import/onnx/scope.h"
#include "ops/tensor/sequence.h"

namespace neurun::core::onnx {
namespace {

/// Longer lists are left to the run.
constexpr std::int64_t kMostKnownItems = 1024;

Tensor sequence_input(Operator& op, std::size_t index = 0) {
  const Tensor list = op.any_input(index);
  require(list && list.sequence_of && !list.sequence_of->is_absent, "input {} must be a sequence",
          index);
  return list;
}

Tensor emit_sequence(Operator& op, const Op& maker, const Tensors& inputs, Sequence known) {
  if (computed_dtype(known.element) == DType::kString)
    fail(ErrorCode::kUnsupported, "sequences of strings are not supported");
  if (known.items && std::ssize(*known.items) > kMostKnownItems) known.items.reset();
  // The items take memory as nodes do.
  if (known.items) op.scope().import().nodes += known.items->size();
  require(op.scope().import().nodes <= limits::kOperators, "the model has over {} operators",
          limits::kOperators);
  Tensor list = op.builder().emit(maker, inputs, {open_extents(1), TensorType{DType::kUInt8}});
  list.nominal = ElementType::kUInt8;
  list.sequence_of = std::move(known);
  return list;
}

Sequence also_holding(const Sequence& known, const Tensor& item) {
  require(item.dtype() == computed_dtype(known.element), "a sequence of {} cannot hold {}",
          known.element, item.dtype());
  return *either_sequence(known, Sequence{known.element, item.shape()});
}

Tensor make_sequence(Operator& op, ElementType element, Tensors items) {
  Sequence known{element};
  for (Tensor& item : items) {
    known = also_holding(known, item);
    item.nominal = element;
  }
  known.items = std::make_shared<const Tensors>(items);
  return emit_sequence(op, ops::SequenceOf{}, items, known);
}

/// Nothing unless the items and the position are known, and it is in range. A position past the
/// last item counts if `slack` is 1.
std::optional<std::ptrdiff_t> known_index(const Sequence& known, const Tensor& position,
                                          std::ptrdiff_t slack = 0) {
  if (!known.items) return std::nullopt;
  const std::ptrdiff_t count = std::ssize(*known.items);
  if (!position) return count;
  const std::optional<Integers> given = position.integers();
  if (!given || given->size() != 1 || (*given)[0] < -count || (*given)[0] >= count + slack)
    return std::nullopt;
  return (*given)[0] < 0 ? (*given)[0] + count : (*given)[0];
}

void map_sequence_insert(Operator& op) {
  const Tensor list = sequence_input(op);
  const Tensor item = op.input(1);
  const Tensor position = op.optional(2);
  Sequence known = also_holding(*list.sequence_of, item);
  if (const auto index = known_index(*list.sequence_of, position, 1)) {
    Tensors items = *list.sequence_of->items;
    items.insert(items.begin() + *index, item);
    known.items = std::make_shared<const Tensors>(std::move(items));
  }
  op.give(emit_sequence(op, ops::SequenceInsert{}, {list, position, item}, known));
}

void map_sequence_erase(Operator& op) {
  const Tensor list = sequence_input(op);
  const Tensor position = op.has(1) ? op.input(1) : op.builder().integer(-1);
  Sequence known = *list.sequence_of;
  known.items.reset();
  if (const auto index = known_index(*list.sequence_of, position)) {
    Tensors items = *list.sequence_of->items;
    items.erase(items.begin() + *index);
    known.items = std::make_shared<const Tensors>(std::move(items));
  }
  op.give(emit_sequence(op, ops::SequenceErase{}, {list, position}, known));
}

void give_item(Operator& op, Tensor item, const Sequence& known) {
  item.nominal = known.element;
  op.give(item);
}

void map_sequence_at(Operator& op) {
  const Tensor list = sequence_input(op);
  const Sequence& known = *list.sequence_of;
  if (const auto index = known_index(known, op.input(1))) return op.give((*known.items)[*index]);
  const KnownShape shape = known.item_shape.value_or(KnownShape());
  ops::SequenceAt read;
  if (const auto numbers = shape ? numbers_of(*shape) : std::nullopt) read.shape = Shape(*numbers);
  const TensorType type{computed_dtype(known.element)};
  give_item(op, op.builder().emit(read, {list, op.input(1)}, {shape, type}), known);
}

void map_sequence_length(Operator& op) {
  const Tensor list = sequence_input(op);
  const auto& items = list.sequence_of->items;
  op.give(items ? op.builder().integer(std::ssize(*items))
                : op.builder().emit(ops::SequenceLength{}, {list},
                                    {Extents{}, TensorType{DType::kInt64}}));
}

/// Nothing unless their number is known.
std::optional<Tensors> known_parts(const Tensor& x, std::int64_t axis, const Tensor& sizes) {
  if (!x.has_rank() || (sizes && !sizes.has_rank())) return std::nullopt;
  if (sizes && sizes.rank() > 0) {
    const Extent count = sizes.extent(0);
    if (!count.is_known() || count.is(0) || count.number > kMostKnownItems) return std::nullopt;
    return split(x, axis, count.number, sizes);
  }
  const Extent extent = x.extent(axis);
  const std::optional<Integers> given = sizes ? sizes.integers() : Integers{1};
  if (!extent.is_known() || extent.is(0) || !given || (*given)[0] <= 0) return std::nullopt;
  const std::int64_t each = (*given)[0];
  if (extent.number / each > kMostKnownItems) return std::nullopt;
  Integers all(extent.number / each, each);
  if (extent.number % each != 0) all.push_back(extent.number % each);
  return split(x, axis, all.size(), x.builder().integers(all));
}

void map_split_to_sequence(Operator& op) {
  const Tensor x = op.input();
  const Tensor sizes = op.optional(1);
  const auto axis = checked_cast<std::int32_t>(op.integer("axis", 0));
  const bool drops_axis = !op.flag("keepdims", true) && !sizes;
  if (std::optional<Tensors> parts = known_parts(x, axis, sizes)) {
    for (Tensor& part : *parts) part = drops_axis ? squeeze(part, {axis}) : part;
    return op.give(make_sequence(op, *x.nominal, *parts));
  }
  KnownShape shape = x.shape();
  if (shape) (*shape)[x.axis(axis)] = sizes ? Extent::open() : 1;
  if (shape && drops_axis) shape->erase(shape->begin() + x.axis(axis));
  op.give(emit_sequence(op, ops::SequenceSplit{axis, drops_axis}, {x, sizes},
                        Sequence{*x.nominal, either_shape(shape, shape)}));
}

void map_concat_from_sequence(Operator& op) {
  const Tensor list = sequence_input(op);
  const Sequence& known = *list.sequence_of;
  const auto axis = checked_cast<std::int32_t>(op.integer("axis"));
  const bool adds_axis = op.flag("new_axis");
  if (known.items && !known.items->empty()) {
    Tensors parts = *known.items;
    for (Tensor& part : parts) part = adds_axis ? unsqueeze(part, Integers{axis}) : part;
    return give_item(op, concat(parts, axis), known);
  }
  KnownShape shape = known.item_shape.value_or(KnownShape());
  if (shape) {
    const int along = resolve_axis(axis, static_cast<int>(shape->size()) + (adds_axis ? 1 : 0));
    if (adds_axis) shape->insert(shape->begin() + along, 1);
    (*shape)[along] = Extent::open();
  }
  const TensorType type{computed_dtype(known.element)};
  give_item(op, op.builder().emit(ops::SequenceJoin{axis, adds_axis}, {list}, {shape, type}),
            known);
}

void map_sequence_map(Operator& op) {
  const GraphProto& graph = op.graph("body");
  require(graph.inputs.size() == op.input_count(), "its body takes {} inputs, but is given {}",
          graph.inputs.size(), op.input_count());
  const auto items_of = [](const Tensor& list) -> const Tensors& {
    if (!list.sequence_of->items || list.sequence_of->items->empty())
      fail(ErrorCode::kUnsupported, "its sequences must have a known length above zero");
    return *list.sequence_of->items;
  };
  const std::size_t count = items_of(sequence_input(op)).size();
  std::vector<Tensors> results(graph.outputs.size());
  for (std::size_t turn = 0; turn < count; ++turn) {
    Scope body(op.scope(), op.builder());
    for (std::size_t i = 0; i < op.input_count(); ++i) {
      require(op.has(i), "input {} is missing", i);
      const Tensor given = op.any_input(i);
      require(!given.sequence_of || items_of(given).size() == count,
              "its sequences differ in length");
      body.bind(graph.inputs[i].name, given.sequence_of ? items_of(given)[turn] : given);
    }
    const Tensors outputs = body.run(graph);
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      require(!outputs[i].sequence_of, "its body must give tensors");
      results[i].push_back(outputs[i]);
    }
  }
  for (std::size_t i = 0; i < results.size(); ++i)
    op.give(i, make_sequence(op, *results[i][0].nominal, results[i]));
}

/// An optional that has a value is that value.
void map_optional(Operator& op) {
  op.pass_over("type");
  if (op.has(0)) return op.give(op.any_input(0));
  op.give(emit_sequence(op, ops::SequenceOf{}, {},
                        {.element = ElementType::kUInt8, .is_absent = true}));
}

bool has_element(Operator& op) {
  const Tensor given = op.any_input(0);
  return given && !(given.sequence_of && given.sequence_of->is_absent);
}

constexpr std::array kSequenceMappings{
    Mapping{"ConcatFromSequence", map_concat_from_sequence},
    Mapping{"Optional", map_optional},
    Mapping{"OptionalGetElement",
            [](Operator& op) {
              require(has_element(op), "the optional is empty");
              op.give(op.any_input(0));
            }},
    Mapping{
        "OptionalHasElement",
        [](Operator& op) { op.give(op.builder().number(has_element(op) ? 1 : 0, DType::kBool)); }},
    Mapping{"SequenceAt", map_sequence_at},
    Mapping{"SequenceConstruct",
            [](Operator& op) { op.give(make_sequence(op, *op.input().nominal, op.inputs())); }},
    Mapping{"SequenceEmpty",
            [](Operator& op) {
              op.give(
                  make_sequence(op, op.element_type("dtype").value_or(ElementType::kFloat), {}));
            }},
    Mapping{"SequenceErase", map_sequence_erase},
    Mapping{"SequenceInsert", map_sequence_insert},
    Mapping{"SequenceLength", map_sequence_length},
    Mapping{"SequenceMap", map_sequence_map},
    Mapping{"SplitToSequence", map_split_to_sequence},
};

}  // namespace

std::span<const Mapping> sequence_mappings() { return kSequenceMappings; }

}  // namespace neurun::core::onnx
