// Exporters let every layer derive the same masks, rotary tables and indexes from the same inputs.
#include <map>
#include <string>

#include "ops/convert/convert.h"
#include "ops/math/binary.h"
#include "ops/math/compare.h"
#include "ops/math/unary.h"
#include "ops/tensor/gather.h"
#include "ops/tensor/join.h"
#include "ops/tensor/rearrange.h"
#include "ops/tensor/slice.h"
#include "passes/rules.h"

namespace neurun::core {
namespace {

/// Their attributes say all that they do.
bool may_be_shared(const Op& op) {
  return op.keeps_bytes() || op.is<ops::Unary>() || op.is<ops::Binary>() || op.is<ops::Compare>() ||
         op.is<ops::Select>() || op.is<ops::Cast>() || op.is<ops::Concat>() || op.is<ops::Pack>() ||
         op.is<ops::Slice>() || op.is<ops::StridedSlice>() || op.is<ops::Gather>() ||
         op.is<ops::BroadcastTo>() || op.is<ops::Tile>();
}

/// Gives values that are sure to be equal one number, which is the id of the first.
class ValueNumbers {
 public:
  explicit ValueNumbers(const Rewriter& rewriter)
      : rewriter_(rewriter), graph_(rewriter.graph()), numbers_(graph_.value_count(), kOmitted) {}

  ValueId add(const Node& node) {
    const ValueId output = node.outputs[0];
    std::vector<ValueId> inputs = node.inputs;
    for (ValueId& id : inputs) id = id != kOmitted ? number_of(id) : id;
    std::string work = std::string(node.op.name()) + ' ' + node.op.attributes();
    return assign(output, {std::move(work), std::move(inputs)});
  }

 private:
  using Key = std::pair<std::string, std::vector<ValueId>>;

  ValueId number_of(ValueId id) {
    constexpr std::size_t kMostBytes = 1024;
    if (numbers_[id] != kOmitted) return numbers_[id];
    const Value& value = graph_.value(id);
    if (!rewriter_.is_weight(id) || value.type.bytes() > kMostBytes) return numbers_[id] = id;
    const std::span<const std::byte> bytes = value.constant->span();
    std::string content = to_string(value.type);
    content.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    return assign(id, {std::move(content), std::vector<ValueId>()});
  }

  ValueId assign(ValueId id, Key key) {
    const ValueId first = firsts_.emplace(std::move(key), id).first->second;
    return numbers_[id] = graph_.type(first) == graph_.type(id) ? first : id;
  }

  const Rewriter& rewriter_;
  const Graph& graph_;
  std::vector<ValueId> numbers_;
  std::map<Key, ValueId> firsts_;
};

}  // namespace

void share_repeated_work(Rewriter& rewriter) {
  // A shared result stays in memory and joins no chain, which a copy or two do not pay for.
  constexpr std::size_t kFewestCopies = 3;
  Graph& graph = rewriter.graph();
  ValueNumbers numbers(rewriter);
  std::map<ValueId, std::vector<ValueId>> copies;
  for (const NodeId id : graph.node_ids()) {
    const Node& node = graph.node(id);
    if (node.outputs.size() != 1 || !may_be_shared(node.op) || rewriter.is_pinned(node)) continue;
    const ValueId first = numbers.add(node);
    if (first != node.outputs[0] && !graph.is_output(node.outputs[0])) {
      copies[first].push_back(node.outputs[0]);
    }
  }
  for (const auto& [first, others] : copies) {
    if (others.size() < kFewestCopies) continue;
    for (const ValueId other : others) graph.replace_uses(other, first);
  }
}

}  // namespace neurun::core
