#include "passes/lazy_constants.h"

#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "base/lazy_storage.h"
#include "ops/convert/convert.h"
#include "ops/convert/stored_weights.h"
#include "ops/math/binary.h"
#include "ops/math/unary.h"
#include "ops/nn/block_weights.h"
#include "ops/tensor/join.h"
#include "ops/tensor/rearrange.h"
#include "ops/tensor/slice.h"

namespace neurun::core {
namespace {

template <class... Ops>
bool is_any_of(const Op& op) {
  return (op.is<Ops>() || ...);
}

/// Those that converters leave between a weight and its layer. They are neurun's own, so their
/// names and attributes say all that they do.
bool prepares_weights(const Op& op) {
  return decodes_weights(op) ||
         is_any_of<ops::Quantize, ops::Cast, ops::Unary, ops::Binary, ops::Transpose, ops::Reverse,
                   ops::Concat, ops::Slice, ops::StridedSlice>(op);
}

Digest digest_of_sparsity(const Op& op) {
  Digest digest;
  const auto* densify = op.as<ops::Densify>();
  for (std::size_t i = 0; densify != nullptr && i < densify->levels.size(); ++i) {
    const ops::Densify::Level& level = densify->levels[i];
    digest = combine(digest, level.axis, level.in_block, level.block_extent, level.sparse,
                     digest_of(std::as_bytes(std::span(level.segments))),
                     digest_of(std::as_bytes(std::span(level.indexes))));
  }
  return digest;
}

/// A node with all that it needs, since the graph may be gone when it is computed.
class DeferredNode {
 public:
  DeferredNode(const Graph& graph, const Node& node, const TensorType& output)
      : op_(node.op), where_(describe(graph, node)) {
    for (const ValueId id : node.inputs) {
      types_.push_back(id != kOmitted ? std::optional(graph.type(id)) : std::nullopt);
      inputs_.push_back(id != kOmitted ? *graph.value(id).constant : SharedBytes());
    }
    types_.emplace_back(output);
    parts_ = count_parts();
  }

  [[nodiscard]] Derivation derivation(const std::shared_ptr<MemoryBudget>& budget) const {
    std::string name =
        fmt::format("{} {} {}", op_.name(), op_.attributes(), digest_of_sparsity(op_));
    for (const std::optional<TensorType>& type : types_) {
      name += type ? fmt::format(" {}", digest_of(*type)) : " none";
    }
    const std::size_t size = output().bytes();
    return {std::move(name), inputs_, size, size / parts_, budget};
  }

  void operator()(std::size_t offset, std::span<std::byte> into) const {
    const std::size_t part_size = output().bytes() / parts_;
    const std::size_t first = offset / part_size;
    const std::size_t count = into.size() / part_size;
    std::vector<TensorType> types(types_.size());
    std::vector<const TensorType*> listed(types_.size());
    std::vector<std::byte*> addresses(types_.size(), into.data());
    std::vector<ByteReader> readers(inputs_.begin(), inputs_.end());
    for (std::size_t i = 0; i < types_.size(); ++i) {
      if (!types_[i]) continue;
      listed[i] = &(types[i] = share_of(*types_[i], first, count));
      if (i == inputs_.size()) continue;
      const std::size_t size = inputs_[i].size() / parts_;
      readers[i] = ByteReader(inputs_[i].slice(first * size, count * size));
      addresses[i] = const_cast<std::byte*>(readers[i].all());  // EvalContext makes it const again.
    }
    with_context([&] { return where_.c_str(); },
                 [&] { op_.eval(EvalContext(listed, addresses, inputs_.size(), nullptr)); });
  }

 private:
  [[nodiscard]] const TensorType& output() const { return *types_.back(); }

  /// Into how many parts the first axis can be cut, each made from the same share of every input.
  [[nodiscard]] std::size_t count_parts() const {
    const Shape& shape = output().shape;
    if (shape.rank() == 0) return 1;
    const std::int64_t stored = types_.front()->shape.elements();
    if (is_any_of<ops::Dequantize, ops::Cast, ops::BlockDecode>(op_)) return shape[0];
    if (const auto* blocks = op_.as<ops::DequantizeBlocks>()) {
      return shape[0] % blocks->block[0] == 0 ? shape[0] / blocks->block[0] : 1;
    }
    if (const auto* packed = op_.as<ops::UnpackBits>()) {
      return stored * 8 == shape.elements() * packed->bits ? std::gcd(shape[0], stored) : 1;
    }
    if (const auto* ggml = op_.as<ops::DequantizeGgml>()) {
      return shape.rank() > 1 && stored == ggml->stored_bytes() ? shape[0] : 1;
    }
    return 1;
  }

  [[nodiscard]] TensorType share_of(TensorType type, std::size_t first, std::size_t count) const {
    if (count == parts_) return type;
    const auto parts = static_cast<std::int64_t>(parts_);
    if (type.shape.rank() == 0 || type.shape[0] % parts != 0) type.shape = {type.shape.elements()};
    const std::int64_t rows = type.shape[0] / parts;
    type.shape[0] = rows * static_cast<std::int64_t>(count);
    if (const auto whole = type.quant.per_axis; whole && whole->axis == 0) {
      const auto cut = [&](const auto& all) {
        const auto begin = all.begin() + rows * static_cast<std::int64_t>(first);
        return std::decay_t<decltype(all)>(begin, begin + type.shape[0]);
      };
      type.quant.per_axis = std::make_shared<const Quantization::PerAxis>(
          Quantization::PerAxis{0, cut(whole->scales), cut(whole->zero_points)});
    }
    return type;
  }

  Op op_;
  std::string where_;
  /// Of the inputs, and then the output.
  std::vector<std::optional<TensorType>> types_;
  std::vector<SharedBytes> inputs_;
  std::size_t parts_;
};

}  // namespace

bool decodes_weights(const Op& op) {
  return is_any_of<ops::Dequantize, ops::UnpackBits, ops::Densify, ops::DequantizeBlocks,
                   ops::DequantizeGgml, ops::BlockDecode>(op);
}

std::optional<SharedBytes> fold_lazily(const Graph& graph, const Node& node, const TensorType& type,
                                       const std::shared_ptr<MemoryBudget>& budget) {
  const bool relabels = node.op.is<ops::Cast>() && graph.type(node.inputs[0]).dtype == type.dtype;
  if (node.op.keeps_bytes() || relabels) return graph.value(node.inputs[0]).constant;
  // Each step is a call deeper, and is done again for each of its readers.
  constexpr std::size_t kMostSteps = 16;
  std::size_t steps = 1;
  for (const ValueId id : node.inputs) {
    if (id != kOmitted) steps += graph.value(id).constant->steps();
  }
  if (!prepares_weights(node.op) || steps > kMostSteps || type.dtype == DType::kString ||
      type.bytes() <= SharedBytes::kLongestParameter) {
    return std::nullopt;
  }
  const DeferredNode deferred(graph, node, type);
  return derive_bytes(deferred.derivation(budget), deferred);
}

}  // namespace neurun::core
