#include "graph/block_matrix.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "base/error.h"
#include "base/lazy_storage.h"
#include "graph/code_rows.h"
#include "ops/convert/convert.h"
#include "ops/convert/stored_weights.h"
#include "ops/tensor/rearrange.h"
#include "ops/tensor/reshape.h"

namespace neurun::core {
namespace {

/// Null unless a node of that operation gives the value, from so many inputs at least.
template <class T>
const Node* made_by(const Graph& graph, ValueId id, std::ptrdiff_t inputs = 1) {
  if (graph.producer(id) == kNoNode) return nullptr;
  const Node& node = graph.node(graph.producer(id));
  const bool has_inputs = std::ranges::find(node.inputs, kOmitted) - node.inputs.begin() >= inputs;
  return node.op.is<T>() && has_inputs ? &node : nullptr;
}

bool is_filled_matrix(const Shape& shape) {
  return shape.is_concrete() && shape.rank() == 2 && shape[0] > 0 && shape[1] > 0 &&
         shape[0] <= Shape::kMaxElements / shape[1];
}

ValueId add_bytes(Graph& graph, const TensorType& type, SharedBytes bytes) {
  return graph.add_value({.type = type, .constant = std::move(bytes)});
}

/// Its elements are term(index), which `name` must tell from all others. So the graphs that share a
/// matrix also share what is packed from it.
template <class Term>
ValueId add_terms(Graph& graph, const TensorType& type, std::string name, const Term& term) {
  using T = decltype(term(0));
  const auto make = [term](std::size_t offset, std::span<std::byte> into) {
    for (std::size_t at = 0; at < into.size(); at += sizeof(T)) {
      const T value = term(static_cast<std::int64_t>((offset + at) / sizeof(T)));
      std::memcpy(&into[at], &value, sizeof value);
    }
  };
  return add_bytes(graph, type, derive_bytes({std::move(name), {}, type.bytes(), sizeof(T)}, make));
}

}  // namespace

std::optional<BlockMatrix> BlockMatrix::of(Graph& graph, ValueId weights, bool is_transposed,
                                           std::uint32_t origin) {
  BlockMatrix matrix(graph, is_transposed, origin);
  if (const Node* copy = made_by<ops::Cast>(graph, weights);
      copy != nullptr && graph.type(weights).dtype == DType::kFloat32 &&
      graph.type(copy->inputs[0]).dtype == DType::kFloat32) {
    weights = copy->inputs[0];
  }
  bool is_taken = false;
  // The nodes are copied, since new ones move the graph's.
  if (graph.type(weights).dtype != DType::kFloat32) {
    is_taken = matrix.take_channels(weights);
  } else if (const Node* plain = made_by<ops::Dequantize>(graph, weights)) {
    is_taken = matrix.take_channels(plain->inputs[0]);
  } else if (const Node* blocks = made_by<ops::DequantizeBlocks>(graph, weights, 2)) {
    is_taken = matrix.take_blocks(Node(*blocks));
  } else if (const Node* ggml = made_by<ops::DequantizeGgml>(graph, weights)) {
    is_taken = matrix.take_ggml(Node(*ggml));
  }
  return is_taken ? std::optional(matrix) : std::nullopt;
}

Node BlockMatrix::product(const ops::FullyConnected& dense, ValueId input, ValueId bias) const {
  if (!dense.keep_dims) input = reshaped(input, {Shape::kUnknown, format_.depth});
  return {ops::BlockMatMul{.format = format_, .hybrid = dense.hybrid, .clamp = dense.clamp},
          {input, codes_, scales_, zero_points_, bias},
          {},
          origin_};
}

Node BlockMatrix::gather(ValueId indexes, bool counts_back) const {
  return {ops::BlockGather{format_, counts_back},
          {indexes, codes_, scales_, zero_points_},
          {},
          origin_};
}

bool BlockMatrix::take_ggml(const Node& decoder) {
  const auto& [name, shape] = *decoder.op.as<ops::DequantizeGgml>();
  const std::optional<SharedBytes> stored = graph_->value(decoder.inputs[0]).constant;
  if (is_transposed_ || (name != "q4_0" && name != "q8_0") || !is_filled_matrix(shape) ||
      shape[1] % kGgmlBlock != 0 || !stored ||
      std::cmp_less(stored->size(), decoder.op.as<ops::DequantizeGgml>()->stored_bytes())) {
    return false;
  }
  format_ = {.bits = name == "q4_0" ? 4 : 8,
             .is_signed = name == "q8_0",
             .depth = shape[1],
             .block = kGgmlBlock};
  const auto [codes, scales] = split_ggml_blocks(*stored, format_.bits, shape);
  codes_ = add_bytes(*graph_, {DType::kUInt8, {shape[0], shape[1] * format_.bits / 8}}, codes);
  scales_ = add_bytes(*graph_, {DType::kFloat16, {shape[0], format_.blocks()}}, scales);
  return true;
}

bool BlockMatrix::take_blocks(const Node& decoder) {
  const Shape& block = decoder.op.as<ops::DequantizeBlocks>()->block;
  // A block that spans rows would have its scale repeated for each.
  if (!is_filled_matrix(block) || block[is_transposed_ ? 1 : 0] != 1) return false;
  const std::optional<Shape> shape = take_codes(decoder.inputs[0]);
  if (!shape) return false;
  const Shape counts{ceil_div((*shape)[0], block[0]), ceil_div((*shape)[1], block[1])};
  const ValueId zero_points = decoder.inputs.size() > 2 ? decoder.inputs[2] : kOmitted;
  const auto fits = [&](ValueId id) {
    return id == kOmitted || !graph_->value(id).constant ||
           graph_->type(id).shape.elements() == counts.elements();
  };
  if (!fits(decoder.inputs[1]) || !fits(zero_points)) return false;

  format_.block = block[is_transposed_ ? 0 : 1];
  const Shape wanted{rows_, format_.blocks()};
  scales_ = by_rows(decoder.inputs[1], counts);
  if (zero_points != kOmitted) {
    zero_points_ = by_rows(zero_points, counts);
    const DType dtype = graph_->type(zero_points_).dtype;
    if (!is_8_bit(dtype) && dtype != DType::kFloat32) {
      zero_points_ = add(ops::Cast{}, {zero_points_}, {DType::kFloat32, wanted});
    }
  } else if (!format_.is_signed) {
    zero_points_ = add_terms(*graph_, {DType::kUInt8, wanted}, "zeros",
                             [](std::int64_t) { return std::uint8_t{0}; });
  }
  return true;
}

bool BlockMatrix::take_channels(ValueId steps) {
  const TensorType type = graph_->type(steps);
  const Quantization& quant = type.quant;
  if (!type.is_quantized() || !take_codes(steps)) return false;
  if (quant.per_axis && (quant.per_axis->axis != (is_transposed_ ? 1 : 0) ||
                         std::ssize(quant.per_axis->scales) != rows_ ||
                         std::ssize(quant.per_axis->zero_points) != rows_)) {
    return false;
  }
  format_.block = format_.depth;
  const Digest digest = digest_of(type);
  scales_ = add_terms(*graph_, {DType::kFloat32, {rows_, 1}}, fmt::format("scales {}", digest),
                      [quant](std::int64_t row) { return quant.scale_at(row); });
  const auto is_middle = [&](std::int32_t code) { return code == format_.middle_code(); };
  if (quant.per_axis ? !std::ranges::all_of(quant.per_axis->zero_points, is_middle)
                     : !is_middle(quant.zero_point)) {
    zero_points_ = add_terms(
        *graph_, {type.dtype, {rows_, 1}}, fmt::format("zero points {}", digest),
        [quant](std::int64_t row) { return static_cast<std::uint8_t>(quant.zero_point_at(row)); });
  }
  return true;
}

std::optional<Shape> BlockMatrix::take_codes(ValueId integers) {
  const DType dtype = graph_->type(integers).dtype;
  if (!is_8_bit(dtype)) return std::nullopt;
  if (const Node* label = made_by<ops::Cast>(*graph_, integers)) integers = label->inputs[0];
  if (graph_->type(integers).dtype != dtype) return std::nullopt;
  Shape shape = graph_->type(integers).shape;
  std::int32_t bits = 8;
  if (const Node* unpack = made_by<ops::UnpackBits>(*graph_, integers)) {
    shape = unpack->op.as<ops::UnpackBits>()->shape;
    bits = unpack->op.as<ops::UnpackBits>()->bits;
    integers = unpack->inputs[0];
  }
  const Value stored = graph_->value(integers);
  if (!stored.constant || !is_filled_matrix(shape) || (bits != 2 && bits != 4 && bits != 8) ||
      std::cmp_less(stored.constant->size() * 8, shape.elements() * bits)) {
    return std::nullopt;
  }
  rows_ = shape[is_transposed_ ? 1 : 0];
  format_ = {.bits = bits, .is_signed = dtype == DType::kInt8, .depth = shape.elements() / rows_};
  codes_ =
      add_bytes(*graph_, {DType::kUInt8, {rows_, ceil_div<std::int64_t>(format_.depth * bits, 8)}},
                code_rows(*stored.constant, bits, shape, is_transposed_));
  return shape;
}

ValueId BlockMatrix::by_rows(ValueId parameter, const Shape& counts) const {
  // ONNX's importer widens every 16-bit float.
  if (const Node* widen = made_by<ops::Dequantize>(*graph_, parameter)) {
    const DType narrow = graph_->type(widen->inputs[0]).dtype;
    if (narrow == DType::kFloat16 || narrow == DType::kBFloat16) parameter = widen->inputs[0];
  }
  const ValueId matrix = reshaped(parameter, counts);
  if (!is_transposed_) return matrix;
  return add(ops::Transpose{}, {matrix, graph_->add_integers(std::array<std::int64_t, 2>{1, 0})},
             graph_->type(matrix).with_shape({counts[1], counts[0]}));
}

ValueId BlockMatrix::reshaped(ValueId value, const Shape& shape) const {
  const ValueId extents = graph_->add_integers({shape.begin(), shape.end()});
  return add(ops::Reshape{}, {value, extents}, graph_->type(value).with_shape(shape));
}

ValueId BlockMatrix::add(Op op, std::vector<ValueId> inputs, TensorType type) const {
  const ValueId output = graph_->add_value({std::move(type)});
  graph_->add_node({std::move(op), std::move(inputs), {output}, origin_});
  return output;
}

}  // namespace neurun::core
