#include <limits>

#include "backends/cpu/simd/finish.h"
#include "backends/cpu/simd/functions.h"
#include "backends/cpu/simd/plain_loops.h"
#include "backends/cpu/simd/row_ends.h"

namespace neurun::core::simd::NEURUN_SIMD {
namespace {

// Sums and products of integers are unsigned, to wrap around.
template <class T>
struct Sum {
  using Total = T;
  static constexpr T kStart = 0;
  static HWY_INLINE T of(T a, T b) { return a + b; }
};

template <class T>
struct Product {
  using Total = T;
  static constexpr T kStart = 1;
  static HWY_INLINE T of(T a, T b) { return a * b; }
};

template <class T>
HWY_INLINE bool is_nan(T value) {
  if constexpr (std::is_floating_point_v<T>) return __builtin_isnan(value) != 0;
  return false;
}

template <class T, bool kIsMax>
struct Extreme {
  using Total = T;
  using Limits = std::numeric_limits<T>;
  static constexpr T kHighest = Limits::has_infinity ? Limits::infinity() : Limits::max();
  static constexpr T kLowest = Limits::has_infinity ? -kHighest : Limits::lowest();
  static constexpr T kStart = kIsMax ? kLowest : kHighest;
  static HWY_INLINE T of(T a, T b) {
    const bool is_better = kIsMax ? b > a : b < a;
    const T better = is_better ? b : a;
    return is_nan(b) ? b : better;
  }
};

template <class T, class Kind>
struct Folder {
  using Total = Kind::Total;
  static constexpr Index kSize = sizeof(T);
  static constexpr Index kTotalSize = sizeof(Total);

  static HWY_INLINE Total at(const std::byte* row, Index i) {
    return static_cast<Total>(element_at<T>(row, i));
  }

  static HWY_INLINE void start(std::byte* totals, Index width) {
    store_each<Total>(width, totals, [](Index) NEURUN_ALWAYS_INLINE { return Kind::kStart; });
  }

  /// Folds rows that lie `stride` elements apart into `width` totals.
  static HWY_NOINLINE void add_rows(const std::byte* in, Index rows, Index stride, Index width,
                                    std::byte* totals) {
    const auto add = [&](auto term) NEURUN_ALWAYS_INLINE {
      store_each<Total>(width, totals, [&](Index i) NEURUN_ALWAYS_INLINE {
        return Kind::of(element_at<Total>(totals, i), term(i));
      });
    };
    for (; rows >= 4; rows -= 4, in += 4 * stride * kSize) {
      add([&](Index i) NEURUN_ALWAYS_INLINE {
        return Kind::of(Kind::of(at(in, i), at(in, stride + i)),
                        Kind::of(at(in, 2 * stride + i), at(in, 3 * stride + i)));
      });
    }
    for (; rows > 0; --rows, in += stride * kSize)
      add([&](Index i) NEURUN_ALWAYS_INLINE { return at(in, i); });
  }

  /// Narrow rows are read as fewer, wider ones.
  static HWY_INLINE void add_narrow_rows(const std::byte* in, Index rows, Index width,
                                         std::byte* totals) {
    constexpr Index kWidest = FoldBlock::kLeastPart;
    const Index together = width <= 16 ? kWidest / 16 / width * 16 : kWidest / width;
    const Index joined = rows / together;
    if (together > 1 && joined >= 2) {
      alignas(64) Pack<std::byte, kWidest * kTotalSize> parts;
      start(parts.items, together * width);
      add_rows(in, joined, together * width, together * width, parts.items);
      Folder<Total, Kind>::add_rows(parts.items, together, width, width, totals);
      in += joined * together * width * kSize;
      rows -= joined * together;
    }
    add_rows(in, rows, width, width, totals);
  }

  static HWY_INLINE Total of_row(const std::byte* row, Index length) {
    Total total = Kind::kStart;
    Index done = 0;
    if constexpr (std::is_floating_point_v<T>) {  // The compiler may not reorder these.
      constexpr Index kChains = 16;
      if (length >= 2 * kChains) {
        Pack<Total, kChains> chains;
        auto* bytes = reinterpret_cast<std::byte*>(chains.items);
        start(bytes, kChains);
        add_rows(row, length / kChains, kChains, kChains, bytes);
        for (Index i = 0; i < kChains; ++i) total = Kind::of(total, chains[i]);
        done = length / kChains * kChains;
      }
    }
    for (; done < length; ++done) total = Kind::of(total, at(row, done));
    return total;
  }

  /// Each lane has a row of its own.
  template <Index kLength>
  static HWY_INLINE void fold_short_rows(const FoldBlock& block) {
    store_each<Total>(block.count, block.out, [&](Index row) NEURUN_ALWAYS_INLINE {
      Total total = at(block.in, row * kLength);
      unrolled<kLength - 1>([&]<Index kI>() NEURUN_ALWAYS_INLINE {
        total = Kind::of(total, at(block.in, row * kLength + kI + 1));
      });
      return total;
    });
  }

  static HWY_INLINE void fold_rows(const FoldBlock& block) {
    if (block.length == 2) return fold_short_rows<2>(block);
    if (block.length == 3) return fold_short_rows<3>(block);
    if (block.length == 4) return fold_short_rows<4>(block);
    for (Index row = 0; row < block.count; ++row) {
      const Total total = of_row(block.in + row * block.length * kSize, block.length);
      __builtin_memcpy(block.out + row * kTotalSize, &total, kTotalSize);
    }
  }

  static void fold(const FoldBlock& given) {
    const FoldBlock block = given;  // A copy, which no store can change.
    if (block.stride == 1) return fold_rows(block);
    constexpr Index kTile = 1024;  // Its totals stay in the first-level cache.
    for (Index i = 0; i < block.count; ++i) {
      const std::byte* in = block.in + i * block.length * block.stride * kSize;
      std::byte* totals = block.out + i * block.stride * kTotalSize;
      start(totals, block.width);
      if (block.width < FoldBlock::kLeastPart) {
        add_narrow_rows(in, block.length, block.width, totals);
        continue;
      }
      for (Index first = 0; first < block.width; first += kTile) {
        add_rows(in + first * kSize, block.length, block.stride, lesser(kTile, block.width - first),
                 totals + first * kTotalSize);
      }
    }
  }
};

/// The first place of a value that is there, or of a NaN.
template <class T>
HWY_INLINE std::int64_t find_value(const std::byte* in, Index length, Index stride, T wanted) {
  const auto is_at = [&](Index i) NEURUN_ALWAYS_INLINE {
    const T value = element_at<T>(in, i);
    return value == wanted || is_nan(value);
  };
  constexpr Index kBlock = 64;
  Index index = 0;
  for (; stride == 1 && index + kBlock < length; index += kBlock) {
    std::conditional_t<std::is_integral_v<T>, T, std::int32_t> found = 0;
    for (Index i = 0; i < kBlock; ++i) found |= is_at(index + i) ? 1 : 0;
    if (found != 0) break;
  }
  while (index + 1 < length && !is_at(index * stride)) ++index;
  return index;
}

/// The extremes come first, and then the search for each.
template <class T>
void find_extremes(const ArgBlock& given) {
  const auto [block, inner, largest, wide] = given;
  constexpr Index kSize = sizeof(T);
  constexpr Index kMost = FoldBlock::kLeastPart;
  const FoldLoop fold =
      largest ? Folder<T, Extreme<T, true>>::fold : Folder<T, Extreme<T, false>>::fold;
  Pack<T, 2 * kMost> extremes;
  const Index together = greater(kMost / inner, 1);
  std::byte* out = block.out;
  for (Index row = 0; row < block.rows; row += together) {
    const Index rows = lesser(together, block.rows - row);
    for (Index line = 0, width = 0; line < inner; line += width) {
      width = inner - line < 2 * kMost ? inner - line : kMost;
      const std::byte* in = block.in + (row * block.columns * inner + line) * kSize;
      fold({in, reinterpret_cast<std::byte*>(extremes.items), rows, block.columns, inner, width});
      for (Index r = 0; r < rows; ++r, in += block.columns * inner * kSize) {
        for (Index i = 0; i < width; ++i, out += wide ? 8 : 4) {
          const std::int64_t index =
              find_value<T>(in + i * kSize, block.columns, inner, extremes[r * width + i]);
          wide ? __builtin_memcpy(out, &index, 8) : __builtin_memcpy(out, &index, 4);
        }
      }
    }
  }
}

template <class T>
consteval FoldLoops::Kinds folds_of() {
  if constexpr (std::is_same_v<T, float> || std::is_same_v<T, std::uint8_t> ||
                (std::is_integral_v<T> && std::is_signed_v<T>)) {
    using Wide = std::conditional_t<sizeof(T) == 1, std::uint32_t, std::uint64_t>;
    FoldLoops::Kinds kinds{
        .sum = Folder<T, Sum<std::conditional_t<std::is_integral_v<T>, Wide, T>>>::fold,
        .product = nullptr,
        .max = Folder<T, Extreme<T, true>>::fold,
        .min = Folder<T, Extreme<T, false>>::fold,
        .arg = find_extremes<T>};
    if constexpr (sizeof(T) >= 4) kinds.product = Folder<Signless<T>, Product<Signless<T>>>::fold;
    return kinds;
  }
  return {};
}

void log_softmax_rows(const RowBlock& given, float beta) {
  const RowBlock block = given;  // A copy, which no store can change.
  const Index columns = block.columns;
  constexpr Index kPiece = 256 * kLanes;  // Summing in pieces keeps a long row accurate.
  for (Index row = 0; row < block.rows; ++row) {
    const auto* in = reinterpret_cast<const float*>(block.in) + row * columns;
    // This may miss a NaN, which reaches the whole row through the sum.
    Floats even = load(in + columns - 2 * kLanes);
    Floats odd = load(in + columns - kLanes);
    for (Index at = 0; at + 2 * kLanes < columns; at += 2 * kLanes) {
      even = hn::Max(even, load(in + at));
      odd = hn::Max(odd, load(in + at + kLanes));
    }
    const Floats largest = hn::MaxOfLanes(kF32, hn::Max(even, odd));
    const auto below = [&](Index at)
                           NEURUN_ALWAYS_INLINE { return (load(in + at) - largest) * splat(beta); };
    Floats sum = hn::IfThenElseZero(last_lanes(kF32, columns % kLanes),
                                    exp_of_negative(below(columns - kLanes)));
    for (Index first = 0; first < columns; first += kPiece) {
      Floats part = hn::Zero(kF32);
      for (Index at = first; at + kLanes <= lesser(first + kPiece, columns); at += kLanes)
        part = part + exp_of_negative(below(at));
      sum = sum + part;
    }
    const Floats total = logarithm(hn::SumOfLanes(kF32, sum));
    map_to_floats(columns, block.out + row * columns * kFloatSize,
                  [&](Index at) NEURUN_ALWAYS_INLINE { return below(at) - total; });
  }
}

/// Calls add(offset in the image, offset in the weights) for each tap.
HWY_INLINE void for_each_tap(const Correlation& sum, auto add) {
  for (Index y = 0; y < sum.rows; ++y) {
    for (Index x = 0; x < sum.columns; ++x)
      add(y * sum.row_step + x * sum.column_step, y * sum.weight_row_step + x * sum.channels);
  }
}

void correlate(const Correlation& given) {
  const Correlation sum = given;  // A copy, which no store can change.
  for (Index c = 0; sum.channels < kLanes && c < sum.channels; ++c) {
    float total = sum.bias != nullptr ? sum.bias[c] : 0;
    for_each_tap(sum, [&](Index pixel, Index tap) NEURUN_ALWAYS_INLINE {
      total += sum.in[pixel + c] * sum.weights[tap + c];
    });
    sum.out[c] = hn::GetLane(clamp(splat(total), sum.finish));
  }
  for (Index first = 0; sum.channels >= kLanes && first * kLanes < sum.channels; first += 4) {
    const auto at = pack_of<4>(
        [&](Index v) NEURUN_ALWAYS_INLINE { return vector_start(first + v, sum.channels); });
    auto totals = pack_of<4>([&](Index v) NEURUN_ALWAYS_INLINE {
      return sum.bias != nullptr ? load(sum.bias + at[v]) : hn::Zero(kF32);
    });
    for_each_tap(sum, [&](Index pixel, Index tap) NEURUN_ALWAYS_INLINE {
      unrolled<4>([&]<Index kV>() NEURUN_ALWAYS_INLINE {
        totals[kV] =
            hn::MulAdd(load(sum.in + pixel + at[kV]), load(sum.weights + tap + at[kV]), totals[kV]);
      });
    });
    unrolled<4>([&]<Index kV>() NEURUN_ALWAYS_INLINE {
      store(clamp(totals[kV], sum.finish), sum.out + at[kV]);
    });
  }
}

void compete(const Contest& given) {
  const auto [pixel, channels, place, best, places] = given;
  for (Index c = 0; channels < kLanes && c < channels; ++c) {
    if (pixel[c] <= best[c] || is_nan(best[c])) continue;
    best[c] = pixel[c];
    places[c] = place;
  }
  // Where the last vector overlaps, nothing wins again.
  for (Index v = 0; channels >= kLanes && v * kLanes < channels; ++v) {
    const Index c = vector_start(v, channels);
    const Floats held = load(best + c);
    const auto stays = hn::Or(load(pixel + c) <= held, hn::IsNaN(held));
    store(hn::IfThenElse(stays, held, load(pixel + c)), best + c);
    store(hn::IfThenElse(hn::RebindMask(kI32, stays), load_ints(places + c), hn::Set(kI32, place)),
          places + c);
  }
}

constexpr FoldLoops kFoldLoops{
    for_each_number<FoldLoops::Kinds>([]<class T>(T) { return folds_of<T>(); }), log_softmax_rows,
    correlate, compete};

}  // namespace

void add_folds(Kernels& kernels) { kernels.fold = &kFoldLoops; }

}  // namespace neurun::core::simd::NEURUN_SIMD
