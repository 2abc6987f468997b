// Attention for many queries. Each has a lane, so scores and sums are held transposed: a softmax
// needs no work across lanes, and keys and values are read in place, an element at a time.
#include "backends/cpu/simd/lane_products.h"

namespace neurun::core::simd::NEURUN_SIMD {
namespace {

/// Four floats from every fourth row.
template <class Tag>
HWY_INLINE auto load_fours(Tag tag, const float* const* rows, Index column) {
  if constexpr (hn::MaxLanes(Tag()) == 4) {
    return hn::LoadU(tag, *rows + column);
  } else {
    const hn::Half<Tag> half;
    return hn::Combine(tag, load_fours(half, rows + hn::MaxLanes(half), column),
                       load_fours(half, rows, column));
  }
}

template <class Tag>
HWY_INLINE void store_fours(Tag tag, hn::Vec<Tag> fours, float* const* rows, Index column) {
  if constexpr (hn::MaxLanes(Tag()) == 4) {
    hn::StoreU(fours, tag, *rows + column);
  } else {
    const hn::Half<Tag> half;
    store_fours(half, hn::LowerHalf(half, fours), rows, column);
    store_fours(half, hn::UpperHalf(half, fours), rows + hn::MaxLanes(half), column);
  }
}

/// Calls take(i, vector) with element first + i * stride of kLanes rows, for each i below `count`.
HWY_INLINE void for_each_column(const float* const* rows, Index first, Index stride, Index count,
                                auto take) {
  Index i = 0;
  for (; stride == 1 && i + 4 <= count; i += 4) {
    const auto columns = turn_fours(pack_of<4>(
        [&](Index r) NEURUN_ALWAYS_INLINE { return load_fours(kF32, rows + r, first + i); }));
    unrolled<4>([&]<Index kI>() NEURUN_ALWAYS_INLINE { take(i + kI, columns[kI]); });
  }
  for (; i < count; ++i) {
    Pack<float, kLanes> column;
    for (Index r = 0; r < kLanes; ++r) column[r] = rows[r][(first + i) * stride];
    take(i, load(column.items));
  }
}

/// Spare lanes repeat the last query.
class LaneQueries {
 public:
  HWY_NOINLINE LaneQueries(const QueryBlock& block, Index width) : block_(block), width_(width) {
    // In locals, which the stores to the lanes cannot change.
    const Query* queries = block.queries;
    const Index last = block.count - 1;
    Sight common = queries->sight;
    Index any_first = INT32_MAX;
    Index any_end = 0;
    bool shares_biases = true;
    for (Index i = 0; i < width; ++i) {
      const Query query = queries[lesser(i, last)];
      const Sight sight = query.sight;
      ins_[i] = query.in;
      outs_[i] = query.out;
      biases_[i] = query.biases;
      firsts_[i] = sight.first;
      ends_[i] = sight.end;
      hidings_[i] = sight.hiding;
      sinks[i] = query.sink;
      common.is_biased = common.is_biased || sight.is_biased;
      common.first = sight.first > common.first ? sight.first : common.first;
      common.end = sight.end < common.end ? sight.end : common.end;
      shares_biases = shares_biases && query.biases == queries->biases;
      if (sight.first >= sight.end) continue;
      any_first = lesser(any_first, sight.first);
      any_end = greater(any_end, sight.end);
    }
    first = any_first;
    end = any_end;
    common_ = common;
    shares_biases_ = shares_biases;
  }

  HWY_NOINLINE void pack(float* panel) const {
    const Floats factor = splat(factor_of_products(block_));
    const Index width = width_;
    for (Index lane = 0; lane < width; lane += kLanes) {
      for_each_column(&ins_[lane], 0, 1, block_.keys.depth,
                      [&](Index i, Floats column) NEURUN_ALWAYS_INLINE {
                        store(column * factor, panel + i * width + lane);
                      });
    }
  }

  /// Whether all see these keys, with no bias.
  [[nodiscard]] HWY_INLINE bool see_plainly(Index key, Index count) const {
    return !common_.is_biased && key >= common_.first && key + count <= common_.end;
  }

  /// With minus infinity for each hidden key. False if all are.
  HWY_NOINLINE bool write_biases(Index key, Index count, float* tile) const {
    const Index width = width_;
    Ints any_seen = hn::Zero(kI32);
    for (Index lane = 0; lane < width; lane += kLanes) {
      const Ints start = hn::Set(kI32, static_cast<std::int32_t>(key));
      const Floats low = hn::ConvertTo(kF32, load_ints(&firsts_[lane]) - start);
      const Floats high = hn::ConvertTo(kF32, load_ints(&ends_[lane]) - start);
      const Floats hiding = load(&hidings_[lane]);
      Floats place = hn::Zero(kF32);
      const auto write = [&](Index i, Floats bias) NEURUN_ALWAYS_INLINE {
        const auto is_seen = hn::AndNot(bias <= hiding, hn::And(place >= low, place < high));
        store(hn::IfThenElse(is_seen, bias, splat(-kInfinity)), tile + i * width + lane);
        any_seen = hn::Or(any_seen, hn::BitCast(kI32, hn::VecFromMask(kF32, is_seen)));
        place = place + splat(1);
      };
      const Index stride = block_.bias_stride;
      if (!common_.is_biased) {
        for (Index i = 0; i < count; ++i) write(i, hn::Zero(kF32));
      } else if (shares_biases_) {
        for (Index i = 0; i < count; ++i) write(i, splat(biases_[0][(key + i) * stride]));
      } else {
        for_each_column(&biases_[lane], key, stride, count, write);
      }
    }
    return !hn::AllTrue(kI32, any_seen == hn::Zero(kI32));
  }

  /// As AttentionLoops::attend.
  HWY_NOINLINE std::uint64_t unpack(const float* sums, const float* totals) const {
    const Index width = width_;
    const Index depth = block_.values.depth;
    std::uint64_t suspects = 0;
    for (Index lane = 0; lane < width; lane += kLanes) {
      const Floats factor = splat(1) / load(totals + lane);
      Floats probe = hn::Zero(kF32);
      const auto result = [&](Index i) NEURUN_ALWAYS_INLINE {
        const Floats x = load(sums + i * width + lane) * factor;
        probe = hn::Or(probe, x * hn::Zero(kF32));
        return x;
      };
      Index i = 0;
      for (; i + 4 <= depth; i += 4) {
        const auto rows =
            turn_fours(pack_of<4>([&](Index c) NEURUN_ALWAYS_INLINE { return result(i + c); }));
        unrolled<4>([&]<Index kR>() NEURUN_ALWAYS_INLINE {
          store_fours(kF32, rows[kR], &outs_[lane + kR], i);
        });
      }
      for (; i < depth; ++i) {
        Pack<float, kLanes> column;
        store(result(i), column.items);
        for (Index r = 0; r < kLanes; ++r) outs_[lane + r][i] = column[r];
      }
      Pack<std::uint8_t, 8> bits{};
      hn::StoreMaskBits(kF32, hn::IsNaN(probe), bits.items);
      suspects |= (bits[0] | std::uint64_t{bits[1]} << 8U) << static_cast<unsigned>(lane);
    }
    return suspects & ~std::uint64_t{0} >> static_cast<unsigned>(64 - block_.count);
  }

  static constexpr Index kWidest = kMostPanelVectors * kLanes;
  static_assert(kWidest <= QueryBlock::kMostQueries);

  /// The keys that any sees.
  Index first;
  Index end;
  Pack<float, kWidest> sinks;

 private:
  const QueryBlock& block_;
  Index width_;
  /// The keys that lie in all the sights, and whether any is biased.
  Sight common_;
  bool shares_biases_;
  Pack<const float*, kWidest> ins_;
  Pack<float*, kWidest> outs_;
  Pack<const float*, kWidest> biases_;
  Pack<std::int32_t, kWidest> firsts_;
  Pack<std::int32_t, kWidest> ends_;
  Pack<float, kWidest> hidings_;
};

/// The state of each lane's softmax, from one tile of keys to the next.
template <Index kVectors>
struct OnlineSoftmax {
  static constexpr Index kWidth = kVectors * kLanes;

  HWY_INLINE explicit OnlineSoftmax(const float* sinks) {
    for (Index lane = 0; lane < kWidth; lane += kLanes) {
      const Floats top = at_least(load(sinks + lane), kLowestScore);
      store(top, &largest[lane]);
      store(exp_of_negative(load(sinks + lane) - top), &totals[lane]);
    }
  }

  /// Makes weights of the scores. The biases may be null.
  HWY_NOINLINE void weigh(float* scores, const float* biases, Index count) {
    const auto for_each_vector = [&](auto f) NEURUN_ALWAYS_INLINE {
      for (Index at = 0; at < count * kWidth; at += kWidth) {
        unrolled<kVectors>([&]<Index kV>() NEURUN_ALWAYS_INLINE { f(kV, at + kV * kLanes); });
      }
    };
    auto top =
        pack_of<kVectors>([&](Index v) NEURUN_ALWAYS_INLINE { return load(&largest[v * kLanes]); });
    // These may miss a NaN, which reaches the result through the total.
    if (biases == nullptr) {
      for_each_vector([&](Index v, Index at)
                          NEURUN_ALWAYS_INLINE { top[v] = hn::Max(top[v], load(scores + at)); });
    } else {
      for_each_vector([&](Index v, Index at) NEURUN_ALWAYS_INLINE {
        const Floats score = with_bias(load(scores + at), load(biases + at));
        store(score, scores + at);
        top[v] = hn::Max(top[v], score);
      });
    }
    auto sums = pack_of<kVectors>([](Index) NEURUN_ALWAYS_INLINE { return hn::Zero(kF32); });
    for_each_vector([&](Index v, Index at) NEURUN_ALWAYS_INLINE {
      const Floats weight = exp_of_negative(load(scores + at) - top[v]);
      store(weight, scores + at);
      sums[v] = sums[v] + weight;
    });
    unrolled<kVectors>([&]<Index kV>() NEURUN_ALWAYS_INLINE {
      constexpr Index kLane = kV * kLanes;
      const Floats factor = exp_of_negative(load(&largest[kLane]) - top[kV]);
      store(factor, &factors[kLane]);
      store(top[kV], &largest[kLane]);
      store(hn::MulAdd(load(&totals[kLane]), factor, sums[kV]), &totals[kLane]);
    });
  }

  Pack<float, kWidth> largest;
  Pack<float, kWidth> totals;
  /// What the weights of the earlier tiles have to be multiplied by.
  Pack<float, kWidth> factors;
};

template <Index kVectors>
std::uint64_t attend_with(const QueryBlock& block, float* scratch) {
  constexpr Index kWidth = kVectors * kLanes;
  constexpr Index kTileKeys = AttentionLoops::kTileKeys;
  const TokenMatrix& keys = block.keys;
  const TokenMatrix& values = block.values;
  float* panel = scratch;
  float* sums = panel + keys.depth * kWidth;
  float* scores = sums + values.depth * kWidth;
  float* biases = scores + kTileKeys * kWidth;
  const LaneQueries queries(block, kWidth);
  OnlineSoftmax<kVectors> softmax(queries.sinks.items);
  queries.pack(panel);
  bool has_sums = false;
  for (Index key = queries.first, count = 0; key < queries.end; key += count) {
    const Index left = queries.end - key;
    count = left > kTileKeys && left < 2 * kTileKeys ? left / 2 : lesser(left, kTileKeys);
    const bool is_plain = queries.see_plainly(key, count);
    if (!is_plain && !queries.write_biases(key, count, biases)) continue;
    multiply_lanes<kVectors>({keys.data + key * keys.token_stride, keys.token_stride,
                              keys.depth_stride, keys.depth, panel, scores, nullptr},
                             count);
    for (Index at = 0; block.cap > 0 && at < count * kWidth; at += kLanes) {
      store(capped(load(scores + at), block.cap), scores + at);
    }
    softmax.weigh(scores, is_plain ? nullptr : biases, count);
    multiply_lanes<kVectors>(
        {values.data + key * values.token_stride, values.depth_stride, values.token_stride, count,
         scores, sums, has_sums ? softmax.factors.items : nullptr},
        values.depth);
    has_sums = true;
  }
  for (Index at = 0; !has_sums && at < values.depth * kWidth; at += kLanes) {
    store(hn::Zero(kF32), sums + at);
  }
  return queries.unpack(sums, softmax.totals.items);
}

}  // namespace

std::uint64_t attend_in_lanes(const QueryBlock& block, float* scratch) {
  std::uint64_t suspects = 0;
  with_constant<kMostPanelVectors>((block.count + kLanes - 1) / kLanes,
                                   [&]<Index kVectors>() NEURUN_ALWAYS_INLINE {
                                     suspects = attend_with<kVectors>(block, scratch);
                                   });
  return suspects;
}

}  // namespace neurun::core::simd::NEURUN_SIMD
