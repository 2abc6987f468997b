#include "backends/cpu/top_k_kernel.h"

#include <algorithm>
#include <bit>

#include "base/error.h"
#include "base/thread_pool.h"
#include "ops/math/order.h"

namespace neurun::core::cpu {
namespace {

/// An integer in the order of the elements, in which zeros are equal and NaN is the largest.
std::int32_t rank_key(float value) {
  const auto bits = std::bit_cast<std::int32_t>(value);
  const std::int32_t magnitude = bits & INT32_MAX;
  const std::int32_t ordered = bits < 0 ? -magnitude : magnitude;
  return magnitude > 0x7F800000 ? INT32_MAX : ordered;
}
/// Narrower integers are promoted to it.
std::int32_t rank_key(std::int32_t value) { return value; }
std::int64_t rank_key(std::int64_t value) { return value; }

/// Of two candidates the larger is the better: by key, and then by the lower index.
template <class Key>
struct Candidate {
  Candidate(Key key, Index index) : parts(key, -index) {}
  [[nodiscard]] Key key() const { return parts.first; }
  [[nodiscard]] Index index() const { return -parts.second; }

  std::pair<Key, Index> parts;
};
template <>
struct Candidate<std::int32_t> {
  static constexpr std::int64_t kKeyUnit = std::int64_t{1} << 32U;
  Candidate(std::int32_t key, Index index) : parts(key * kKeyUnit + (INT32_MAX - index)) {}
  [[nodiscard]] std::int32_t key() const { return static_cast<std::int32_t>(parts >> 32U); }
  [[nodiscard]] Index index() const { return INT32_MAX - (parts & INT32_MAX); }

  std::int64_t parts;
};

/// Collects the elements that beat the k-th best so far, and thins them out whenever their room is
/// full. Soon nearly every block is passed over after one comparison of vectors.
template <class T>
class TopKKernel final : public Kernel {
  using Key = decltype(rank_key(T{}));
  using Entry = Candidate<Key>;
  static constexpr Index kBlock = 32;
  static constexpr Index kFew = 8;

 public:
  TopKKernel(const Lowering& lowering, const Node& node)
      : flip_(node.op.as<ops::TopK>()->smallest ? -1 : 0),
        has_wide_indexes_(lowering.type(node.outputs[1]).dtype == DType::kInt64),
        length_(lowering.type(node.inputs[0]).shape.last()),
        rows_(lowering.type(node.inputs[0]).shape.elements() / length_),
        k_(lowering.type(node.outputs[0]).shape.last()),
        room_(std::min(length_, 2 * k_ + kBlock)),
        parts_(std::min(rows_,
                        lowering.threads_for(static_cast<double>(rows_ * (length_ + 50 * k_))))) {}

  [[nodiscard]] std::string name() const override { return "top_k"; }
  [[nodiscard]] std::size_t scratch_bytes() const override {
    return parts_ * (room_ + kBlock) * sizeof(Entry);
  }

  void run(const RunContext& context) const override {
    context.pool.for_each(parts_, [&](std::size_t part, int /*thread*/) {
      Entry* best = reinterpret_cast<Entry*>(context.scratch) + part * (room_ + kBlock);
      const Range rows = share_of(rows_, static_cast<Index>(part), parts_);
      for (Index row = rows.begin; row < rows.end; ++row) {
        const T* values = context.at<const T>(0) + row * length_;
        k_ <= kFew ? choose_few(values, best) : choose(values, best);
        for (Index i = 0, at = row * k_; i < k_; ++i, ++at) {
          const Index index = best[i].index();
          context.at<T>(2)[at] = values[index];
          if (has_wide_indexes_) {
            context.at<std::int64_t>(3)[at] = index;
          } else {
            context.at<std::int32_t>(3)[at] = static_cast<std::int32_t>(index);
          }
        }
      }
    });
  }

 private:
  /// As choose(), but keeps them in order all along.
  void choose_few(const T* values, Entry* best) const {
    const auto key_at = [values, flip = flip_](Index i) { return rank_key(values[i]) ^ flip; };
    const Index last = k_ - 1;
    const auto insert = [&](Index i, Index place) {
      const Key key = key_at(i);
      for (; place > 0 && best[place - 1].key() < key; --place) best[place] = best[place - 1];
      best[place] = Entry(key, i);
    };
    if (last == 0) {
      Key top = key_at(0);
      for (Index i = 1, end = length_; i < end; ++i) top = std::max(top, key_at(i));
      Index index = 0;
      while (index + 1 < length_ && key_at(index) != top) ++index;
      return insert(index, 0);
    }
    for (Index i = 0; i <= last; ++i) insert(i, i);
    for (Index first = last + 1; first < length_; first += kBlock) {
      const Index end = std::min(first + kBlock, length_);
      if (!may_pass(values + first, end - first, best[last].key())) continue;
      for (Index i = first; i < end; ++i) {
        if (key_at(i) > best[last].key()) insert(i, last);
      }
    }
  }

  /// False if it is a whole block, of which nothing is above the bar.
  [[nodiscard]] bool may_pass(const T* block, Index count, Key bar) const {
    if (count < kBlock) return true;
    Key passing = 0;
    for (Index i = 0; i < kBlock; ++i) passing |= (rank_key(block[i]) ^ flip_) > bar ? 1 : 0;
    return passing != 0;
  }

  /// Leaves the best k first, in order.
  void choose(const T* values, Entry* best) const {
    const auto key_at = [values, flip = flip_](Index i) { return rank_key(values[i]) ^ flip; };
    const auto is_better = [](const Entry& a, const Entry& b) { return a.parts > b.parts; };
    Index count = 0;
    const auto thin_out = [&] {
      std::nth_element(best, best + k_ - 1, best + count, is_better);
      count = k_;
      return best[k_ - 1].key();
    };
    for (; count < room_; ++count) best[count] = Entry(key_at(count), count);
    Key bar = thin_out();
    for (Index first = room_; first < length_; first += kBlock) {
      const Index end = std::min(first + kBlock, length_);
      if (!may_pass(values + first, end - first, bar)) continue;
      for (Index i = first; i < end; ++i) {
        best[count] = Entry(key_at(i), i);
        count += key_at(i) > bar ? 1 : 0;
      }
      if (count >= room_) bar = thin_out();
    }
    if (count > k_) thin_out();
    std::sort(best, best + k_, is_better);
  }

  /// All ones reverses the order of the keys.
  Key flip_;
  bool has_wide_indexes_;
  Index length_;
  Index rows_;
  Index k_;
  Index room_;
  Index parts_;
};

}  // namespace

Refusal top_k_refusal(const Graph& graph, const Node& node) {
  const TensorType& input = graph.type(node.inputs[0]);
  const TensorType& indexes = graph.type(node.outputs[1]);
  if (node.op.as<ops::TopK>()->later_first) return "it puts the later of equal elements first";
  if (indexes.shape.elements() == 0) return "its output is empty";
  if (input.shape.last() > INT32_MAX) return "its rows are too long";
  const auto is_wide = [](DType dtype) { return dtype == DType::kInt32 || dtype == DType::kInt64; };
  const bool is_narrow = is_8_bit(input.dtype) || input.dtype == DType::kInt16;
  if ((input.dtype == DType::kFloat32 || is_wide(input.dtype) || is_narrow) &&
      is_wide(indexes.dtype))
    return std::nullopt;
  return fmt::format("it has no kernel for {} with {} indexes", input.dtype, indexes.dtype);
}

std::unique_ptr<const Kernel> make_top_k_kernel(const Lowering& lowering) {
  const Node& node = lowering.first_node();
  const DType dtype = lowering.type(node.inputs[0]).dtype;
  if (dtype == DType::kInt8) return std::make_unique<TopKKernel<std::int8_t>>(lowering, node);
  if (dtype == DType::kUInt8) return std::make_unique<TopKKernel<std::uint8_t>>(lowering, node);
  if (dtype == DType::kInt16) return std::make_unique<TopKKernel<std::int16_t>>(lowering, node);
  if (dtype == DType::kInt32) return std::make_unique<TopKKernel<std::int32_t>>(lowering, node);
  if (dtype == DType::kInt64) return std::make_unique<TopKKernel<std::int64_t>>(lowering, node);
  return std::make_unique<TopKKernel<float>>(lowering, node);
}

}  // namespace neurun::core::cpu
