#include "backends/cpu/simd/finish.h"

namespace neurun::core::simd::NEURUN_SIMD {
namespace {

template <class T>
HWY_INLINE auto load_for_pool(const std::byte* from) {
  if constexpr (std::is_same_v<T, float>) {
    return load(from);
  } else {
    return load_widened<T>(from);
  }
}

/// kVectors vectors of channels, from vector `first` on. Rows are combined on their own first,
/// which keeps a long float sum accurate.
template <class T, bool kIsMax, Index kVectors>
HWY_INLINE void pool_vectors(const PoolWindow& window, Index first) {
  using Vector = decltype(load_for_pool<T>(nullptr));
  Pack<Index, kVectors> at;
  for (Index v = 0; v < kVectors; ++v) {
    at[v] = lesser((first + v) * kLanes, window.channels - kLanes) * Index{sizeof(T)};
  }
  const auto combine = [](Vector a, Vector b)
                           NEURUN_ALWAYS_INLINE { return kIsMax ? maximum(b, a) : a + b; };
  const auto pool_row = [&](const std::byte* pixel) NEURUN_ALWAYS_INLINE {
    Pack<Vector, kVectors> row;
    unrolled<kVectors>([&]<Index kV>()
                           NEURUN_ALWAYS_INLINE { row[kV] = load_for_pool<T>(pixel + at[kV]); });
    for (Index column = 1; column < window.columns; ++column) {
      pixel += window.column_stride;
      unrolled<kVectors>([&]<Index kV>() NEURUN_ALWAYS_INLINE {
        row[kV] = combine(row[kV], load_for_pool<T>(pixel + at[kV]));
      });
    }
    return row;
  };
  Pack<Vector, kVectors> total = pool_row(window.first);
  for (Index y = 1; y < window.rows; ++y) {
    const Pack<Vector, kVectors> row = pool_row(window.first + y * window.row_stride);
    unrolled<kVectors>([&]<Index kV>()
                           NEURUN_ALWAYS_INLINE { total[kV] = combine(total[kV], row[kV]); });
  }
  const auto scaled = [&](Index v) NEURUN_ALWAYS_INLINE {
    if constexpr (std::is_same_v<T, float>) {
      return total[v] * splat(window.scale);
    } else {
      return hn::ConvertTo(kF32, total[v] + hn::Set(kI32, window.bias)) * splat(window.scale);
    }
  };
  const auto address = [&](Index v) NEURUN_ALWAYS_INLINE { return window.out + at[v]; };
  if constexpr (std::is_same_v<T, std::int16_t>) {
    const hn::Rebind<T, decltype(kI32)> narrow;
    unrolled<kVectors>([&]<Index kV>() NEURUN_ALWAYS_INLINE {
      hn::StoreU(hn::DemoteTo(narrow, round_to_ints(clamp(scaled(kV), window.finish))), narrow,
                 reinterpret_cast<T*>(address(kV)));
    });
  } else {
    store_finished<T, kVectors>(scaled, address, window.finish);
  }
}

/// The maximum of bytes that need no rescaling, a whole vector of them at a time.
template <class T>
HWY_INLINE void pool_bytes(const PoolWindow& window) {
  const hn::ScalableTag<T> tag;
  const auto bound = [&](std::uint8_t of_uint8) NEURUN_ALWAYS_INLINE {
    return hn::Set(tag, static_cast<T>(of_uint8 ^ window.finish.flip));
  };
  for (Index next = 0; next < window.channels; next += kVectorSize) {
    const Index at = lesser(next, window.channels - kVectorSize);
    auto largest = bound(window.finish.lowest);
    for (Index y = 0; y < window.rows; ++y) {
      const std::byte* row = window.first + y * window.row_stride + at;
      for (Index x = 0; x < window.columns; ++x) {
        largest = hn::Max(largest, hn::BitCast(tag, load_bytes(row + x * window.column_stride)));
      }
    }
    store(hn::BitCast(kU8, hn::Min(largest, bound(window.finish.highest))), window.out + at);
  }
}

template <class T, bool kIsMax>
void pool(const PoolWindow& given) {
  PoolWindow window = given;  // A copy, which no store can change.
  const auto for_each_output = [&](auto pool_one) NEURUN_ALWAYS_INLINE {
    for (; window.count > 0; --window.count) {
      pool_one();
      window.first += window.step;
      window.out += window.out_stride;
    }
  };
  if constexpr (kIsMax && sizeof(T) == 1) {
    const bool keeps_encoding =
        window.scale == 1 && window.bias + window.finish.zero_point == window.finish.flip;
    if (keeps_encoding && window.channels >= kVectorSize) {
      return for_each_output([&]() NEURUN_ALWAYS_INLINE { pool_bytes<T>(window); });
    }
  }
  const Index vectors = (window.channels + kLanes - 1) / kLanes;
  for_each_output([&]() NEURUN_ALWAYS_INLINE {
    Index first = 0;
    for (; first + 2 < vectors; first += 4) pool_vectors<T, kIsMax, 4>(window, first);
    if (first < vectors) pool_vectors<T, kIsMax, 2>(window, first);
  });
}

}  // namespace

void add_pools(Kernels& kernels) {
  kernels.sum_pool = {pool<float, false>, pool<std::int8_t, false>, pool<std::uint8_t, false>,
                      pool<std::int16_t, false>};
  kernels.max_pool = {pool<float, true>, pool<std::int8_t, true>, pool<std::uint8_t, true>,
                      pool<std::int16_t, true>};
}

}  // namespace neurun::core::simd::NEURUN_SIMD
