#include "import/onnx/node_order.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "base/error.h"

namespace neurun::core::onnx {
namespace {

using Names = std::vector<std::string_view>;

void add_reads(const NodeProto& node, Names& reads);

/// The names that a graph takes from those around it.
void add_captures(const GraphProto& graph, Names& reads) {
  Names inner;
  std::unordered_set<std::string_view> own;
  for (const ValueInfoProto& input : graph.inputs) own.insert(input.name);
  for (const TensorProto& tensor : graph.initializers) own.insert(tensor.name);
  for (const ValueInfoProto& output : graph.outputs) inner.push_back(output.name);
  for (const NodeProto& node : graph.nodes) {
    add_reads(node, inner);
    own.insert(node.outputs.begin(), node.outputs.end());
  }
  for (const std::string_view name : inner) {
    if (own.insert(name).second) reads.push_back(name);
  }
}

void add_reads(const NodeProto& node, Names& reads) {
  reads.insert(reads.end(), node.inputs.begin(), node.inputs.end());
  for (const AttributeProto& attribute : node.attributes) {
    if (attribute.graph) add_captures(*attribute.graph, reads);
  }
}

class Sorter {
 public:
  explicit Sorter(const GraphProto& graph) : graph_(graph), marks_(graph.nodes.size()) {
    producers_.reserve(graph.nodes.size());
    for (std::uint32_t index = 0; index < graph.nodes.size(); ++index) {
      for (const std::string_view name : graph.nodes[index].outputs) {
        if (name.empty() || producers_.emplace(name, index).second) continue;
        fail(ErrorCode::kInvalidModel, "{} is defined twice", quote(name));
      }
    }
  }

  std::vector<std::uint32_t> sort() && {
    for (const ValueInfoProto& output : graph_.outputs) {
      const auto found = producers_.find(output.name);
      if (found != producers_.end()) visit(found->second);
    }
    std::vector<std::uint32_t> needed = std::exchange(order_, {});
    std::ranges::sort(needed);
    if (is_sorted_) return needed;
    marks_.assign(marks_.size(), Mark::kNew);
    for (const std::uint32_t index : needed) visit(index);
    return std::move(order_);
  }

 private:
  enum class Mark : std::uint8_t { kNew, kOpen, kListed };

  /// Chains can be too long for recursion.
  void visit(std::uint32_t root) {
    Names reads;
    for (std::vector pending{root}; !pending.empty();) {
      const std::uint32_t index = pending.back();
      if (marks_[index] != Mark::kNew) {
        if (std::exchange(marks_[index], Mark::kListed) == Mark::kOpen) order_.push_back(index);
        pending.pop_back();
        continue;
      }
      marks_[index] = Mark::kOpen;
      reads.clear();
      add_reads(graph_.nodes[index], reads);
      for (const std::string_view name : reads) {
        const auto found = producers_.find(name);
        if (found == producers_.end()) continue;
        if (marks_[found->second] == Mark::kOpen) {
          fail(ErrorCode::kInvalidModel, "the graph has a cycle through {}", quote(name));
        }
        is_sorted_ = is_sorted_ && found->second < index;
        if (marks_[found->second] == Mark::kNew) pending.push_back(found->second);
      }
    }
  }

  const GraphProto& graph_;
  std::unordered_map<std::string_view, std::uint32_t> producers_;
  std::vector<Mark> marks_;
  std::vector<std::uint32_t> order_;
  bool is_sorted_ = true;
};

}  // namespace

std::vector<std::uint32_t> needed_nodes(const GraphProto& graph) { return Sorter(graph).sort(); }

}  // namespace neurun::core::onnx
