#include "import/onnx/builder.h"

#include <algorithm>

#include "base/error.h"
#include "graph/inference.h"
#include "graph/typing.h"
#include "import/limits.h"
#include "ops/convert/convert.h"
#include "ops/tensor/gather.h"
#include "ops/tensor/join.h"
#include "ops/tensor/reshape.h"
#include "ops/tensor/slice.h"
#include "tensor/values.h"

namespace neurun::core::onnx {
namespace {

Shape declared_shape(const KnownShape& known) {
  if (!known) return Shape::unranked();
  Shape shape;
  for (const Extent extent : *known) {
    require(!extent.is_known() || extent.number >= 0, "the extent {} is negative", extent.number);
    shape.push_back(extent.is_known() ? extent.number : Shape::kUnknown);
  }
  shape.check_limits();
  return shape;
}

Extents known_extents(const Shape& shape) { return {shape.begin(), shape.end()}; }

bool is_parameter(const TensorType& type) {
  return type.bytes() <= SharedBytes::kLongestParameter && type.dtype != DType::kString;
}

/// Nothing if the node has a fault, since it may stand in a branch that never runs.
auto unless_faulty(const auto& attempt) -> std::optional<decltype(attempt())> {
  try {
    return attempt();
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kInvalidModel) throw;
  } catch (const NeedsData&) {  // NOLINT(bugprone-empty-catch)
  }
  return std::nullopt;
}

/// How many of its first inputs an operation only picks elements from.
std::size_t count_moved_inputs(const Node& node) {
  const Op& op = node.op;
  if (op.is<ops::Concat>()) return node.inputs.size();
  return op.keeps_bytes() || op.is<ops::Gather>() || op.is<ops::StridedSlice>() ? 1 : 0;
}

}  // namespace

ValueId Builder::add(Value value, Facts facts) {
  require(++values_ <= limits::kTensors, "the model has over {} tensors", limits::kTensors);
  value.type.shape = declared_shape(facts.shape);
  const ValueId id = graph_.add_value(std::move(value));
  for (int axis = 0; facts.shape && axis < std::ssize(*facts.shape); ++axis) {
    if (!(*facts.shape)[axis].is_open()) continue;
    sources_.push_back({id, axis});
    (*facts.shape)[axis] = Extent::named(static_cast<std::uint32_t>(sources_.size()));
  }
  facts_.push_back(std::move(facts));
  return id;
}

Tensor Builder::input(const TensorType& encoding, const KnownShape& shape) {
  return {*this, add({encoding}, {shape})};
}

Tensor Builder::constant(const TensorType& type, const SharedBytes& bytes) {
  const auto make = [&] {
    return add({.type = type, .constant = bytes}, {known_extents(type.shape), true});
  };
  if (!is_parameter(type) || type.is_quantized()) return {*this, make()};
  std::string key{static_cast<char>(type.dtype), static_cast<char>(type.shape.rank())};
  for (const auto part : {std::as_bytes(std::span(type.shape)), bytes.span()}) {
    key.append(reinterpret_cast<const char*>(part.data()), part.size());
  }
  if (const auto known = parameters_.find(key); known != parameters_.end()) {
    return {*this, known->second};
  }
  return {*this, parameters_.emplace(std::move(key), make()).first->second};
}

Tensor Builder::integers(const Integers& numbers) {
  return constant({DType::kInt64, {std::ssize(numbers)}}, SharedBytes::copy_of(std::span(numbers)));
}

Tensor Builder::integer(std::int64_t number) {
  return constant({DType::kInt64}, SharedBytes::copy_of<std::int64_t>({&number, 1}));
}

Tensor Builder::number(double value, DType dtype) { return numbers({&value, 1}, {dtype}); }

Tensor Builder::numbers(std::span<const double> values, const TensorType& type) {
  require(type.dtype != DType::kString && type.dtype != DType::kComplex64,
          "it takes real numbers, and not {}", type.dtype);
  require(type.shape.elements() == std::ssize(values), "{} numbers do not fit {}", values.size(),
          type);
  std::vector<std::byte> bytes(type.bytes());
  write_reals({type, bytes.data()}, values);
  return constant(type, SharedBytes(std::move(bytes)));
}

Tensor Builder::list(const Extents& extents) {
  if (const std::optional<Integers> known = numbers_of(extents)) return integers(*known);
  Integers key;
  for (const Extent extent : extents) key.insert(key.end(), {extent.symbol, extent.number});
  if (const auto known = lists_.find(key); known != lists_.end()) return {*this, known->second};

  Tensors holders;
  Integers axes;
  for (const Extent extent : extents) {
    if (extent.is_known()) continue;
    holders.emplace_back(*this, sources_.at(extent.symbol - 1).value);
    axes.push_back(sources_[extent.symbol - 1].axis);
  }
  const Tensor result = from_shapes(holders, std::ssize(extents), [extents, axes](auto of) {
    Integers numbers;
    numbers.reserve(extents.size());
    std::size_t next = 0;
    for (const Extent extent : extents) {
      numbers.push_back(extent.is_known() ? extent.number : of[next][static_cast<int>(axes[next])]);
      next += extent.is_known() ? 0 : 1;
    }
    return numbers;
  });
  facts_[result.id()].elements = extents;
  lists_.emplace(std::move(key), result.id());
  return result;
}

Tensor Builder::from_shapes(const Tensors& tensors, std::optional<std::int64_t> length,
                            ops::ShapeFormula formula) {
  return emit(ops::FromShapes{std::move(formula)}, tensors,
              {Extents{length ? *length : Extent::open()}, TensorType{DType::kInt64}});
}

Tensor Builder::from_integers(const Tensors& tensors, std::optional<std::int64_t> length,
                              ops::IntegerFormula formula) {
  return emit(ops::FromIntegers{std::move(formula), length}, tensors,
              {Extents{length ? *length : Extent::open()}, TensorType{DType::kInt64}});
}

Tensor Builder::emit(const Op& op, const Tensors& inputs, Result result) {
  return emit_all(op, inputs, {std::move(result)}).front();
}

Tensors Builder::emit_all(const Op& op, const Tensors& inputs, std::vector<Result> results) {
  Node node{op, {}, {}, origin_};
  for (const Tensor& input : inputs) node.inputs.push_back(input ? input.plain().id() : kOmitted);

  if (!std::ranges::all_of(results,
                           [](const Result& result) { return result.encoding.has_value(); })) {
    std::vector<std::optional<TensorType>> types;
    types.reserve(results.size());
    for (const Result& result : results) types.push_back(result.encoding);
    infer_types(op, known_inputs(graph_, node), types);
    for (std::size_t i = 0; i < results.size(); ++i) results[i].encoding = types[i];
  }

  const std::optional<std::vector<TensorType>> types = infer(node, results);
  if (!types) return add_node(std::move(node), std::move(results));
  if (std::optional<Tensors> folded = fold(node, *types)) return *std::move(folded);
  for (std::size_t i = 0; i < results.size(); ++i) {
    results[i].shape = known_extents((*types)[i].shape);
  }

  // Exporters take a shape apart and put it together again for each Reshape.
  std::optional<Extents> elements;
  if (types->size() == 1) elements = moved_elements(node, types->front());
  if (elements && types->front().dtype == DType::kInt64 &&
      std::ranges::none_of(*elements, &Extent::is_open)) {
    const Tensor whole = list(*elements);
    if (are_same(whole.shape(), *results[0].shape)) return {whole};
    node = {ops::Reshape{}, {whole.id(), list(*results[0].shape).id()}, {}, origin_};
    if (std::optional<Tensors> folded = fold(node, *types)) return *std::move(folded);
  }
  Tensors outputs = add_node(std::move(node), std::move(results));
  if (elements) facts_[outputs[0].id()].elements = std::move(elements);
  return outputs;
}

Tensors Builder::add_node(Node node, std::vector<Result> results) {
  const bool is_constant =
      !node.op.is_stateful() && std::ranges::all_of(node.inputs, [&](ValueId id) {
        return id == kOmitted || facts_[id].is_constant;
      });
  Tensors outputs;
  for (Result& result : results) {
    node.outputs.push_back(add({*result.encoding}, {std::move(result.shape), is_constant}));
    outputs.emplace_back(*this, node.outputs.back());
  }
  graph_.add_node(std::move(node));
  return outputs;
}

std::optional<std::vector<TensorType>> Builder::infer(const Node& node,
                                                      const std::vector<Result>& results) {
  const auto is_concrete = [&](ValueId id) {
    return id == kOmitted || graph_.type(id).shape.is_concrete();
  };
  if (node.op.is_stateful() || !std::ranges::all_of(node.inputs, is_concrete)) return std::nullopt;
  return unless_faulty([&] {
    std::vector<TensorType> types;
    types.reserve(results.size());
    for (const Result& result : results) {
      types.push_back(result.encoding->with_shape(Shape::unranked()));
    }
    const std::vector<KnownInput> inputs = known_inputs(graph_, node);
    InferContext context(inputs, types, nullptr);
    node.op.infer(context);
    for (const TensorType& type : types) require(type.shape.is_concrete(), "it has no such output");
    return types;
  });
}

std::optional<Tensors> Builder::fold(const Node& node, const std::vector<TensorType>& types) {
  const std::vector<KnownInput> inputs = known_inputs(graph_, node);
  if (!can_evaluate(node, inputs)) return std::nullopt;
  // Operations that are to run in 8 bits need their operands so.
  if (node.op.is<ops::Dequantize>() && inputs[0].type->is_quantized()) return std::nullopt;
  if (node.op.keeps_bytes()) return Tensors{constant(types[0], SharedBytes(*inputs[0].constant))};
  // Anything larger stays a recipe, which is how the weight cache knows it.
  const auto is_small = [&](const KnownInput& input) {
    return input.type == nullptr || node.op.reads_shapes_only() || is_parameter(*input.type);
  };
  if (!std::ranges::all_of(types, is_parameter) || !std::ranges::all_of(inputs, is_small)) {
    return std::nullopt;
  }
  const auto results = unless_faulty([&] { return evaluate(node, inputs, types, nullptr); });
  if (!results) return std::nullopt;
  Tensors outputs;
  for (std::size_t i = 0; i < types.size(); ++i)
    outputs.push_back(constant(types[i], (*results)[i]));
  return outputs;
}

/// Runs the operation on the elements' places in one list.
std::optional<Extents> Builder::moved_elements(const Node& node, const TensorType& type) {
  if ((type.dtype != DType::kInt64 && type.dtype != DType::kInt32) ||
      type.shape.elements() > kMostElements) {
    return std::nullopt;
  }
  if (node.op.is<ops::Cast>()) return facts_[node.inputs[0]].elements;
  const std::size_t moved = count_moved_inputs(node);
  std::vector<KnownInput> inputs = known_inputs(graph_, node);
  std::vector<SharedBytes> places(moved);
  Extents all;
  for (std::size_t i = 0; i < moved; ++i) {
    const std::optional<Extents> elements = Tensor(*this, node.inputs[i]).elements();
    if (!elements) return std::nullopt;
    Integers indexes;
    for (const Extent element : *elements) {
      indexes.push_back(std::ssize(all));
      all.push_back(element);
    }
    std::vector<std::byte> bytes(inputs[i].type->bytes());
    write_integers({*inputs[i].type, bytes.data()}, indexes);
    places[i] = SharedBytes(std::move(bytes));
    inputs[i] = {inputs[i].type, nullptr, true, &places[i]};
  }
  if (moved == 0 || !can_evaluate(node, inputs)) return std::nullopt;
  return unless_faulty([&] {
    const SharedBytes picked = evaluate(node, inputs, {&type, 1}, nullptr).front();
    Extents elements;
    for (const std::int64_t place : read_integers({type, picked.data()})) {
      elements.push_back(all[place]);
    }
    return elements;
  });
}

Tensor Builder::emit_once(const Op& op, const Tensor& input, const Tensor& parameter,
                          Result result) {
  const Tensors inputs = parameter ? Tensors{input, parameter} : Tensors{input};
  return once(op.name(), inputs, [&] { return emit(op, inputs, std::move(result)); });
}

Tensor Builder::once(std::string_view purpose, const Tensors& from, FunctionRef<Tensor()> make) {
  decltype(made_)::key_type key(purpose, {});
  for (const Tensor& each : from) {
    key.second.emplace_back(each.id(), each.is_plain() ? AxisOrder() : each.order());
  }
  if (const auto known = made_.find(key); known != made_.end()) return known->second;
  return made_.emplace(std::move(key), make()).first->second;
}

Tensor Builder::reshaped(const Tensor& plain, const Extents& extents) {
  ValueId source = plain.id();
  while (!are_same(facts_[source].shape, extents)) {
    const NodeId maker = graph_.producer(source);
    if (maker != kNoNode && graph_.node(maker).op.is<ops::Reshape>() &&
        graph_.type(source).same_encoding(graph_.type(graph_.node(maker).inputs[0]))) {
      source = graph_.node(maker).inputs[0];
      continue;
    }
    Extents wanted = extents;
    std::ranges::replace_if(wanted, &Extent::is_open, Extent(-1));
    return emit_once(ops::Reshape{}, {*this, source}, list(wanted), {extents, plain.encoding()});
  }
  return {*this, source};
}

std::optional<Value> Builder::computed(ValueId id) const {
  int steps = 16;
  return computed(id, steps);
}

std::optional<Value> Builder::computed(ValueId id, int& steps) const {
  constexpr std::size_t kMostBytes = std::size_t{1} << 20U;
  Value value = graph_.value(id);
  if (value.constant) return value;
  if (!facts_[id].is_constant || --steps < 0 || !value.type.shape.is_concrete() ||
      value.type.bytes() > kMostBytes) {
    return std::nullopt;
  }
  const Node& node = graph_.node(graph_.producer(id));
  if (node.outputs.size() != 1) return std::nullopt;
  std::vector<std::optional<Value>> operands;
  std::vector<KnownInput> inputs;
  operands.reserve(node.inputs.size());
  for (const ValueId input : node.inputs) {
    if (input != kOmitted && !operands.emplace_back(computed(input, steps))) return std::nullopt;
    inputs.push_back(input != kOmitted ? known_input(*operands.back()) : KnownInput{});
  }
  const std::vector<TensorType> types = infer_outputs(graph_, node, inputs);
  require(types[0] == value.type, "{} is {}, but should be {}", describe(graph_, id), types[0],
          value.type);
  value.constant = evaluate(node, inputs, types, nullptr).front();
  return value;
}

std::optional<Tensor> Builder::copy_constant(const Tensor& outer, int depth) {
  constexpr int kDeepest = 16;
  if (const auto known = captured_.find(outer.id()); known != captured_.end()) {
    return Tensor(*this, known->second);
  }
  const Graph& source = outer.builder().graph();
  const Value& value = source.value(outer.id());
  Tensor copy;
  if (value.constant) {
    copy = constant(value.type, *value.constant);
  } else {
    if (!outer.is_constant() || !value.type.shape.is_concrete()) return std::nullopt;
    const Node& node = source.node(source.producer(outer.id()));
    if (node.outputs.size() != 1 || depth == kDeepest) return std::nullopt;
    Tensors inputs;
    for (const ValueId id : node.inputs) {
      const std::optional<Tensor> input =
          id != kOmitted ? copy_constant({outer.builder(), id}, depth + 1) : Tensor();
      if (!input) return std::nullopt;
      inputs.push_back(*input);
    }
    copy = emit(node.op, inputs, {known_extents(value.type.shape), value.type});
  }
  captured_.emplace(outer.id(), copy.id());
  return copy;
}

Tensor Builder::capture(const Tensor& outer) {
  if (!outer || &outer.builder() == this) return outer;
  std::optional<Tensor> inner = copy_constant(outer.stored(), 0);
  if (!inner) {
    inner = input(outer.encoding(), seen_from_outside(outer.stored().shape()));
    captured_.emplace(outer.id(), inner->id());
    captures_.push_back({outer.stored(), inner->id()});
  }
  Tensor result = inner->seen_like(outer);
  result.nominal = outer.nominal;
  result.sequence_of = either_sequence(outer.sequence_of, outer.sequence_of);
  return result;
}

}  // namespace neurun::core::onnx
